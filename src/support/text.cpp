#include "support/text.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/JSON.h>

#include <algorithm>

namespace anymetal {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string valid_utf8(llvm::StringRef bytes) {
  return llvm::json::isUTF8(bytes) ? bytes.str() : llvm::json::fixUTF8(bytes);
}

std::string with_newlines(std::string text) {
  if (text.find('\r') == std::string::npos) {
    return text;
  }
  std::string result;
  result.reserve(text.size());
  for (char last = 0; const char c : text) {
    if (c != '\n' || last != '\r') {
      result += c == '\r' ? '\n' : c;
    }
    last = c;
  }
  return result;
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  std::string raw(bytes);
  // Our files start with an ASCII character, whose zero byte tells as much as a mark does.
  if (raw.size() >= 2 && (raw[0] == 0) != (raw[1] == 0)) {
    raw.insert(0, raw[0] == 0 ? "\xFE\xFF" : "\xFF\xFE");
  }
  std::string text;
  if (const llvm::ArrayRef units(raw.data(), raw.size() / 2 * 2);
      !llvm::hasUTF16ByteOrderMark(units) || !llvm::convertUTF16ToUTF8String(units, text)) {
    text = valid_utf8(bytes.substr(bytes.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  }
  return with_newlines(std::move(text));
}

std::u16string to_utf16(std::string_view text) {
  llvm::SmallVector<llvm::UTF16> units;
  llvm::convertUTF8ToUTF16String(valid_utf8(text), units);
  return {units.begin(), units.end()};
}

std::string from_utf16(std::u16string_view units) {
  std::string text(3 * units.size(), '\0');
  const auto* next = reinterpret_cast<const llvm::UTF16*>(units.data());
  const llvm::UTF16* const last = next + units.size();
  auto* const first = reinterpret_cast<llvm::UTF8*>(text.data());
  llvm::UTF8* out = first;
  while (llvm::ConvertUTF16toUTF8(&next, last, &out, first + text.size(), llvm::strictConversion) !=
         llvm::conversionOK) {
    out = std::ranges::copy(std::string_view("\uFFFD"), out).out;
    ++next;
  }
  text.resize(out - first);
  return text;
}

bool is_utf8(std::string_view bytes) { return llvm::json::isUTF8(bytes); }

}  // namespace anymetal
