#pragma once

#include <string>
#include <string_view>

namespace anymetal {

/// Such as "0.1.0".
std::string_view release();

/// Changes whenever this library, the headers embedded in it, or the LLVM that it runs with does.
const std::string& build_id();

}  // namespace anymetal
