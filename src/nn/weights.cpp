#include "nn/weights.h"

#include "nn/operands.h"

namespace anymetal::nn {
namespace {

bool is_affine(Format format) {
  return format == Format::Int2 || format == Format::Int4 || format == Format::Int8;
}

void check_group(const Operands& check, std::int64_t inputs, std::int64_t group) {
  check.require(group > 0 && group % 32 == 0 && inputs % group == 0,
                "groups of {} do not fit {} inputs; a group is a multiple of 32 that divides them",
                group, inputs);
}

}  // namespace

Weights::Weights(Format format, Array codes, OptionalArray scales, OptionalArray biases)
    : format_(format), shape_(codes.shape()), codes_(std::move(codes)) {
  const Operands check("Weights", codes_.device());
  check.require(shape_.size() >= 2, "a matrix needs two axes, and this has {}", shape_.size());
  check.within("the number of inputs", shape_[-1], 1, 1 << 28);
  check.require(scales.has_value() == (format != Format::Dense), "this format takes {}scales",
                scales ? "no " : "");
  check.require(biases.has_value() == is_affine(format), "this format takes {}biases",
                biases ? "no " : "");
  if (!scales) {
    check.floating("the matrix", codes_);
    return;
  }
  check.typed("codes", codes_, uint8);
  shape_[-1] *= 8 / bits_of(format);
  if (format == Format::Mxfp4) {
    check.typed("scales", *scales, uint8);
  } else {
    check.floating("scales", *scales);
  }
  check.shaped("scales", *scales, with_last(shape_, kAny));
  const std::int64_t count = scales->shape()[-1];
  check.require(count > 0 && shape_[-1] % count == 0, "{} scales do not divide {} inputs", count,
                shape_[-1]);
  check_group(check, shape_[-1], shape_[-1] / count);
  if (biases) {
    check.typed("biases", *biases, scales->dtype());
    check.shaped("biases", *biases, scales->shape());
  }
  codes_ = aligned(codes_);
  scales_ = std::move(scales);
  biases_ = std::move(biases);
}

std::vector<Setting> settings_of(const Weights& weights, std::vector<Setting> others) {
  const OptionalArray& scales = weights.scales();
  others.insert(others.end(), {{"W", scales ? scales->dtype() : weights.codes().dtype()},
                               {"kFormat", static_cast<int>(weights.format())},
                               {"kGroup", scales ? weights.shape()[-1] / scales->shape()[-1] : 1}});
  return others;
}

std::vector<Argument> arguments_of(const Weights& weights, std::vector<Argument> others) {
  others.insert(others.end(), {{"codes", weights.codes().input()},
                               {"scales", input_or_null(weights.scales())},
                               {"biases", input_or_null(weights.biases())}});
  return others;
}

Weights quantize(const Array& weights, Format format, std::optional<int> group) {
  const Operands check("quantize", "weights", weights);
  check.require(format != Format::Dense, "the format must be a quantised one");
  const std::int64_t inputs = weights.shape()[-1];
  const int size = group.value_or(format == Format::Mxfp4 ? 32 : 64);
  check_group(check, inputs, size);
  const Shape groups_shape = with_last(weights.shape(), inputs / size);
  // An fp8 scale is a 448th of the weights, which half would hold poorly.
  const DType float_scale = format == Format::Fp8 ? float32 : weights.dtype();
  const Array scales =
      empty_like(weights, groups_shape, format == Format::Mxfp4 ? uint8 : float_scale);
  const OptionalArray biases =
      is_affine(format) ? OptionalArray(empty_like(weights, groups_shape)) : std::nullopt;
  Weights result(
      format, empty_like(weights, with_last(weights.shape(), inputs * bits_of(format) / 8), uint8),
      scales, biases);
  dispatch(kernel_for(weights.device(), {"weights", "quantize"}, "quantize",
                      settings_of(result, {{"T", weights.dtype()}})),
           grid(scales.size()),
           {{"x", weights.input()},
            {"codes", result.codes().output()},
            {"scales", scales.output()},
            {"biases", biases ? Value(biases->output()) : Value(nullptr)}});
  return result;
}

Array dequantize(const Weights& weights, DType dtype) {
  Array y = empty_like(weights.codes(), weights.shape(), dtype);
  const Operands check("dequantize", "the result", y);
  check.require(weights.format() != Format::Dense, "the weights are not quantised");
  dispatch(kernel_for(y.device(), {"weights", "quantize"}, "dequantize",
                      settings_of(weights, {{"T", dtype}})),
           grid(y.size() / 8), arguments_of(weights, {{"y", y.output()}}));
  return y;
}

}  // namespace anymetal::nn
