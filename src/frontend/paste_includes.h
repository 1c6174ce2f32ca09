#pragma once

#include <string>

#include "frontend/unit.h"

namespace anymetal::frontend {

/// The source as one UTF-8 text for a compiler that reads no files, with the files in
/// `source.files` in place of their `#include` lines. Nothing else is preprocessed: macros and
/// `<metal_stdlib>` are left for that compiler. An include that a macro names is left too.
std::string paste_includes(const Source& source, const CompileOptions& options);

}  // namespace anymetal::frontend
