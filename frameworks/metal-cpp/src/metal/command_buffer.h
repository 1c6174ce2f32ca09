#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "logs.h"
#include "objects.h"

namespace anymetal::metal_cpp {

template <>
struct Impl<MTL::CommandBuffer> final : MTL::CommandBuffer {
  /// The descriptor may be null.
  Impl(const MTL::CommandQueue* queue, const MTL::CommandBufferDescriptor* descriptor)
      : queue(keep(queue)),
        held(impl(queue).held.commands(Ordering::Concurrent)),
        retains(descriptor == nullptr || descriptor->retainedReferences()),
        error_options(descriptor->errorOptions()),
        log_state(descriptor->logState() != nullptr ? keep(descriptor->logState())
                                                    : impl(queue).log_state) {}

  bool reports_encoders() const {
    return (error_options & MTL::CommandBufferErrorOptionEncoderExecutionStatus) != 0;
  }

  /// That of the open encoder. Null unless the command buffer reports on its encoders.
  EncoderRecord* record() {
    return reports_encoders() && open_encoder != nullptr ? &encoders.back() : nullptr;
  }

  /// Runs `step` on the batch. What it throws is reported, and the command buffer will fail with
  /// it.
  template <class Step>
  void attempt(Step step) {
    try {
      step(held);
    } catch (const Error& error) {
      reject(error);
    }
  }

  void reject(const Error& error);

  /// These stop the program, as Metal does, unless the command buffer is as they say.
  void require_uncommitted(std::string_view call) const;
  void require_idle(std::string_view call) const;

  /// Waits for another thread's `commit`.
  void await_commit();

  /// Records the error and the times once the batch has ended. Waits for that, if need be.
  void settle();

  NS::SharedPtr<MTL::CommandQueue> queue;
  anymetal::CommandBuffer held;
  bool retains;
  MTL::CommandBufferErrorOption error_options;
  NS::SharedPtr<MTL::LogState> log_state;
  std::vector<NS::SharedPtr<MTL::ResidencySet>> residency_sets;
  std::vector<EncoderRecord> encoders;
  std::atomic<const MTL::CommandEncoder*> open_encoder = nullptr;
  std::atomic<bool> is_enqueued = false;
  std::vector<MTL::HandlerFunction> scheduled_handlers;
  std::vector<MTL::HandlerFunction> completed_handlers;

  std::mutex mutex;  ///< Guards what follows.
  std::condition_variable on_commit;
  NS::SharedPtr<NS::Error> failure;
  std::vector<Finding> findings;
  bool is_settled = false;
  double start_time = 0;
  double end_time = 0;
};

}  // namespace anymetal::metal_cpp
