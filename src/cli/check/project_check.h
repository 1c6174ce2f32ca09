#pragma once

#include <string>
#include <vector>

#include "cli/check/source_check.h"
#include "cli/project/survey.h"

namespace anymetal::cli {

/// What became of one source of a survey.
struct Outcome {
  enum class Role {
    Whole,
    Header,   ///< Another source includes it, and it was checked there.
    Skipped,  ///< It does not compile, and may well not be meant to.
  };

  Source source;
  Role role = Role::Header;
  Verdict verdict;
  std::vector<Type> types;
  std::vector<std::size_t> linked;  ///< The outcomes whose functions its kernels may call.
};

/// Checks the sources that nothing includes. Then it goes on to those that turn out not to be
/// included after all, and repeats those that want a later standard or another file's functions.
/// It moves the survey's sources into the result, and adds to what the survey has skipped.
std::vector<Outcome> check_project(Survey& survey, const CheckOptions& options, unsigned threads,
                                   bool shows_progress);

/// Whether the first error is of a name or a header that more text could bring.
bool misses_names(const Failure& failure);

}  // namespace anymetal::cli
