#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/export.h"

namespace anymetal {

/// Up to three candidates that the name could be a slip for, the likeliest first.
ANYMETAL_API std::vector<std::string> near_names(std::string_view name,
                                                 std::span<const std::string> candidates);

/// The end of a message about an unknown name: "; did you mean 'a' or 'b'?", or else
/// "; the <plural> are 'a', 'b' and 7 more", or "; there are no <plural>".
std::string suggest_names(std::string_view name, std::span<const std::string> candidates,
                          std::string_view plural);

}  // namespace anymetal
