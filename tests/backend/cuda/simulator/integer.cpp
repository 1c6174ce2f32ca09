// Moves, and instructions on integers, bits and predicates.

#include <algorithm>
#include <concepts>

#include "statement.h"

namespace anymetal::simulator {
namespace {

using Signed = std::int64_t;

// Picks the step that gives `Function` the type and as many operands as it takes.
template <typename Function>
void computes(Statement& statement, Function /*function*/) {
  constexpr std::size_t kInputs = std::invocable<Function, Type, Bits>               ? 1
                                  : std::invocable<Function, Type, Bits, Bits>       ? 2
                                  : std::invocable<Function, Type, Bits, Bits, Bits> ? 3
                                                                                     : 4;
  static constexpr auto kElement = [](const Thread& thread, const Instruction& in, unsigned shift) {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) -> Bits {
      return Function{}(in.type, thread.get(in[Index + 1]) >> shift...);
    }(std::make_index_sequence<kInputs>{});
  };
  const Step single = [](Thread& thread, const Instruction& in) {
    thread.set(in[0], kElement(thread, in, 0));
  };
  const Step pair = [](Thread& thread, const Instruction& in) {
    thread.set(in[0], in.type.truncate(kElement(thread, in, 0)) | kElement(thread, in, 16) << 16);
  };
  statement.runs(statement.instruction.type.count == 1 ? single : pair, kInputs + 1);
}

Bits least(Type type, Bits a, Bits b) { return type.is_less(a, b) ? a : b; }
Bits greatest(Type type, Bits a, Bits b) { return type.is_less(a, b) ? b : a; }

Bits high_product(Type type, Bits a, Bits b) {
  const auto widen = [type](Bits value) -> unsigned __int128 {
    if (type.kind == Type::Signed) {
      return static_cast<Signed>(type.extend(value));
    }
    return type.truncate(value);
  };
  return static_cast<Bits>(widen(a) * widen(b) >> type.width);
}

Bits quotient(Type type, Bits a, Bits b) {
  a = type.extend(a);
  b = type.extend(b);
  if (b == 0) {
    return ~Bits{0};
  }
  if (type.kind != Type::Signed) {
    return a / b;
  }
  return b == ~Bits{0} ? -a : static_cast<Signed>(a) / static_cast<Signed>(b);
}

Bits shift_left(Bits value, Bits count) {
  return static_cast<std::uint32_t>(count) < 64 ? value << (count & 63) : 0;
}

Bits shift_right(Type type, Bits value, Bits count) {
  const std::uint32_t places = count;
  if (type.kind == Type::Signed) {
    return static_cast<Signed>(type.extend(value)) >> std::min(places, 63U);
  }
  return places < 64 ? type.truncate(value) >> places : 0;
}

Bits joined(Bits low, Bits high) { return high << 32 | (low & low_bits(32)); }

Bits extract_field(Type type, Bits value, Bits start, Bits length) {
  const Type field{type.kind, static_cast<std::uint8_t>(std::min<Bits>(length & 0xff, 64))};
  return field.width == 0 ? 0 : field.extend(shift_right(type, value, start & 0xff));
}

Bits insert_field(Bits field, Bits into, Bits start, Bits length) {
  const Bits mask = shift_left(low_bits(length & 0xff), start & 0xff);
  return (into & ~mask) | (shift_left(field, start & 0xff) & mask);
}

Bits permute(Bits bytes, Bits selectors) {
  Bits result = 0;
  for (unsigned i = 0; i < 4; ++i, selectors >>= 4) {
    const Bits byte = bytes >> 8 * (selectors & 7) & 0xff;
    result |= ((selectors & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

Bits look_up(Bits a, Bits b, Bits c, Bits table) {
  Bits result = 0;
  for (unsigned row = 0; row < 8; ++row) {
    if ((table >> row & 1) != 0) {
      result |= ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
    }
  }
  return result;
}

Bits reverse(Type type, Bits value) {
  Bits result = 0;
  for (unsigned i = 0; i < type.width; ++i) {
    result = result << 1 | (value >> i & 1);
  }
  return result;
}

enum CarryMode : std::uint8_t { kSubtracts = 1, kTakesCarry = 2, kGivesCarry = 4 };

void add_with_carry(Thread& thread, const Instruction& in) {
  const unsigned __int128 a = in.type.truncate(thread.get(in[1]));
  unsigned __int128 b = in.type.truncate(thread.get(in[2]));
  b += (in.mode & kTakesCarry) != 0 ? thread.registers[kCarry] & 1 : 0;
  const unsigned __int128 result = (in.mode & kSubtracts) != 0 ? a - b : a + b;
  thread.set(in[0], result);
  if ((in.mode & kGivesCarry) != 0) {
    thread.registers[kCarry] = result >> in.type.width;
  }
}

void pack(Thread& thread, const Instruction& in) {
  const unsigned width = in.type.width / (in.operands.size() - 1);
  Bits result = 0;
  for (std::size_t i = 1; i < in.operands.size(); ++i) {
    result |= (thread.get(in[i]) & low_bits(width)) << width * (i - 1);
  }
  thread.set(in[0], result);
}

void unpack(Thread& thread, const Instruction& in) {
  const std::size_t parts = in.operands.size() - 1;
  const Bits value = thread.get(in[parts]);
  for (std::size_t i = 0; i < parts; ++i) {
    thread.set(in[i], value >> in.type.width / parts * i);
  }
}

// `mode` has a bit each for less, equal and greater.
void compare(Thread& thread, const Instruction& in) {
  const Bits a = thread.get(in[1]);
  const Bits b = thread.get(in[2]);
  thread.set(in[0], in.mode >> (in.type.is_less(a, b) ? 0 : in.type.is_less(b, a) ? 2 : 1));
}

void convert(Thread& thread, const Instruction& in) {
  thread.set(in[0], in.type.extend(in.source.extend(thread.get(in[1]))));
}

void decode_move(Statement& s) {
  if (s.name == "selp") {
    computes(s, [](Type, Bits a, Bits b, Bits which) { return (which & 1) != 0 ? a : b; });
  } else if (s.widths.size() == 2 && s.widths[0] > 1) {
    s.runs(unpack, s.widths[0] + 1);
  } else if (s.widths.size() == 2 && s.widths[1] > 1) {
    s.runs(pack, s.widths[1] + 1);
  } else {
    computes(s, [](Type, Bits a) { return a; });
  }
}

void decode_product(Statement& s) {
  if (s.name == "mul" && s.take("lo")) {
    computes(s, [](Type, Bits a, Bits b) { return a * b; });
  } else if (s.name == "mul" && s.take("wide")) {
    computes(s, [](Type t, Bits a, Bits b) { return t.extend(a) * t.extend(b); });
  } else if (s.name == "mul" && s.take("hi")) {
    computes(s, [](Type t, Bits a, Bits b) { return high_product(t, a, b); });
  } else if (s.take("lo")) {
    computes(s, [](Type, Bits a, Bits b, Bits c) { return a * b + c; });
  } else if (s.take("wide")) {
    computes(s, [](Type t, Bits a, Bits b, Bits c) { return t.extend(a) * t.extend(b) + c; });
  }
}

void decode_arithmetic(Statement& s) {
  const std::string_view name = s.name;
  if (name == "add" || name == "sub" || name == "addc" || name == "subc") {
    s.instruction.mode = (name.starts_with("sub") ? kSubtracts : 0) |
                         (name.ends_with('c') ? kTakesCarry : 0) | (s.take("cc") ? kGivesCarry : 0);
    if (s.instruction.mode == 0) {
      computes(s, [](Type, Bits a, Bits b) { return a + b; });
    } else if (s.instruction.mode == kSubtracts) {
      computes(s, [](Type, Bits a, Bits b) { return a - b; });
    } else {
      s.runs(add_with_carry, 3);
    }
  } else if (name == "mul" || name == "mad") {
    decode_product(s);
  } else if (name == "div") {
    computes(s, [](Type t, Bits a, Bits b) { return quotient(t, a, b); });
  } else if (name == "rem") {
    computes(s, [](Type t, Bits a, Bits b) { return a - quotient(t, a, b) * b; });
  } else if (name == "neg") {
    computes(s, [](Type, Bits a) { return -a; });
  } else if (name == "abs") {
    computes(s, [](Type t, Bits a) { return t.is_less(a, 0) ? -a : a; });
  } else if (name == "min" && s.take("relu")) {
    computes(s, [](Type t, Bits a, Bits b) { return greatest(t, least(t, a, b), 0); });
  } else if (name == "max" && s.take("relu")) {
    computes(s, [](Type t, Bits a, Bits b) { return greatest(t, greatest(t, a, b), 0); });
  } else if (name == "min") {
    computes(s, [](Type t, Bits a, Bits b) { return least(t, a, b); });
  } else if (name == "max") {
    computes(s, [](Type t, Bits a, Bits b) { return greatest(t, a, b); });
  } else if (name == "cvt") {
    s.runs(convert, 2);
  } else if (name == "setp") {
    if (const auto relation = s.take_one_of({"lt", "eq", "le", "gt", "ne", "ge"})) {
      s.instruction.mode = *relation + 1;
      s.runs(compare, 3);
    }
  }
}

void decode_bitwise(Statement& s) {
  const std::string_view name = s.name;
  if (name == "and") {
    computes(s, [](Type, Bits a, Bits b) { return a & b; });
  } else if (name == "or") {
    computes(s, [](Type, Bits a, Bits b) { return a | b; });
  } else if (name == "xor") {
    computes(s, [](Type, Bits a, Bits b) { return a ^ b; });
  } else if (name == "not") {
    computes(s, [](Type, Bits a) { return ~a; });
  } else if (name == "lop3") {
    computes(s, [](Type, Bits a, Bits b, Bits c, Bits table) { return look_up(a, b, c, table); });
  } else if (name == "shl") {
    computes(s, [](Type, Bits a, Bits count) { return shift_left(a, count); });
  } else if (name == "shr") {
    computes(s, [](Type t, Bits a, Bits count) { return shift_right(t, a, count); });
  } else if (name == "shf" && s.take("wrap")) {
    if (s.take("l")) {
      computes(s,
               [](Type, Bits a, Bits b, Bits count) { return joined(a, b) << count % 32 >> 32; });
    } else if (s.take("r")) {
      computes(s, [](Type, Bits a, Bits b, Bits count) { return joined(a, b) >> count % 32; });
    }
  } else if (name == "popc") {
    computes(s, [](Type t, Bits a) { return std::popcount(t.truncate(a)); });
  } else if (name == "clz") {
    computes(s, [](Type t, Bits a) { return std::countl_zero(t.truncate(a)) - (64 - t.width); });
  } else if (name == "brev") {
    computes(s, [](Type t, Bits a) { return reverse(t, a); });
  } else if (name == "bfe") {
    computes(s, [](Type t, Bits a, Bits at, Bits n) { return extract_field(t, a, at, n); });
  } else if (name == "bfi") {
    computes(s, [](Type, Bits a, Bits b, Bits at, Bits n) { return insert_field(a, b, at, n); });
  } else if (name == "prmt") {
    computes(s, [](Type, Bits a, Bits b, Bits which) { return permute(joined(a, b), which); });
  }
}

}  // namespace

void decode_integer(Statement& statement) {
  if (statement.name == "mov" || statement.name == "selp") {
    decode_move(statement);
  } else if (std::ranges::none_of(statement.types, &Type::is_float)) {
    decode_arithmetic(statement);
    decode_bitwise(statement);
  }
}

}  // namespace anymetal::simulator
