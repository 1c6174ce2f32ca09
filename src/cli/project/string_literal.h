#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "cli/project/tokens.h"

namespace anymetal::cli {

struct StringLiteral {
  std::vector<StringPiece> pieces;
  std::size_t end = 0;
};

/// The literal that starts at this offset, with its prefix, if one does. `formats` says that braces
/// in it mark holes, as the prefix of Python's f-strings does.
std::optional<StringLiteral> string_literal_at(std::string_view text, std::size_t offset,
                                               Language language, bool formats);

}  // namespace anymetal::cli
