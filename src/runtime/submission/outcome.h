#pragma once

#include <exception>
#include <span>
#include <vector>

#include "runtime/submission/queue.h"

/// \file
/// Puts the end of work into words, for the user and for observers.

namespace anymetal::runtime {

/// Gives the command buffer this error, which may be null, unless it has one.
void keep_first(Submission& submission, std::exception_ptr error);

/// Adds those to its report that the session of `anymetal sanitize` does not take.
void add_findings(Submission& submission, std::vector<Finding> findings);

/// Gives it the status that its error calls for.
void conclude(Submission& submission);

/// Whether what is left of the command buffer is to be skipped.
bool has_failed(const Submission& submission);

/// The KernelFault that its findings or its cancellation call for; null if none.
std::exception_ptr fault_of(const Submission& submission);

/// Has nobody use the buffers that the command buffer may write. The cause must be a literal.
void spoil_results(const Submission& submission, const char* cause);

/// Does what `spoil_results_on_failure` has asked for, now that the work is over.
void spoil_if_failed(const Submission& submission, std::span<const Finding> assertions);

/// Fails the command buffer, and spoils its results, if the step uses a buffer that was spoiled
/// after it was encoded.
void pass_on_spoilage(Submission& submission, const Step& step);

/// Tells observers of commands of this step that ran.
void publish_work(const Submission& submission, const Step& step,
                  std::span<const backend::Command> commands, double start, double seconds);

}  // namespace anymetal::runtime
