#include "cli/flags.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <set>

#include "anymetal/device.h"
#include "cli/images/texture_source.h"
#include "cli/launch/json_file.h"
#include "support/fail.h"

namespace anymetal::cli {
namespace {

constexpr int kMaxDepth = 64;
constexpr std::size_t kMostShown = 60;

constexpr auto kApplePrefixes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"-std=", "--std="},
    {"-fmetal-math-mode=", "--math-mode="},
    {"-fmetal-math-fp32-functions=", "--math-functions="},
});

template <typename Integer>
std::optional<Integer> integer_from(std::string_view text) {
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  const char* begin = text.data() + (is_hex ? 2 : 0);
  const char* end = text.data() + text.size();
  Integer value = 0;
  const auto result = std::from_chars(begin, end, value, is_hex ? 16 : 10);
  const bool has_inner_sign = is_hex && text.substr(2).starts_with('-');
  return result.ec == std::errc() && result.ptr == end && !has_inner_sign ? std::optional(value)
                                                                          : std::nullopt;
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (separators.find(c) != std::string_view::npos) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  for (std::string& part : parts) {
    CLI::detail::trim(part);
  }
  return parts;
}

std::optional<Json> scalar_from(const std::string& text) {
  const std::string lower = CLI::detail::to_lower(text);
  if (lower == "true" || lower == "false") {
    return lower == "true";
  }
  std::string_view digits = lower;
  digits.remove_prefix(digits.starts_with('+') ? 1 : 0);
  digits = digits.substr(0, digits.find_last_not_of("ul") + 1);
  if (const auto value = integer_from<std::uint64_t>(digits)) {
    return *value;
  }
  // A floating-point parameter tells -0 from 0.
  if (const auto value = integer_from<std::int64_t>(digits); value && *value != 0) {
    return *value;
  }
  char* end = nullptr;
  errno = 0;
  const double value = std::strtod(lower.c_str(), &end);
  const std::string_view suffix = end;
  if (end == lower.c_str() ||
      !(suffix.empty() || suffix == "f" || suffix == "h" || suffix == "bf")) {
    return std::nullopt;
  }
  if (errno == ERANGE && std::isinf(value)) {
    fail<UsageError>("{} is too large for any type; for infinity, write inf", text);
  }
  return value;
}

/// A comma before a padded number, as in 1,024, is more likely within a number than between two.
void refuse_digit_groups(std::string_view text) {
  for (std::size_t at = 0; (at = text.find(",0", at)) != std::string_view::npos; at += 2) {
    if (at + 2 < text.size() && std::isdigit(static_cast<unsigned char>(text[at + 2])) != 0) {
      fail<UsageError>(
          "'{}' may be one number or several; write one number with no comma, as in 1024 or 1.05, "
          "and several with no leading zeros",
          text);
    }
  }
}

/// 65,536 is hardly meant as 65 by 536, whereas 256,256 is no round number.
void refuse_grouped_power_of_two(std::string_view text, std::string_view what) {
  if (std::has_single_bit(grouped_number(text).value_or(0))) {
    refuse_as_ambiguous(text, what);
  }
}

Value value_from(const Json& json, const std::string& name, const ArrayLoader& load, int depth) {
  if (depth == kMaxDepth) {
    fail("the value of '{}' nests more than {} deep", name, kMaxDepth);
  }
  if (json.is_string()) {
    const auto& text = json.get_ref<const std::string&>();
    // JSON has no spelling for an infinity or a hexadecimal number other than a string.
    if (const std::optional<Json> number = scalar_from(text)) {
      return value_from(*number, name, load, depth);
    }
    if (!load) {
      fail<UsageError>("'{}' cannot be '{}'; give a number, true, false or a list", name, text);
    }
    return load(name, text);
  }
  if (json.is_array()) {
    List list;
    for (const Json& item : json) {
      list.items.push_back(
          value_from(item, fmt::format("{}.{}", name, list.items.size()), load, depth + 1));
    }
    return list;
  }
  if (json.is_object()) {
    Fields fields;
    for (const auto& [key, item] : json.items()) {
      fields.items.push_back(
          {key, value_from(item, fmt::format("{}.{}", name, key), load, depth + 1)});
    }
    return fields;
  }
  switch (json.type()) {
    case Json::value_t::boolean:
      return json.get<bool>();
    case Json::value_t::number_integer:
      return json.get<std::int64_t>();
    case Json::value_t::number_unsigned:
      return json.get<std::uint64_t>();
    case Json::value_t::number_float:
      return json.get<double>();
    default:
      return nullptr;
  }
}

