// Products, attention, losses, normalisation and quantisation.
#include "anymetal/linalg.h"
#include "anymetal/nn.h"
#include "mps/graph/call.h"

namespace anymetal::mps {
namespace {

// Wider heads take two products and a softmax.
constexpr std::int64_t kWidestFusedHead = 256;

Shape batch_of(const Array& x) { return std::span(x.shape().begin(), std::max(x.ndim() - 2, 0)); }

/// As `matmul`, which it only outlines for stand-ins.
Array product(const Call& c, const Array& a, const Array& b) {
  require_one_type(std::array{a, b});
  if (c.encoding != nullptr) {
    return matmul(a, b);
  }
  if (a.ndim() == 0 || b.ndim() == 0 || a.shape()[-1] != b.shape()[b.ndim() == 1 ? 0 : -2]) {
    refuse("the shapes {} and {} cannot be multiplied", to_string(a.shape()), to_string(b.shape()));
  }
  Shape shape = broadcast_arrays({blank(batch_of(a), bool_), blank(batch_of(b), bool_)})[0].shape();
  if (a.ndim() > 1) {
    shape.push_back(a.shape()[-2]);
  }
  if (b.ndim() > 1) {
    shape.push_back(b.shape()[-1]);
  }
  return blank(shape, a.dtype());
}

Array product_gradient(const Call& c) {
  const Array a = c[0].ndim() == 1 ? expand_dims(c[0], 0) : c[0];
  const Array b = c[1].ndim() == 1 ? expand_dims(c[1], 1) : c[1];
  Array dy = c[1].ndim() == 1 ? expand_dims(c.dy, -1) : c.dy;
  dy = c[0].ndim() == 1 ? expand_dims(dy, -2) : dy;
  if (c.operand == 0) {
    return matmul(dy, matrix_transpose(b));
  }
  // Weights that a batch shares take one product over all of its rows.
  const auto rows = [&](const Array& x) {
    return b.ndim() == 2 ? reshape(x, {batch_of(x).volume() * x.shape()[-2], x.shape()[-1]}) : x;
  };
  const Array gradient = matmul(matrix_transpose(rows(a)), rows(dy));
  return c[1].ndim() == 1 ? squeeze(gradient, -1) : gradient;
}

/// A graph has no status, so a singular matrix fails the command buffer.
Array inverse(const Call& c) {
  const Array& x = c[0];
  if (x.ndim() < 2 || x.shape()[-1] != x.shape()[-2] || !is_float(x.dtype())) {
    refuse("{} {} is not square, or has no floats", name_of(x.dtype()), to_string(x.shape()));
  }
  if (c.encoding == nullptr) {
    return x;
  }
  const std::int64_t order = x.shape()[-1];
  const linalg::Lu lu = linalg::lu_factor(x, false);
  static const Operator kIfRegular = Operator::define({.name = "mps_inverse",
                                                       .source = R"(struct mps_inverse_functor {
  template <typename T> T operator()(T x, T info) {
    assert(info == T(0) && "inverseOfTensor: a matrix is singular");
    return x;
  }
};)",
                                                       .arity = 2});
  const Array solution =
      linalg::lu_solve(lu.factors, lu.pivots, eye(order, order, 0, {.device = x.device()}));
  return astype(kIfRegular(solution, expand_dims(expand_dims(lu.info, -1), -1)), x.dtype());
}

Array softmax_along(const Call& c, const Array& x, int axis) {
  if (!is_float(x.dtype())) {
    refuse("it takes floats, and not {}", name_of(x.dtype()));
  }
  return c.encoding != nullptr ? nn::softmax(x, axis) : x;
}

Array softmax(const Call& c, const Array& x) { return softmax_along(c, x, c.axis(x.ndim())); }

Array attention_weights(const Call& c) {
  Array scores = product(c, wide(c[0]), matrix_transpose(wide(c[1]))) * c.number("scale");
  if (c.has("mask")) {
    scores = c[3].dtype() == bool_ ? where(c[3], scores, -INFINITY) : scores + wide(c[3]);
  }
  return softmax_along(c, scores, -1);
}

