#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "anymetal/compile_options.h"

namespace anymetal::cli {

/// What one place, such as the command line or a table of anymetal.toml, says of compiling.
struct CompileSettings {
  std::vector<std::filesystem::path> include_dirs;
  std::vector<std::filesystem::path> prelude;  ///< Included before the source.
  std::map<std::string, std::string> defines;
  std::optional<std::string> std;
  std::optional<MathMode> math_mode;
  std::optional<MathFunctions> math_functions;

  /// `base`, changed by these. Our folders are searched first, and our prelude comes last.
  CompileSettings over(CompileSettings base) const {
    base.include_dirs.insert(base.include_dirs.begin(), include_dirs.begin(), include_dirs.end());
    base.prelude.insert(base.prelude.end(), prelude.begin(), prelude.end());
    for (const auto& [name, body] : defines) {
      base.defines[name] = body;
    }
    base.std = std ? std : base.std;
    base.math_mode = math_mode ? math_mode : base.math_mode;
    base.math_functions = math_functions ? math_functions : base.math_functions;
    return base;
  }

  /// With the defaults for what is not said, and without the prelude.
  CompileOptions options() const {
    const CompileOptions usual;
    return {include_dirs, defines, std.value_or(usual.std), math_mode.value_or(usual.math_mode),
            math_functions.value_or(usual.math_functions)};
  }
};

}  // namespace anymetal::cli
