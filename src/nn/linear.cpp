#include <algorithm>
#include <numeric>

#include "array/context.h"
#include "array/functions/matmul.h"
#include "kernels/gemm/gemm_plan.h"
#include "nn/operands.h"
#include "nn/weights.h"
#include "support/rounding.h"

namespace anymetal::nn {
namespace {

constexpr std::int64_t kTile = 64;

/// Which matrix each row of a product meets; see linear.metal.
struct Routing {
  OptionalArray experts;
  OptionalArray slots;
  std::int64_t fan = 1;
};

/// A threadgroup, its part of the result, and the weights that a thread reads at once.
struct Tiling {
  std::int64_t threads = 128;
  std::int64_t rows = 1;
  std::int64_t columns = kTile;
  std::int64_t run = 1;
  std::int64_t across = 1;  ///< SIMD groups side by side, in `few_rows`.
};

/// The ways to multiply: the kernels of this folder, and the GEMM that arrays have too.
enum class Method { Matvec, OneRow, WordInLane, FewRows, ColumnInLane, Matmul, Gemm };

/// The codes in 16 bytes, but no more than the smallest group has.
std::int64_t longest_run(const Weights& weights) {
  return std::min(128 / bits_of(weights.format()), 32);
}

/// Four lanes share a group of weights; 0 if they could not take a word each.
std::int64_t run_in_quad(const Weights& weights) {
  const std::int64_t group = weights.shape()[-1] / weights.scales()->shape()[-1];
  const std::int64_t run = std::gcd(group / 4, longest_run(weights));
  return run * bits_of(weights.format()) >= 32 ? run : 0;
}

Method one_row_method(const Array& x, const Weights& weights) {
  if (weights.format() == Format::Dense) {
    return Method::Matvec;
  }
  return x.device().info().vector_lanes                       ? Method::WordInLane
         : suits_matrix_units(x) && run_in_quad(weights) != 0 ? Method::OneRow
                                                              : Method::Matvec;
}

Method method_for(const Array& x, const Weights& weights, std::int64_t rows) {
  const DeviceInfo& info = x.device().info();
  const bool has_tensors =
      std::ranges::count(info.matmul_tiles, x.dtype().scalar, &MatmulTile::type) > 0;
  const bool is_dense = weights.format() == Format::Dense;
  const Method plain = rows > 8 ? Method::Matmul : one_row_method(x, weights);
  if (is_dense && weights.codes().dtype() == x.dtype()) {
    // A tile takes as long to read the weights, however few of its rows are used.
    const bool is_in_lanes = kernels::multiplies_in_lanes(info, x.dtype().scalar);
    const std::int64_t least = !has_tensors ? 33 : is_in_lanes ? 2 : info.vector_lanes ? 9 : 4;
    return rows >= least ? Method::Gemm : plain;
  }
  const Method decoding = is_dense || rows <= (info.vector_lanes ? 3 : 1) ? plain
                          : info.vector_lanes                             ? Method::ColumnInLane
                          : size_of(x.dtype()) == 2                       ? Method::FewRows
                                                                          : plain;
  // The GEMM needs a copy of the weights in the type of x, which enough rows pay for.
  const bool has_room = weights.shape().volume() * size_of(x.dtype()) <= info.memory / 32;
  const std::int64_t most = decoding == plain                            ? 64
                            : decoding == Method::FewRows && has_tensors ? 96
                                                                         : 192;
  return has_room && rows > most ? Method::Gemm : decoding;
}

Tiling matmul_tiling(const Weights& weights, std::int64_t rows, bool is_routed) {
  const std::int64_t depth = weights.shape()[-1];
  return {.rows = is_routed || rows > 32 ? kTile : 16,
          .run = weights.format() == Format::Dense ? run_length(weights.codes(), depth) : 8};
}

Tiling matvec_tiling(const Weights& weights, std::int64_t rows) {
  const Array& codes = weights.codes();
  const std::int64_t depth = weights.shape()[-1];
  const bool is_dense = weights.format() == Format::Dense;
  const DeviceInfo& info = codes.device().info();
  // Dense weights are bound by memory, which a CPU reads fastest as one stream.
  const std::int64_t dense_columns = info.vector_lanes ? 1 : 4;
  Tiling tiling = {.threads = 32,
                   .columns = is_dense ? dense_columns : 2,
                   .run = is_dense ? run_length(codes, depth) : longest_run(weights)};
  // To stay busy, a GPU needs many SIMD groups for each compute unit.
  const std::int64_t threadgroups = rows * ceil_div(weights.shape()[-2], tiling.columns);
  while (!info.vector_lanes && tiling.threads < std::min<std::int64_t>(depth / tiling.run, 128) &&
         threadgroups * tiling.threads / 32 <
             (is_dense ? 48 : 24) * std::int64_t{info.compute_units}) {
    tiling.threads *= 2;
  }
  return tiling;
}

/// As many SIMD groups as a GPU runs at once, as far as a row has steps for them.
Tiling one_row_tiling(const Weights& weights, std::int64_t rows) {
  constexpr std::int64_t kThreadsOfUnit = 768;
  const std::int64_t units = weights.codes().device().info().compute_units;
  const std::int64_t outputs = rows * weights.shape()[-2];
  Tiling tiling = {
      .threads = 32, .columns = outputs >= 24 * units ? 8 : 4, .run = run_in_quad(weights)};
  while (tiling.threads < std::min<std::int64_t>(weights.shape()[-1] / tiling.run, 256) &&
         ceil_div(outputs, tiling.columns) * 2 * tiling.threads <= kThreadsOfUnit * units) {
    tiling.threads *= 2;
  }
  return tiling;
}

/// The smallest tile whose threadgroups all run at once. SIMD groups that it has no columns for
/// take turns along k, as far as threadgroup memory holds their inputs.
Tiling few_rows_tiling(const Weights& weights, std::int64_t rows) {
  // Each with the threadgroups that a compute unit should get.
  constexpr std::pair<Tiling, int> kTilings[] = {
      {{.threads = 256, .rows = 8, .columns = 16}, 1},
      {{.threads = 256, .rows = 8, .columns = 32}, 1},
      {{.threads = 256, .rows = 16, .columns = 32, .across = 2}, 1},
      {{.threads = 256, .rows = 8, .columns = 64}, 1},
      {{.threads = 256, .rows = 16, .columns = 64, .across = 2}, 1},
      {{.threads = 128, .rows = 16, .columns = 32}, 3},
      {{.threads = 128, .rows = 8, .columns = 32}, 3},
      {{.threads = 256, .rows = 16, .columns = 64, .across = 4}, 2},
      {{.threads = 128, .rows = 16, .columns = 64, .across = 2}, 3},
      {{.threads = 128, .rows = 8, .columns = 64, .across = 2}, 3},
      {{.threads = 256, .rows = 8, .columns = 128, .across = 4}, 1},
      {{.threads = 128, .rows = 16, .columns = 128, .across = 2}, 2},
      {{.threads = 128, .rows = 32, .columns = 128, .across = 4}, 2}};
  const std::int64_t units = weights.codes().device().info().compute_units;
  Tiling tiling;
  for (const auto& [one, each] : kTilings) {
    if (one.rows == 8 || 2 * rows > one.rows) {
      tiling = one;
      if (ceil_div(rows, one.rows) * ceil_div(weights.shape()[0], one.columns) <= each * units) {
        break;
      }
    }
  }
  tiling.run = longest_run(weights);
  // Each takes four runs in its turn.
  if (tiling.threads == 256 && tiling.across == 1 && weights.shape()[-1] < 8 * (4 * tiling.run)) {
    tiling.threads = 128;
  }
  return tiling;
}

Tiling tiling_for(Method method, const Weights& weights, std::int64_t rows, bool is_routed) {
  switch (method) {
    case Method::Matvec:
      return matvec_tiling(weights, rows);
    case Method::OneRow:
      return one_row_tiling(weights, rows);
    case Method::WordInLane:
      return {.threads = 32, .columns = 32, .run = 32 / bits_of(weights.format())};
    case Method::FewRows:
      return few_rows_tiling(weights, rows);
    case Method::ColumnInLane:
      return {.threads = 32, .rows = rows > 4 ? 128 : 4, .columns = 32, .run = 32};
    default:
      return matmul_tiling(weights, rows, is_routed);
  }
}

Kernel kernel_of(Method method, const Device& device, const std::vector<Setting>& settings) {
  if (method == Method::Matvec || method == Method::Matmul) {
    return kernel_for(device, {"weights", "linear"}, method == Method::Matmul ? "matmul" : "matvec",
                      settings);
  }
  const std::string_view name = method == Method::FewRows      ? "few_rows"
                                : method == Method::OneRow     ? "one_row"
                                : method == Method::WordInLane ? "word_in_lane"
                                                               : "column_in_lane";
  return kernel_for(device, {"weights", "linear", name}, name, settings);
}

Array multiply(const Array& x, const Weights& weights, const OptionalArray& add, const Shape& shape,
               const Routing& routing, Method method) {
  Array y = empty_like(x, shape);
  if (y.size() == 0) {
    return y;
  }
  const std::int64_t depth = x.shape()[-1];
  const std::int64_t columns = shape[-1];
  const std::int64_t rows = y.size() / columns;
  const Tiling tiling = tiling_for(method, weights, rows, routing.experts.has_value());
  const std::vector<Setting> settings =
      settings_of(weights, {{"T", x.dtype()},
                            {"kThreads", tiling.threads},
                            {"kRows", tiling.rows},
                            {"kColumns", tiling.columns},
                            {"kRun", tiling.run},
                            {"kAcross", tiling.across},
                            {"kBlock", std::min(tiling.rows, sums_in_registers(x.device()))},
                            {"kRouted", routing.experts.has_value()},
                            {"kAdds", add.has_value()}});
  const bool is_tiled = method == Method::Matmul;
  const std::int64_t add_stride = add && add->ndim() > 1 ? columns : 0;
  auto arguments = arguments_of(
      weights,
      {{"x", (method == Method::FewRows || method == Method::OneRow ? aligned(x) : x).input()},
       {"add", input_or_null(add)},
       {"y", y.output()},
       {"p", List{{rows, columns, depth / tiling.run, routing.fan, add_stride}}}});
  if (method != Method::FewRows && method != Method::ColumnInLane) {
    arguments.insert(arguments.end(), {{"experts", input_or_null(routing.experts)},
                                       {"slots", input_or_null(routing.slots)}});
  }
  const std::int64_t across = ceil_div(columns, tiling.columns);
  const std::int64_t down = ceil_div(routing.slots ? routing.slots->size() : rows, tiling.rows);
  array::dispatch(kernel_of(method, x.device(), settings),
                  is_tiled || routing.experts ? groups(tiling.threads, across, down)
                                              : groups(tiling.threads, across * down),
                  arguments, static_cast<double>(y.size()) * static_cast<double>(depth));
  return y;
}

Array multiply_by_gemm(const Array& x, const Weights& weights, const OptionalArray& add,
                       const Shape& shape) {
  const Array matrix = weights.format() == Format::Dense ? astype(weights.codes(), x.dtype())
                                                         : dequantize(weights, x.dtype());
  const std::int64_t rows = shape.volume() / shape[-1];
  return reshape(array::tiled_product(reshape(x, {rows, x.shape()[-1]}), matrix_transpose(matrix),
                                      {rows, shape[-1]}, add),
                 shape);
}

void check_weights(const Operands& check, std::string_view name, const Weights& weights,
                   const Shape& shape) {
  check.typed(name, weights.codes(), weights.codes().dtype());
  check.shaped(name, weights.shape(), shape);
}

Kernel experts_kernel(const Array& like, std::string_view name, std::int64_t experts) {
  return kernel_for(like.device(), {"experts"}, name,
                    {{"T", like.dtype()}, {"kExperts", experts}, {"kTile", kTile}});
}

Routing group_by_expert(const Array& x, const Array& choices, std::int64_t experts) {
  // With so few, an expert's matrix would hardly be read twice anyway.
  if (choices.size() <= 2 * experts) {
    return {.experts = choices};
  }
  const std::int64_t tiles = choices.size() / kTile + experts;
  const Array tile_experts = empty_like(choices, {tiles});
  const Array slots = empty_like(choices, {tiles * kTile});
  dispatch(experts_kernel(x, "group_by_expert", experts), groups(512, 1),
           {{"experts", choices.input()},
            {"slots", slots.output()},
            {"tile_experts", tile_experts.output()},
            {"choices", choices.size()},
            {"tiles", tiles}});
  return {.experts = tile_experts, .slots = slots};
}

}  // namespace

Array linear(const Array& x, const Weights& weights, const OptionalArray& add) {
  const Operands check("linear", "x", x);
  check_weights(check, "weights", weights, {kAny, x.shape()[-1]});
  const Shape shape = with_last(x.shape(), weights.shape()[0]);
  if (add) {
    check.alike("add", *add, add->ndim() == 1 ? Shape{shape[-1]} : shape);
  }
  const Method method = method_for(x, weights, x.size() / x.shape()[-1]);
  return method == Method::Gemm && shape.volume() > 0
             ? multiply_by_gemm(x, weights, add, shape)
             : multiply(x, weights, add, shape, {}, method);
}

Array mixture_of_experts(const Array& x, const Array& logits, const Weights& gate_up,
                         const Weights& down, const MixtureOptions& options) {
  const Operands check("mixture_of_experts", "x", x);
  check.floating("logits", logits);
  check.shaped("logits", logits, with_last(x.shape(), kAny));
  const std::int64_t experts = logits.shape()[-1];
  const std::int64_t hidden = x.shape()[-1];
  check_weights(check, "down", down, {experts, hidden, kAny});
  const std::int64_t inner = down.shape()[2];
  check_weights(check, "gate_up", gate_up, {experts, 2 * inner, hidden});

  const auto [choices, weights] = route(logits, options.top_k, options.normalize, options.router);
  Routing routing = group_by_expert(x, choices, experts);
  const auto method = [&](const Weights& matrices) {
    return routing.slots ? Method::Matmul : one_row_method(x, matrices);
  };
  routing.fan = options.top_k;
  const Array both =
      multiply(x, gate_up, {}, {choices.size(), 2 * inner}, routing, method(gate_up));
  routing.fan = 1;
  const Array outputs = multiply(gated(both, {}, options.activation), down, {},
                                 {choices.size(), hidden}, routing, method(down));
  Array y = empty_like(x, x.shape());
  dispatch(experts_kernel(x, "mix_experts", experts), grid(hidden, x.size() / hidden),
           {{"outputs", outputs.input()},
            {"weights", weights.input()},
            {"y", y.output()},
            {"top_k", options.top_k},
            {"width", hidden}});
  return y;
}

}  // namespace anymetal::nn
