#pragma once

#include <string>
#include <string_view>

#include "anymetal/finding.h"

namespace anymetal::frontend {

/// `file:1:2: label: text`, and then the source's line with a caret under the column.
std::string with_excerpt(std::string_view label, const std::string& text,
                         const SourceLocation& location, const std::string& line);

}  // namespace anymetal::frontend
