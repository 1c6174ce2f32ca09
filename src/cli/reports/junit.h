#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace anymetal::cli {

struct TestCase {
  /// A test that `Failed` ran and was wrong; one that is `Broken` could not run.
  enum class Result { Passed, Failed, Broken };

  std::string name;
  std::string device;
  Result result = Result::Passed;
  std::string message;
  std::string warnings;
  double seconds = 0;
};

/// Writes one suite in the JUnit XML that CI services read.
void write_junit(const std::filesystem::path& path, std::span<const TestCase> cases);

}  // namespace anymetal::cli
