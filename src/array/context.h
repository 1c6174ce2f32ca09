#pragma once

#include <cmath>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "anymetal/device.h"
#include "kernels/cache.h"
#include "runtime/attachments.h"
#include "runtime/submission/unheard_failure.h"
#include "support/process/mutex.h"

namespace anymetal::array {

/// What the arrays on one device share: the batch being encoded, and those in flight. Its lock also
/// guards the state of those arrays; hold it to use the batch.
class Context final : public runtime::Attachment {
 public:
  /// That of the default device if `device` is empty. It lasts while a handle of the device does.
  /// A thread that has an `Encoding` gets the device's guest.
  static Context& of(const Device& device);

  explicit Context(const Device& device);
  ~Context() override;

  [[nodiscard]] std::unique_lock<LongMutex> lock() { return std::unique_lock(mutex_); }

  /// A guest's batch is the command buffer of an `Encoding`, so it can neither submit nor wait.
  bool is_guest() const { return is_guest_; }

  /// Makes the device's guest this thread's context, until `leave`. Other threads wait for that.
  static Context& enter(const CommandBuffer& commands);
  void leave();

  const DeviceInfo& info() const { return info_; }
  kernels::Cache& kernels() const { return kernels_; }

  /// Uninitialised memory. Before it gives up, it waits for the batches that hold temporaries.
  Buffer allocate(std::size_t bytes, Storage storage);

  /// The batch, to encode one command into; then call `encoded`.
  CommandBuffer& commands();

  bool is_batch(const CommandBuffer& commands) const { return commands == open_.commands; }

  /// Whether a batch that was submitted has to wait for this command buffer.
  bool is_behind(const CommandBuffer& commands) const;

  /// Submits the batch if it is large enough. `elements` is a measure of the command's size, and
  /// `steps` bounds its time, in multiply-adds. The user's code has no bound.
  void encoded(std::int64_t elements, double steps = INFINITY);

  /// Whether a batch of so many steps is not worth another thread.
  bool is_brief(double steps) const {
    return steps <= (info_.vector_lanes && !info_.finds_hazards ? 1 << 27 : 1 << 22);
  }

  /// The next command uses memory that others touch: it follows their work, and is waited for.
  void note_shared_memory() {
    device().wait_for_other_libraries();
    must_wait_ = true;
  }

  void submit();

  /// Submits, and waits for every batch.
  void drain();

  /// Drains, and throws the first failure since the last wait.
  void wait();

  /// What the batches have reported since the last call.
  Report take_report() { return std::exchange(report_, {}); }

  int holds = 0;          ///< `Batch` objects that are alive.
  int element_reads = 0;  ///< Since the last operation on more than one element.

 private:
  struct InFlight {
    CommandBuffer commands;
    std::size_t bytes = 0;  ///< Allocated while it was encoded.
  };

  struct Guest;

  void retire_oldest();

  LongMutex mutex_;
  const DeviceInfo& info_;
  kernels::Cache& kernels_;
  Queue queue_;
  std::size_t byte_budget_;
  InFlight open_;
  int open_commands_ = 0;
  std::int64_t open_elements_ = 0;
  double open_steps_ = 0;
  bool is_guest_ = false;
  bool must_wait_ = false;
  bool has_inherited_work_ = may_be_successor();  ///< Batches that are not in `in_flight_`.
  std::deque<InFlight> in_flight_;
  std::size_t bytes_in_flight_ = 0;
  Report report_;
  std::exception_ptr failure_;
  std::optional<runtime::UnheardFailure> unheard_;  ///< Of `failure_`.
};

/// As the public `dispatch`, for a library's kernel, whose `steps` are known.
void dispatch(const Kernel& kernel, const Launch& launch, Arguments arguments, double steps);

/// The text of one of this folder's .metal files, with a `#line` that names it.
std::string msl_file(std::string_view name);

/// Precise functions, and infinities and NaNs that behave.
CompileOptions precise_math();

/// The text, to be compiled with those.
kernels::Source array_source(std::string text);

}  // namespace anymetal::array
