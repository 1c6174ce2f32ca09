#pragma once

#include <set>
#include <string>
#include <vector>

#include "cli/output.h"
#include "cli/project/source.h"

namespace anymetal::cli {

struct KernelFailure {
  std::string kernel;
  Failure failure;
};

/// What compiling a source showed, at the places of its files.
struct Verdict {
  std::vector<Failure> refusal;  ///< One, if the source as a whole does not compile.
  std::vector<KernelFailure> failures;
  std::vector<Finding> warnings;
  std::vector<Finding> advice;
  std::size_t compiled = 0;
  std::string signatures;          ///< A JSON array, if they were asked for.
  std::set<std::string> included;  ///< Real paths.
  std::set<std::string> used_patterns;
  std::set<std::string> used_constants;

  /// Those of the source and of its kernels.
  std::vector<const Failure*> all_failures() const;
};

/// What the compiler or a device said of a source, at the places of its files.
Failure relocated(Failure failure, const Source& source);

/// For the disk cache.
std::string encoded(const Verdict& verdict);
Verdict decoded_verdict(const std::string& bytes);

}  // namespace anymetal::cli
