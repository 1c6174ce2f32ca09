#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace anymetal {

/// Apple's `-fmetal-math-mode`.
enum class MathMode { Safe, Relaxed, Fast };

/// Apple's `-fmetal-math-fp32-functions`: whether `exp` means `fast::exp` or `precise::exp`.
enum class MathFunctions { Fast, Precise };

struct CompileOptions {
  std::vector<std::filesystem::path> include_dirs;
  std::map<std::string, std::string> defines;
  std::string std = "metal3.2";
  MathMode math_mode = MathMode::Fast;
  MathFunctions math_functions = MathFunctions::Fast;
};

}  // namespace anymetal
