#include "kernels/gemm/lanes.h"

#include <fmt/format.h>

#include <array>
#include <tuple>

#include "support/embedded.h"
#include "support/rounding.h"

namespace anymetal::kernels {
namespace {

constexpr std::int64_t kLanes = 32;
constexpr int kHalf = 16;

/// For each method.
constexpr std::array<std::string_view, 4> kKernels = {"matmul_in_lanes", "matmul_in_lanes",
                                                      "matmul_by_dots", "matmul_of_row"};

/// All that the kernel's code depends on.
struct Program {
  bool is_a_transposed;
  bool is_b_transposed;
  Finish finish;
  LanesPlan::Method method;
  int wide;  ///< The columns of a panel, in sixteens.
  int rest;  ///< Likewise those past the last whole panel, rounded up.

  std::string key() const {
    return fmt::format("gemm lanes {:d}{:d}{}{}{}", is_a_transposed, is_b_transposed, finish.key(),
                       fmt::underlying(method), rest);
  }

  Source operator()() const {
    // Each panel has a cell to spare, and no block has more than so many panels.
    constexpr std::int64_t kCells = LanesPlan::kPacked / kLanes + 64;
    return {fmt::format("#include <metal_stdlib>\nusing namespace metal;\n"
                        "constant constexpr bool kTransposedA = {}, kTransposedB = {};\n"
                        "constant constexpr bool kScales = {}, kKeeps = {}, kAdds = {};\n"
                        "constant constexpr bool kInPlace = {};\n"
                        "constant constexpr int kCells = {}, kWide = {}, kRest = {};\n{}{}{}",
                        is_a_transposed, is_b_transposed, finish.scales, finish.keeps, finish.adds,
                        method == LanesPlan::Method::InPlace, kCells, wide, rest,
                        embedded_text(kernels_files(), "kernels/", "gemm/gemm_lanes"),
                        embedded_text(kernels_files(), "kernels/", "gemm/gemm_dots"),
                        embedded_text(kernels_files(), "kernels/", "gemm/gemm_row")),
            {.math_mode = MathMode::Safe}};
  }
};

}  // namespace

void multiply_in_lanes(const Encoder& encoder, const Gemm& gemm, const Finish& finish,
                       const LanesPlan& plan) {
  const auto& [a, b, c] = std::tie(gemm.a, gemm.b, gemm.c);
  const std::string_view name = kKernels.at(fmt::underlying(plan.method));
  const int panel = panel_width(encoder.device);
  const Program program{
      .is_a_transposed = a.is_transposed,
      .is_b_transposed = b.is_transposed,
      .finish = finish,
      .method = plan.method,
      .wide = panel / kHalf,
      .rest = name != kKernels[0] ? 0 : static_cast<int>(ceil_div(c.columns % panel, kHalf))};
  const Kernel& kernel = encoder.kernels.kernel(program.key(), name, program);
  const List problem{{c.rows, c.columns, a.columns, c.count / plan.splits, a.stride, b.stride,
                      c.stride, a.batch_step(), b.batch_step(), c.batch_step(), plan.rows,
                      plan.columns, plan.depth, plan.run, gemm.adds_one_row ? 0 : c.columns,
                      gemm.alpha, gemm.beta, gemm.is_lower}};
  const Size groups = {static_cast<std::uint64_t>(ceil_div(c.columns, plan.columns)),
                       static_cast<std::uint64_t>(ceil_div(c.rows, plan.rows)),
                       static_cast<std::uint64_t>(c.count)};
  encoder.commands().dispatch(kernel, {.groups = groups, .threadgroup = {kLanes}},
                              {{"A", a.bytes()},
                               {"B", b.bytes()},
                               {"add", gemm.add ? Value(gemm.add) : Value(nullptr)},
                               {"C", c.bytes()},
                               {"problem", problem}});
}

}  // namespace anymetal::kernels
