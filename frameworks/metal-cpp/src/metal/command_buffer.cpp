#include "command_buffer.h"

#include <chrono>

#include "residency.h"
#include "support/fail.h"

namespace anymetal::metal_cpp {
namespace {

MTL::CommandBufferError code_of(const Error& error) {
  if (dynamic_cast<const LimitError*>(&error) != nullptr) {
    return MTL::CommandBufferErrorOutOfMemory;
  }
  if (error.findings().empty()) {
    return MTL::CommandBufferErrorInternal;
  }
  return error.findings().front().kind == "timeout" ? MTL::CommandBufferErrorTimeout
                                                    : MTL::CommandBufferErrorPageFault;
}

/// What Metal's debug layer checks at a commit, and what `sanitize` needs to know then.
void validate_commit(Impl<MTL::CommandBuffer>& commands) {
  commands.attempt([&](CommandBuffer& batch) {
    ResidencySets sets = commands.residency_sets;
    {
      Impl<MTL::CommandQueue>& queue = impl(commands.queue.get());
      const std::scoped_lock lock(queue.mutex);
      sets.insert(sets.end(), queue.residency_sets.begin(), queue.residency_sets.end());
    }
    make_sets_resident(commands.device(), sets, batch);
    for (const std::string& mistake : commands.needs->commit(batch)) {
      tolerate(impl(commands.device()).held, mistake, "lifetime");
    }
  });
  if (commands.failure) {
    commands.needs->abandon();
  }
}

}  // namespace

void call_each(std::vector<MTL::HandlerFunction>& handlers, MTL::CommandBuffer* commands) {
  if (handlers.empty()) {
    return;
  }
  const auto pool = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
  for (const MTL::HandlerFunction& handler : std::exchange(handlers, {})) {
    handler(commands);
  }
}

Impl<MTL::CommandBuffer>::Impl(const MTL::CommandQueue* queue,
                               const MTL::CommandBufferDescriptor* descriptor, bool retains)
    : queue(keep(queue)),
      held(impl(queue).held.commands(Ordering::Concurrent)),
      retains(retains),
      error_options(descriptor->errorOptions()),
      log_state(descriptor->logState() != nullptr ? keep(descriptor->logState())
                                                  : impl(queue).log_state),
      needs(impl(queue->device()).is_validating ? std::make_shared<Needs>(retains) : nullptr) {
  tolerate_launches(held);
  enter_queue();
}

Impl<MTL::CommandBuffer>::~Impl() {
  if (!is_committed) {
    leave_queue(false);
    if (needs) {
      needs->abandon();
    }
  }
}

void Impl<MTL::CommandBuffer>::reject(const Error& error) {
  if (dynamic_cast<const Reported*>(&error) == nullptr) {
    report_misuse(impl(device()).held, error.what());
  }
  const std::scoped_lock lock(mutex);
  if (EncoderRecord* encoder = record()) {
    encoder->has_mistake = true;
  }
  if (!failure && held.status() == Status::Encoding) {
    impl(device()).has_rejected_work = true;
    failure = error_of(MTL::CommandBufferErrorDomain, MTL::CommandBufferErrorInvalidResource,
                       error.what());
  }
}

void Impl<MTL::CommandBuffer>::require_uncommitted(std::string_view call) const {
  if (held.status() != Status::Encoding) {
    stop_on_misuse(fmt::format(
        "{}: the command buffer is already committed; make a new one for more work", call));
  }
}

void Impl<MTL::CommandBuffer>::require_idle(std::string_view call) const {
  require_uncommitted(call);
  if (open_encoder != nullptr) {
    stop_on_misuse(fmt::format("{}: an encoder is still open; call endEncoding on it first", call));
  }
}

// A Mac waits for ever. Without an `enqueue`, nothing shows that another thread has the buffer.
void Impl<MTL::CommandBuffer>::await_commit(std::string_view call) {
  const auto has_left = [&] { return held.status() != Status::Encoding; };
  std::unique_lock lock(mutex);
  if (on_change.wait_for(lock, kPatience, has_left)) {
    return;
  }
  if (!is_enqueued) {
    stop_on_misuse(
        fmt::format("{}: the command buffer was never committed; call commit first", call));
  }
  complain(fmt::format("{} is still waiting for the command buffer to be committed", call));
  on_change.wait(lock, has_left);
}

void Impl<MTL::CommandBuffer>::settle() {
  Report report;
  NS::SharedPtr<NS::Error> fault;
  try {
    report = held.wait();
  } catch (const Error& error) {
    fault = error_of(MTL::CommandBufferErrorDomain, code_of(error), error.what());
    report.findings = error.findings();
  }
  const std::scoped_lock lock(mutex);
  if (std::exchange(is_settled, true)) {
    return;
  }
  end_time =
      std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  start_time = end_time - report.seconds;
  const bool has_run = !failure;
  if (has_run) {
    findings = std::move(report.findings);
    failure = fault;
  }
  if (has_run && fault) {
    complain(fault->localizedDescription()->utf8String());
  }
  if (failure && reports_encoders()) {
    failure = with_encoders(failure.get(), encoders, has_run);
  }
}

}  // namespace anymetal::metal_cpp