/// "params.rows" is a member of "params" if that is an object already, and else a key of its own.
Json& member_at(Json& object, const std::string& name) {
  const std::size_t dot = name.find('.');
  const auto outer = object.find(name.substr(0, dot));
  const bool is_nested = dot != std::string::npos && outer != object.end() && outer->is_object();
  return is_nested ? member_at(*outer, name.substr(dot + 1)) : object[name];
}

}  // namespace

std::vector<std::string> with_apple_spellings(const std::vector<std::string>& words) {
  std::vector<std::string> result;
  const auto own_end = std::ranges::find(words, "--");
  for (const std::string& word : std::span(words.begin(), own_end)) {
    const auto prefix = std::ranges::find_if(
        kApplePrefixes, [&](const auto& entry) { return word.starts_with(entry.first); });
    if (prefix != kApplePrefixes.end()) {
      result.push_back(std::string(prefix->second) + word.substr(prefix->first.size()));
    } else if (word == "-include" || word == "-Werror") {
      result.push_back("-" + word);
    } else if (word == "-ffast-math") {
      result.insert(result.end(), {"--math-mode=fast", "--math-functions=fast"});
    } else if (word == "-fno-fast-math") {
      result.insert(result.end(), {"--math-mode=safe", "--math-functions=precise"});
    } else {
      result.push_back(word);
    }
  }
  result.insert(result.end(), own_end, words.end());
  return result;
}

std::size_t position_among(const std::vector<std::string_view>& names, const std::string& name,
                           std::string_view what) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail<UsageError>("{} cannot be '{}'; use one of {}", what, name, fmt::join(names, ", "));
  }
  return found - names.begin();
}

