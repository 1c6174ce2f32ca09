#include "command_buffer.h"

#include <chrono>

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

}  // namespace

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
void Impl<MTL::CommandBuffer>::await_commit() {
  const auto is_committed = [&] { return held.status() != Status::Encoding; };
  std::unique_lock lock(mutex);
  if (on_commit.wait_for(lock, kPatience, is_committed)) {
    return;
  }
  if (!is_enqueued) {
    stop_on_misuse("waitUntilCompleted: the command buffer was never committed; call commit first");
  }
  complain("waitUntilCompleted is still waiting for the command buffer to be committed");
  on_commit.wait(lock, is_committed);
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

void call_each(std::vector<HandlerFunction>& handlers, CommandBuffer* commands) {
  const auto pool = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
  for (const HandlerFunction& handler : std::exchange(handlers, {})) {
    handler(commands);
  }
}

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
  return is_nil(this) ? nullptr : make<CommandBuffer>(device(), this, descriptor)->autorelease();
}

CommandBuffer* CommandQueue::commandBufferWithUnretainedReferences() {
  CommandBuffer* commands = commandBuffer();
  if (commands != nullptr) {
    impl(commands).retains = false;
  }
  return commands;
}

void CommandQueue::addResidencySets(const ResidencySet* const sets[], NS::UInteger count) {
  removeResidencySets(sets, count);
  if (!is_nil(this)) {
    const std::scoped_lock lock(impl(this).mutex);
    std::transform(sets, sets + count, std::back_inserter(impl(this).residency_sets),
                   keep<ResidencySet>);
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
    std::transform(sets, sets + count, std::back_inserter(impl(this).residency_sets),
                   keep<ResidencySet>);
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
  impl(this).attempt([&](Batch& batch) { batch.wait_for(event_of(event), value); });
}

void CommandBuffer::encodeSignalEvent(const Event* event, std::uint64_t value) {
  if (is_nil(this)) {
    return;
  }
  impl(this).require_idle("encodeSignalEvent");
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
  self.attempt([&](Batch& batch) {
    if (label() != nullptr) {
      batch.set_label(label()->utf8String());
    }
    send_logs(batch, self.log_state.get());
    if (!self.completed_handlers.empty()) {
      batch.on_completed([commands = retain()](const Batch& /*ended*/) {
        const auto owner = NS::TransferPtr(commands);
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
  {
    const std::scoped_lock lock(self.mutex);
    self.on_commit.notify_all();
  }
  if (!self.scheduled_handlers.empty()) {
    call_each(self.scheduled_handlers, this);
  }
}

void CommandBuffer::waitUntilCompleted() {
  if (is_nil(this)) {
    return;
  }
  impl(this).await_commit();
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
      return CommandBufferStatusScheduled;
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