namespace MTL {
namespace {

using namespace anymetal::metal_cpp;
using Batch = anymetal::CommandBuffer;

// A property that has a value once the command buffer has ended.
template <class T>
T once_ended(const CommandBuffer* commands, T Impl<CommandBuffer>::* property) {
  if (commands->status() < CommandBufferStatusCompleted) {
    return {};
  }
  Impl<CommandBuffer>& self = impl(commands);
  std::unique_lock lock(self.mutex);
  if (!self.is_settled) {
    lock.unlock();
    self.settle();
    lock.lock();
  }
  return self.*property;
}

}  // namespace

CommandBuffer* CommandQueue::commandBuffer(const CommandBufferDescriptor* descriptor) {
  const bool retains = is_nil(descriptor) || descriptor->retainedReferences();
  return is_nil(this) ? nullptr
                      : make<CommandBuffer>(device(), this, descriptor, retains)->autorelease();
}

CommandBuffer* CommandQueue::commandBufferWithUnretainedReferences() {
  return is_nil(this) ? nullptr
                      : make<CommandBuffer>(device(), this, nullptr, false)->autorelease();
}

void CommandQueue::addResidencySets(const ResidencySet* const sets[], NS::UInteger count) {
  if (!is_nil(this)) {
    const std::scoped_lock lock(impl(this).mutex);
    attach(device(), "a queue", impl(this).residency_sets, {sets, count});
  }
}

void CommandQueue::removeResidencySets(const ResidencySet* const sets[], NS::UInteger count) {
  if (!is_nil(this)) {
    const std::scoped_lock lock(impl(this).mutex);
    std::erase_if(impl(this).residency_sets,
                  [&](const auto& set) { return std::count(sets, sets + count, set.get()) != 0; });
  }
}

void CommandBuffer::useResidencySets(const ResidencySet* const sets[], NS::UInteger count) {
  if (!is_nil(this)) {
    attach(device(), "a command buffer", impl(this).residency_sets, {sets, count});
  }
}

bool CommandBuffer::retainedReferences() const { return !is_nil(this) && impl(this).retains; }

CommandBufferErrorOption CommandBuffer::errorOptions() const {
  return is_nil(this) ? 0 : impl(this).error_options;
}

CommandQueue* CommandBuffer::commandQueue() const {
  return is_nil(this) ? nullptr : impl(this).queue.get();
}

void CommandBuffer::encodeWait(const Event* event, std::uint64_t value) {
  if (is_nil(this)) {
    return;
  }
  impl(this).require_idle("encodeWait");
  impl(this).attempt([&](Batch& batch) {
    batch.wait_for(event_of(event), value);
    if (!impl(this).has_work) {
      impl(this).gates.push_back({event_of(event), value});
    }
  });
}

void CommandBuffer::encodeSignalEvent(const Event* event, std::uint64_t value) {
  if (is_nil(this)) {
    return;
  }
  impl(this).require_idle("encodeSignalEvent");
  impl(this).has_work = true;
  impl(this).attempt([&](Batch& batch) { batch.signal(event_of(event), value); });
}

void CommandBuffer::addScheduledHandler(const HandlerFunction& handler) {
  if (is_nil(this)) {
    return;
  }
  impl(this).require_uncommitted("addScheduledHandler");
  impl(this).scheduled_handlers.push_back(handler);
}

void CommandBuffer::addCompletedHandler(const HandlerFunction& handler) {
  if (is_nil(this)) {
    return;
  }
  impl(this).require_uncommitted("addCompletedHandler");
  impl(this).completed_handlers.push_back(handler);
}

void CommandBuffer::enqueue() {
  if (is_nil(this)) {
    return;
  }
  impl(this).attempt([](Batch& batch) { batch.enqueue(); });
  impl(this).is_enqueued = true;
}

void CommandBuffer::commit() {
  if (is_nil(this)) {
    return;
  }
  Impl<CommandBuffer>& self = impl(this);
  self.require_idle("commit");
  // A thread that waits, or a handler, may release the command buffer before this returns.
  const auto alive = keep(this);
  if (self.needs) {
    validate_commit(self);
  }
  if (self.failure) {
    self.gates.clear();
  }
  self.is_committed = true;
  const std::vector<Gate> closed = self.leave_queue(true);
  self.is_held = !closed.empty();
  self.attempt([&](Batch& batch) {
    if (label() != nullptr) {
      batch.set_label(label()->utf8String());
    }
    send_logs(batch, self.log_state.get());
    if (!self.completed_handlers.empty() || self.is_held) {
      batch.on_completed([commands = retain(), was_held = !closed.empty()](const Batch& /*ended*/) {
        const auto owner = NS::TransferPtr(commands);
        if (was_held) {
          impl(commands).schedule();
        }
        impl(commands).settle();
        call_each(impl(commands).completed_handlers, commands);
      });
    }
    // A batch with a mistake in it runs nothing, but still signals its events and calls handlers.
    if (self.failure) {
      batch.cancel();
    }
    batch.commit();
  });
  const bool is_plain = closed.empty() && self.scheduled_handlers.empty();
  {
    const std::scoped_lock lock(self.mutex);
    self.is_scheduled |= is_plain;
    self.on_change.notify_all();
  }
  if (!closed.empty()) {
    self.schedule_after(closed);
  } else if (!is_plain) {
    self.schedule();
  }
}

void CommandBuffer::waitUntilCompleted() {
  if (is_nil(this)) {
    return;
  }
  impl(this).await_commit("waitUntilCompleted");
  impl(this).settle();
}

CommandBufferStatus CommandBuffer::status() const {
  if (is_nil(this)) {
    return {};
  }
  switch (impl(this).held.status()) {
    case anymetal::Status::Encoding:
      return impl(this).is_enqueued ? CommandBufferStatusEnqueued : CommandBufferStatusNotEnqueued;
    case anymetal::Status::Committed:
      return impl(this).is_held ? CommandBufferStatusCommitted : CommandBufferStatusScheduled;
    case anymetal::Status::Completed: {
      const std::scoped_lock lock(impl(this).mutex);
      return impl(this).failure ? CommandBufferStatusError : CommandBufferStatusCompleted;
    }
    case anymetal::Status::Failed:
      break;
  }
  return CommandBufferStatusError;
}

NS::Error* CommandBuffer::error() const {
  return once_ended(this, &Impl<CommandBuffer>::failure).get();
}

LogContainer* CommandBuffer::logs() const {
  if (status() < CommandBufferStatusCompleted) {
    return nullptr;
  }
  return pooled(Builder::logs(once_ended(this, &Impl<CommandBuffer>::findings)));
}

CFTimeInterval CommandBuffer::GPUStartTime() const {
  return once_ended(this, &Impl<CommandBuffer>::start_time);
}

CFTimeInterval CommandBuffer::GPUEndTime() const {
  return once_ended(this, &Impl<CommandBuffer>::end_time);
}

}  // namespace MTL
