#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "logs.h"
#include "needs.h"
#include "objects.h"

namespace anymetal::metal_cpp {

template <>
struct Impl<MTL::CommandBuffer> final : MTL::CommandBuffer {
  /// The descriptor may be null. This waits while the queue has no room.
  Impl(const MTL::CommandQueue* queue, const MTL::CommandBufferDescriptor* descriptor,
       bool retains);
  ~Impl() override;

  void need(const NS::Object* object) const {
    if (needs) {
      needs->add(object);
    }
  }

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
  void await_commit(std::string_view call);

  // In scheduling.cpp.

  /// Takes a place among the queue's uncommitted command buffers.
  void enter_queue();
  /// Gives it up, if it has one. At a commit, the result is the gates that hold it back.
  std::vector<Gate> leave_queue(bool commits);
  /// After the commit: calls `schedule` once all of them are open.
  void schedule_after(std::span<const Gate> closed);
  /// Calls the scheduled handlers, unless that has been done.
  void schedule();

  /// Records the error and the times once the batch has ended. Waits for that, if need be.
  void settle();

  NS::SharedPtr<MTL::CommandQueue> queue;
  anymetal::CommandBuffer held;
  bool retains;
  MTL::CommandBufferErrorOption error_options;
  NS::SharedPtr<MTL::LogState> log_state;
  std::vector<NS::SharedPtr<MTL::ResidencySet>> residency_sets;
  std::shared_ptr<Needs> needs;  ///< Null unless the device validates.
  std::vector<EncoderRecord> encoders;
  bool has_work = false;
  bool is_committed = false;
  std::vector<Gate> gates;
  std::atomic<bool> is_held = false;  ///< Whether it is committed but not yet scheduled.
  std::once_flag scheduling;
  std::atomic<std::thread::id> encoding_thread;
  std::atomic<const MTL::CommandEncoder*> open_encoder = nullptr;
  std::atomic<bool> is_enqueued = false;
  std::vector<MTL::HandlerFunction> scheduled_handlers;
  std::vector<MTL::HandlerFunction> completed_handlers;

  std::mutex mutex;  ///< Guards what follows.
  std::condition_variable on_change;
  NS::SharedPtr<NS::Error> failure;
  std::vector<Finding> findings;
  bool is_scheduled = false;  ///< Its scheduled handlers have returned.
  bool is_settled = false;
  double start_time = 0;
  double end_time = 0;
};

/// Calls the handlers in an autorelease pool, and drops them.
void call_each(std::vector<MTL::HandlerFunction>& handlers, MTL::CommandBuffer* commands);

}  // namespace anymetal::metal_cpp
