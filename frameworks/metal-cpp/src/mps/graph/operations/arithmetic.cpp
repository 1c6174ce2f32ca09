// The elementwise operations. All of them fuse.
#include <numbers>

#include "mps/graph/call.h"

namespace anymetal::mps {
namespace {

using X = const Array&;

/// The result has the operands' type, unless it is a test's.
enum class Gives { Same, Own };

struct Unary {
  std::string_view name;
  Array (*value)(X x);
  Array (*slope)(X x, X y) = nullptr;  ///< `y` is the value.
  Gives gives = Gives::Same;
};

struct Binary {
  std::string_view name;
  Array (*value)(X x, X y);
  Array (*slope)(X x, X y, bool is_first) = nullptr;
  Gives gives = Gives::Same;
};

Array flat(X x, X /*y*/) { return blank_like(x); }
Array constant(X like, double value) { return full_like(like, value); }

/// The remainder that has the dividend's sign.
Array c_remainder(X x, X y) {
  if (is_float(x.dtype())) {
    return fmod(x, y);
  }
  const Array rest = remainder(x, y);
  return where(rest != 0 && (x < 0) != (y < 0), rest - y, rest);
}

Array quotient(X x, X y) {
  return kIntegers.contains(x.dtype()) ? floor_divide(x - c_remainder(x, y), y) : x / y;
}

Array quotient_slope(X x, X y, bool is_first) { return is_first ? reciprocal(y) : -x / y / y; }

/// The extreme, or the other operand where one is NaN.
Array without_nan(X x, X y, X extreme) {
  return is_float(x.dtype()) ? where(isnan(x), y, where(isnan(y), x, extreme)) : extreme;
}

Array minimum_slope(X x, X y, bool is_first) { return is_first ? x <= y : x > y; }
Array maximum_slope(X x, X y, bool is_first) { return is_first ? x >= y : x < y; }

Array population(X x) {
  const Array bits = astype(x, uint64) & (UINT64_MAX >> (64 - 8 * size_of(x.dtype())));
  // As one kernel, though the chain is long.
  return map(
      [](Array word) {
        word = word - ((word >> 1) & 0x5555555555555555U);
        word = (word & 0x3333333333333333U) + ((word >> 2) & 0x3333333333333333U);
        return (((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0fU) * 0x0101010101010101U) >> 56;
      },
      bits);
}

Array sigmoid_slope(X x) { return sigmoid(wide(x)) * sigmoid(-wide(x)); }

constexpr double kLn2 = std::numbers::ln2;
constexpr double kLn10 = std::numbers::ln10;

constexpr Unary kUnary[] = {
    {"identity", [](X x) { return x; }, [](X x, X) { return constant(x, 1); }},
    {"negative", [](X x) { return -x; }, [](X x, X) { return constant(x, -1); }},
    {"absolute", [](X x) { return abs(x); }, [](X x, X) { return sign(x); }},
    {"absoluteSquare", [](X x) { return x * conj(x); }, [](X x, X) { return x * 2; }},
    {"square", [](X x) { return square(x); }, [](X x, X) { return x * 2; }},
    {"reciprocal", [](X x) { return reciprocal(x); }, [](X, X y) { return -y * y; }},
    {"sign", [](X x) { return sign(x); }, flat},
    {"conjugate", [](X x) { return conj(x); }, [](X x, X) { return constant(x, 1); }},
    {"squareRoot", [](X x) { return sqrt(x); }, [](X, X y) { return 0.5 / y; }},
    {"reciprocalSquareRoot", [](X x) { return rsqrt(x); }, [](X x, X y) { return y / x * -0.5; }},
    {"erf", [](X x) { return erf(x); },
     [](X x, X) { return exp(-x * x) * (2 * std::numbers::inv_sqrtpi); }},
    {"exponent", [](X x) { return exp(x); }, [](X, X y) { return y; }},
    {"exponentBase2", [](X x) { return exp2(x); }, [](X, X y) { return y * kLn2; }},
    {"exponentBase10", [](X x) { return pow(10, x); }, [](X, X y) { return y * kLn10; }},
    {"logarithm", [](X x) { return log(x); }, [](X x, X) { return reciprocal(x); }},
    {"logarithmBase2", [](X x) { return log2(x); }, [](X x, X) { return 1 / kLn2 / x; }},
    {"logarithmBase10", [](X x) { return log10(x); }, [](X x, X) { return 1 / kLn10 / x; }},
    {"sin", [](X x) { return sin(x); }, [](X x, X) { return cos(x); }},
    {"cos", [](X x) { return cos(x); }, [](X x, X) { return -sin(x); }},
    {"tan", [](X x) { return tan(x); }, [](X, X y) { return y * y + 1; }},
    {"sinh", [](X x) { return sinh(x); }, [](X x, X) { return cosh(x); }},
    {"cosh", [](X x) { return cosh(x); }, [](X x, X) { return sinh(x); }},
    {"tanh", [](X x) { return tanh(x); }, [](X, X y) { return 1 - y * y; }},
    {"asin", [](X x) { return asin(x); }, [](X x, X) { return rsqrt(1 - x * x); }},
    {"acos", [](X x) { return acos(x); }, [](X x, X) { return -rsqrt(1 - x * x); }},
    {"atan", [](X x) { return atan(x); }, [](X x, X) { return reciprocal(x * x + 1); }},
    {"asinh", [](X x) { return asinh(x); }, [](X x, X) { return rsqrt(x * x + 1); }},
    {"acosh", [](X x) { return acosh(x); }, [](X x, X) { return rsqrt(x * x - 1); }},
    {"atanh", [](X x) { return atanh(x); }, [](X x, X) { return reciprocal(1 - x * x); }},
    {"ceil", [](X x) { return ceil(x); }, flat},
    {"floor", [](X x) { return floor(x); }, flat},
    {"truncate", [](X x) { return trunc(x); }, flat},
    {"rint", [](X x) { return round(x); }, flat},
    // Halves go away from zero. The float below one half rounds nothing else up.
    {"round",
     [](X x) { return is_float(x.dtype()) ? trunc(wide(x) + copysign(0.49999997, wide(x))) : x; },
     flat},
    {"reLU", [](X x) { return relu(x); }, [](X x, X) { return x > 0; }},
    {"sigmoid", [](X x) { return sigmoid(x); }, [](X x, X) { return sigmoid_slope(x); }},
    {"not", [](X x) { return !x; }, flat},
    {"bitwiseNOT", [](X x) { return ~x; }},
    {"bitwisePopulationCount", population},
    {"signbit", [](X x) { return signbit(x); }, flat},
    {"isInfinite", [](X x) { return isinf(x); }, nullptr, Gives::Own},
    {"isFinite", [](X x) { return isfinite(x); }, nullptr, Gives::Own},
    {"isNaN", [](X x) { return isnan(x); }, nullptr, Gives::Own},
    {"realPart", [](X x) { return real(x); }, nullptr, Gives::Own},
    {"imaginaryPart", [](X x) { return imag(x); }, nullptr, Gives::Own},
};

constexpr Binary kBinary[] = {
    {"addition", [](X x, X y) { return x + y; }, [](X x, X, bool) { return constant(x, 1); }},
    {"subtraction", [](X x, X y) { return x - y; },
     [](X x, X, bool is_first) { return constant(x, is_first ? 1 : -1); }},
    {"multiplication", [](X x, X y) { return x * y; },
     [](X x, X y, bool is_first) { return is_first ? y : x; }},
    {"division", quotient, quotient_slope},
    {"divisionNoNaN", [](X x, X y) { return where(y == 0, 0, quotient(x, y)); },
     [](X x, X y, bool is_first) { return where(y == 0, 0, quotient_slope(x, y, is_first)); }},
    {"modulo", c_remainder,
     [](X x, X y, bool is_first) { return is_first ? constant(x, 1) : -trunc(x / y); }},
    {"floorModulo", [](X x, X y) { return remainder(x, y); },
     [](X x, X y, bool is_first) { return is_first ? constant(x, 1) : -floor_divide(x, y); }},
    {"power", [](X x, X y) { return pow(x, y); },
     [](X x, X y, bool is_first) {
       return is_first ? where(y == 0, 0, y * pow(x, y - 1)) : xlogy(pow(x, y), x);
     }},
    {"atan2", [](X x, X y) { return atan2(x, y); },
     [](X x, X y, bool is_first) { return (is_first ? y : -x) / (x * x + y * y); }},
    {"minimum", [](X x, X y) { return without_nan(x, y, minimum(x, y)); }, minimum_slope},
    {"maximum", [](X x, X y) { return without_nan(x, y, maximum(x, y)); }, maximum_slope},
    {"minimumPropagateNaN", [](X x, X y) { return minimum(x, y); }, minimum_slope},
    {"maximumPropagateNaN", [](X x, X y) { return maximum(x, y); }, maximum_slope},
    {"equal", [](X x, X y) { return x == y; }, nullptr, Gives::Own},
    {"notEqual", [](X x, X y) { return x != y; }, nullptr, Gives::Own},
    {"lessThan", [](X x, X y) { return x < y; }, nullptr, Gives::Own},
    {"lessThanOrEqualTo", [](X x, X y) { return x <= y; }, nullptr, Gives::Own},
    {"greaterThan", [](X x, X y) { return x > y; }, nullptr, Gives::Own},
    {"greaterThanOrEqualTo", [](X x, X y) { return x >= y; }, nullptr, Gives::Own},
    {"logicalAND", [](X x, X y) { return x && y; }},
    {"logicalOR", [](X x, X y) { return x || y; }},
    {"logicalXOR", [](X x, X y) { return logical_xor(x, y); }},
    {"logicalNAND", [](X x, X y) { return !(x && y); }},
    {"logicalNOR", [](X x, X y) { return !(x || y); }},
    {"logicalXNOR", [](X x, X y) { return !logical_xor(x, y); }},
    {"bitwiseAND", [](X x, X y) { return x & y; }},
    {"bitwiseOR", [](X x, X y) { return x | y; }},
    {"bitwiseXOR", [](X x, X y) { return x ^ y; }},
    {"bitwiseLeftShift", [](X x, X y) { return x << y; }},
    {"bitwiseRightShift", [](X x, X y) { return x >> y; }},
    {"reLUGradient", [](X dy, X x) { return where(x > 0, dy, 0); }},
    {"sigmoidGradient", [](X dy, X x) { return wide(dy) * sigmoid_slope(x); }},
};

Array typed(const Array& result, const Call& c, Gives gives) {
  return gives == Gives::Same ? astype(result, c[0].dtype()) : result;
}

/// Where the slope is a test, nothing passes if it fails: not even an infinity's NaN.
Array along(const Array& slope, const Array& dy) {
  return slope.dtype() == bool_ ? where(slope, dy, 0) : wide(dy) * slope;
}

Definition defined(const Unary& op) {
  const auto gradient = [&op](const Call& c) {
    return along(op.slope(wide(c[0]), wide(c.y)), c.dy);
  };
  return {.name = op.name,
          .run = [&op](const Call& c) { return typed(op.value(c[0]), c, op.gives); },
          .gradient = op.slope != nullptr ? Step(gradient) : Step()};
}

Definition defined(const Binary& op) {
  const auto gradient = [&op](const Call& c) {
    return along(op.slope(wide(c[0]), wide(c[1]), c.operand == 0), c.dy);
  };
  return {.name = op.name,
          .run =
              [&op](const Call& c) {
                require_one_type(c.operands);
                return typed(op.value(c[0], c[1]), c, op.gives);
              },
          .gradient = op.slope != nullptr ? Step(gradient) : Step()};
}

Array selected(const Call& c) {
  require_one_type(std::span(c.operands).subspan(1));
  return where(c[0], c[1], c[2]);
}

Array selected_gradient(const Call& c) {
  return c.operand == 0 ? Array() : (c.operand == 1 ? where(c[0], c.dy, 0) : where(c[0], 0, c.dy));
}

Array branch(const Call& c) {
  if (c[0].size() != 1 || c[1].shape() != c[2].shape()) {
    refuse(
        "the predicate has the shape {} and the branches {} and {}; it must be one number, and "
        "they alike",
        to_string(c[0].shape()), to_string(c[1].shape()), to_string(c[2].shape()));
  }
  require_one_type(std::span(c.operands).subspan(1));
  return where(reshape(c[0], {}), c[1], c[2]);
}

Array complex_parts(const Call& c) {
  require_one_type(c.operands);
  if (c[0].dtype() != float32 && c[0].dtype() != float16) {
    refuse("the parts are {}; they must be float32 or float16", name_of(c[0].dtype()));
  }
  const DType type(c[0].dtype().scalar, true);
  const ArrayList parts = broadcast_arrays(c.operands);
  return c.encoding != nullptr ? squeeze(stack(parts, -1).view(type), -1)
                               : blank(parts[0].shape(), type);
}

Array leaky(const Array& x, const Array& value, const Array& alpha) {
  return astype(where(x > 0, wide(value), wide(value) * alpha), value.dtype());
}

}  // namespace

Definitions arithmetic_operations() {
  Definitions all = {
      {"select", selected, {}, selected_gradient},
      {"if", branch, {}, selected_gradient},
      {"complex", complex_parts},
      {"clamp",
       [](const Call& c) {
         require_one_type(c.operands);
         return minimum(maximum(c[0], c[1]), c[2]);
       },
       {},
       [](const Call& c) {
         const Array is_high = maximum(c[0], c[1]) > c[2];
         const Array is_low = c[0] < c[1];
         return where(c.operand == 2 ? is_high : !is_high && is_low == (c.operand == 1), c.dy, 0);
       }},
      {"leakyReLU",
       [](const Call& c) { return leaky(c[0], c[0], c.value("alpha")); },
       {},
       [](const Call& c) {
         return c.operand == 0 ? leaky(c[0], c.dy, c.value("alpha"))
                               : where(c[0] > 0, 0, c[0] * c.dy);
       }},
      {"leakyReLUGradient", [](const Call& c) { return leaky(c[1], c[0], c[2]); }},
      {"cast",
       [](const Call& c) {
         const bool keeps_parts = c.type().is_complex || c.type() == bool_;
         return astype(c[0].dtype().is_complex && !keeps_parts ? real(c[0]) : c[0], c.type());
       },
       {},
       [](const Call& c) { return c.dy; }},
      {"filled",
       [](const Call& c) { return full_like(c[0], saturated(c.number("scalar"), c[0].dtype())); },
       {},
       [](const Call& /*c*/) { return Array(); }},
  };
  for (const Unary& op : kUnary) {
    all.push_back(defined(op));
  }
  for (const Binary& op : kBinary) {
    all.push_back(defined(op));
  }
  return all;
}

}  // namespace anymetal::mps
