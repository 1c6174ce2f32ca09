#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>

#include "anymetal/argument.h"
#include "anymetal/buffer.h"
#include "anymetal/export.h"
#include "anymetal/handle.h"
#include "anymetal/kernel.h"

namespace anymetal {

struct RenderPass;

/// Orders commands of one queue that are encoded concurrently.
class ANYMETAL_API Fence : public runtime::Handle<runtime::FenceState> {};

/// A number that only grows, which the host and the queues of any device signal and wait for.
class ANYMETAL_API Event : public runtime::Handle<runtime::EventState> {
 public:
  std::uint64_t value() const;

  /// Raises the value; a lower one changes nothing.
  void signal(std::uint64_t value) const;

  void wait(std::uint64_t value) const;

  /// Whether the value was reached in time.
  bool wait_for(std::uint64_t value, double seconds) const;
};

/// Commands that were checked once and can be replayed cheaply. It keeps their buffers alive.
class ANYMETAL_API Plan : public runtime::Handle<runtime::PlanState> {
 public:
  std::size_t dispatch_count() const;
};

enum class Ordering {
  Serial,      ///< Each command sees the results of those before it.
  Concurrent,  ///< Commands may overlap unless a barrier or a fence stands between them.
};

enum class Status { Encoding, Committed, Completed, Failed };

/// A batch of commands. One thread encodes it; after `commit`, any thread may wait for it. A call
/// that throws encodes nothing and leaves the batch usable.
class ANYMETAL_API CommandBuffer : public runtime::Handle<runtime::Submission> {
 public:
  /// Checks the arguments and the launch, and encodes the dispatch. Throws BindingError, LimitError
  /// or, since it builds the pipeline at first use, CompileError.
  CommandBuffer& dispatch(const Kernel& kernel, const Launch& launch, Arguments arguments);

  /// Copies all of `from` to the start of `to`.
  CommandBuffer& copy(const Buffer& from, const Buffer& to);

  CommandBuffer& fill(const Buffer& buffer, std::uint8_t value);

  /// Checks the whole pass and encodes it. It follows the commands before it and precedes those
  /// after it, whatever the ordering. Throws as `dispatch` does, and names the draw.
  CommandBuffer& render(const RenderPass& pass);

  /// Copies texels as they are. `target.size` is not read.
  CommandBuffer& copy(const Texture& from, const TextureRegion& source, const Texture& to,
                      const TextureRegion& target);
  CommandBuffer& copy(const Buffer& from, const TexelRows& rows, const Texture& to,
                      const TextureRegion& target);
  CommandBuffer& copy(const Texture& from, const TextureRegion& source, const Buffer& to,
                      const TexelRows& rows);

  /// Filters each level from the one before it.
  CommandBuffer& generate_mipmaps(const Texture& texture);

  /// Brings the host's copy of managed storage up to date. Does nothing for other storage.
  CommandBuffer& synchronize(const Buffer& buffer);

  /// Keeps alive a buffer that kernels reach only through its address.
  CommandBuffer& use(const Buffer& buffer);
  CommandBuffer& use(const Texture& texture);

  /// Applies to the commands that follow.
  CommandBuffer& set_ordering(Ordering ordering);

  /// Orders the commands before it against those after it.
  CommandBuffer& barrier();

  /// Commands before an `update` finish before those after a later `wait_for` start.
  CommandBuffer& update(const Fence& fence);
  CommandBuffer& wait_for(const Fence& fence);

  /// Signals the event once the commands before it have ended, even in failure.
  CommandBuffer& signal(const Event& event, std::uint64_t value);

  /// Holds the commands after it, and the queue, until the event has this value.
  CommandBuffer& wait_for(const Event& event, std::uint64_t value);

  /// Runs the plan after the commands before it and before those after it.
  CommandBuffer& replay(const Plan& plan);

  /// Calls the handler, on a thread of the queue's, when the batch has completed or failed.
  CommandBuffer& on_completed(std::function<void(const CommandBuffer&)> handler);

  /// A name for error messages and profiles.
  CommandBuffer& set_label(std::string label);

  /// Moves the commands encoded so far into a plan, leaving the batch empty.
  Plan record();

  /// Takes a place in the queue now, blocking while it has its most in flight. Later batches wait
  /// until this one is committed or dropped.
  CommandBuffer& enqueue();

  /// Hands the batch to the queue, after an `enqueue` if it has had none.
  CommandBuffer& commit();

  /// Waits for the batch and its handlers. Throws what it failed with, usually a KernelFault.
  Report wait() const;

  /// Whether the batch and its handlers ended in time. A failure is left for `wait` or `error`.
  bool wait_for(double seconds) const;

  /// Fails the batch, soon, with a KernelFault of kind "cancelled". A kernel that is already
  /// running on a GPU runs to its end first.
  void cancel() const;

  Status status() const;

  /// Why the batch failed; null unless it has.
  std::exception_ptr error() const;
};

struct QueueOptions {
  /// Command buffers that may be enqueued and not yet complete.
  std::size_t max_in_flight = 64;
};

/// Runs command buffers in order. Any thread may use it. Work in flight outlives the handle.
class ANYMETAL_API Queue : public runtime::Handle<runtime::QueueState> {
 public:
  CommandBuffer commands(Ordering ordering = Ordering::Serial) const;

  /// Waits for everything committed so far. Failures stay with their command buffers.
  void wait() const;

  /// Whether everything committed so far ended in time.
  bool wait_for(double seconds) const;
};

}  // namespace anymetal
