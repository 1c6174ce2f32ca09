#include "nn/operands.h"

#include <algorithm>
#include <string>

namespace anymetal::nn {

Operands::Operands(std::string_view function, std::string_view name, const Array& first)
    : Operands(function, first.device(), first.dtype()) {
  floating(name, first);
  require(first.ndim() > 0, "{} has no axes; it needs at least one", name);
}

void Operands::floating(std::string_view name, const Array& x) const {
  const DType type = x.dtype();
  require(is_floating(type), "{} is {}; convert it to float32, float16 or bfloat16", name,
          name_of(type));
  typed(name, x, type);
}

void Operands::typed(std::string_view name, const Array& x, DType dtype) const {
  require(x.device() == device_, "{} is on {}, and other operands on {}; copy it there", name,
          x.device().name(), device_.name());
  require(x.dtype() == dtype, "{} is {}; convert it to {}", name, name_of(x.dtype()),
          name_of(dtype));
}

Array Operands::indices(std::string_view name, const Array& x) const {
  const Array narrow = x.dtype() == int64 ? astype(clip(x, INT32_MIN, INT32_MAX), int32) : x;
  typed(name, narrow, int32);
  return narrow;
}

void Operands::axes(std::string_view name, const Array& x, std::string_view names) const {
  require(x.ndim() == std::ranges::count(names, ',') + 1, "{} has shape {}; it must be ({})", name,
          to_string(x.shape()), names);
}

void Operands::shaped(std::string_view name, const Shape& given, const Shape& shape) const {
  const auto fits = [](std::int64_t is, std::int64_t wanted) {
    return wanted == kAny || is == wanted;
  };
  if (std::ranges::equal(given, shape, fits)) {
    return;
  }
  std::string wanted;
  for (const std::int64_t extent : shape) {
    wanted += wanted.empty() ? "" : ", ";
    wanted += extent == kAny ? "any" : std::to_string(extent);
  }
  require(false, "{} has shape {}; it must be ({}{})", name, to_string(given), wanted,
          shape.size() == 1 ? "," : "");
}

void Operands::alike(std::string_view name, const Array& x, const Shape& shape) const {
  typed(name, x, dtype_);
  shaped(name, x, shape);
}

void Operands::within(std::string_view name, std::int64_t value, std::int64_t least,
                      std::int64_t most) const {
  require(value >= least, "{} is {}; it must be at least {}", name, value, least);
  if (value > most) {
    fail<LimitError>("{}: {} is {}; it can be at most {}", function_, name, value, most);
  }
}

Shape with_last(Shape shape, std::int64_t extent) {
  shape[-1] = extent;
  return shape;
}

}  // namespace anymetal::nn
