#include "nn/attention.h"

#include <algorithm>
#include <cmath>

#include "array/context.h"
#include "array/store.h"
#include "nn/kernels.h"
#include "nn/operands.h"
#include "support/rounding.h"

namespace anymetal::nn {
namespace {

constexpr std::int64_t kSimds = 4;

/// The widths of a head, and what else decides how it is tiled.
struct Head {
  std::int64_t dim;
  std::int64_t value_dim;
  bool is_latent;
  bool has_mask;

  std::int64_t widest() const { return std::max(dim, value_dim); }
};

/// A kernel, and the queries and keys that its threadgroups take at once.
struct Method {
  std::string_view name;
  std::int64_t simds;
  std::int64_t rows;
  std::int64_t keys;
  std::int64_t row_tiles = 1;
  std::int64_t slices = 1;  ///< SIMD groups that share rows, each with a slice of the channels.
  bool is_merged = false;   ///< It suits matrix units that take several SIMD groups' rows at once.
};

/// The 8-row tiles of queries that a SIMD group takes. With more, it reads each key less often from
/// threadgroup memory, which is what bounds a GPU. Four take 255 registers.
std::int64_t row_tiles_for(const Array& q, std::int64_t rows, const Head& head) {
  if (rows <= kSimds * 8 || head.value_dim > 128 || head.dim > 192) {
    return 1;
  }
  const DeviceInfo& info = q.device().info();
  const std::int64_t threadgroups = q.size() / head.dim / (kSimds * 32);
  const bool has_room =
      q.dtype() != float32 && !head.has_mask && info.many_registers && head.dim <= 128;
  return has_room && rows >= kSimds * 32 && threadgroups >= 2 * std::int64_t{info.compute_units}
             ? 4
             : 2;
}

/// The keys of one step: up to `most`, as far as Apple's 32 KB have `bytes` for each.
std::int64_t keys_in_step(std::int64_t most, std::int64_t bytes) {
  while (most * bytes > 32768) {
    most /= 2;
  }
  return most;
}

Method method_for(const Array& q, std::int64_t rows, const Head& head) {
  const auto size = static_cast<std::int64_t>(size_of(q.dtype()));
  const std::int64_t staged =
      round_up(head.dim, 8) + (head.is_latent ? 0 : round_up(head.value_dim, 8));
  if (q.device().info().vector_lanes && rows <= 3) {
    return {.name = "query_across_lanes", .simds = 1, .rows = 1, .keys = 32};
  }
  if (q.device().info().vector_lanes && rows > 8) {
    return {"query_in_lane", kSimds, kSimds * 32, keys_in_step(32, staged * 4)};
  }
  if (head.widest() > 256) {
    // The queries and sums of a whole row would not fit in one SIMD group's registers.
    const std::int64_t row_tiles = rows > 8 ? 2 : 1;
    const std::int64_t partial_scores = kSimds * row_tiles * 8 * 4;
    const std::int64_t bytes = round_up(head.widest(), kSimds * 8) * size + 16 + partial_scores;
    return {"attention", kSimds, row_tiles * 8, keys_in_step(32, bytes), row_tiles, kSimds};
  }
  if (suits_matrix_units(q) && rows >= 64 && head.dim == head.value_dim && head.dim >= 64 &&
      head.dim <= 128 && head.dim % 16 == 0) {
    // With a wide head, so few threadgroups fit a compute unit that more rows must share each key.
    const std::int64_t simds = head.dim > 96 ? 2 * kSimds : kSimds;
    return {.name = "attention",
            .simds = simds,
            .rows = simds * 16,
            .keys = 64,
            .row_tiles = 2,
            .is_merged = true};
  }
  const std::int64_t row_tiles = row_tiles_for(q, rows, head);
  const std::int64_t most = row_tiles == 4 && head.widest() > 64 ? 16 : 32;  // Scores in registers.
  return {"attention", kSimds, kSimds * row_tiles * 8, keys_in_step(most, staged * size + 32),
          row_tiles};
}

/// Whether `v` is a view of the first channels of `k`.
bool starts(const Array& v, const Array& k) {
  return &array::store_of(v) == &array::store_of(k) && v.offset() == k.offset() &&
         v.strides() == k.strides() && v.shape()[3] <= k.shape()[3];
}

/// Enough splits of the keys to occupy the device, while each keeps a fair amount of work.
/// Few rows are bound by memory, and want many threadgroups; with more, joining them costs more.
std::int64_t splits_for(const Device& device, std::int64_t threadgroups, std::int64_t rows,
                        std::int64_t keys) {
  const std::int64_t for_each_unit = rows < 64 || device.info().vector_lanes ? 8 : 1;
  const std::int64_t wanted = for_each_unit * device.info().compute_units / threadgroups;
  return std::max<std::int64_t>(std::min({wanted, keys / 128, std::int64_t{64}}), 1);
}

}  // namespace

Array attend_to(const Array& q, const Keys& keys, const AttentionOptions& options) {
  const Operands check("attention", keys.keys.device(), keys.keys.dtype());
  const std::int64_t heads = keys.keys.shape()[1];
  const std::int64_t dim = keys.keys.shape()[3];
  const std::int64_t value_dim = keys.values.shape()[3];
  check.alike("q", q, {keys.batch, kAny, kAny, dim});
  check.within("the size of a head", dim, 1, kMostHeadDim);
  check.within("the size of a value", value_dim, 1, kMostHeadDim);
  check.require(heads > 0 && q.shape()[1] % heads == 0,
                "{} query heads are not a multiple of {} key heads", q.shape()[1], heads);
  const std::int64_t longest = std::ranges::max(keys.lengths);
  const Array mask = options.mask
                         ? broadcast_to(contiguous(*options.mask), with_last(q.shape(), longest))
                         : Array();
  if (options.mask && mask.dtype() == bool_) {
    check.typed("mask", mask, bool_);
  } else if (options.mask) {
    check.require(
        is_floating(mask.dtype()),
        "mask is {}; convert it to bool to hide keys, or to a float type to add it to the scores",
        name_of(mask.dtype()));
    check.floating("mask", mask);
  }
  if (options.sinks) {
    check.floating("sinks", *options.sinks);
    check.shaped("sinks", *options.sinks, {q.shape()[1]});
  }
  Array y = empty_like(q, with_last(q.shape(), value_dim));
  if (y.size() == 0) {
    return y;
  }

  const std::int64_t shared = q.shape()[1] / heads;
  const std::int64_t rows = shared * q.shape()[2];
  const Method method =
      method_for(q, rows, {dim, value_dim, keys.is_latent, options.mask.has_value()});
  const std::int64_t tiles = ceil_div(rows, method.rows);
  const std::int64_t splits =
      splits_for(q.device(), tiles * keys.batch * heads, std::min(rows, method.rows), longest);
  const std::vector<Setting> settings = {
      {"T", q.dtype()},
      {"Mask", options.mask ? mask.dtype() : bool_},
      {"kHasMask", options.mask.has_value()},
      {"Sink", options.sinks ? options.sinks->dtype() : float32},
      {"kHasSinks", options.sinks.has_value()},
      {"kPage", keys.page()},
      {"kDim", dim},
      {"kValueDim", value_dim},
      {"kLatent", keys.is_latent},
      {"kSlices", method.slices},
      {"kIsPadded", !method.is_merged},
      {"kSimds", method.simds},
      {"kRowTiles", method.row_tiles},
      {"kBlock", std::min(sums_in_registers(q.device()), method.keys)},
      {"kKeys", method.keys}};
  const auto kernel = [&](std::string_view name) {
    return kernel_for(q.device(), {"pages", "attention", "attention_lanes"}, name, settings);
  };
  const Shape steps = options.mask ? mask.strides() : Shape{0, 0, 0, 0};
  const List problem{{List{{steps[0], steps[1], steps[2], steps[3]}}, heads, shared, q.shape()[2],
                      keys.stride(), keys.first_sequence, keys.lengths.size() > 1 ? 1 : 0,
                      options.causal ? 1 : 0, options.scale.value_or(1 / std::sqrt(dim))}};
  const Array parts =
      splits > 1 ? empty_like(q, {y.size() / value_dim, splits, value_dim + 2}, float32) : y;
  const auto outputs = static_cast<double>(y.size());
  array::dispatch(kernel(method.name), groups(method.simds * 32, tiles, keys.batch * heads, splits),
                  {{"q", q.input()},
                   {"k", keys.keys.input()},
                   {"v", (keys.is_latent ? keys.keys : keys.values).input()},
                   {"y", y.output()},
                   {"parts", splits > 1 ? Value(parts.output()) : Value(nullptr)},
                   {"mask", options.mask ? Value(mask.strided(false)) : Value(nullptr)},
                   {"sinks", input_or_null(options.sinks)},
                   {"table", input_or_null(keys.table)},
                   {"lengths", Bytes{std::as_bytes(keys.lengths)}},
                   {"p", problem}},
                  (static_cast<double>(q.size()) + outputs) * static_cast<double>(longest));
  if (splits > 1) {
    array::dispatch(kernel("join_splits"), grid(value_dim, y.size() / value_dim),
                    {{"parts", parts.input()},
                     {"y", y.output()},
                     {"sinks", input_or_null(options.sinks)},
                     {"splits", splits},
                     {"p", problem}},
                    outputs * static_cast<double>(splits));
  }
  return y;
}

Array attention(const Array& q, const Array& k, const Array& v, const AttentionOptions& options) {
  const Operands check("attention", "q", q);
  check.axes("q", q, "batch, heads, length, dim");
  check.alike("k", k, {q.shape()[0], kAny, kAny, q.shape()[3]});
  check.alike("v", v, with_last(k.shape(), kAny));
  check.within("the number of keys", k.shape()[2], 0);
  const auto length = static_cast<int>(k.shape()[2]);
  const Array keys = aligned(k);
  const bool is_latent = starts(v, keys);
  return attend_to(q,
                   {.keys = keys,
                    .values = is_latent ? v : aligned(v),
                    .is_latent = is_latent,
                    .batch = k.shape()[0],
                    .lengths = {&length, 1}},
                   options);
}

}  // namespace anymetal::nn
