// Instructions on floats. Those that the hardware approximates are correctly rounded here.

#include <algorithm>
#include <concepts>

#include "statement.h"

namespace anymetal::simulator {
namespace {

constexpr Type kSingle{Type::Single, 32};

double input(const Instruction& in, Type type, Bits bits) {
  bits = in.flushes ? flush(type, bits) : bits;
  return type.kind == Type::Single ? as_float(bits) : decode(type, bits);
}

Bits output(const Instruction& in, double value) {
  if (in.saturates) {
    value = value > 0 ? std::min(value, 1.0) : 0;
  }
  const Bits bits = encode(in.type, value, in.rounding);
  return in.flushes ? flush(in.type, bits) : bits;
}

// A double has over twice the digits of any type here, so rounding to it first changes no sum,
// product, quotient or root.
template <typename Function>
void computes(Statement& statement, Function /*function*/) {
  constexpr std::size_t kInputs = std::invocable<Function, double>           ? 1
                                  : std::invocable<Function, double, double> ? 2
                                                                             : 3;
  static constexpr auto kElement = [](const Thread& thread, const Instruction& in, Type type,
                                      unsigned shift) {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) -> double {
      return Function{}(input(in, type, thread.get(in[Index + 1]) >> shift)...);
    }(std::make_index_sequence<kInputs>{});
  };
  const Step single = [](Thread& thread, const Instruction& in) {
    const Bits bits = bits_of(static_cast<float>(kElement(thread, in, kSingle, 0)));
    thread.set(in[0], in.flushes ? flush(kSingle, bits) : bits);
  };
  const Step any = [](Thread& thread, const Instruction& in) {
    Bits result = 0;
    for (unsigned shift = 0; shift < in.type.width * in.type.count; shift += in.type.width) {
      result |= output(in, kElement(thread, in, in.type, shift)) << shift;
    }
    thread.set(in[0], result);
  };
  Instruction& in = statement.instruction;
  in.flushes = statement.take("ftz");
  in.saturates = statement.take("sat");
  statement.take_one_of({"rn", "approx", "full"});
  statement.runs(in.type.kind == Type::Single && !in.saturates ? single : any, kInputs + 1);
}

double least(double a, double b) {
  return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b;
}

double least_or_nan(double a, double b) { return std::isunordered(a, b) ? a + b : least(a, b); }

// `mode` has a bit each for less, equal, greater and unordered.
void compare(Thread& thread, const Instruction& in) {
  const Bits left = thread.get(in[in.type.count]);
  const Bits right = thread.get(in[in.type.count + 1]);
  for (unsigned i = 0; i < in.type.count; ++i) {
    const double a = input(in, in.type, left >> in.type.width * i);
    const double b = input(in, in.type, right >> in.type.width * i);
    thread.set(in[i], in.mode >> (a < b ? 0 : a == b ? 1 : a > b ? 2 : 3));
  }
}

void copy_sign(Thread& thread, const Instruction& in) {
  const Bits magnitude = low_bits(in.type.width - 1);
  thread.set(in[0], (thread.get(in[1]) & ~magnitude) | (thread.get(in[2]) & magnitude));
}

void from_integer(Thread& thread, const Instruction& in) {
  const Bits bits = in.source.extend(thread.get(in[1]));
  const double high =
      static_cast<double>(in.source.kind == Type::Signed ? static_cast<std::int64_t>(bits) >> 32
                                                         : static_cast<std::int64_t>(bits >> 32));
  thread.set(in[0], output(in, sticky_sum(high * 0x1p32, static_cast<std::uint32_t>(bits))));
}

// Saturates. NaN gives 0, or only the top bit in 64 bits.
void to_integer(Thread& thread, const Instruction& in) {
  const double value = round_to_integer(input(in, in.source, thread.get(in[1])), in.rounding);
  const bool is_signed = in.type.kind == Type::Signed;
  const unsigned digits = in.type.width - (is_signed ? 1 : 0);
  const double limit = std::ldexp(1.0, digits);
  if (std::isnan(value)) {
    thread.set(in[0], in.type.width == 64 ? Bits{1} << 63 : 0);
  } else if (value >= limit) {
    thread.set(in[0], low_bits(digits));
  } else if (value < 0) {
    thread.set(in[0], is_signed ? static_cast<std::int64_t>(std::max(value, -limit)) : 0);
  } else {
    thread.set(in[0], static_cast<Bits>(value));
  }
}

// The last operand becomes the lowest element. Only single precision is ever flushed.
void between_floats(Thread& thread, const Instruction& in) {
  Bits result = 0;
  for (unsigned i = 1; i <= in.type.count; ++i) {
    const Bits bits = thread.get(in[i]);
    double value =
        in.source.kind == Type::Single ? input(in, kSingle, bits) : decode(in.source, bits);
    value = in.mode != 0 ? round_to_integer(value, in.rounding) : value;
    if (in.saturates) {
      value = value > 0 ? std::min(value, 1.0) : 0;
    }
    result = result << in.type.width | encode(in.type, value, in.rounding);
  }
  thread.set(in[0], in.flushes && in.type.kind == Type::Single ? flush(kSingle, result) : result);
}

void decode_conversion(Statement& s) {
  Instruction& in = s.instruction;
  const unsigned rounding =
      s.take_one_of({"rn", "rz", "rm", "rp", "rni", "rzi", "rmi", "rpi"}).value_or(0);
  in.rounding = static_cast<Rounding>(rounding % 4);
  in.mode = rounding / 4;
  in.flushes = s.take("ftz");
  in.saturates = s.take("sat");
  if (!in.source.is_float()) {
    s.runs(from_integer, 2);
  } else if (!in.type.is_float()) {
    s.runs(to_integer, 2);
  } else if (in.type.kind != Type::TensorFloat) {
    s.runs(between_floats, 1 + in.type.count);
  }
}

void decode_comparison(Statement& s) {
  if (const auto relation = s.take_one_of({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu",
                                           "equ", "leu", "gtu", "neu", "geu"})) {
    s.instruction.mode = *relation + 1;
    s.instruction.flushes = s.take("ftz");
    s.runs(compare, 2 + s.instruction.type.count);
  }
}

}  // namespace

