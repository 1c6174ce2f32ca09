#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "anymetal/queue.h"
#include "runtime/submission/hazards.h"
#include "runtime/submission/recording.h"
#include "runtime/submission/unheard_failure.h"
#include "runtime/submission/watcher.h"

namespace anymetal::runtime {

class Scheduler;

/// Command buffers hold this, so it ends only when its scheduler has nothing left to do.
class QueueState {
 public:
  /// A device's own queues are members of it and need no `keep_alive`.
  QueueState(DeviceState& device, const QueueOptions& options,
             std::shared_ptr<DeviceState> keep_alive = nullptr);
  QueueState(const QueueState&) = delete;
  QueueState& operator=(const QueueState&) = delete;
  ~QueueState();

  const std::shared_ptr<DeviceState> keep_alive;
  DeviceState& device;
  const std::shared_ptr<Scheduler> scheduler;
};

/// A command buffer. From its commit on, the scheduler's mutex guards what is not atomic.
struct Submission {
  Submission(std::shared_ptr<QueueState> queue, Ordering ordering);
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission();

  const std::shared_ptr<QueueState> queue;
  std::unique_ptr<Recording> recording;
  Ordering ordering;
  std::string label;
  std::vector<std::function<void(const CommandBuffer&)>> handlers;
  std::vector<std::shared_ptr<Claim>> claims;
  std::shared_ptr<Flight> flight;  ///< Null unless somebody watches it.
  bool tolerates_launches = false;
  std::optional<std::uint64_t> ticket;  ///< Its place in the queue.

  std::atomic<Status> status = Status::Encoding;
  std::atomic<bool> cancelled = false;
  bool is_brief = false;   ///< It ends soon once it has begun, as all do that only move bytes.
  bool is_ending = false;  ///< Its work is over, and its recording is being cleared.
  bool is_done = false;    ///< It has ended, and so have its handlers.
  bool spoils_on_failure = false;
  std::exception_ptr error;
  mutable UnheardFailure unheard;
  Report report;
  Clock clock;  ///< What its end is ordered after.
};

/// Throws Error if the command buffer can take no more commands.
Submission& encoding(const CommandBuffer& commands);

/// Tells the watchers of these buffers that the command buffer uses them.
void claim(const CommandBuffer& commands, std::span<const Use> uses);

/// What a wait does when its thread is interrupted, besides cancelling the command buffer.
enum class OnInterrupt {
  Stop,   ///< Waits for it to stop, since it works on memory that the caller may then free.
  Leave,  ///< Throws at once.
  Spoil,  ///< First gives it a moment to end. Else nobody may use what it was to write.
};

/// Commits and waits, on this thread alone if the queue is idle. Unless `borrows` is false, the
/// commands may work on the caller's memory if the device shares the host's.
Report run_now(CommandBuffer& commands, bool borrows = true);

void encode_synchronize(CommandBuffer& commands, const Buffer& buffer, bool to_host);

}  // namespace anymetal::runtime
