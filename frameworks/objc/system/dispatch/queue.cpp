#include "system/dispatch/queue.h"

#include <unistd.h>

#include <array>
#include <memory>
#include <utility>

using namespace anymetal::objc;

namespace {

using Queue = dispatch_queue_s;
using Lock = std::lock_guard<std::mutex>;

thread_local const Queue::Frame* innermost = nullptr;

bool is_main_thread() { return gettid() == getpid(); }

Queue* permanent(std::string label, Queue::Kind kind) {
  auto* queue = new Queue(std::move(label), kind, nullptr);
  NS::detail::keep_for_ever(queue);
  return queue;
}

}  // namespace

Queue::Frame::Frame(const Queue* queue, bool is_barrier)
    : queue(queue), is_barrier(is_barrier), outer(std::exchange(innermost, this)) {}

Queue::Frame::~Frame() { innermost = outer; }

Queue::dispatch_queue_s(std::string label, Kind kind, Queue* target)
    : label_(std::move(label)), kind_(kind), target_(NS::RetainPtr(target)) {}

Queue::~dispatch_queue_s() {
  if (suspensions_ != 0) {
    misuse("the dispatch queue '{}' was released while suspended; resume it first", label_);
  }
  for (const auto& [key, specific] : specifics_) {
    specific.dispose();
  }
}

Queue& Queue::main() {
  static Queue* const queue = permanent("com.apple.main-thread", Kind::Main);
  return *queue;
}

Queue* Queue::global(std::intptr_t priority_or_qos) {
  struct Class {
    std::intptr_t qos;
    std::intptr_t priority;
    const char* name;
    Queue* queue = permanent(fmt::format("com.apple.root.{}-qos", name), Kind::Global);
  };
  static const std::array<Class, 5> classes = {{
      {QOS_CLASS_DEFAULT, DISPATCH_QUEUE_PRIORITY_DEFAULT, "default"},
      {QOS_CLASS_USER_INTERACTIVE, QOS_CLASS_USER_INTERACTIVE, "user-interactive"},
      {QOS_CLASS_USER_INITIATED, DISPATCH_QUEUE_PRIORITY_HIGH, "user-initiated"},
      {QOS_CLASS_UTILITY, DISPATCH_QUEUE_PRIORITY_LOW, "utility"},
      {QOS_CLASS_BACKGROUND, DISPATCH_QUEUE_PRIORITY_BACKGROUND, "background"},
  }};
  for (const Class& each : classes) {
    if (priority_or_qos == each.qos || priority_or_qos == each.priority) {
      return each.queue;
    }
  }
  return nullptr;
}

const Queue& Queue::current() {
  if (innermost != nullptr) {
    return *innermost->queue;
  }
  return is_main_thread() ? main() : *global();
}

bool Queue::is_current() const {
  for (const Frame* frame = innermost; frame != nullptr; frame = frame->outer) {
    if (frame->queue == this) {
      return true;
    }
  }
  return kind_ == Kind::Main && is_main_thread();
}

bool Queue::is_serial() const {
  const Lock lock(dispatch_mutex());
  const Queue* queue = this;
  while (queue->kind_ == Kind::Concurrent) {
    queue = queue->target_.get();
  }
  return queue->kind_ != Kind::Global;
}

void Queue::async(Task task, bool is_barrier) {
  const Lock lock(dispatch_mutex());
  enqueue({std::move(task), is_barrier});
}

void Queue::sync(const Task& task, bool is_barrier) noexcept {
  is_barrier = kind_ == Kind::Serial || (kind_ == Kind::Concurrent && is_barrier);
  check_for_deadlock(is_barrier);
  if (kind_ == Kind::Global) {
    const Frame frame(this, false);
    task();
    return;
  }
  Signal turn;
  if (kind_ == Kind::Main) {
    async([&] {
      task();
      turn.give();
    });
    turn.await();
    return;
  }
  // The task may release the program's last reference.
  const NS::SharedPtr<Queue> self = NS::RetainPtr(this);
  const unsigned generation = process_generation();
  NS::SharedPtr<Queue> target;
  {
    const Lock lock(dispatch_mutex());
    enqueue({.is_barrier = is_barrier, .admitted = &turn});
    target = target_;
  }
  turn.await();
  target->sync([&] {
    const Frame frame(this, is_barrier);
    task();
  });
  finish(generation);
}

