#include "nn/attention.h"

#include <algorithm>
#include <cmath>

#include "array/context.h"
#include "nn/kernels.h"
#include "nn/operands.h"
#include "support/rounding.h"

namespace anymetal::nn {
namespace {

constexpr std::int64_t kSimds = 4;

/// The 8-row tiles of queries that a SIMD group takes. With more, it reads each key less often from
/// threadgroup memory, which is what bounds a GPU. Four take 255 registers.
std::int64_t row_tiles_for(const Array& q, std::int64_t rows, bool has_mask) {
  if (rows <= kSimds * 8 || q.shape()[3] > 128) {
    return 1;
  }
  const DeviceInfo& info = q.device().info();
  const std::int64_t threadgroups = q.size() / q.shape()[3] / (kSimds * 32);
  const bool has_room = q.dtype() != float32 && !has_mask && info.many_registers;
  return has_room && rows >= kSimds * 32 && threadgroups >= 2 * std::int64_t{info.compute_units}
             ? 4
             : 2;
}

/// The keys of one step: as many as leave room for their values in Apple's 32 KB, and for their
/// scores in registers.
std::int64_t keys_in_step(std::int64_t dim, DType dtype, std::int64_t row_tiles) {
  const std::int64_t row_bytes = ceil_div(dim, 8) * 8 * static_cast<int>(size_of(dtype)) + 16;
  std::int64_t keys = row_tiles == 4 && dim > 64 ? 16 : 32;
  while (2 * keys * row_bytes > 32768) {
    keys /= 2;
  }
  return keys;
}

/// A kernel, and the queries and keys that its threadgroups take at once.
struct Method {
  std::string_view name;
  std::int64_t simds;
  std::int64_t rows;
  std::int64_t keys;
  std::int64_t row_tiles = 1;
};

Method method_for(const Array& q, std::int64_t rows, bool has_mask) {
  const std::int64_t dim = q.shape()[3];
  if (q.device().info().vector_lanes && rows <= 3) {
    return {.name = "query_across_lanes", .simds = 1, .rows = 1, .keys = 32};
  }
  if (q.device().info().vector_lanes && rows > 8) {
    return {.name = "query_in_lane",
            .simds = kSimds,
            .rows = kSimds * 32,
            .keys = dim <= 128 ? 32 : 16};
  }
  const std::int64_t row_tiles = row_tiles_for(q, rows, has_mask);
  return {"attention", kSimds, kSimds * row_tiles * 8, keys_in_step(dim, q.dtype(), row_tiles),
          row_tiles};
}

/// Enough splits of the keys to occupy the device, while each keeps a fair amount of work.
std::int64_t splits_for(const Device& device, std::int64_t threadgroups, std::int64_t keys) {
  const std::int64_t wanted = 8 * std::int64_t{device.info().compute_units} / threadgroups;
  return std::max<std::int64_t>(std::min({wanted, keys / 128, std::int64_t{64}}), 1);
}

}  // namespace

Array attend_to(const Array& q, const Keys& keys, const AttentionOptions& options) {
  const Operands check("attention", keys.keys.device(), keys.keys.dtype());
  const std::int64_t heads = keys.keys.shape()[1];
  const std::int64_t dim = keys.keys.shape()[3];
  check.alike("q", q, {keys.batch, kAny, kAny, dim});
  check.within("the size of a head", dim, 1, kMostHeadDim);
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
  Array y = empty_like(q, q.shape());
  if (y.size() == 0) {
    return y;
  }

  const std::int64_t shared = q.shape()[1] / heads;
  const std::int64_t rows = shared * q.shape()[2];
  const Method method = method_for(q, rows, options.mask.has_value());
  const std::int64_t tiles = ceil_div(rows, method.rows);
  const std::int64_t splits = splits_for(q.device(), tiles * keys.batch * heads, longest);
  const std::vector<Setting> settings = {{"T", q.dtype()},
                                         {"Mask", options.mask ? mask.dtype() : bool_},
                                         {"kHasMask", options.mask.has_value()},
                                         {"kPage", keys.page()},
                                         {"kDim", dim},
                                         {"kSimds", method.simds},
                                         {"kRowTiles", method.row_tiles},
                                         {"kBlock", sums_in_registers(q.device())},
                                         {"kKeys", method.keys}};
  const auto kernel = [&](std::string_view name) {
    return kernel_for(q.device(), {"pages", "attention", "attention_lanes"}, name, settings);
  };
  const Shape steps = options.mask ? mask.strides() : Shape{0, 0, 0, 0};
  const List problem{{List{{steps[0], steps[1], steps[2], steps[3]}}, heads, shared, q.shape()[2],
                      keys.stride(), keys.first_sequence, keys.lengths.size() > 1 ? 1 : 0,
                      options.causal ? 1 : 0, options.scale.value_or(1 / std::sqrt(dim))}};
  const Array parts = splits > 1 ? empty_like(q, {y.size() / dim, splits, dim + 2}, float32) : y;
  const auto outputs = static_cast<double>(y.size());
  array::dispatch(kernel(method.name), groups(method.simds * 32, tiles, keys.batch * heads, splits),
                  {{"q", q.input()},
                   {"k", keys.keys.input()},
                   {"v", keys.values.input()},
                   {"y", y.output()},
                   {"parts", splits > 1 ? Value(parts.output()) : Value(nullptr)},
                   {"mask", options.mask ? Value(mask.strided(false)) : Value(nullptr)},
                   {"table", input_or_null(keys.table)},
                   {"lengths", Bytes{std::as_bytes(keys.lengths)}},
                   {"p", problem}},
                  2 * outputs * static_cast<double>(longest));
  if (splits > 1) {
    array::dispatch(kernel("join_splits"), grid(dim, y.size() / dim),
                    {{"parts", parts.input()}, {"y", y.output()}, {"splits", splits}},
                    outputs * static_cast<double>(splits));
  }
  return y;
}

Array attention(const Array& q, const Array& k, const Array& v, const AttentionOptions& options) {
  const Operands check("attention", "q", q);
  check.axes("q", q, "batch, heads, length, dim");
  check.alike("k", k, {q.shape()[0], kAny, kAny, q.shape()[3]});
  check.alike("v", v, k.shape());
  check.within("the number of keys", k.shape()[2], 0);
  const auto length = static_cast<int>(k.shape()[2]);
  return attend_to(
      q, {.keys = aligned(k), .values = aligned(v), .batch = k.shape()[0], .lengths = {&length, 1}},
      options);
}

}  // namespace anymetal::nn
