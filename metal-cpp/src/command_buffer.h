#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "objects.h"

namespace anymetal::metal_cpp {

template <>
struct Impl<MTL::CommandBuffer> final : MTL::CommandBuffer {
  explicit Impl(const MTL::CommandQueue* queue)
      : queue(keep(queue)), held(impl(queue).held.commands(Ordering::Concurrent)) {}

  /// Runs `step` on the batch. What it throws is a mistake, which the command buffer will fail
  /// with.
  template <class Step>
  void attempt(Step step) {
    try {
      step(held);
    } catch (const Error& failure) {
      reject(failure.what());
    }
  }

  void reject(std::string_view message);

  /// Throws unless the command buffer is uncommitted and between encoders.
  void require_idle(std::string_view call) const;

  /// Records the error and the times once the batch has ended. Waits for that, if need be.
  void settle();

  NS::SharedPtr<MTL::CommandQueue> queue;
  anymetal::CommandBuffer held;
  const MTL::CommandEncoder* open_encoder = nullptr;
  std::atomic<bool> is_enqueued = false;
  std::vector<MTL::HandlerFunction> scheduled_handlers;
  std::vector<MTL::HandlerFunction> completed_handlers;

  std::mutex mutex;  ///< Guards what follows.
  NS::SharedPtr<NS::Error> failure;
  bool is_settled = false;
  double start_time = 0;
  double end_time = 0;
};

}  // namespace anymetal::metal_cpp
