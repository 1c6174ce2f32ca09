#pragma once

#include "backend/sanitize/device/launch.h"
#include "backend/sanitize/device/objects.h"

/// \file
/// Runs the thread that `anymetal debug` follows, on a thread of the host that takes turns with the
/// executor's. In any other process, and for any other kernel, these functions do nothing.

namespace anymetal::backend::sanitize::debug {

/// Call it before a dispatch runs.
void follow(const Launch& launch, Objects& objects);

/// What the executor is to run threads with.
Step step_of(const Launch& launch);

bool is_followed(const Actor& actor);

/// If it is the followed thread's, prints the finding and has that thread stop in the debugger.
void stop_at(const Finding& finding, const Actor& actor);

}  // namespace anymetal::backend::sanitize::debug
