// The C functions that make queues and give them work.
#include <algorithm>
#include <memory>

#include "runtime/block.h"
#include "system/dispatch/queue.h"

using namespace anymetal::objc;

namespace {

using Queue = dispatch_queue_s;

Queue& queue_of(dispatch_object_t object) {
  auto* queue = dynamic_cast<Queue*>(&required(static_cast<NS::Object*>(object), "queue"));
  if (queue == nullptr) {
    misuse("a dispatch function that takes a queue was given another object");
  }
  return *queue;
}

/// For a call that returns after the block has run, and so need not copy it.
Task borrowing(dispatch_block_t block) {
  return [block] { call_block<void()>(block); };
}

void after(dispatch_time_t when, Queue& queue, Task task) {
  if (when != DISPATCH_TIME_FOREVER) {
    run_at(when, [queue = NS::RetainPtr(&queue), task = std::move(task)]() mutable {
      queue->async(std::move(task));
    });
  }
}

/// The caller takes part, so the loop ends even if no thread of the pool is free. A helper that
/// comes after its end finds no index left, and touches nothing else.
struct Loop {
  const Queue* queue;
  const std::function<void(std::size_t)>* body;
  std::size_t count;
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> done = 0;
  Signal ended;

  void take_part() {
    const Queue::Frame frame(queue, false);
    std::size_t mine = 0;
    for (std::size_t index = next++; index < count; index = next++, ++mine) {
      (*body)(index);
    }
    if (mine != 0 && done.fetch_add(mine) + mine == count) {
      ended.give();
    }
  }
};

void apply_on(Queue* given, std::size_t count, const std::function<void(std::size_t)>& body) {
  if (count == 0) {
    return;
  }
  Queue& queue = given != nullptr ? *given : *Queue::global();
  const std::size_t threads = queue.is_serial() ? 1 : std::min<std::size_t>(count, processors());
  queue.sync([&] {
    const auto loop = std::make_shared<Loop>(&queue, &body, count);
    for (std::size_t helper = 1; helper < threads; ++helper) {
      run_on_pool([loop] { loop->take_part(); });
    }
    loop->take_part();
    loop->ended.await();
  });
}

}  // namespace

const dispatch_queue_attr_s _dispatch_queue_attr_concurrent = {.concurrent = true};

dispatch_queue_t dispatch_queue_create_with_target(const char* label,
                                                   dispatch_queue_attr_t attributes,
                                                   dispatch_queue_t target) {
  const bool is_concurrent = attributes != nullptr && attributes->concurrent;
  return new Queue(label != nullptr ? label : "",
                   is_concurrent ? Queue::Kind::Concurrent : Queue::Kind::Serial,
                   target != nullptr ? target : Queue::global());
}

dispatch_queue_t dispatch_queue_create(const char* label, dispatch_queue_attr_t attributes) {
  return dispatch_queue_create_with_target(label, attributes, nullptr);
}

dispatch_queue_t dispatch_get_global_queue(intptr_t priority_or_qos, uintptr_t /*flags*/) {
  return Queue::global(priority_or_qos);
}

dispatch_queue_t dispatch_get_main_queue() { return &Queue::main(); }

void dispatch_main() { Queue::serve_main(); }

// NOLINTNEXTLINE(bugprone-reserved-identifier): libdispatch's name for what a run loop calls.
OS_EXPORT void _dispatch_main_queue_callback_4CF(void* /*unused*/) { Queue::serve_main_once(); }

const char* dispatch_queue_get_label(dispatch_queue_t queue) {
  return (queue != nullptr ? *queue : Queue::current()).label().c_str();
}

void dispatch_set_target_queue(dispatch_object_t queue, dispatch_queue_t target) {
  queue_of(queue).set_target(target);
}

void dispatch_suspend(dispatch_object_t queue) { queue_of(queue).suspend(); }

void dispatch_resume(dispatch_object_t queue) { queue_of(queue).resume(); }

void dispatch_assert_queue(dispatch_queue_t queue) {
  if (!queue_of(queue).is_current()) {
    misuse("dispatch_assert_queue: this code does not run on the queue '{}'", queue->label());
  }
}

void dispatch_assert_queue_not(dispatch_queue_t queue) {
  if (queue_of(queue).is_current()) {
    misuse("dispatch_assert_queue_not: this code runs on the queue '{}'", queue->label());
  }
}

void dispatch_queue_set_specific(dispatch_queue_t queue, const void* key, void* value,
                                 dispatch_function_t destructor) {
  queue_of(queue).set_specific(key, value, destructor);
}

void* dispatch_queue_get_specific(dispatch_queue_t queue, const void* key) {
  return queue_of(queue).specific(key, /*also_of_targets=*/false);
}

void* dispatch_get_specific(const void* key) {
  return Queue::current().specific(key, /*also_of_targets=*/true);
}

void dispatch_async(dispatch_queue_t queue, dispatch_block_t block) {
  queue_of(queue).async(task_of(block));
}

void dispatch_async_f(dispatch_queue_t queue, void* context, dispatch_function_t work) {
  queue_of(queue).async(task_of(context, work));
}

void dispatch_barrier_async(dispatch_queue_t queue, dispatch_block_t block) {
  queue_of(queue).async(task_of(block), /*is_barrier=*/true);
}

void dispatch_barrier_async_f(dispatch_queue_t queue, void* context, dispatch_function_t work) {
  queue_of(queue).async(task_of(context, work), /*is_barrier=*/true);
}

void dispatch_sync(dispatch_queue_t queue, dispatch_block_t block) {
  queue_of(queue).sync(borrowing(block));
}

void dispatch_sync_f(dispatch_queue_t queue, void* context, dispatch_function_t work) {
  queue_of(queue).sync(task_of(context, work));
}

void dispatch_barrier_sync(dispatch_queue_t queue, dispatch_block_t block) {
  queue_of(queue).sync(borrowing(block), /*is_barrier=*/true);
}

void dispatch_barrier_sync_f(dispatch_queue_t queue, void* context, dispatch_function_t work) {
  queue_of(queue).sync(task_of(context, work), /*is_barrier=*/true);
}

void dispatch_after(dispatch_time_t when, dispatch_queue_t queue, dispatch_block_t block) {
  after(when, queue_of(queue), task_of(block));
}

void dispatch_after_f(dispatch_time_t when, dispatch_queue_t queue, void* context,
                      dispatch_function_t work) {
  after(when, queue_of(queue), task_of(context, work));
}

void dispatch_apply(size_t count, dispatch_queue_t queue, dispatch_iteration_t block) {
  apply_on(queue, count, [=](std::size_t index) { call_block<void(std::size_t)>(block, index); });
}

void dispatch_apply_f(size_t count, dispatch_queue_t queue, void* context,
                      void (*work)(void* context, size_t index)) {
  apply_on(queue, count, [=](std::size_t index) { work(context, index); });
}
