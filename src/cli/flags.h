#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "anymetal/argument.h"
#include "cli/output.h"
#include "cli/settings/compile_settings.h"

/// \file
/// Options that several commands take, and the syntax of their values.

namespace anymetal::cli {

/// Rewrites Apple's one-dash options, such as `-std=metal3.1`, as the long ones that CLI11 reads.
std::vector<std::string> with_apple_spellings(const std::vector<std::string>& words);

/// Throws UsageError, about `what`, if the name is not there.
std::size_t position_among(const std::vector<std::string_view>& names, const std::string& name,
                           std::string_view what);

/// The value whose name has the same place in `names` as it has in its enumeration.
template <typename Enum>
Enum choose(const std::string& name, std::string_view what,
            const std::vector<std::string_view>& names) {
  return static_cast<Enum>(position_among(names, name, what));
}

/// Adds an option that takes one value each time it is given.
void add_repeated(CLI::App& command, const std::string& name, const std::string& value_name,
                  std::vector<std::string>& values, const std::string& help);

/// Adds an option with one value, of which the last one given counts.
void add_single(CLI::App& command, const std::string& name, const std::string& value_name,
                std::optional<std::string>& value, const std::string& help);

/// `-I`, `-D`, `-std=` and the math switches.
struct CompileFlags {
  std::vector<std::string> include_dirs;
  std::vector<std::string> defines;
  std::optional<std::string> std;
  std::optional<std::string> math_mode;
  std::optional<std::string> math_functions;

  void add_to(CLI::App& command);

  /// Throws UsageError for a mode that there is not.
  CompileSettings settings() const;
};

/// Splits NAME=VALUE. Throws UsageError, about `option`.
std::pair<std::string, std::string> split_assignment(const std::string& text,
                                                     std::string_view option);

/// Digits are an index, and anything else a name.
Key key_from(const std::string& text);

/// A number, true or false, several of them between commas, or JSON; any other text stays a string.
Json literal_from(const std::string& text);

/// Whole numbers between commas or x's. Throws UsageError, about `what`.
std::vector<std::size_t> extents_from(std::string_view text, std::string_view what);

/// What the text means if its commas separate thousands, as they could in 1,500.
std::optional<std::uint64_t> grouped_number(std::string_view text);

/// Throws UsageError, with both ways to write such a text.
[[noreturn]] void refuse_as_ambiguous(std::string_view text, std::string_view what);

/// Gives the array that a string names. `name` is the argument's, with dots for fields.
using ArrayLoader = std::function<Value(const std::string& name, const std::string& text)>;

/// The members of an object as arguments or function constants. Without a loader, strings are
/// refused.
std::vector<Argument> arguments_from(const Json& object, const ArrayLoader& load = {});

/// Sets members of the object from NAME=VALUE texts, with `literal_from`.
void assign_literals(Json& object, const std::vector<std::string>& texts, std::string_view option);

/// Throws UsageError unless this build has such a kind of device, present or not.
void check_device_name(const std::string& name);

}  // namespace anymetal::cli
