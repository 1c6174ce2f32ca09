#include "runtime/submission/queue.h"

#include <algorithm>

#include "anymetal/validation.h"
#include "runtime/access.h"
#include "runtime/capture/capture.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/observing/activity.h"
#include "runtime/observing/trace.h"
#include "runtime/programs/binding.h"
#include "runtime/programs/kernel.h"
#include "runtime/rules/launches.h"
#include "runtime/submission/same_device.h"
#include "runtime/submission/scheduler.h"

namespace anymetal {
namespace runtime {
namespace {

Submission& committed(const CommandBuffer& commands) {
  Submission& submission = state_of(commands);
  if (submission.status == Status::Encoding) {
    fail("this command buffer was never committed, so waiting for it would not end");
  }
  return submission;
}

void check_buffer(const Submission& submission, const Buffer& buffer, Effect effect) {
  check_device(submission, *state_of(buffer).device(), "buffer");
  if (effect == Effect::Write && !buffer.is_writable()) {
    fail<BindingError>("a blit cannot write to a read-only buffer");
  }
}

void add(Submission& submission, const backend::Command& command,
         std::shared_ptr<KernelState> kernel = nullptr) {
  submission.recording->add(command, std::move(kernel));
  submission.recording->needs_barrier = submission.ordering == Ordering::Serial;
}

void commit(CommandBuffer& commands, Scheduler::Caller caller) {
  Submission& submission = encoding(commands);
  for (const std::shared_ptr<Claim>& claim : submission.claims) {
    claim->commit(commands);
  }
  submission.claims.clear();
  const Timed timed({.kind = Activity::Kind::Commit,
                     .name = submission.label,
                     .device = submission.queue->device.info.name});
  submission.recording->close_run();
  if (capture::is_on()) {
    capture::note_commit(submission);
  }
  count(&Counters::commits);
  count(&Counters::dispatches, submission.recording->dispatches);
  submission.queue->scheduler->commit(Access::shared(commands), caller);
}

Timed timed_wait(const QueueState& queue, std::string_view name) {
  count(&Counters::waits);
  return Timed({.kind = Activity::Kind::Wait, .name = name, .device = queue.device.info.name});
}

Report wait(const CommandBuffer& commands, OnInterrupt on_interrupt) {
  Submission& submission = committed(commands);
  const Timed timed = timed_wait(*submission.queue, submission.label);
  return submission.queue->scheduler->wait(submission, on_interrupt);
}

}  // namespace

Submission& encoding(const CommandBuffer& commands) {
  Submission& submission = state_of(commands);
  submission.queue->device.check_not_lost();
  if (submission.status.load(std::memory_order_relaxed) != Status::Encoding) {
    fail("this command buffer was already committed; take a new one from the queue");
  }
  return submission;
}

void claim(const CommandBuffer& commands, std::span<const Use> uses) {
  for (const Use& use : uses) {
    if (auto claim = use.watcher != nullptr
                         ? use.watcher->claim(commands, use.effect == Effect::Write)
                         : nullptr) {
      state_of(commands).claims.push_back(std::move(claim));
    }
  }
}

QueueState::QueueState(DeviceState& device, const QueueOptions& options,
                       std::shared_ptr<DeviceState> keep_alive)
    : keep_alive(std::move(keep_alive)),
      device(device),
      scheduler(std::make_shared<Scheduler>(device, options.max_in_flight)) {}

QueueState::~QueueState() { scheduler->stop(); }

Submission::Submission(std::shared_ptr<QueueState> queue, Ordering ordering)
    : queue(std::move(queue)),
      recording(this->queue->scheduler->spare_recording()),
      ordering(ordering) {}

Submission::~Submission() {
  if (ticket && status == Status::Encoding) {
    queue->scheduler->abandon(*ticket);
  }
}

Report run_now(CommandBuffer& commands, bool borrows) {
  commit(commands, Scheduler::Caller::WaitsNext);
  const DeviceState& device = state_of(commands).queue->device;
  // A GPU cannot be stopped, but one that works on copies can be left behind.
  const bool can_be_left =
      device.backend->is_asynchronous() && !(borrows && device.info.unified_memory);
  return wait(commands, can_be_left ? OnInterrupt::Leave : OnInterrupt::Stop);
}

void encode_synchronize(CommandBuffer& commands, const Buffer& buffer, bool to_host) {
  Submission& submission = encoding(commands);
  check_buffer(submission, buffer, Effect::Read);
  if (buffer.storage() == Storage::Managed && buffer.length() != 0) {
    add(submission,
        backend::Synchronize{submission.recording->use(buffer, Effect::Synchronize), to_host});
  }
}

}  // namespace runtime

using runtime::Access;
using runtime::Effect;
using runtime::encoding;
using runtime::state_of;
using runtime::Step;
using runtime::Submission;

CommandBuffer& CommandBuffer::dispatch(const Kernel& kernel, const Launch& launch,
                                       Arguments arguments) {
  Submission& submission = encoding(*this);
  runtime::check_device(submission, *state_of(kernel).device(), "kernel");
  if (launch.threadgroup.y > 1 || launch.threadgroup.z > 1) {
    runtime::rules::check_axes(submission, state_of(kernel), launch.threadgroup);
  }
  const bool is_traced = runtime::trace::is_on();
  const double start = is_traced ? runtime::now() : 0;
  const std::size_t first_use = submission.recording->uses.size();
  if (const auto command =
          runtime::bind(state_of(kernel), launch, arguments, *submission.recording)) {
    runtime::claim(*this, std::span(submission.recording->uses).subspan(first_use));
    runtime::add(submission, *command, Access::shared(kernel));
    if (is_traced) {
      runtime::trace::encoded(
          start, kernel, launch, arguments,
          state_of(kernel).describe(*command->pipeline, launch.threadgroup.volume()),
          std::span(submission.recording->uses).subspan(first_use));
    }
  }
  return *this;
}

CommandBuffer& CommandBuffer::copy(const Buffer& from, const Buffer& to) {
  Submission& submission = encoding(*this);
  runtime::check_buffer(submission, from, Effect::Read);
  runtime::check_buffer(submission, to, Effect::Write);
  if (to.length() < from.length()) {
    fail<BindingError>("cannot copy {} bytes into a buffer of {}; copy a view of the source",
                       from.length(), to.length());
  }
  if (std::max(from.address(), to.address()) <
      std::min(from.address(), to.address()) + from.length()) {
    fail<BindingError>("the two ranges of a copy of {} bytes overlap, which Metal leaves undefined",
                       from.length());
  }
  if (from.length() != 0) {
    runtime::Recording& recording = *submission.recording;
    runtime::add(submission,
                 backend::Copy{recording.use(from, Effect::Read),
                               recording.use(to.view(0, from.length()), Effect::Write)});
  }
  return *this;
}

CommandBuffer& CommandBuffer::fill(const Buffer& buffer, std::uint8_t value) {
  Submission& submission = encoding(*this);
  runtime::check_buffer(submission, buffer, Effect::Write);
  if (buffer.length() != 0) {
    runtime::add(submission,
                 backend::Fill{submission.recording->use(buffer, Effect::Write), value});
  }
  return *this;
}

CommandBuffer& CommandBuffer::synchronize(const Buffer& buffer) {
  runtime::encode_synchronize(*this, buffer, true);
  return *this;
}

CommandBuffer& CommandBuffer::use(const Buffer& buffer) {
  Submission& submission = encoding(*this);
  runtime::check_buffer(submission, buffer, Effect::Read);
  submission.recording->use(buffer, Effect::Read);
  return *this;
}

CommandBuffer& CommandBuffer::set_ordering(Ordering ordering) {
  Submission& submission = encoding(*this);
  if (std::exchange(submission.ordering, ordering) != ordering) {
    submission.recording->needs_barrier |= ordering == Ordering::Serial;
  }
  return *this;
}

CommandBuffer& CommandBuffer::barrier() {
  encoding(*this).recording->needs_barrier = true;
  return *this;
}

CommandBuffer& CommandBuffer::update(const Fence& fence) {
  runtime::Recording& recording = *encoding(*this).recording;
  recording.updated_fences.push_back(Access::shared(fence));
  recording.fence_updates.push_back({Access::shared(fence)});
  return *this;
}

CommandBuffer& CommandBuffer::wait_for(const Fence& fence) {
  runtime::Recording& recording = *encoding(*this).recording;
  const auto& updated = recording.updated_fences;
  recording.needs_barrier |= std::ranges::find(updated, Access::shared(fence)) != updated.end();
  recording.fence_waits.push_back({Access::shared(fence), recording.steps.size()});
  return *this;
}

CommandBuffer& CommandBuffer::signal(const Event& event, std::uint64_t value) {
  encoding(*this).recording->add_step(
      {.kind = Step::Kind::Signal, .event = Access::shared(event), .value = value});
  return *this;
}

CommandBuffer& CommandBuffer::wait_for(const Event& event, std::uint64_t value) {
  encoding(*this).recording->add_step(
      {.kind = Step::Kind::Wait, .event = Access::shared(event), .value = value});
  return *this;
}

CommandBuffer& CommandBuffer::replay(const Plan& plan) {
  Submission& submission = encoding(*this);
  runtime::check_device(submission, *state_of(plan).device, "plan");
  runtime::claim(*this, state_of(plan).recording->uses);
  submission.recording->add_step({.kind = Step::Kind::Replay, .plan = Access::shared(plan)});
  submission.recording->dispatches += plan.dispatch_count();
  return *this;
}

CommandBuffer& CommandBuffer::on_completed(std::function<void(const CommandBuffer&)> handler) {
  encoding(*this).handlers.push_back(std::move(handler));
  return *this;
}

CommandBuffer& CommandBuffer::set_label(std::string label) {
  encoding(*this).label = std::move(label);
  return *this;
}

Plan CommandBuffer::record() {
  Submission& submission = encoding(*this);
  if (!submission.recording->steps.empty()) {
    fail(
        "a plan holds dispatches, blits and barriers; encode events, replays and passes with "
        "indirect draws around its replay");
  }
  auto plan = std::make_shared<runtime::PlanState>();
  plan->device = {submission.queue, &submission.queue->device};
  if (!submission.recording->commands.empty()) {
    plan->graph = plan->device->backend->record(submission.recording->commands);
  }
  plan->recording =
      std::exchange(submission.recording, submission.queue->scheduler->spare_recording());
  submission.recording->take_log.swap(plan->recording->take_log);
  submission.claims.clear();
  return Access::make<Plan>(std::move(plan));
}

CommandBuffer& CommandBuffer::enqueue() {
  Submission& submission = encoding(*this);
  submission.queue->scheduler->enqueue(submission);
  return *this;
}

CommandBuffer& CommandBuffer::commit() {
  runtime::commit(*this, runtime::Scheduler::Caller::GoesOn);
  return *this;
}

Report CommandBuffer::wait() const { return runtime::wait(*this, runtime::OnInterrupt::Spoil); }

bool CommandBuffer::wait_for(double seconds) const {
  Submission& submission = runtime::committed(*this);
  const runtime::Timed timed = runtime::timed_wait(*submission.queue, submission.label);
  return submission.queue->scheduler->wait_for(submission, seconds);
}

void CommandBuffer::cancel() const { state_of(*this).queue->scheduler->cancel(state_of(*this)); }

Status CommandBuffer::status() const {
  return state_of(*this).queue->scheduler->status(state_of(*this));
}

std::exception_ptr CommandBuffer::error() const {
  return state_of(*this).queue->scheduler->error(state_of(*this));
}

void divert_logs(const CommandBuffer& commands, std::function<void(LogMessage)> take) {
  encoding(commands).recording->take_log = std::move(take);
}

std::function<bool()> watch_flight(const CommandBuffer& commands) {
  std::shared_ptr<runtime::Flight>& flight = encoding(commands).flight;
  if (flight == nullptr) {
    flight = std::make_shared<runtime::Flight>();
  }
  return [flight] { return runtime::hazards::is_in_flight(*flight); };
}

std::size_t Plan::dispatch_count() const { return state_of(*this).recording->dispatches; }

CommandBuffer Queue::commands(Ordering ordering) const {
  state_of(*this).device.check_not_lost();
  return Access::make<CommandBuffer>(std::make_shared<Submission>(Access::shared(*this), ordering));
}

void Queue::wait() const {
  const runtime::Timed timed = runtime::timed_wait(state_of(*this), "queue");
  state_of(*this).scheduler->drain(std::nullopt);
}

bool Queue::wait_for(double seconds) const {
  const runtime::Timed timed = runtime::timed_wait(state_of(*this), "queue");
  return state_of(*this).scheduler->drain(seconds);
}

}  // namespace anymetal
