#include <cmath>
#include <cstring>

#include "anymetal/array/functions.h"
#include "array/operator.h"

namespace anymetal {
namespace {

using namespace array;

ArrayOptions like(const Array& x, const ArrayOptions& options) {
  return {options.dtype.value_or(x.dtype()), options.device ? options.device : x.device(),
          options.storage};
}

Array filled(std::string_view what, const Shape& shape, const Scalar& value,
             const ArrayOptions& options) {
  check_shape(what, shape);
  Array result = constant(what, Context::of(options.device), value,
                          options.dtype.value_or(usual_type(kind_of(value))), shape);
  store_of(result).storage = options.storage;
  return result;
}

Array counting(const Shape& shape, const ArrayOptions& options, std::string_view what) {
  check_shape(what, shape);
  return numbers(Context::of(options.device), shape, row_major_strides(shape));
}

/// How far each element is above the main diagonal.
Array diagonals(Context& context, std::int64_t rows, std::int64_t columns) {
  return indices_along(context, {columns}, 0) - indices_along(context, {rows, 1}, 0);
}

Array triangle(std::string_view what, const Array& x, std::int64_t k, bool is_lower) {
  if (x.ndim() < 2) {
    fail<OperandError>("{}: {} has fewer than two axes", what, describe(x));
  }
  const Array diagonal = diagonals(context_of(x), x.shape()[-2], x.shape()[-1]);
  return where(is_lower ? diagonal <= k : diagonal >= k, x, false);
}

Array random_bits(std::string_view what, const Shape& shape, random::Stream stream,
                  const ArrayOptions& options) {
  return philox(stream.seed, astype(counting(shape, options, what), uint64) + stream.offset);
}

DType random_float_type(std::string_view what, const ArrayOptions& options) {
  const DType type = options.dtype.value_or(float32);
  if (kind_of(type) != Kind::Float) {
    fail<OperandError>("{}: the type must be a real floating-point one, not {}", what,
                       name_of(type));
  }
  return type;
}

/// The 64 bits of an argument of `arange`, which counts in this integer type.
std::int64_t whole_number(std::string_view name, const Scalar& number, DType type) {
  const auto value = number.as<double>();
  if (value != std::trunc(value)) {
    fail<OperandError>(
        "arange: a {} of {} is not whole, so the range has no one meaning in {}; count in floats "
        "and convert them with astype",
        name, value, name_of(type));
  }
  return static_cast<std::int64_t>(encode_number("arange", number, value < 0 ? int64 : uint64));
}

/// NumPy's values: doubles rounded down. Metal has no doubles, so the host computes them.
Array integer_linspace(double start, double stop, std::int64_t num, bool endpoint,
                       const ArrayOptions& options) {
  const DType type = *options.dtype;
  Array result = empty({num}, options);
  const double step =
      (stop - start) / static_cast<double>(std::max<std::int64_t>(endpoint ? num - 1 : num, 1));
  std::vector<std::byte> bytes(result.nbytes());
  for (std::int64_t i = 0; i < num; ++i) {
    const double distance = static_cast<double>(i) * step;  // Apart, so that it is rounded.
    const double value = endpoint && i > 0 && i == num - 1 ? stop : start + distance;
    const std::uint64_t bits = encode_number("linspace", std::floor(value), type);
    std::memcpy(&bytes[i * size_of(type)], &bits, size_of(type));
  }
  store_of(result).buffer.write(bytes);
  return result;
}

}  // namespace

Array empty(const Shape& shape, const ArrayOptions& options) {
  check_shape("empty", shape);
  return allocate(Context::of(options.device), shape, options.dtype.value_or(float32),
                  options.storage);
}

Array full(const Shape& shape, const Scalar& value, const ArrayOptions& options) {
  return filled("full", shape, value, options);
}

Array zeros(const Shape& shape, const ArrayOptions& options) {
  return filled("zeros", shape, 0.0, options);
}

Array ones(const Shape& shape, const ArrayOptions& options) {
  return filled("ones", shape, 1.0, options);
}

Array empty_like(const Array& x, const ArrayOptions& options) {
  return empty(x.shape(), like(x, options));
}

Array full_like(const Array& x, const Scalar& value, const ArrayOptions& options) {
  return full(x.shape(), value, like(x, options));
}

Array zeros_like(const Array& x, const ArrayOptions& options) { return full_like(x, 0, options); }

Array ones_like(const Array& x, const ArrayOptions& options) { return full_like(x, 1, options); }

Array asarray(std::span<const std::byte> bytes, DType dtype, const Shape& shape,
              const ArrayOptions& options) {
  check_shape("asarray", shape);
  if (bytes.size() != shape.volume() * size_of(dtype)) {
    fail<OperandError>("asarray: {} {} takes {} bytes, not {}", name_of(dtype), to_string(shape),
                       shape.volume() * size_of(dtype), bytes.size());
  }
  Context& context = Context::of(options.device);
  const auto lock = context.lock();
  Array result = allocate(context, shape, dtype, options.storage);
  store_of(result).buffer.write(bytes);
  return options.dtype.value_or(dtype) == dtype ? result : copy(result, options);
}

Array astype(const Array& x, DType dtype) {
  return x.dtype() == dtype ? x : copy(x, {.dtype = dtype});
}

Array contiguous(const Array& x) { return x.is_contiguous() ? x : converted(x, x.dtype()); }

Array copy(const Array& x, const ArrayOptions& options) {
  const ArrayOptions to = like(x, options);
  if (x.dtype().is_complex && !to.dtype->is_complex && *to.dtype != bool_) {
    fail<OperandError>("astype: {} would lose its imaginary parts as {}; take real(x) first",
                       describe(x), name_of(*to.dtype));
  }
  if (to.device == x.device()) {
    return converted(x, *to.dtype, to.storage);
  }
  std::vector<std::byte> bytes(x.nbytes());
  x.read(bytes);
  return asarray(bytes, x.dtype(), x.shape(), to);
}

Array arange(const Scalar& start, const Scalar& stop, const Scalar& step,
             const ArrayOptions& options) {
  const Kind kind = std::max({kind_of(start), kind_of(stop), kind_of(step), Kind::Integer});
  const DType type = options.dtype.value_or(usual_type(kind));
  double count = std::ceil((stop.as<double>() - start.as<double>()) / step.as<double>());
  if (kind == Kind::Integer && step.as<double>() != 0) {
    const auto exact = [](const Scalar& n) {
      return n.as<double>() < 0 ? __int128_t{n.as<std::int64_t>()}
                                : __int128_t{n.as<std::uint64_t>()};
    };
    const __int128_t span = exact(stop) - exact(start);
    const __int128_t by = exact(step);
    const __int128_t steps = (span + by + (by < 0 ? 1 : -1)) / by;
    count = static_cast<double>(steps);
  }
  if (kind == Kind::Complex || step.as<double>() == 0 || !(count < 0x1p56)) {
    fail<OperandError>("arange: cannot count from {} to {} in steps of {}", array::to_string(start),
                       array::to_string(stop), array::to_string(step));
  }
  const Array i = counting({static_cast<std::int64_t>(std::max(count, 0.0))}, options, "arange");
  if (kind_of(type) > Kind::Integer) {
    return converted(i * step.as<double>() + start.as<double>(), type, options.storage);
  }
  return converted(i * whole_number("step", step, type) + whole_number("start", start, type), type,
                   options.storage);
}

Array linspace(const Scalar& start, const Scalar& stop, std::int64_t num, bool endpoint,
               const ArrayOptions& options) {
  const Kind kind = std::max({kind_of(start), kind_of(stop), Kind::Float});
  const Array i = counting({num}, options, "linspace");
  if (kind == Kind::Float && options.dtype && kind_of(*options.dtype) == Kind::Integer) {
    return integer_linspace(start.as<double>(), stop.as<double>(), num, endpoint, options);
  }
  const std::int64_t steps = std::max<std::int64_t>(endpoint ? num - 1 : num, 1);
  const auto half_step = (stop.as<std::complex<double>>() - start.as<std::complex<double>>()) /
                         (2.0 * static_cast<double>(steps));
  // Each half counts from its own end, which makes both ends exact. A whole step could overflow.
  const Scalar by = kind == Kind::Complex ? Scalar(half_step) : Scalar(half_step.real());
  const Array twice = i * 2;
  return copy(where(twice <= steps, twice * by + start, (twice - 2 * steps) * by + stop),
              {.dtype = options.dtype, .storage = options.storage});
}

Array eye(std::int64_t rows, std::int64_t columns, std::int64_t k, const ArrayOptions& options) {
  check_shape("eye", {rows, columns});
  return converted(diagonals(Context::of(options.device), rows, columns) == k,
                   options.dtype.value_or(float32), options.storage);
}

Array tril(const Array& x, std::int64_t k) { return triangle("tril", x, k, true); }

Array triu(const Array& x, std::int64_t k) { return triangle("triu", x, k, false); }

ArrayList meshgrid(const ArrayList& arrays, std::string_view indexing) {
  if (indexing != "xy" && indexing != "ij") {
    fail<OperandError>("meshgrid: indexing cannot be '{}'; use 'xy' or 'ij'", indexing);
  }
  ArrayList grids = arrays;
  for (std::size_t i = 0; i < grids.size(); ++i) {
    std::vector<std::int64_t> shape(grids.size(), 1);
    shape[indexing == "xy" && i < 2 && grids.size() > 1 ? 1 - i : i] = grids[i].size();
    grids[i] = reshape(grids[i], shape);
  }
  grids = broadcast_arrays(grids);
  for (Array& grid : grids) {
    grid = copy(grid);
  }
  return grids;
}

Array random::uniform(const Shape& shape, Stream stream, const ArrayOptions& options) {
  const DType type = random_float_type("uniform", options);
  // No more bits than the type has, so that nothing rounds up to 1.
  const int bits = type == float32 ? 24 : (type == float16 ? 11 : 8);
  const Array word = astype(random_bits("uniform", shape, stream, options), uint32);
  return converted((word >> (32 - bits)) * std::ldexp(1.0, -bits), type, options.storage);
}

Array random::normal(const Shape& shape, Stream stream, const ArrayOptions& options) {
  // The Box-Muller transform, on the two words of the bits.
  static const OperatorDefinition kNormal =
      from_expression("normal", 1, kUInt64, ResultRule::Same,
                      "sqrt(-2 * log((float(uint(x)) + 0.5f) * 0x1p-32f)) * cospi(float(uint(x >> "
                      "40)) * 0x1p-23f)");
  auto store = make_recipe(Store::Recipe::Apply, random_float_type("normal", options), shape,
                           {random_bits("normal", shape, stream, options)});
  store->op = &kNormal;
  store->operand_type = uint64;
  store->storage = options.storage;
  return defer(std::move(store));
}

Array random::integers(std::int64_t low, std::int64_t high, const Shape& shape, Stream stream,
                       const ArrayOptions& options) {
  static const OperatorDefinition kScale =
      from_expression("scale", 2, kUInt64, ResultRule::Same, "mulhi(x, y)");
  const DType type = options.dtype.value_or(int64);
  if (low >= high || kind_of(type) != Kind::Integer || !holds(type, low) ||
      !holds(type, high - 1)) {
    fail<OperandError>("integers: {} has no range from {} to below {}", name_of(type), low, high);
  }
  const auto first = static_cast<std::uint64_t>(low);
  const Array bits = random_bits("integers", shape, stream, options);
  return converted(Access::make(kScale)(bits, static_cast<std::uint64_t>(high) - first) + first,
                   type, options.storage);
}

}  // namespace anymetal
