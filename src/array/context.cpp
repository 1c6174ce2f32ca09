#include "array/context.h"

#include "anymetal/array/batch.h"
#include "anymetal/array/types.h"
#include "anymetal/error.h"
#include "runtime/memory/allocation.h"
#include "runtime/submission/watcher.h"
#include "support/fail.h"
#include "support/process/interruption.h"

namespace anymetal {
namespace array {
namespace {

// A batch is submitted at either of these, so that the device works while the host encodes.
constexpr int kBatchCommands = 64;
constexpr std::int64_t kBatchElements = 1 << 20;

constexpr std::size_t kMostFindings = 1000;

thread_local Context* entered = nullptr;

}  // namespace

struct Context::Guest final : runtime::Attachment {
  explicit Guest(const Device& device) : Attachment(device), context(device) {
    context.is_guest_ = true;
    context.has_inherited_work_ = false;
  }

  Context context;
};

Context& Context::of(const Device& device) {
  if (entered != nullptr && (!device || device == entered->device())) {
    return *entered;
  }
  // A device with the default options stays open for good.
  return device ? runtime::attached<Context>(device) : of(Device::open());
}

Context& Context::enter(const CommandBuffer& commands) {
  if (entered != nullptr) {
    fail<OperandError>("Encoding: this thread already has one; let it end first");
  }
  Context& guest = runtime::attached<Guest>(runtime::device_of(commands)).context;
  guest.mutex_.lock();
  guest.open_ = {commands};
  entered = &guest;
  return guest;
}

void Context::leave() {
  entered = nullptr;
  open_ = {};
  mutex_.unlock();
}

Context::Context(const Device& device)
    : Attachment(device),
      info_(device.info()),
      kernels_(kernels::Cache::of(device)),
      queue_(device.queue()),
      // Within this, the temporaries of a steady loop all come from the device's pool.
      byte_budget_(device.memory_usage().pool_limit / (info_.vector_lanes ? 64 : 4)) {}

Context::~Context() {
  try {
    // No array is left, but a kernel in the batch may write a buffer that is.
    if (open_commands_ != 0) {
      open_.commands.commit();
    }
  } catch (...) {
    // Ignored: the device can run nothing more.
  }
}

Buffer Context::allocate(std::size_t bytes, Storage storage) {
  // An array is shared so that the host can read it.
  const auto attempt = [&] {
    return storage == Storage::Shared ? runtime::buffer_on_host(device(), bytes)
                                      : device().uninitialized_buffer(bytes, storage);
  };
  Buffer buffer;
  try {
    buffer = attempt();
  } catch (const LimitError&) {
    drain();
    buffer = attempt();
  }
  runtime::mark_as_result(buffer);
  open_.bytes += bytes;
  return buffer;
}

CommandBuffer& Context::commands() {
  if (!open_.commands) {
    if (is_guest_) {
      fail<OperandError>("this array's Encoding has ended; assign results to wrapped arrays in it");
    }
    open_.commands = queue_.commands();
    runtime::spoil_results_on_failure(open_.commands);
  }
  return open_.commands;
}

bool Context::is_behind(const CommandBuffer& commands) const {
  return !in_flight_.empty() && runtime::is_ahead(commands, in_flight_.back().commands);
}

void Context::encoded(std::int64_t elements, double steps) {
  if (is_guest_) {
    return;
  }
  open_steps_ += steps;
  ++open_commands_;
  open_elements_ += std::min(elements, kBatchElements);
  if (elements > 1) {
    element_reads = 0;
  }
  if (std::exchange(must_wait_, false)) {
    const CommandBuffer batch = open_.commands;
    wait();
    // Those others would not hear that it was cut short.
    if (const std::exception_ptr error = batch.error()) {
      std::rethrow_exception(error);
    }
  } else if (holds == 0 && (open_commands_ >= kBatchCommands || open_elements_ >= kBatchElements)) {
    submit();
  }
}

void Context::submit() {
  if (open_commands_ == 0) {
    return;
  }
  if (is_brief(open_steps_)) {
    runtime::mark_as_brief(open_.commands);
  }
  open_.commands.commit();
  bytes_in_flight_ += open_.bytes;
  in_flight_.push_back(std::exchange(open_, {}));
  open_commands_ = 0;
  open_elements_ = 0;
  open_steps_ = 0;
  while (in_flight_.size() > 1 && (bytes_in_flight_ > byte_budget_ ||
                                   in_flight_.front().commands.status() != Status::Committed)) {
    retire_oldest();
  }
}

void Context::retire_oldest() {
  const InFlight oldest = std::move(in_flight_.front());
  in_flight_.pop_front();
  bytes_in_flight_ -= oldest.bytes;
  try {
    const Report report = oldest.commands.wait();
    report_.seconds += report.seconds;
    if (report_.findings.size() < kMostFindings) {
      report_.findings.insert(report_.findings.end(), report.findings.begin(),
                              report.findings.end());
    }
  } catch (const CutShort&) {
    // Ignored: the arrays that it has left unwritten throw, and the others are not concerned.
  } catch (const Error&) {
    if (!failure_) {
      failure_ = std::current_exception();
      unheard_.emplace().keep(failure_);
    }
  }
}

void Context::drain() {
  submit();
  while (!in_flight_.empty()) {
    retire_oldest();
  }
  if (has_inherited_work_) {
    queue_.wait();
    has_inherited_work_ = false;
  }
}

void Context::wait() {
  if (is_guest_) {
    fail<OperandError>(
        "the host cannot wait for an array of an Encoding, whose command buffer has yet to run; "
        "assign it to a wrapped array, and read that buffer afterwards");
  }
  drain();
  if (failure_) {
    unheard_->heard();
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

std::string msl_file(std::string_view name) {
  return kernels::embedded_text(array_files(), "", name);
}

CompileOptions precise_math() {
  return {.math_mode = MathMode::Safe, .math_functions = MathFunctions::Precise};
}

kernels::Source array_source(std::string text) {
  return {std::move(text), precise_math(), "array.metal"};
}

void dispatch(const Kernel& kernel, const Launch& launch, Arguments arguments, double steps) {
  const Device device = kernel.device();
  Context& context = Context::of(device);
  const auto lock = context.lock();
  context.commands().dispatch(kernel, launch, arguments);
  const std::uint64_t threads = launch.grid != Launch::kUnset
                                    ? launch.grid.volume()
                                    : launch.groups.volume() * launch.threadgroup.volume();
  context.encoded(static_cast<std::int64_t>(std::min<std::uint64_t>(threads, INT64_MAX)), steps);
}

}  // namespace array

using array::Context;

void dispatch(const Kernel& kernel, const Launch& launch, Arguments arguments) {
  array::dispatch(kernel, launch, arguments, INFINITY);
}

void encode(const Device& device, const std::function<void(CommandBuffer&)>& commands) {
  Context& context = Context::of(device);
  const auto lock = context.lock();
  commands(context.commands());
  context.encoded(0);
}

void submit(const Device& device) {
  Context& context = Context::of(device);
  const auto lock = context.lock();
  context.submit();
}

Report synchronize(const Device& device) {
  Context& context = Context::of(device);
  const auto lock = context.lock();
  context.wait();
  return context.take_report();
}

Batch::Batch(Device device) : device_(std::move(device)) {
  Context& context = Context::of(device_);
  device_ = context.device();
  const auto lock = context.lock();
  ++context.holds;
}

Batch::~Batch() {
  try {
    Context& context = Context::of(device_);
    const auto lock = context.lock();
    if (--context.holds == 0) {
      context.submit();
    }
  } catch (...) {
    // Ignored: the batch stays open, and whoever submits it next gets the error.
  }
}

}  // namespace anymetal
