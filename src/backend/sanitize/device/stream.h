#pragma once

#include "backend/backend.h"
#include "backend/touches.h"

namespace anymetal::backend::sanitize {

/// Runs commands as they are submitted, and finds the hazards among those of one submission.
class SanitizeStream final : public Stream, public TracedStream {
 public:
  explicit SanitizeStream(const DeviceOptions& options) : options_(options) {}

  std::unique_ptr<Work> submit(std::span<const Command> commands,
                               const std::atomic<bool>& cancelled) override;

 private:
  DeviceOptions options_;
};

}  // namespace anymetal::backend::sanitize
