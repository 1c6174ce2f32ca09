#pragma once

#include <filesystem>

#include "cli/output.h"

namespace anymetal::cli {

/// Reads JSON as editors save it: UTF-8 or UTF-16, with or without comments. Throws Error, which
/// does not name the file, for bad syntax, a repeated key, or a file past the limits.
Json read_json(const std::filesystem::path& path);

}  // namespace anymetal::cli