void Queue::check_for_deadlock(bool is_barrier) const {
  bool waits_for_itself = kind_ == Kind::Main && is_main_thread();
  for (const Frame* frame = innermost; frame != nullptr; frame = frame->outer) {
    waits_for_itself |= frame->queue == this && (frame->is_barrier || is_barrier);
  }
  if (waits_for_itself) {
    misuse(
        "dispatch_sync onto the queue '{}', which this thread already holds, would wait for ever; "
        "call the block directly, or use dispatch_async",
        label_);
  }
}

void Queue::serve_main() {
  if (!is_main_thread() || innermost != nullptr) {
    misuse("dispatch_main must be called on the main thread, outside any queue's task");
  }
  for (;;) {
    const std::uint32_t seen = main().tasks_for_main_thread_;
    if (!serve_main_once()) {
      wait_while(main().tasks_for_main_thread_, seen);
    }
  }
}

bool Queue::serve_main_once() {
  Task task;
  if (is_main_thread() && innermost == nullptr) {
    const Lock lock(dispatch_mutex());
    task.swap(main().traffic().for_main_thread);
  }
  if (!task) {
    return false;
  }
  consume(task);
  return true;
}

// The parent's tasks are dropped without their destructors, since its list may be half changed.
Queue::Traffic& Queue::traffic() {
  if (traffic_.generation != process_generation()) {
    std::construct_at(&traffic_);
  }
  return traffic_;
}

void Queue::enqueue(Item item) {
  if (kind_ == Kind::Global) {
    run_on_pool([this, task = std::move(item.task)] {
      const Frame frame(this, false);
      task();
    });
    return;
  }
  item.is_barrier |= kind_ != Kind::Concurrent;
  traffic().waiting.push_back(std::move(item));
  admit();
}

// What waits has a running task before it, which keeps the queue alive, or else a suspension.
void Queue::admit() {
  Traffic& now = traffic();
  while (suspensions_ == 0 && !now.waiting.empty() &&
         (now.running == 0 || !(now.is_exclusive || now.waiting.front().is_barrier))) {
    Item item = std::move(now.waiting.front());
    now.waiting.pop_front();
    ++now.running;
    now.is_exclusive = item.is_barrier;
    if (item.admitted != nullptr) {
      item.admitted->give();
    } else {
      forward(std::move(item));
    }
  }
}

void Queue::forward(Item item) {
  Task turn = [self = NS::RetainPtr(this), item = std::move(item),
               generation = process_generation()]() mutable {
    {
      const Frame frame(self.get(), item.is_barrier);
      consume(item.task);
    }
    self->finish(generation);
  };
  if (kind_ == Kind::Main) {
    traffic().for_main_thread = std::move(turn);
    ++tasks_for_main_thread_;
    wake_one(&tasks_for_main_thread_);
  } else {
    target_->enqueue({std::move(turn)});
  }
}

void Queue::finish(unsigned generation) {
  if (generation == process_generation()) {
    const Lock lock(dispatch_mutex());
    --traffic().running;
    admit();
  }
}

// As on a Mac, the system's own queues keep their place and cannot be suspended.
void Queue::set_target(Queue* target) {
  if (!target_) {
    return;
  }
  NS::SharedPtr<Queue> other = NS::RetainPtr(target != nullptr ? target : global());
  const Lock lock(dispatch_mutex());
  for (const Queue* queue = other.get(); queue != nullptr; queue = queue->target_.get()) {
    if (queue == this) {
      misuse("dispatch_set_target_queue would make the queue '{}' its own target", label_);
    }
  }
  std::swap(target_, other);
}

void Queue::suspend() {
  const Lock lock(dispatch_mutex());
  suspensions_ += target_ ? 1 : 0;
}

void Queue::resume() {
  const Lock lock(dispatch_mutex());
  if (!target_) {
    return;
  }
  if (suspensions_ == 0) {
    misuse("dispatch_resume: the queue '{}' is not suspended", label_);
  }
  --suspensions_;
  admit();
}

void Queue::Specific::dispose() const {
  if (value != nullptr && destructor != nullptr) {
    run_on_pool(task_of(value, destructor));
  }
}

void Queue::set_specific(const void* key, void* value, dispatch_function_t destructor) {
  const Lock lock(dispatch_mutex());
  std::exchange(specifics_[key], {value, destructor}).dispose();
}

void* Queue::specific(const void* key, bool also_of_targets) const {
  const Lock lock(dispatch_mutex());
  for (const Queue* queue = this; queue != nullptr;
       queue = also_of_targets ? queue->target_.get() : nullptr) {
    const auto found = queue->specifics_.find(key);
    if (found != queue->specifics_.end() && found->second.value != nullptr) {
      return found->second.value;
    }
  }
  return nullptr;
}
