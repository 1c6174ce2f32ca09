#pragma once

#include <optional>

#include "anymetal/compile_options.h"
#include "frontend/air/container/library.h"
#include "frontend/source.h"

namespace anymetal::frontend::air {

/// What `-frecord-sources` keeps of a compilation.
struct RecordedSource {
  Source source;  ///< With all files that it may include.
  CompileOptions options;
};

/// Nothing if the library has no source for the function. Throws CompileError if that is damaged.
std::optional<RecordedSource> recorded_source(const Library& library,
                                              const Library::Function& function);

}  // namespace anymetal::frontend::air
