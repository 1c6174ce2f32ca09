#include "cli/settings/members.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "support/fail.h"
#include "support/near_names.h"

namespace anymetal::cli {

std::string flag_text(const Json& value) {
  if (value.is_array()) {
    std::vector<std::string> items;
    std::ranges::transform(value, std::back_inserter(items), flag_text);
    return fmt::format("{}", fmt::join(items, ", "));
  }
  // Some programs write every JSON number with a point.
  if (value.is_number_float() && std::trunc(value.get<double>()) == value) {
    return fmt::format("{:.0f}", value.get<double>());
  }
  return value.is_string() ? value.get<std::string>() : value.dump();
}

Json Members::take(const char* key) {
  known_.emplace_back(key);
  const Json value = object_.value(key, Json());
  object_.erase(key);
  return value;
}

std::optional<std::string> Members::text(const char* key) {
  const Json value = take(key);
  return value.is_null() ? std::nullopt : std::optional(flag_text(value));
}

std::vector<std::string> Members::texts(const char* key) {
  const Json value = take(key);
  std::vector<std::string> texts;
  // One value, and null, are gone through as a list of it and of nothing.
  for (const Json& item : value) {
    if (value.is_object() || item.is_structured() || item.is_boolean()) {
      fail("\"{}\" must be an array of strings, not {}", key, value.dump());
    }
    texts.push_back(flag_text(item));
  }
  return texts;
}

Json Members::object(const char* key) {
  const Json value = take(key);
  if (!value.is_null() && !value.is_object()) {
    fail("\"{}\" must be an object, which gives names their values in braces, not {}", key,
         value.dump());
  }
  return value.is_null() ? Json::object() : value;
}

std::vector<std::string> Members::assignments(const char* key,
                                              const std::filesystem::path& folder) {
  const Json members = object(key);
  std::vector<std::string> texts;
  for (const auto& [name, value] : members.items()) {
    texts.push_back(fmt::format("{}={}", name, (folder / flag_text(value)).string()));
  }
  return texts;
}

CompileFlags Members::compile_flags(const std::filesystem::path& folder) {
  CompileFlags flags;
  for (const std::string& directory : texts("include_dirs")) {
    flags.include_dirs.push_back(folder / directory);
  }
  if (object_.contains("defines") && object_["defines"].is_array()) {
    flags.defines = texts("defines");
  } else {
    const Json defines = object("defines");
    for (const auto& [name, body] : defines.items()) {
      // To the compiler, 2.0 is not 2.
      flags.defines.push_back(name + "=" + (body.is_number() ? body.dump() : flag_text(body)));
    }
  }
  flags.std = text("std");
  flags.math_mode = text("math_mode");
  flags.math_functions = text("math_functions");
  return flags;
}

void Members::refuse_the_rest() const {
  if (object_.empty()) {
    return;
  }
  const std::string& key = object_.begin().key();
  const std::vector<std::string> near = near_names(key, known_);
  fail("unknown key \"{}\"; {}", key,
       near.empty() ? fmt::format("the keys are {}", fmt::join(known_, ", "))
                    : fmt::format("did you mean \"{}\"?", near.front()));
}

}  // namespace anymetal::cli
