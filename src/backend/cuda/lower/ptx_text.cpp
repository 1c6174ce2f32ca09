#include "backend/cuda/lower/ptx_text.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

namespace anymetal::backend::cuda {
namespace {

using llvm::StringRef;

// LLVM has one switch for flushing float and half denormals, and Apple keeps those of half.
// On bfloat instructions the modifier is not even legal. A change of sign is no arithmetic, and
// keeps the other bits as it does on `cpu`.
std::string without_flush(StringRef line) {
  const auto [before, after] = line.split(".ftz");
  return (before + after).str();
}

// For Hopper, NVIDIA's assembler (12.8 and 13.0) merges a 16-bit minimum or maximum with a
// comparison of its result, and the comparison comes out wrong: `max(x, 1) == 1` can be false for a
// small x. It leaves those of 32 bits alone.
std::string in_32_bits(StringRef opcode, StringRef operands) {
  llvm::SmallVector<StringRef, 3> parts;
  operands.trim().drop_back().split(parts, ", ");
  return fmt::format(
      "\t{{ .reg .b32 %wide<2>;\n\tcvt.{1}32.{1}16 \t%wide0, {3};\n\tcvt.{1}32.{1}16 \t%wide1, "
      "{4};\n"
      "\t{0}.{1}32 \t%wide0, %wide0, %wide1;\n\tcvt.u16.u32 \t{2}, %wide0; }}",
      opcode.take_front(3).str(), opcode[4], parts[0].str(), parts[1].str(), parts[2].str());
}

// If a register is wider than its store and holds a result of floating point, the assembler (12.8
// and 13.0) converts that number to an integer, where it should take the low bits.
std::string with_explicit_truncation(StringRef line, bool is_byte) {
  const auto [store, source] = line.rtrim().drop_back().rsplit(", ");
  const StringRef kind = source.take_until(llvm::isDigit);
  std::string truncation;
  if (kind == "%r" || kind == "%rd") {
    truncation = fmt::format("cvt.u16.u{} \t%narrow, {}", kind == "%r" ? 32 : 64, source.str());
  } else if (kind == "%rs" && is_byte) {
    truncation = fmt::format("and.b16 \t%narrow, {}, 255", source.str());
  } else {
    return line.str();
  }
  return fmt::format("\t{{ .reg .b16 %narrow;\n\t{};\n{}, %narrow; }}", truncation, store.str());
}

// From sm_86 on, only 32 bits are converted at the speed of other arithmetic. Dequantising kernels
// mostly start from fewer, and LLVM would narrow what was widened before it.
std::string converted_from_32_bits(StringRef opcode, StringRef operands) {
  const auto [result, source] = operands.trim().drop_back().split(", ");
  return fmt::format(
      "\t{{ .reg .b32 %wide;\n\tcvt.{0}32.{1} \t%wide, {3};\n\tcvt.rn.f32.{0}32 \t{2}, %wide; }}",
      opcode.rsplit('.').second[0], opcode.rsplit('.').second.str(), result.str(), source.str());
}

std::string mended(StringRef line) {
  const StringRef opcode = line.ltrim().take_until(llvm::isSpace);
  if (opcode.ends_with("f16") || opcode.ends_with("f16x2") || opcode == "abs.ftz.f32" ||
      opcode == "neg.ftz.f32") {
    return without_flush(line);
  }
  if (llvm::is_contained({"min.s16", "min.u16", "max.s16", "max.u16"}, opcode)) {
    return in_32_bits(opcode, line.ltrim().drop_front(opcode.size()));
  }
  if (llvm::is_contained({"cvt.rn.f32.u16", "cvt.rn.f32.s16"}, opcode)) {
    return converted_from_32_bits(opcode, line.ltrim().drop_front(opcode.size()));
  }
  if (opcode.starts_with("st.") && !line.contains('{') &&
      (opcode.ends_with(".b8") || opcode.ends_with(".b16"))) {
    return with_explicit_truncation(line, opcode.ends_with(".b8"));
  }
  return line.str();
}

}  // namespace

std::string mend_instructions(StringRef ptx) {
  std::string result;
  for (const StringRef line : llvm::split(ptx, '\n')) {
    result += mended(line);
    result += '\n';
  }
  return result;
}

}  // namespace anymetal::backend::cuda
