#pragma once

#include <filesystem>

#include "anymetal/export.h"
#include "anymetal/queue.h"

namespace anymetal {

/// Saves each dispatch that is committed from now on, to this queue or to any if it is empty, as a
/// launch file with its source and data: `folder/0001-NAME/launch.json` and so on. The files are
/// there once the dispatch has run. Throws Error if the folder exists, or a capture is under way.
ANYMETAL_API void begin_capture(const std::filesystem::path& folder, const Queue& queue = {});

ANYMETAL_API void end_capture();

}  // namespace anymetal
