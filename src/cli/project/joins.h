#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/project/walk.h"

namespace anymetal::cli {

/// Lists of pieces that a host may join: its one string of MSL, if it has such, and then the .metal
/// files that its strings name, in their order. Each list has one of the `wanting` files.
std::vector<std::vector<Piece>> likely_joins(std::span<const FoundFile> files,
                                             std::span<const std::string> wanting);

}  // namespace anymetal::cli
