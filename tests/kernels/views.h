#pragma once

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "anymetal/anymetal.h"
#include "kernels/matrices.h"

namespace anymetal::kernels {

/// Random float matrices amid other numbers in a private buffer, with a copy on the host.
struct Padded {
  Matrices view;
  std::vector<float> cells;

  float& at(std::int64_t matrix, std::int64_t row, std::int64_t column) {
    return cells[view.batch(matrix, 1).block(row, column, 1, 1).offset];
  }
  void upload() const { view.buffer.write(std::as_bytes(std::span(cells))); }
  void download() { cells = view.buffer.read<float>(); }
};

/// The parameter names a device, or `sanitize` with the tilings of `cpu`.
class OnViews : public testing::TestWithParam<std::string> {
 public:
  static std::vector<std::string> names() {
    std::vector<std::string> all = devices();
    all.emplace_back("tilings");
    return all;
  }

 protected:
  Padded random(std::int64_t count, std::int64_t rows, std::int64_t columns,
                bool is_transposed = false) {
    Matrices view{.rows = rows, .columns = columns, .count = count, .is_transposed = is_transposed};
    view.offset = 3;
    view.stride = view.length() + 5;
    view.batch_stride = view.lines() * view.stride + 7;
    std::vector<float> cells(view.offset + view.span() + 2);
    for (float& cell : cells) {
      cell = std::uniform_real_distribution<float>(-1, 1)(generator_);
    }
    view.buffer = device.buffer(cells.size() * sizeof(float), Storage::Private);
    Padded result{view, cells};
    result.upload();
    return result;
  }

  template <typename Operation>
  void run(const Operation& operation) {
    CommandBuffer commands = device.queue().commands();
    encode(operation,
           {.device = device.info(),
            .kernels = Cache::of(device),
            .allocate = [&](std::size_t bytes) { return device.buffer(bytes, Storage::Private); },
            .commands = [&]() -> CommandBuffer& { return commands; }});
    EXPECT_TRUE(commands.commit().wait().findings.empty());
  }

  Device device = GetParam() == "tilings"
                      ? Device::open("sanitize", {.sanitize = {.cpu_tilings = true}})
                      : Device::open(GetParam());

 private:
  std::mt19937 generator_{7};  // NOLINT(bugprone-random-generator-seed): runs must repeat.
};

}  // namespace anymetal::kernels
