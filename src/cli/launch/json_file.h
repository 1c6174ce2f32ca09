#pragma once

#include <filesystem>

#include "cli/output.h"

namespace anymetal::cli {

/// Takes comments too. Throws Error for bad syntax, a repeated key, or nesting past the limit.
Json parse_json(std::string_view text);

/// The text of a JSON file. Throws Error, or LimitError for one that is too long.
std::string read_json_text(const std::filesystem::path& path);

}  // namespace anymetal::cli
