#include "cli/settings/toml_file.h"

#include <toml++/toml.h>

#include <sstream>

#include "support/fail.h"
#include "support/files/files.h"
#include "support/text.h"

namespace anymetal::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMaxBytes = 1 << 20;
constexpr std::size_t kMaxKeys = 4096;
constexpr int kMaxDepth = 64;
constexpr std::size_t kMostShown = 160;

Json json_of(const toml::node& node, int depth) {
  if (depth > kMaxDepth) {
    throw toml::parse_error("values nest more than 64 deep", node.source());
  }
  if (const toml::table* table = node.as_table()) {
    if (table->size() > kMaxKeys) {
      throw toml::parse_error("a table has more than the limit of 4096 keys", node.source());
    }
    Json object = Json::object();
    for (const auto& [key, value] : *table) {
      object[std::string(key.str())] = json_of(value, depth + 1);
    }
    return object;
  }
  if (const toml::array* array = node.as_array()) {
    Json items = Json::array();
    for (const toml::node& item : *array) {
      items.push_back(json_of(item, depth + 1));
    }
    return items;
  }
  if (const auto* integer = node.as_integer()) {
    return **integer < 0 ? Json(**integer) : Json(static_cast<std::uint64_t>(**integer));
  }
  if (node.is_date() || node.is_time() || node.is_date_time()) {
    throw toml::parse_error("no key takes a date or a time; put it in quotes", node.source());
  }
  return node.is_string()    ? Json(**node.as_string())
         : node.is_boolean() ? Json(**node.as_boolean())
                             : Json(**node.as_floating_point());
}

/// The parser tells what it saw. These are the slips that people make.
std::string_view likely_cause(std::string_view line, std::string_view description) {
  const auto has = [](std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
  };
  if (has(line, "“") || has(line, "”") || has(line, "‘") || has(line, "’")) {
    return "use straight quotes";
  }
  if (has(line, "\u00A0")) {
    return "the line has a no-break space";
  }
  if (has(description, "escape")) {
    return "write / between folders";
  }
  if (has(line, "//") || line.starts_with(';')) {
    return "a comment starts with #";
  }
  if (has(description, "redefine") && line.starts_with('[')) {
    return "write [[source]] or [[launch]] to have several";
  }
  if (has(line, ":") && !has(line, "=")) {
    return "write KEY = VALUE";
  }
  if (has(description, "inline table")) {
    return "a table in braces stays on one line, and has no comma at its end";
  }
  if (has(line, "=") && !has(line, "\"") && !has(description, "redefine")) {
    return "text goes in quotes, and several values in brackets";
  }
  return "";
}

}  // namespace

Json read_toml(const std::filesystem::path& path) {
  const std::string text = decode_text(read_file(path, kMaxBytes));
  try {
    return json_of(toml::parse(text), 0);
  } catch (const toml::parse_error& error) {
    const toml::source_position at = error.source().begin;
    std::istringstream lines(text);
    std::string line;
    for (std::size_t number = 0; number < at.line; ++number) {
      std::getline(lines, line);
    }
    const std::string_view cause = likely_cause(line, error.description());
    fail("{}:{}:{}: error: not valid TOML: {}{}{}\n{:5} | {}", path.string(), at.line, at.column,
         error.description(), cause.empty() ? "" : "; ", cause, at.line,
         line.substr(0, kMostShown));
  }
}

std::string toml_string(const std::string& text) {
  std::ostringstream result;
  result << toml::toml_formatter(toml::value(text), toml::format_flags::allow_unicode_strings);
  return result.str();
}

}  // namespace anymetal::cli
