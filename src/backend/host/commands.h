#pragma once

#include <optional>
#include <utility>

#include "backend/backend.h"

namespace anymetal::backend::host {

void execute(const Copy& copy);
void execute(const Fill& fill);

/// The grid of a dispatch, read from memory if it is indirect; nothing if it has no threadgroups.
/// Throws LimitError if an indirect grid has 2^32 threads or more along an axis.
std::optional<Grid> grid_of(const Dispatch& dispatch);

/// The work of a device that runs commands as they are submitted.
class FinishedWork final : public Work {
 public:
  explicit FinishedWork(Outcome outcome) : outcome_(std::move(outcome)) {}

  Outcome wait() override { return std::move(outcome_); }

 private:
  Outcome outcome_;
};

}  // namespace anymetal::backend::host
