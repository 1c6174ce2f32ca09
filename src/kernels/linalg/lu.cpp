#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "kernels/linalg/factorizations.h"
#include "kernels/linalg/launch.h"
#include "kernels/linalg/narrow.h"
#include "kernels/linalg/tiny.h"
#include "support/rounding.h"

namespace anymetal::kernels {
namespace {

using namespace linalg;

/// A panel in a threadgroup's registers. The higher it is, the narrower it has to be.
struct HeldPanel {
  std::int64_t threads;
  std::int64_t rows;  ///< Of each thread.
  std::int64_t width;
};

std::optional<HeldPanel> held_panel(const DeviceInfo& device, const Matrices& rest) {
  const std::int64_t cells = rest.is_complex ? 32 : 64;
  const std::int64_t threads = rest.rows <= 32    ? 32
                               : rest.rows <= 128 ? 128
                               : rest.rows <= 512 ? 256
                                                  : 512;
  const auto rows = static_cast<std::int64_t>(std::bit_ceil(extent(ceil_div(rest.rows, threads))));
  if (device.vector_lanes || 2 * rows > cells || rest.rows * rest.stride >= INT32_MAX) {
    return std::nullopt;
  }
  return HeldPanel{threads, rows, std::min(cells / rows, rest.columns <= 8 ? 8 : kLanes)};
}

class Factorization {
 public:
  Factorization(const Encoder& encoder, Matrices a, Matrices pivots, Buffer outcomes)
      : encoder_(encoder),
        a_(std::move(a)),
        pivots_(std::move(pivots)),
        outcomes_(std::move(outcomes)) {}

  /// Panels update the columns of their block, and a block updates all the others by one deep
  /// product.
  void run() {
    const std::int64_t steps = std::min(a_.rows, a_.columns);
    const std::int64_t wide = encoder_.device.vector_lanes ? 128 : 256;
    const std::int64_t most_unblocked = encoder_.device.vector_lanes ? 192 : 1536;
    for (std::int64_t first = 0; first < steps;) {
      const std::int64_t right = steps - first <= most_unblocked ? a_.columns : first + wide;
      const std::int64_t last = std::min(right, steps);
      for (std::int64_t j = first; j < last;) {
        j += step(j, last, right);
      }
      solve_in_place(encoder_, a_.block(first, first, last - first, last - first), Part::Lower,
                     true, a_.block(first, right, last - first, a_.columns - right));
      update(first, last, right, a_.columns);
      first = last;
    }
  }

 private:
  /// Takes the factors from `first` to `last` out of the columns from `left` to `right`.
  void update(std::int64_t first, std::int64_t last, std::int64_t left, std::int64_t right) const {
    multiply(encoder_, -1, a_.block(last, first, a_.rows - last, last - first),
             a_.block(first, left, last - first, right - left), 1,
             a_.block(last, left, a_.rows - last, right - left));
  }

  /// Gives the panel's width.
  std::int64_t step(std::int64_t first, std::int64_t last, std::int64_t right) {
    const DeviceInfo& device = encoder_.device;
    const Matrices rows = a_.block(first, 0, a_.rows - first, a_.columns);
    const std::optional<HeldPanel> held = held_panel(device, rows);
    const std::int64_t width = std::min(held ? held->width : kLanes, last - first);
    const Division division(device, a_.columns, a_.count);
    std::vector<Argument> arguments = {
        {"a", rows.bytes()},
        {"pivots", pivots_.block(0, first, 1, width).bytes()},
        {"problem", List{{rows_of(a_), pivots_.batch_step(), first, rows.rows, width, a_.columns,
                          right, division.share}}},
        {"outcomes", outcomes_}};
    if (held) {
      launch(encoder_,
             {"lu_in_registers",
              {"lu", "lu_registers"},
              a_.is_complex,
              held->threads,
              fmt::format("kRows = {}, kWidth = {}", held->rows, held->width)},
             1, a_.count, arguments);
    } else {
      if (!memory_) {
        memory_.emplace(encoder_, rows);
      }
      arguments.push_back({"scratch", memory_->scratch});
      launch(encoder_,
             {"lu_panel",
              {"lu", "panel", "lu_panel"},
              a_.is_complex,
              PanelMemory::threads_for(device, rows.rows),
              PanelMemory::settings_for(device, rows.rows)},
             1, a_.count, arguments);
    }
    if (width < a_.columns) {
      launch(encoder_, {"lu_rows", {"lu", "triangle", "lu_rows"}, a_.is_complex, division.threads},
             division.shares, a_.count, std::span<const Argument>(arguments).first(3));
    }
    update(first, first + width, first + width, right);
    return width;
  }

  const Encoder& encoder_;
  Matrices a_;
  Matrices pivots_;
  Buffer outcomes_;
  std::optional<PanelMemory> memory_;
};

}  // namespace

void encode(const Lu& lu, const Encoder& encoder) {
  if (is_tiny(encoder.device, lu.result)) {
    factor_tiny(encoder, lu);
    return;
  }
  if (factor_narrow(encoder, lu)) {
    return;
  }
  encode(Copy{lu.source, lu.result}, encoder);
  Factorization(encoder, lu.result, lu.pivots, lu.outcomes).run();
}

void encode(const Determinant& d, const Encoder& encoder) {
  launch_grid(encoder, {"determinant", {"results"}, d.factors.is_complex},
              {extent(d.factors.count)},
              {{"factors", d.factors.bytes()},
               {"pivots", d.pivots.bytes()},
               {"values", d.values.as({})},
               {"signs", d.signs.as({})},
               {"logarithms", d.logarithms},
               {"problem", List{{rows_of(d.factors), d.pivots.batch_step(), d.factors.rows}}}});
}

}  // namespace anymetal::kernels
