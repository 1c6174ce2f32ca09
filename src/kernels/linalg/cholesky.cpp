#include <algorithm>

#include "kernels/linalg/launch.h"
#include "kernels/linalg/tiny.h"
#include "support/rounding.h"

namespace anymetal::kernels {
namespace {

using namespace linalg;

/// The panels go from `work` to the result, and the products take them out of what is left of it.
struct Factorization {
  void panel(std::int64_t first, std::int64_t width) const {
    const std::int64_t rows = result.rows - first;
    const Matrices from = work.block(first, first, rows, width);
    const Matrices to = result.block(first, first, rows, rows);
    List problem{{view_of(from), rows_of(to), first, rows, width}};
    const auto run = [&](const Variant& variant, std::int64_t shares) {
      launch(encoder, variant, shares, to.count,
             {{"from", from.bytes()},
              {"to", to.bytes()},
              {"outcomes", outcomes},
              {"problem", problem}});
    };
    if (encoder.device.vector_lanes) {
      const Division division(encoder.device, rows - width, to.count);
      problem.items.emplace_back(division.share);
      run({"cholesky_panel", {"triangle", "cholesky"}, to.is_complex}, division.shares);
    } else {
      constexpr int kColumnsOfGroup = 4;
      run({"cholesky_in_registers",
           {"cholesky_registers"},
           to.is_complex,
           widest / kColumnsOfGroup * kLanes},
          std::max<std::int64_t>(ceil_div(rows - width, kLanes), 1));
    }
  }

  void columns(std::int64_t first, std::int64_t width) const {
    if (width <= widest) {
      panel(first, width);
      return;
    }
    const std::int64_t early = round_up(ceil_div(width, 2), widest);
    const std::int64_t middle = first + early;
    const std::int64_t rows = result.rows - middle;
    columns(first, early);
    multiply(encoder, -1, result.block(middle, first, rows, early),
             result.block(middle, first, width - early, early).adjoint(), 1,
             work.block(middle, middle, rows, width - early), true);
    columns(middle, width - early);
  }

  const Encoder& encoder;
  Matrices work;
  Matrices result;
  Buffer outcomes;
  std::int64_t widest;  ///< Of a panel.
};

}  // namespace

void encode(const Cholesky& cholesky, const Encoder& encoder) {
  const Matrices& result = cholesky.result;
  if (is_tiny(encoder.device, result)) {
    factor_tiny(encoder, cholesky);
    return;
  }
  const std::int64_t widest =
      encoder.device.vector_lanes || result.rows <= kLanes ? kLanes : 2 * kLanes;
  Matrices work = cholesky.source;
  if (result.rows > widest) {
    work = allocate_like(result, result.rows, result.rows, result.count, encoder);
    encode(Copy{cholesky.source, work, 1, Part::Lower, true}, encoder);
  }
  Factorization{encoder, work, result, cholesky.outcomes, widest}.columns(0, result.rows);
}

}  // namespace anymetal::kernels
