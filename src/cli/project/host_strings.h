#pragma once

#include <string>
#include <vector>

#include "cli/project/composed_text.h"
#include "cli/project/string_use.h"

namespace anymetal::cli {

/// A string that a host program spells out: literals, and names for them, side by side or added up.
struct HostString {
  ComposedText text;
  std::size_t offset = 0;
  std::string name;        ///< Of the variable or macro that it is given to, if any.
  StringUse use;           ///< All of its uses, summed up.
  bool has_holes = false;  ///< Parts are known only at run time. A word stands in for each.
  /// The strings that it takes in by their names, as indices in the file's list.
  std::vector<std::size_t> parts;
};

/// In the order of the file, without Python's documentation strings.
std::vector<HostString> strings_of(const SharedFile& file, const Tokens& tokens, Language language);

}  // namespace anymetal::cli
