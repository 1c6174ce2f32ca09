#include "frontend/msl/messages/excerpt.h"

#include <fmt/format.h>

#include <algorithm>

namespace anymetal::frontend {
namespace {

constexpr std::size_t kContext = 100;  // Bytes of a long line shown on each side of the caret.

bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

std::string excerpt(const std::string& line, const SourceLocation& location) {
  if (location.column == 0 || line.empty()) {
    return "";
  }
  const std::size_t caret = std::min<std::size_t>(location.column - 1, line.size());
  std::size_t start = caret > kContext ? caret - kContext : 0;
  std::size_t end = std::min(line.size(), caret + kContext);
  while (start > 0 && continues_character(line[start])) {
    --start;
  }
  while (end < line.size() && continues_character(line[end])) {
    ++end;
  }
  std::string shown = line.substr(start, end - start);
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, ' ');
  const auto width = std::count_if(line.begin() + start, line.begin() + caret,
                                   [](char byte) { return !continues_character(byte); });
  return fmt::format("{:5} | {}\n      | {:>{}}\n", location.line, shown, '^', width + 1);
}

}  // namespace

std::string with_excerpt(std::string_view label, const std::string& text,
                         const SourceLocation& location, const std::string& line) {
  const std::string place =
      location.line == 0 ? location.file
                         : fmt::format("{}:{}:{}", location.file, location.line, location.column);
  return fmt::format("{}: {}: {}\n{}", place, label, text, excerpt(line, location));
}

}  // namespace anymetal::frontend
