#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "backend/backend.h"
#include "backend/cpu/code.h"
#include "backend/cpu/launch.h"
#include "backend/host/workers.h"

namespace anymetal::backend::cpu {

/// A kernel's code, linked into this process.
class CpuPipeline final : public Pipeline {
 public:
  CpuPipeline(const Signature& signature, const Code& code);

  std::uint32_t max_threads_per_threadgroup() const override { return max_threads_; }

  /// Runs a dispatch of this pipeline to its end, or says why it stopped.
  std::optional<Finding> run(const Dispatch& dispatch, host::Workers& workers,
                             const std::atomic<bool>& cancelled, double time_limit) const;

 private:
  void run_range(const Launch& launch, const std::uint64_t* arguments, std::byte* scratch,
                 std::uint64_t begin, std::uint64_t end) const;

  std::string name_;
  std::uint32_t max_threads_;
  Needs needs_;
  std::unique_ptr<host::LoadedCode> code_;
  Entry main_;
  Entry edge_;
  mutable std::atomic<float> pace_ = 0;
};

}  // namespace anymetal::backend::cpu