void add_repeated(CLI::App& command, const std::string& name, const std::string& value_name,
                  std::vector<std::string>& values, const std::string& help) {
  command.add_option(name, values, help)
      ->type_name(value_name)
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void add_single(CLI::App& command, const std::string& name, const std::string& value_name,
                std::optional<std::string>& value, const std::string& help) {
  const auto set = [&value](const std::string& text) { value = text; };
  command.add_option_function<std::string>(name, set, help)->type_name(value_name)->take_last();
}

void CompileFlags::add_to(CLI::App& command) {
  add_repeated(command, "-I", "DIR", include_dirs, "Look for included files here too");
  add_repeated(command, "-D", "NAME[=VALUE]", defines, "Define a macro");
  add_single(command, "--std", "VERSION", std, "Also -std=; by default " + CompileOptions().std);
  add_single(command, "--math-mode", "MODE", math_mode,
             "fast (default), relaxed or safe; also -fmetal-math-mode=");
  add_single(command, "--math-functions", "KIND", math_functions,
             "fast (default) or precise; also -fmetal-math-fp32-functions=. -fno-fast-math means "
             "safe and precise");
}

CompileSettings CompileFlags::settings() const {
  CompileSettings result = {.include_dirs = {include_dirs.begin(), include_dirs.end()}, .std = std};
  for (const std::string& define : defines) {
    const std::size_t equals = define.find('=');
    result.defines[define.substr(0, equals)] =
        equals == std::string::npos ? "1" : define.substr(equals + 1);
  }
  if (math_mode) {
    result.math_mode = choose<MathMode>(*math_mode, "the math mode", {"safe", "relaxed", "fast"});
  }
  if (math_functions) {
    result.math_functions =
        choose<MathFunctions>(*math_functions, "the math functions", {"fast", "precise"});
  }
  return result;
}

std::pair<std::string, std::string> split_assignment(const std::string& text,
                                                     std::string_view option) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == text.size()) {
    fail<UsageError>("{} takes NAME=VALUE, not '{}'", option, text);
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

Key key_from(const std::string& text) {
  const std::optional<std::uint32_t> index = integer_from<std::uint32_t>(text);
  return index ? Key(*index) : Key(text);
}

Json literal_from(const std::string& text) {
  if (text.starts_with('[') || text.starts_with('{') || text == "null") {
    try {
      return parse_json(text);
    } catch (const Error& error) {
      if (names_texture_file(text)) {
        return text;
      }
      fail<UsageError>("'{}' cannot be read: {}", text.substr(0, kMostShown), error.what());
    }
  }
  Json items = Json::array();
  for (const std::string& part : split(text, ",")) {
    std::optional<Json> item = scalar_from(part);
    if (!item) {
      return text;
    }
    items.push_back(std::move(*item));
  }
  refuse_digit_groups(text);
  return items.size() == 1 ? items.front() : items;
}

std::optional<std::uint64_t> grouped_number(std::string_view text) {
  std::string digits(text);
  const bool has_commas = std::erase(digits, ',') != 0;
  const auto whole = integer_from<std::uint64_t>(digits);
  return has_commas && whole && text == fmt::format("{}", fmt::group_digits(*whole)) ? whole
                                                                                     : std::nullopt;
}

void refuse_as_ambiguous(std::string_view text, std::string_view what) {
  const std::vector<std::string> parts = split(text, ",");
  fail<UsageError>("{} '{}' may be one number or several; write {} or {}", what, text,
                   fmt::join(parts, ""), fmt::join(parts, "x"));
}

std::vector<std::size_t> extents_from(std::string_view text, std::string_view what) {
  refuse_digit_groups(text);
  refuse_grouped_power_of_two(text, what);
  for (const std::string& part : split(text, ",")) {
    if (part.starts_with("0x") || part.starts_with("0X")) {
      fail<UsageError>(
          "{} cannot be '{}', which may be hexadecimal or 0 by more; write decimal numbers with "
          "commas between them",
          what, text);
    }
  }
  std::vector<std::size_t> extents;
  for (const std::string& part : split(text, ",xX")) {
    const std::optional<std::int64_t> extent = integer_from<std::int64_t>(part);
    if (!extent || *extent < 0) {
      fail<UsageError>("{} cannot be '{}'; give whole numbers, as in 64 or 64,32", what, text);
    }
    extents.push_back(*extent);
  }
  return extents;
}

std::vector<Argument> arguments_from(const Json& object, const ArrayLoader& load) {
  std::vector<Argument> arguments;
  for (const auto& [name, json] : object.items()) {
    arguments.push_back({key_from(name), value_from(json, name, load, 0)});
  }
  return arguments;
}

void assign_literals(Json& object, const std::vector<std::string>& texts, std::string_view option) {
  std::set<std::string> seen;
  for (const std::string& text : texts) {
    const auto [name, value] = split_assignment(text, option);
    if (!seen.insert(name).second) {
      fail<UsageError>("{} {} is given twice", option, name);
    }
    member_at(object, name) = literal_from(value);
  }
}

void check_device_name(const std::string& name) {
  std::vector<std::string> names;
  std::ranges::transform(device_kinds(), std::back_inserter(names), &DeviceKind::name);
  if (std::ranges::count(names, name) == 0) {
    fail<UsageError>("unknown device '{}'; use one of {}", name, fmt::join(names, ", "));
  }
}

}  // namespace anymetal::cli
