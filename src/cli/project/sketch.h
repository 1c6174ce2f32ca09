#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/project/tokens.h"

namespace anymetal::cli {

/// The compiler's limit for one file.
inline constexpr std::size_t kLongestSource = 16 << 20;

struct IncludeLine {
  std::string name;
  bool is_quoted = false;

  /// Whether it names one of the headers that come with the compiler.
  bool is_standard() const;
};

/// What can be told of MSL without compiling it. Conditionals count as taken.
struct Sketch {
  std::vector<IncludeLine> includes;  ///< And what `__has_include` asks for.
  bool has_hidden_includes = false;   ///< Such as one whose name comes from a macro.
  bool has_entry = false;             ///< A kernel, vertex or fragment function, with its body.
  bool names_a_stage = false;         ///< It has one of those three words.
  bool has_code = false;              ///< Anything but includes and `using namespace`.
  bool starts_as_code = false;        ///< Unlike prose that quotes a kernel.
  bool has_placeholders = false;      ///< Of a format or a template language.
  bool is_balanced = false;

  /// Whether text of unknown origin is meant as MSL.
  bool is_msl() const;
};

Sketch sketch_of(std::string_view text);

bool has_entry(const Tokens& tokens);

/// Whether the name stands outside all functions, and not only in a declaration.
bool may_define(std::string_view text, std::string_view name);

/// A quick test, which passes every text that holds MSL or a call of MLX's `metal_kernel`.
bool may_hold_msl(std::string_view text);

}  // namespace anymetal::cli