bool suits_fused_attention(const Call& c) {
  const Shape& q = c[0].shape();
  const Shape& k = c[1].shape();
  if (q.size() != 4 || k.size() != 4 || c[2].shape() != k || q[0] != k[0] || q[3] != k[3] ||
      (q[1] != k[1] && k[1] != 1) || q[3] > kWidestFusedHead || c[0].size() == 0 ||
      c[1].size() == 0) {
    return false;
  }
  const Array scores = blank({q[0], q[1], q[2], k[2]}, bool_);
  return !c.has("mask") || broadcast_arrays({scores, c[3]})[0].shape() == scores.shape();
}

Array attention(const Call& c) {
  require_one_type(std::span(c.operands).first(std::min<std::size_t>(c.operands.size(), 3)));
  if (c.encoding != nullptr && suits_fused_attention(c)) {
    return nn::attention(c[0], c[1], c[2],
                         {.scale = static_cast<float>(c.number("scale")),
                          .mask = c.has("mask") ? nn::OptionalArray(c[3]) : std::nullopt});
  }
  return astype(product(c, attention_weights(c), wide(c[2])), c[0].dtype());
}

Array attention_gradient(const Call& c) {
  const Array weights = attention_weights(c);
  if (c.is_for("value")) {
    return matmul(matrix_transpose(weights), wide(c.dy));
  }
  Array scores = softmax_gradient(matmul(wide(c.dy), matrix_transpose(wide(c[2]))), weights, -1);
  if (c.is_for("mask")) {
    return scores;
  }
  return (c.is_for("query") ? matmul(scores, wide(c[1]))
                            : matmul(matrix_transpose(scores), wide(c[0]))) *
         c.number("scale");
}

/// What each of the losses along the other axes counts for.
double loss_share(const Call& c) {
  const Array& x = c["source"];
  return c.integer("reductionType") == MPS::GraphLossReductionTypeMean
             ? static_cast<double>(x.shape()[c.axis(x.ndim())]) / static_cast<double>(x.size())
             : 1;
}

Array cross_entropy(const Call& c) {
  require_one_type(c.operands);
  const int axis = c.axis(c[0].ndim());
  const bool is_whole = c.integer("reductionType") != MPS::GraphLossReductionTypeNone;
  const Array labels = broadcast_to(c[1], c[0].shape());
  if (c.encoding == nullptr) {
    Shape shape = is_whole ? Shape(Integers(c[0].ndim(), 1)) : c[0].shape();
    shape[axis] = 1;
    return blank(shape, c[0].dtype());
  }
  const Array terms = where(labels == 0, 0, wide(labels) * log_softmax(wide(c[0]), axis));
  return astype(sum(terms, is_whole ? Axes() : Axes(axis), true) * -loss_share(c), c[0].dtype());
}

Array cross_entropy_gradient(const Call& c, const Array& dy) {
  const Array x = wide(c["source"]);
  const Array labels = broadcast_to(wide(c["labels"]), x.shape());
  const Array slope = softmax(c, x) * sum(labels, c.axis(x.ndim()), true) - labels;
  return astype(slope * wide(dy) * loss_share(c), c["source"].dtype());
}

Array inverse_deviation(const Call& c) { return rsqrt(wide(c["variance"]) + c.number("epsilon")); }

Array standardised(const Call& c) {
  return (wide(c["source"]) - wide(c["mean"])) * inverse_deviation(c);
}

Array with_gamma(const Call& c, const Array& x) {
  return c.has("gamma") ? wide(x) * wide(c["gamma"]) : wide(x);
}

Array normalised(const Call& c) {
  const Array y = with_gamma(c, standardised(c));
  return astype(c.has("beta") ? y + wide(c["beta"]) : y, c[0].dtype());
}

Array normalised_gradient(const Call& c) {
  if (c.is_for("gamma") || c.is_for("beta")) {
    return c.is_for("beta") ? c.dy : wide(c.dy) * standardised(c);
  }
  const Array slope = with_gamma(c, c.dy) * inverse_deviation(c);
  if (c.is_for("variance")) {
    return slope * standardised(c) * inverse_deviation(c) * -0.5;
  }
  return c.is_for("mean") ? -slope : slope;
}

