#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/project/source.h"
#include "cli/project/tokens.h"
#include "cli/project/walk.h"

namespace anymetal::cli {

/// The MSL in one file.
struct FileSources {
  std::vector<Source> sources;  ///< With no settings yet.
  std::vector<Skipped> skipped;
  /// It has MSL outside any string, yet is no .metal file: it is there to be included.
  bool is_header = false;
};

/// Whether a file of this name is worth reading when nobody has asked for it.
bool may_have_sources(std::string_view path);

/// By its name, if it is in one of the languages whose strings are read.
std::optional<Language> language_of_host(std::string_view path);

/// The file as a whole if it is MSL, and else its strings that are. A file that `is_named` by the
/// user is MSL unless it is plainly a host's. Throws Error if such a host has none.
FileSources sources_in(const std::string& path, std::string bytes, bool is_named);

/// The pieces one after another, with no settings yet. Throws Error.
Source joined(const std::vector<Piece>& pieces);

}  // namespace anymetal::cli
