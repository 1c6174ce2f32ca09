#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "nn/kernels.h"
#include "nn/operands.h"

namespace anymetal::nn {
namespace {

using Kind = RopeScaling::Kind;

constexpr double kTurn = 2 * std::numbers::pi;

void check_scaling(const Operands& check, const RopeOptions& options, const RopeScaling& scaling,
                   std::int64_t pairs) {
  const Kind kind = scaling.kind;
  const auto positive = [&](std::string_view name, double value) {
    check.require(value > 0 && std::isfinite(value), "{} is {}; it must be above 0", name, value);
  };
  // The frequencies travel as one argument.
  check.within("the number of scaled pairs", pairs, 0, Limits().inline_bytes / sizeof(float));
  positive("factor", scaling.factor);
  if (kind != Kind::Linear && kind != Kind::Proportional) {
    check.within("the original length (original_max_position_embeddings)", scaling.original_length,
                 2);
  }
  check.require(
      scaling.length || !options.positions || (kind != Kind::Dynamic && kind != Kind::LongRope),
      "this scaling depends on the greatest of the positions, which are on the device; "
      "give the scaling a `length` of that plus 1");
  if (kind == Kind::Yarn) {
    check.require(options.base > 1, "base is {}; for yarn it must be above 1", options.base);
    positive("beta_fast", scaling.beta_fast);
    positive("beta_slow", scaling.beta_slow);
  } else if (kind == Kind::Llama3) {
    positive("low_freq_factor", scaling.low_freq_factor);
    positive("high_freq_factor - low_freq_factor",
             scaling.high_freq_factor - scaling.low_freq_factor);
  } else if (kind == Kind::LongRope) {
    for (const auto* factors : {&scaling.short_factor, &scaling.long_factor}) {
      const char* name = factors == &scaling.short_factor ? "short_factor" : "long_factor";
      check.require(std::ssize(*factors) == pairs,
                    "{} has {} numbers; it needs {}, one for each pair", name, factors->size(),
                    pairs);
      for (const double factor : *factors) {
        positive(name, factor);
      }
    }
  }
}

/// How far YaRN slows a pair: from 0 if it turns `beta_fast` times in the original context, to 1 if
/// only `beta_slow` times.
double yarn_ramp(const RopeScaling& scaling, double base, double pair, double pairs) {
  const auto pair_that_turns = [&](double times) {
    return pairs * std::log(scaling.original_length / (times * kTurn)) / std::log(base);
  };
  const double fast = pair_that_turns(scaling.beta_fast);
  const double slow = pair_that_turns(scaling.beta_slow);
  const double low = std::max(scaling.truncate ? std::floor(fast) : fast, 0.0);
  const double high = std::min(scaling.truncate ? std::ceil(slow) : slow, 2 * pairs - 1);
  return std::clamp((pair - low) / (high == low ? 0.001 : high - low), 0.0, 1.0);
}

/// The angle that a pair turns by from one position to the next.
double frequency_of(const RopeScaling& scaling, double base, double pair, double pairs,
                    double length) {
  const double plain = std::pow(base, -pair / pairs);
  const auto slowed = [&](double part) { return std::lerp(plain, plain / scaling.factor, part); };
  const double excess = std::max(length / std::max(scaling.original_length, 1) - 1, 0.0);
  switch (scaling.kind) {
    case Kind::Dynamic:
      return plain * std::pow(1 + scaling.factor * excess, -pair / std::max(pairs - 1, 1.0));
    case Kind::Yarn:
      return slowed(yarn_ramp(scaling, base, pair, pairs));
    case Kind::LongRope:
      return plain /
             (excess > 0 ? scaling.long_factor : scaling.short_factor)[static_cast<size_t>(pair)];
    case Kind::Llama3:
      return slowed(
          std::clamp((scaling.high_freq_factor - scaling.original_length * plain / kTurn) /
                         (scaling.high_freq_factor - scaling.low_freq_factor),
                     0.0, 1.0));
    case Kind::Proportional:
      return pair < std::floor(scaling.partial_rotary_factor * pairs) ? slowed(1) : 0;
    case Kind::Linear:
      break;
  }
  return slowed(1);
}

double amplitude_of(const RopeScaling& scaling) {
  const double stretch = std::log(std::max(scaling.factor, 1.0));
  if (scaling.attention_factor) {
    return *scaling.attention_factor;
  }
  if (scaling.kind == Kind::Yarn) {
    return scaling.mscale != 0 && scaling.mscale_all_dim != 0
               ? (1 + 0.1 * scaling.mscale * stretch) / (1 + 0.1 * scaling.mscale_all_dim * stretch)
               : 1 + 0.1 * stretch;
  }
  return scaling.kind == Kind::LongRope ? std::sqrt(1 + stretch / std::log(scaling.original_length))
                                        : 1;
}

}  // namespace

Array rope(const Array& x, const RopeOptions& options) {
  const Operands check("rope", "x", x);
  check.axes("x", x, "batch, heads, length, dim");
  const Shape& shape = x.shape();
  const std::int64_t dims = options.dims.value_or(shape[3]);
  check.require(shape[3] % 2 == 0 && dims % 2 == 0 && dims >= 0 && dims <= shape[3],
                "it cannot turn {} of {} channels; both must be even, and the first no larger",
                dims, shape[3]);
  check.require(options.base > 0, "base is {}; it must be above 0", options.base);
  OptionalArray positions;
  if (options.positions) {
    positions = check.indices("positions", *options.positions);
    check.shaped("positions", *options.positions, {shape[0], shape[2]});
  }
  std::vector<float> frequencies(1);
  if (const auto& scaling = options.scaling) {
    const std::int64_t pairs = dims / 2;
    check_scaling(check, options, *scaling, pairs);
    const std::int64_t length = scaling->length ? *scaling->length : options.offset + shape[2];
    frequencies.resize(std::max<std::int64_t>(pairs, 1));
    for (std::int64_t pair = 0; pair < pairs; ++pair) {
      frequencies[pair] =
          static_cast<float>(frequency_of(*scaling, options.base, static_cast<double>(pair),
                                          static_cast<double>(pairs), static_cast<double>(length)));
    }
  }
  Array y = empty_like(x, shape);
  if (y.size() != 0) {
    dispatch(kernel_for(x.device(), {"rope"}, "rope",
                        {{"T", x.dtype()},
                         {"kInterleaved", options.interleaved},
                         {"kScaled", options.scaling.has_value()},
                         {"kHasPositions", options.positions.has_value()}}),
             grid(x.size() / 2),
             {{"x", x.input()},
              {"y", y.output()},
              {"positions", input_or_null(positions)},
              {"pairs", shape[3] / 2},
              {"turned", dims / 2},
              {"length", shape[2]},
              {"heads", shape[1]},
              {"offset", options.offset},
              {"base", options.base},
              {"frequencies", Bytes{std::as_bytes(std::span(frequencies))}},
              {"amplitude", options.scaling ? amplitude_of(*options.scaling) : 1.0}});
  }
  return y;
}

}  // namespace anymetal::nn
