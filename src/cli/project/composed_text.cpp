#include "cli/project/composed_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

namespace anymetal::cli {
namespace {

void add_line_starts(std::vector<std::size_t>& starts, std::string_view text, std::size_t base) {
  for (std::size_t at = 0; (at = text.find('\n', at)) != std::string_view::npos;) {
    starts.push_back(base + ++at);
  }
}

/// Takes ":NUMBER" off the front, if it is there.
std::uint32_t take_number(std::string_view& text) {
  std::uint32_t number = 0;
  if (text.starts_with(':')) {
    const auto [end, error] = std::from_chars(&text.front() + 1, &text.back() + 1, number);
    text.remove_prefix(error == std::errc() ? end - &text.front() : 0);
  }
  return number;
}

}  // namespace

TextFile::TextFile(std::string name, std::string text)
    : name(std::move(name)), text(std::move(text)) {
  add_line_starts(line_starts, this->text, 0);
}

SourceLocation TextFile::location_at(std::size_t offset) const {
  const auto next = std::ranges::upper_bound(line_starts, offset);
  return {name, static_cast<std::uint32_t>(next - line_starts.begin()),
          static_cast<std::uint32_t>(offset - next[-1] + 1)};
}

void ComposedText::append(std::string_view text, const SharedFile& file, std::size_t offset) {
  if (file != nullptr && !text.empty()) {
    runs_.push_back({text_.size(), file, offset});
  }
  add_line_starts(line_starts_, text, text_.size());
  text_ += text;
}

void ComposedText::append(const ComposedText& other) {
  for (const Run& run : other.runs_) {
    runs_.push_back({text_.size() + run.start, run.file, run.offset});
  }
  append(other.text_);
}

std::vector<SharedFile> ComposedText::files() const {
  std::vector<SharedFile> files;
  for (const Run& run : runs_) {
    if (files.empty() || files.back() != run.file) {
      files.push_back(run.file);
    }
  }
  return files;
}

SourceLocation ComposedText::origin_of(const SourceLocation& location) const {
  if (runs_.empty() || location.line == 0) {
    return {runs_.empty() ? location.file : runs_.front().file->name};
  }
  const std::size_t line = std::min<std::size_t>(location.line, line_starts_.size());
  const std::size_t at =
      std::max(line_starts_[line - 1] + std::max(location.column, 1u) - 1, runs_.front().start);
  const Run& run = std::ranges::upper_bound(runs_, at, {}, &Run::start)[-1];
  SourceLocation origin =
      run.file->location_at(std::min(run.offset + at - run.start, run.file->text.size()));
  origin.column = location.column == 0 ? 0 : origin.column;
  return origin;
}

std::string ComposedText::relocated(std::string_view message, std::string_view name) const {
  std::string result;
  for (std::size_t at = 0; (at = message.find(name)) != std::string_view::npos;) {
    result += message.substr(0, at);
    message.remove_prefix(at + name.size());
    SourceLocation place = {std::string(name), take_number(message)};
    place.column = take_number(message);
    const SourceLocation origin = origin_of(place);
    result += origin.file;
    result += origin.line == 0 ? "" : fmt::format(":{}", origin.line);
    result += origin.column == 0 ? "" : fmt::format(":{}", origin.column);
    // The compiler quotes the line below its message, after the line's number.
    const std::string gutter = fmt::format("\n{:5} | ", place.line);
    const std::size_t end = message.find('\n');
    if (end < message.find(name) && message.substr(end).starts_with(gutter)) {
      result += fmt::format("{}\n{:5} | ", message.substr(0, end), origin.line);
      message.remove_prefix(end + gutter.size());
    }
  }
  return result.append(message);
}

}  // namespace anymetal::cli