void decode_float(Statement& s) {
  if (std::ranges::none_of(s.types, &Type::is_float)) {
    return;
  }
  const std::string_view name = s.name;
  if (name == "cvt") {
    decode_conversion(s);
  } else if (name == "setp") {
    decode_comparison(s);
  } else if (name == "copysign") {
    s.runs(copy_sign, 3);
  } else if (name == "add") {
    computes(s, [](double a, double b) { return a + b; });
  } else if (name == "sub") {
    computes(s, [](double a, double b) { return a - b; });
  } else if (name == "mul") {
    computes(s, [](double a, double b) { return a * b; });
  } else if (name == "div") {
    computes(s, [](double a, double b) { return a / b; });
  } else if (name == "fma" && s.take("relu")) {
    computes(
        s, [](double a, double b, double c) { return -least_or_nan(-sticky_sum(a * b, c), -0.0); });
  } else if (name == "fma") {
    computes(s, [](double a, double b, double c) { return sticky_sum(a * b, c); });
  } else if (name == "neg") {
    computes(s, [](double a) { return -a; });
  } else if (name == "abs") {
    computes(s, [](double a) { return std::abs(a); });
  } else if (name == "min" && s.take("NaN")) {
    computes(s, [](double a, double b) { return least_or_nan(a, b); });
  } else if (name == "max" && s.take("NaN")) {
    computes(s, [](double a, double b) { return -least_or_nan(-a, -b); });
  } else if (name == "min") {
    computes(s, [](double a, double b) { return least(a, b); });
  } else if (name == "max") {
    computes(s, [](double a, double b) { return -least(-a, -b); });
  } else if (name == "rcp") {
    computes(s, [](double a) { return 1 / a; });
  } else if (name == "sqrt") {
    computes(s, [](double a) { return std::sqrt(a); });
  } else if (name == "rsqrt") {
    computes(s, [](double a) { return 1 / std::sqrt(a); });
  } else if (name == "ex2") {
    computes(s, [](double a) { return std::exp2(a); });
  } else if (name == "lg2") {
    computes(s, [](double a) { return std::log2(a); });
  } else if (name == "sin") {
    computes(s, [](double a) { return std::sin(a); });
  } else if (name == "cos") {
    computes(s, [](double a) { return std::cos(a); });
  } else if (name == "tanh") {
    computes(s, [](double a) { return std::tanh(a); });
  }
}

}  // namespace anymetal::simulator