/// That of the source, through its mean and variance too.
Array whole_normalisation_gradient(const Call& c) {
  const Shape axes = c.axes(c[1].ndim());
  const Array dy = broadcast_to(with_gamma(c, c[0]), c[1].shape());
  const Array x = standardised(c);
  return astype((dy - mean(dy, axes, true) - x * mean(dy * x, axes, true)) * inverse_deviation(c),
                c[1].dtype());
}

Array summed_over_axes(const Call& c, const Array& x) {
  const Shape axes = c.axes(c[1].ndim());
  Shape shape = c[1].shape();
  for (const std::int64_t axis : axes) {
    shape[static_cast<int>(axis)] = 1;
  }
  return c.encoding != nullptr ? astype(summed_to(x, shape), c[1].dtype())
                               : blank(shape, c[1].dtype());
}

/// A scale or a zero point for each element. It has one for all, for each place along the axis, or
/// for each block of the tensor.
Array spread(const Call& c, std::string_view name) {
  Array x = astype(c.value(name), float32);
  const Shape& shape = c[0].shape();
  if (x.size() == 1) {
    return reshape(x, {});
  }
  if (c.has("axis")) {
    Integers along(shape.size(), 1);
    along[c.axis(shape.size())] = x.size();
    return reshape(x, along);
  }
  for (int axis = -std::min(x.ndim(), shape.size()); axis < 0; ++axis) {
    if (x.shape()[axis] > 1 && x.shape()[axis] < shape[axis]) {
      x = repeat(x, shape[axis] / x.shape()[axis], axis);
    }
  }
  return broadcast_to(x, shape);
}

Array quantised(const Call& c) {
  const Array code = round(wide(c[0]) / spread(c, "scale")) + spread(c, "zeroPoint");
  if (size_of(c.type()) != 1 || c.type() == bool_) {
    refuse("it gives int8 or uint8, and not {}", name_of(c.type()));
  }
  return astype(clip(code, lowest(c.type()), highest(c.type())), c.type());
}

}  // namespace

Definitions layer_operations() {
  return {
      {"matrixMultiplication",
       [](const Call& c) { return product(c, c[0], c[1]); },
       {},
       product_gradient},
      {"inverse",
       inverse,
       {},
       [](const Call& c) {
         return -matmul(matmul(matrix_transpose(c.y), c.dy), matrix_transpose(c.y));
       }},
      {"scaledDotProductAttention", attention, {}, attention_gradient},
      {"softMax",
       [](const Call& c) { return softmax(c, c[0]); },
       {},
       [](const Call& c) { return softmax_gradient(c.dy, c.y, c.axis(c.y.ndim())); }},
      {"softMaxGradient",
       [](const Call& c) { return softmax_gradient(c[0], softmax(c, c[1]), c.axis(c[1].ndim())); },
       like<1>},
      {"softMaxCrossEntropy",
       cross_entropy,
       {},
       [](const Call& c) {
         return c.operand == 0
                    ? cross_entropy_gradient(c, c.dy)
                    : log_softmax(wide(c[0]), c.axis(c[0].ndim())) * wide(c.dy) * -loss_share(c);
       }},
      {"softMaxCrossEntropyGradient", [](const Call& c) { return cross_entropy_gradient(c, c[0]); },
       like<1>},
      {"normalization", normalised, {}, normalised_gradient},
      {"normalizationGradient", whole_normalisation_gradient, like<1>},
      {"normalizationGammaGradient",
       [](const Call& c) { return summed_over_axes(c, wide(c[0]) * standardised(c)); }},
      {"normalizationBetaGradient", [](const Call& c) { return summed_over_axes(c, wide(c[0])); }},
      {"quantize", quantised},
      {"dequantize",
       [](const Call& c) {
         return astype((astype(c[0], float32) - spread(c, "zeroPoint")) * spread(c, "scale"),
                       c.type());
       }},
  };
}

}  // namespace anymetal::mps
