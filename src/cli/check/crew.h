#pragma once

#include <span>

#include "cli/check/source_check.h"

namespace anymetal::cli {

/// Does the checks on this many threads. Each takes a source of its own while there are any, the
/// largest first. Then it joins the source with the most work left, if that is worth another parse,
/// or else one that is still being parsed.
void run_checks(std::span<SourceCheck> checks, unsigned threads, bool shows_progress);

}  // namespace anymetal::cli
