#include <cmath>

#include "nn/kernels.h"
#include "nn/operands.h"
#include "support/rounding.h"

namespace anymetal::nn {
namespace {

constexpr std::int64_t kShortestChunked = 16;

/// The size of `Prepared`, which the kernel asserts.
std::int64_t prepared_bytes(std::int64_t chunk, std::int64_t key_dim, std::int64_t value_dim,
                            DType dtype) {
  const std::int64_t keys = ceil_div(key_dim, 8) * 8;
  const std::int64_t values = ceil_div(value_dim, 8) * 8;
  return chunk * (3 * keys + chunk) * static_cast<int>(size_of(dtype)) +
         (chunk * values + keys) * 4;
}

}  // namespace

std::pair<Array, Array> gated_delta_rule(const Array& q, const Array& k, const Array& v,
                                         const Array& g, const Array& beta,
                                         const DeltaRuleOptions& options) {
  const Operands check("gated_delta_rule", "q", q);
  check.axes("q", q, "batch, length, heads, dim");
  const std::int64_t batch = q.shape()[0];
  const std::int64_t length = q.shape()[1];
  const std::int64_t key_heads = q.shape()[2];
  const std::int64_t key_dim = q.shape()[3];
  check.alike("k", k, q.shape());
  check.alike("v", v, {batch, length, kAny, kAny});
  const std::int64_t heads = v.shape()[2];
  const std::int64_t value_dim = v.shape()[3];
  check.within("the size of a key", key_dim, 1, 256);
  check.within("the size of a value", value_dim, 1, 65536);
  check.require(key_heads > 0 && heads % key_heads == 0,
                "{} value heads are not a multiple of {} key heads", heads, key_heads);
  const Shape gates = {batch, length, heads};
  check.floating("g", g);
  check.shaped("g", g, g.ndim() == 4 ? with_last(v.shape(), key_dim) : gates);
  check.floating("beta", beta);
  check.shaped("beta", beta, gates);
  const Array y = empty_like(v, v.shape());
  const Array state = empty_like(v, {batch, heads, key_dim, value_dim}, float32);
  if (options.initial_state) {
    check.typed("initial_state", *options.initial_state, float32);
    check.shaped("initial_state", *options.initial_state, state.shape());
  }

  // A chunk's queries, keys and decays must fit in threadgroup memory.
  const std::int64_t chunk = key_dim <= 128 ? 16 : 8;
  const std::int64_t bytes = prepared_bytes(chunk, key_dim, value_dim, q.dtype());
  const auto kernel = [&](std::string_view name) {
    return kernel_for(q.device(), {"delta_rule"}, name,
                      {{"T", q.dtype()},
                       {"Decay", g.dtype()},
                       {"Beta", beta.dtype()},
                       {"kKey", key_dim},
                       {"kValue", value_dim},
                       {"kPerChannel", g.ndim() == 4},
                       {"kNormalize", options.normalize},
                       {"kChunk", chunk},
                       {"kPreparedBytes", bytes}});
  };
  const List problem{{length, heads, heads / key_heads, options.initial_state ? 1 : 0,
                      options.scale.value_or(1 / std::sqrt(key_dim))}};
  const auto with_inputs = [&](std::vector<Argument> arguments) {
    arguments.insert(arguments.end(), {{"q", q.input()},
                                       {"k", k.input()},
                                       {"v", v.input()},
                                       {"g", g.input()},
                                       {"beta", beta.input()}});
    return arguments;
  };
  const auto with_outputs = [&](std::vector<Argument> arguments) {
    arguments.insert(arguments.end(), {{"state", input_or_null(options.initial_state)},
                                       {"y", y.output()},
                                       {"next_state", state.output()}});
    return arguments;
  };
  if (!options.chunked.value_or(length >= kShortestChunked)) {
    dispatch(kernel("recurrent"), groups(32, ceil_div(value_dim, 8), batch * heads),
             with_outputs(with_inputs({{"p", problem}})));
    return {y, state};
  }
  const std::int64_t chunks = ceil_div(length, chunk);
  const Array work = empty_like(q, {batch * heads, chunks, bytes}, uint8);
  dispatch(kernel("prepare_chunks"), groups(chunk * chunk, chunks, batch * heads),
           with_inputs({{"work", work.output()}, {"p", problem}}));
  dispatch(kernel("scan_chunks"), groups(128, ceil_div(value_dim, 32), batch * heads),
           with_outputs({{"work", work.input()}, {"p", problem}}));
  return {y, state};
}

}  // namespace anymetal::nn
