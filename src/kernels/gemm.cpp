#include "kernels/gemm.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/gemm_programs.h"
#include "support/rounding.h"

namespace anymetal::kernels {
namespace {

constexpr std::int64_t kMostNarrow = INT32_MAX / 2;

std::uint64_t groups_for(std::int64_t size, std::int64_t each) {
  return static_cast<std::uint64_t>(round_up(size, each) / each);
}

/// Matrices as they lie in memory.
struct Operand {
  Operand(const Matrices& matrices, std::int64_t rows, std::int64_t columns)
      : buffer(matrices.buffer),
        lines(matrices.count * (matrices.is_transposed ? columns : rows)),
        length(matrices.is_transposed ? rows : columns) {}

  bool is_aligned() const { return length % 8 == 0 && buffer.address() % 16 == 0; }

  /// Long lines start on a line of the cache.
  std::int64_t padded_stride() const { return round_up(length, length > 256 ? 64 : 8); }

  const Buffer& used() const { return padded ? padded : buffer; }
  std::int64_t stride() const { return padded ? padded_stride() : length; }

  Buffer buffer;
  std::int64_t lines;  ///< Of the whole batch.
  std::int64_t length;
  Buffer padded;  ///< A copy, if there is to be one.
};

template <typename Program>
void dispatch(const Encoder& encoder, const Program& program, Size groups, int threads,
              Arguments arguments) {
  const Kernel& kernel = encoder.kernels.kernel(
      program.key(), std::cref(program),
      {.math_mode = MathMode::Safe, .math_functions = MathFunctions::Precise});
  encoder.commands().dispatch(
      kernel, {.groups = groups, .threadgroup = {static_cast<std::uint64_t>(threads)}}, arguments);
}

void pad(const Encoder& encoder, DataType type, const Operand& operand) {
  dispatch(encoder, PadProgram{type},
           {groups_for(operand.stride(), PadProgram::kLength),
            groups_for(operand.lines, PadProgram::kLines)},
           PadProgram::kThreads,
           {{"lines", operand.lines},
            {"length", operand.length},
            {"stride", operand.stride()},
            {"from", operand.buffer},
            {"to", operand.padded}});
}

Size groups_of(const Gemm& g, const GemmPlan& plan) {
  return {groups_for(g.n, plan.tile.columns), groups_for(g.m, plan.tile.rows),
          static_cast<std::uint64_t>(g.count * plan.splits)};
}

/// Into `parts` if the plan has splits.
void multiply(const Encoder& encoder, const Gemm& g, const GemmPlan& plan, const Operand& a,
              const Operand& b, const Buffer& parts, bool is_wide) {
  const GemmTile& tile = plan.tile;
  const bool adds = g.add && !parts;
  const MultiplyProgram program{
      .type = g.type,
      .tile = tile,
      .is_a_transposed = g.a.is_transposed,
      .is_b_transposed = g.b.is_transposed,
      .is_aligned = g.n % 8 == 0 && (!adds || g.add.address() % 16 == 0) &&
                    (tile.uses_tensors || (g.k % 8 == 0 && a.is_aligned() && b.is_aligned())),
      .is_wide = is_wide,
      .has_vector_lanes = encoder.device.vector_lanes,
      .is_split = static_cast<bool>(parts),
      .adds = adds};
  std::vector<Argument> arguments = {{"M", g.m},
                                     {"N", g.n},
                                     {"K", g.k},
                                     {"count", g.count},
                                     {"A_count", g.a.count},
                                     {"B_count", g.b.count},
                                     {"A", a.used()},
                                     {"B", b.used()},
                                     {"C", parts ? parts : g.c}};
  if (tile.uses_tensors) {
    arguments.insert(arguments.end(), {{"A_stride", a.stride()}, {"B_stride", b.stride()}});
  }
  if (parts) {
    arguments.insert(arguments.end(), {{"splits", plan.splits}, {"depth", plan.depth}});
  }
  if (adds) {
    arguments.insert(arguments.end(), {{"add", g.add}, {"add_stride", g.adds_one_row ? 0 : g.n}});
  }
  dispatch(encoder, program, groups_of(g, plan), tile.threads, arguments);
}

void multiply_in_lanes(const Encoder& encoder, const Gemm& g, const GemmPlan& plan,
                       const Buffer& parts) {
  const bool by_dots = plan.tile.reads_in_place && g.b.is_transposed;
  const LanesProgram program{
      .is_a_transposed = g.a.is_transposed,
      .is_b_transposed = g.b.is_transposed,
      .adds = g.add && !parts,
      .has_few_rows = plan.tile.rows <= 24 && !plan.tile.reads_in_place,
      .reads_in_place = plan.tile.reads_in_place,
      .has_many_registers = encoder.device.many_registers,
      .rest = by_dots ? 0
                      : static_cast<int>(
                            groups_for(g.n % (encoder.device.many_registers ? 64 : 32), 16))};
  const Kernel& kernel = encoder.kernels.kernel(
      program.key(), by_dots ? "matmul_by_dots" : "matmul_in_lanes", program);
  const List problem{{g.m, g.n, g.k, g.count, g.a.count, g.b.count, plan.tile.rows,
                      plan.tile.columns, plan.depth, g.adds_one_row ? 0 : g.n}};
  encoder.commands().dispatch(kernel,
                              {.groups = groups_of(g, plan),
                               .threadgroup = {static_cast<std::uint64_t>(plan.tile.threads)}},
                              {{"A", g.a.buffer},
                               {"B", g.b.buffer},
                               {"add", program.adds ? Value(g.add) : Value(nullptr)},
                               {"C", parts ? parts : g.c},
                               {"problem", problem}});
}

void join(const Encoder& encoder, const Gemm& g, std::int64_t splits, const Buffer& parts) {
  const std::int64_t total = g.count * g.m * g.n;
  std::vector<Argument> arguments = {
      {"total", total}, {"splits", splits}, {"parts", parts}, {"C", g.c}};
  if (g.add) {
    arguments.insert(arguments.end(), {{"add", g.add}, {"period", g.adds_one_row ? g.n : total}});
  }
  dispatch(encoder, JoinProgram{g.type, static_cast<bool>(g.add)},
           {groups_for(total, JoinProgram::kThreads)}, JoinProgram::kThreads, arguments);
}

}  // namespace

void encode(Gemm g, const Encoder& encoder) {
  // Rows that meet the same matrix are one product.
  if (g.b.count == 1 && !g.a.is_transposed && g.m * g.count <= kMostNarrow) {
    g.m *= std::exchange(g.count, 1);
    g.a.count = 1;
  }
  Operand a(g.a, g.m, g.k);
  Operand b(g.b, g.k, g.n);
  const std::int64_t total = g.count * g.m * g.n;
  const bool is_wide =
      std::max({a.lines * a.padded_stride(), b.lines * b.padded_stride(), total}) > kMostNarrow;
  const GemmPlan plan = plan_gemm(encoder.device, {g.type, g.m, g.n, g.k, g.count, is_wide,
                                                   g.a.is_transposed, g.b.is_transposed});

  // A GPU's matrix units are fed 16 aligned bytes at a time, or else many times more slowly. Only a
  // product that is over sooner than a dispatch is not worth a copy.
  const bool is_brief = g.k <= 64 && total <= 4096 * std::int64_t{encoder.device.compute_units};
  const bool pads = plan.tile.uses_tensors && !encoder.device.vector_lanes && !is_brief;
  for (Operand* operand : {&a, &b}) {
    if (pads && !operand->is_aligned()) {
      operand->padded =
          encoder.allocate(operand->lines * operand->padded_stride() * size_of(g.type));
    }
  }
  const Buffer parts =
      plan.splits > 1 ? encoder.allocate(plan.splits * total * sizeof(float)) : Buffer();

  for (const Operand* operand : {&a, &b}) {
    if (operand->padded) {
      pad(encoder, g.type, *operand);
    }
  }
  if (plan.tile.is_in_lanes) {
    multiply_in_lanes(encoder, g, plan, parts);
  } else {
    multiply(encoder, g, plan, a, b, parts, is_wide);
  }
  if (parts) {
    join(encoder, g, plan.splits, parts);
  }
}

}  // namespace anymetal::kernels
