#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "anymetal/anymetal.h"
#include "support/scratch.h"

namespace anymetal {

/// What the next calls on this thread to a device from `flaky_device` do.
struct Failures {
  int allocations = 0;  ///< How many fail.
  bool compilation = false;
};

inline thread_local Failures injected;

/// `cpu` with failures that can be injected. A discrete one also acts as a GPU does: it runs work
/// after `submit` has returned, replays graphs, and keeps two copies of managed memory.
Device flaky_device(bool is_discrete);

/// The devices that are present, and "discrete".
std::vector<std::string> test_devices();

/// The kernels of kernels.metal on that device, shared between tests.
Library test_library(const std::string& device);

const Program& test_program();

inline const Launch kOneThread = {.grid = {1}};

/// An index of `store` that lies far outside any buffer.
inline constexpr std::int64_t kFarAway = -(std::int64_t{1} << 33);

/// What `mix_in` leaves of `x` after running with each argument in turn.
inline std::uint32_t mixed(std::uint32_t x, std::initializer_list<std::uint32_t> arguments) {
  for (const std::uint32_t a : arguments) {
    x = x * 31 + a;
  }
  return x;
}

class OnDevice : public testing::Test {
 protected:
  explicit OnDevice(const std::string& name = "cpu") : library_(test_library(name)) {}

  Buffer numbers(const std::vector<std::uint32_t>& values,
                 Storage storage = Storage::Shared) const {
    return device_.buffer(std::span(values), storage);
  }

  static std::uint32_t first(const Buffer& buffer) { return buffer.read<std::uint32_t>().at(0); }

  /// Encodes `mix_in` over the whole buffer.
  CommandBuffer mix(CommandBuffer commands, const Buffer& x, std::uint32_t a) const {
    return commands.dispatch(library_.kernel("mix_in"),
                             {.grid = {x.length() / 4}, .threadgroup = {32}}, {{"x", x}, {"a", a}});
  }

  Library library_;
  Device device_ = library_.device();
  Queue queue_ = device_.new_queue();
};

class OnEachDevice : public OnDevice, public testing::WithParamInterface<std::string> {
 protected:
  OnEachDevice() : OnDevice(GetParam()) {}
};

#define RUN_ON_EACH_DEVICE(Suite)                                             \
  INSTANTIATE_TEST_SUITE_P(Runtime, Suite, testing::ValuesIn(test_devices()), \
                           [](const auto& test) { return test.param; })

}  // namespace anymetal
