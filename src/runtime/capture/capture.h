#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "backend/backend.h"

/// \file
/// Saves dispatches as launch files, for `begin_capture` and for `anymetal capture`, which passes
/// its settings in the environment. A dispatch is chosen by its commit, and saved when it starts.

namespace anymetal::runtime {

struct Recording;
struct Submission;

namespace capture {

/// Whether this process has had a capture. If not, leave out the calls below.
bool is_on();

void note_commit(const Submission& submission);

/// `Stream::submit`, with a halt before each dispatch that is saved. The commands are the
/// recording's, which may be that of a plan.
std::unique_ptr<backend::Work> submit(backend::Stream& stream, const Submission& submission,
                                      const Recording& recording,
                                      std::span<const backend::Command> commands);

}  // namespace capture
}  // namespace anymetal::runtime
