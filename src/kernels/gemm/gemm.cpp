#include "kernels/gemm/gemm.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/gemm/gemm_programs.h"
#include "kernels/gemm/lanes.h"
#include "support/rounding.h"

namespace anymetal::kernels {
namespace {

constexpr std::int64_t kMostNarrow = INT32_MAX / 2;

std::uint64_t groups_for(std::int64_t size, std::int64_t each) {
  return static_cast<std::uint64_t>(round_up(size, each) / each);
}

/// Whether every line starts at a multiple of 16 bytes and of 8 elements from the first.
bool is_aligned(const Matrices& x) {
  return x.stride % 8 == 0 && x.batch_step() % 8 == 0 &&
         (x.buffer.address() + x.offset * x.element_size()) % 16 == 0;
}

/// Long lines start on a line of the cache.
std::int64_t padded_stride(const Matrices& x) {
  return round_up(x.length(), x.length() > 256 ? 64 : 8);
}

template <typename Program>
void dispatch(const Encoder& encoder, const Program& program, Size groups, int threads,
              Arguments arguments) {
  const Kernel& kernel = encoder.kernels.kernel(
      program.key(), std::cref(program),
      {.math_mode = MathMode::Safe, .math_functions = MathFunctions::Precise});
  encoder.commands().dispatch(
      kernel, {.groups = groups, .threadgroup = {static_cast<std::uint64_t>(threads)}}, arguments);
}

/// A copy of this type whose lines are aligned and evenly spaced.
Matrices padded(const Encoder& encoder, const Matrices& from, DataType type) {
  Matrices to = from;
  to.type = type;
  to.offset = 0;
  to.stride = padded_stride(from);
  to.batch_stride = to.lines() * to.stride;
  to.buffer = encoder.allocate(to.count * to.batch_stride * size_of(type));
  if (type != from.type || !from.is_one_run_of_lines() || from.span() > kMostNarrow) {
    encode(Copy{from, to}, encoder);
    return to;
  }
  const std::int64_t lines = to.count * to.lines();
  dispatch(encoder, PadProgram{type},
           {groups_for(to.stride, PadProgram::kLength), groups_for(lines, PadProgram::kLines)},
           PadProgram::kThreads,
           {{"lines", lines},
            {"length", from.length()},
            {"from_stride", from.stride},
            {"stride", to.stride},
            {"from", from.bytes()},
            {"to", to.buffer}});
  return to;
}

Size groups_of(const Gemm& g, const GemmPlan& plan) {
  return {groups_for(g.c.columns, plan.tile.columns), groups_for(g.c.rows, plan.tile.rows),
          static_cast<std::uint64_t>(g.c.count)};
}

Finish finish_of(const Gemm& g) {
  return {.scales = g.alpha != 1 || g.beta != 0,
          .keeps = g.beta != 0,
          .adds = static_cast<bool>(g.add)};
}

void add_factors(std::vector<Argument>& arguments, const Gemm& g) {
  if (finish_of(g).scales) {
    arguments.push_back({"alpha", g.alpha});
  }
  if (finish_of(g).keeps) {
    arguments.push_back({"beta", g.beta});
  }
}

/// `g.c` has a whole batch for each of the plan's splits.
void multiply(const Encoder& encoder, const Gemm& g, const GemmPlan& plan, bool is_wide) {
  const GemmTile& tile = plan.tile;
  const auto is_whole = [](const Matrices& x) { return x.length() % 8 == 0 && is_aligned(x); };
  const MultiplyProgram program{
      .type = g.a.type,
      .result_type = g.c.type,
      .tile = tile,
      .is_a_transposed = g.a.is_transposed,
      .is_b_transposed = g.b.is_transposed,
      .is_aligned = is_whole(g.c) && (!g.add || g.add.address() % 16 == 0) &&
                    (tile.uses_tensors || (g.a.columns % 8 == 0 && is_whole(g.a) && is_whole(g.b))),
      .is_wide = is_wide,
      .has_vector_lanes = encoder.device.vector_lanes,
      .is_split = plan.splits > 1,
      .is_lower = g.is_lower,
      .finish = finish_of(g)};
  std::vector<Argument> arguments = {{"M", g.c.rows},          {"N", g.c.columns},
                                     {"K", g.a.columns},       {"count", g.c.count / plan.splits},
                                     {"A_count", g.a.count},   {"B_count", g.b.count},
                                     {"A_stride", g.a.stride}, {"B_stride", g.b.stride},
                                     {"C_stride", g.c.stride}, {"C_step", g.c.batch_step()},
                                     {"A", g.a.bytes()},       {"B", g.b.bytes()},
                                     {"C", g.c.bytes()}};
  if (!program.needs_runs_of_lines()) {
    arguments.insert(arguments.end(), {{"A_step", g.a.batch_step()}, {"B_step", g.b.batch_step()}});
  }
  if (program.is_split) {
    arguments.insert(arguments.end(), {{"splits", plan.splits}, {"depth", plan.depth}});
  }
  if (g.add) {
    arguments.insert(arguments.end(),
                     {{"add", g.add}, {"add_stride", g.adds_one_row ? 0 : g.c.columns}});
  }
  add_factors(arguments, g);
  dispatch(encoder, program, groups_of(g, plan), tile.threads, arguments);
}

void join(const Encoder& encoder, const Gemm& g, std::int64_t splits, const Buffer& parts) {
  const Matrices& c = g.c;
  const std::int64_t total = c.count * c.rows * c.columns;
  const bool is_one_row = c.span() == total;
  const std::int64_t count = is_one_row ? 1 : c.count;
  const std::int64_t rows = is_one_row ? 1 : c.rows;
  const std::int64_t columns = is_one_row ? total : c.columns;
  std::vector<Argument> arguments = {
      {"count", count},           {"M", rows},        {"N", columns},   {"C_stride", c.stride},
      {"C_step", c.batch_step()}, {"splits", splits}, {"parts", parts}, {"C", c.bytes()}};
  if (g.add) {
    arguments.insert(arguments.end(),
                     {{"add", g.add}, {"period", g.adds_one_row ? c.columns : total}});
  }
  add_factors(arguments, g);
  dispatch(encoder, JoinProgram{c.type, finish_of(g)},
           {groups_for(columns, JoinProgram::kThreads), static_cast<std::uint64_t>(rows),
            static_cast<std::uint64_t>(count)},
           JoinProgram::kThreads, arguments);
}

/// Has `run` multiply into floats, with a whole batch for each split, and then adds those up.
template <typename Run>
void in_parts(const Encoder& encoder, const Gemm& g, std::int64_t splits, Run run) {
  const std::int64_t count = g.c.count * splits;
  const Matrices parts{.buffer = encoder.allocate(count * g.c.rows * g.c.columns * sizeof(float)),
                       .rows = g.c.rows,
                       .columns = g.c.columns,
                       .count = count};
  run({.a = g.a, .b = g.b, .c = parts});
  join(encoder, g, splits, parts.buffer);
}

/// For a `c` that is not transposed, and operands of one type of float that are not empty.
void plan_and_multiply(Gemm g, const Encoder& encoder) {
  const std::int64_t k = g.a.columns;
  const std::int64_t total = g.c.count * g.c.rows * g.c.columns;
  const auto reach = [](const Matrices& x) {
    return std::max(x.span(), x.count * x.lines() * padded_stride(x));
  };
  const bool is_wide = std::max({reach(g.a), reach(g.b), g.c.span()}) > kMostNarrow;
  const GemmSize size = {g.a.type,  g.c.rows, g.c.columns,       k,
                         g.c.count, is_wide,  g.a.is_transposed, g.b.is_transposed};
  if (multiplies_in_lanes(encoder.device, size.type) && !is_wide) {
    const LanesPlan plan = plan_in_lanes(encoder.device, size);
    const auto run = [&](const Gemm& product) {
      multiply_in_lanes(encoder, product, finish_of(product), plan);
    };
    plan.splits == 1 && g.c.type == size.type ? run(g) : in_parts(encoder, g, plan.splits, run);
    return;
  }
  const GemmPlan plan = plan_gemm(encoder.device, size);

  // A GPU's matrix units are fed 16 aligned bytes at a time, or else many times more slowly. Only a
  // product that is over sooner than a dispatch is not worth a copy.
  const bool is_brief = k <= 64 && total <= 4096 * std::int64_t{encoder.device.compute_units};
  if (plan.tile.uses_tensors && !encoder.device.vector_lanes) {
    for (Matrices* x : {&g.a, &g.b}) {
      if (!x->is_one_run_of_lines() || (!is_brief && !is_aligned(*x))) {
        *x = padded(encoder, *x, x->type);
      }
    }
  }
  const auto run = [&](const Gemm& product) { multiply(encoder, product, plan, is_wide); };
  plan.splits == 1 ? run(g) : in_parts(encoder, g, plan.splits, run);
}

}  // namespace

void encode(Gemm g, const Encoder& encoder) {
  if (g.c.is_empty() || g.a.columns == 0) {
    encode(Copy{.from = g.c, .to = g.c, .scale = g.beta}, encoder);
    return;
  }
  if (g.c.is_transposed) {
    g = {g.b.transposed(), g.a.transposed(), g.c.transposed(), g.alpha, g.beta};
  }
  const bool is_float = g.a.type == DataType::Float16 || g.a.type == DataType::BFloat16;
  for (Matrices* x : {&g.a, &g.b}) {
    if (x->type != DataType::Float32 && (!is_float || g.a.type != g.b.type)) {
      *x = padded(encoder, *x, DataType::Float32);
    }
  }
  // Rows that meet the same matrix are one product.
  if (g.b.count == 1 && g.a.count == g.c.count && !g.a.is_transposed && !g.is_lower &&
      g.a.is_one_run_of_lines() && g.c.is_one_run_of_lines() &&
      g.c.rows * g.c.count <= kMostNarrow) {
    g.a.rows *= std::exchange(g.a.count, 1);
    g.c.rows *= std::exchange(g.c.count, 1);
  }
  // A kernel's strides have 32 bits.
  const bool is_far = std::max({g.a.batch_step(), g.b.batch_step(), g.c.batch_step()}) > INT32_MAX;
  for (std::int64_t i = 0; i < (is_far ? g.c.count : 1); ++i) {
    Gemm part = g;
    for (Matrices* x : {&part.a, &part.b, &part.c}) {
      *x = is_far ? x->batch(i, 1) : *x;
    }
    plan_and_multiply(std::move(part), encoder);
  }
}

}  // namespace anymetal::kernels
