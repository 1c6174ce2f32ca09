#include "array/claims.h"

#include <thread>

#include "array/store.h"
#include "runtime/access.h"
#include "runtime/submission/watcher.h"
#include "support/process/interruption.h"

namespace anymetal::array {
namespace {

constexpr double kPollSeconds = 1e-3;

/// Puts all that was asked of the store so far ahead of the command buffer.
void hand_over(Context& context, Store* store, const CommandBuffer& commands, bool writes) {
  if (store != nullptr && writes) {
    evaluate_readers(*store);
  }
  if (runtime::is_on_own_queue(commands)) {
    context.submit();
  } else {
    context.drain();
  }
}

}  // namespace

class Claims::Open final : public runtime::Claim {
 public:
  Open(std::weak_ptr<Store> store, const CommandBuffer& commands)
      : holder(&runtime::state_of(commands)), store_(std::move(store)) {}

  void commit(const CommandBuffer& commands) override {
    if (const std::shared_ptr<Store> store = store_.lock()) {
      const auto lock = store->context->lock();
      hand_over(*store->context, store.get(), commands, writes);
      store->claims.forget_ended();
      store->claims.committed_.push_back({commands, writes});
    }
  }

  const runtime::Submission* const holder;
  const std::thread::id encoder = std::this_thread::get_id();
  bool writes = false;

 private:
  std::weak_ptr<Store> store_;
};

/// It does not own the store: a batch may hold it, and the store owns the batch through its device.
class Claims::Watcher final : public runtime::Watcher {
 public:
  explicit Watcher(const std::shared_ptr<Store>& store)
      : store_(store), is_shared_(store->is_shared) {}

  std::shared_ptr<runtime::Claim> claim(const CommandBuffer& commands, bool writes) const override {
    const Device device = runtime::device_of(commands);
    Context& context = Context::of(device);
    const auto lock = context.lock();
    if (context.is_batch(commands)) {
      if (is_shared_) {
        context.note_shared_memory();
      }
      return nullptr;
    }
    const std::shared_ptr<Store> store = store_.lock();
    hand_over(context, store.get(), commands, writes);
    if (context.is_behind(commands)) {
      fail<OperandError>(
          "this command buffer was enqueued ahead of work on arrays, so it cannot take an array; "
          "encode its arrays before `enqueue`");
    }
    if (store == nullptr) {
      return nullptr;
    }
    std::vector<std::weak_ptr<Open>>& open = store->claims.open_;
    store->claims.forget_ended();
    std::shared_ptr<Open> claim = open.empty() ? nullptr : open.back().lock();
    const bool is_new = claim == nullptr || claim->holder != &runtime::state_of(commands);
    if (is_new) {
      claim = std::make_shared<Open>(store, commands);
      open.push_back(claim);
    }
    claim->writes |= writes;
    return is_new ? claim : nullptr;
  }

 private:
  std::weak_ptr<Store> store_;
  bool is_shared_;
};

Buffer Claims::watched(Buffer buffer, const std::shared_ptr<Store>& store) {
  return runtime::Access::watched(std::move(buffer), std::make_shared<Watcher>(store));
}

void Claims::settle(bool writes, bool is_host) {
  // Another thread's encoding has no order against this use, so its commit decides.
  for (const std::weak_ptr<Open>& held : open_) {
    const std::shared_ptr<Open> claim = held.lock();
    if (claim != nullptr && (writes || claim->writes) &&
        claim->encoder == std::this_thread::get_id()) {
      fail<OperandError>(
          "a command buffer that {} this array has not been committed; commit it before you {} the "
          "array",
          claim->writes ? "may write" : "reads", claim->writes ? "use" : "write");
    }
  }
  for (const Committed& other : committed_) {
    if ((writes || other.writes) && (is_host || !runtime::is_on_own_queue(other.commands))) {
      // Not `wait`, which includes the handlers: they may need the lock that we hold.
      while (other.commands.status() == Status::Committed) {
        if (Interruption::has_come()) {
          fail_as_interrupted("the wait for a command buffer that uses this array");
        }
        other.commands.wait_for(kPollSeconds);
      }
    }
  }
  forget_ended();
}

void Claims::forget_ended() {
  std::erase_if(open_, [](const std::weak_ptr<Open>& held) { return held.expired(); });
  std::erase_if(committed_, [](const Committed& other) {
    const Status status = other.commands.status();
    return status == Status::Completed || status == Status::Failed;
  });
}

}  // namespace anymetal::array
