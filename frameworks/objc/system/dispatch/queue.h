#pragma once

#include <deque>
#include <map>
#include <string>

#include "system/dispatch/object.h"
#include "system/futex.h"

/// A queue is a fair lock for readers and writers. A barrier is a writer, as is every task of a
/// serial queue. A task that is admitted goes on to the queue's target, and in the end to a global
/// queue, which is the pool, or to the main queue.
struct dispatch_queue_s final : anymetal::objc::DispatchObject {
 public:
  using Queue = dispatch_queue_s;
  using Task = anymetal::objc::Task;

  enum class Kind { Serial, Concurrent, Global, Main };

  /// Notes for its life that this thread does the work of a queue.
  struct Frame {
    Frame(const Queue* queue, bool is_barrier);
    Frame(const Frame&) = delete;
    ~Frame();

    const Queue* queue;
    bool is_barrier;
    const Frame* outer;
  };

  dispatch_queue_s(std::string label, Kind kind, Queue* target);

  static Queue& main();
  /// Null if there is no such class or priority.
  static Queue* global(std::intptr_t priority_or_qos = QOS_CLASS_DEFAULT);
  /// That of the innermost task, else the main queue on the main thread and a global one on others.
  static const Queue& current();

  const std::string& label() const { return label_; }
  /// Whether the calling thread runs one of its tasks, however far out.
  bool is_current() const;
  /// Whether it, or a queue that it leads to, runs one task at a time.
  bool is_serial() const;

  void async(Task task, bool is_barrier = false);
  void sync(const Task& task, bool is_barrier = false) noexcept;
  [[noreturn]] static void serve_main();
  /// Gives the main queue a turn, if it has work and this thread may do it. Returns whether it did.
  static bool serve_main_once();

  void set_target(Queue* target);
  void suspend();
  void resume();

  void set_specific(const void* key, void* value, dispatch_function_t destructor);
  void* specific(const void* key, bool also_of_targets) const;

 private:
  /// It has a task, or else stands for a thread that waits to run its own.
  struct Item {
    Task task;
    bool is_barrier = false;
    anymetal::objc::Signal* admitted = nullptr;
  };

  struct Traffic {
    unsigned generation = anymetal::objc::process_generation();
    std::deque<Item> waiting;
    std::size_t running = 0;
    bool is_exclusive = false;
    Task for_main_thread;
  };

  struct Specific {
    void* value = nullptr;
    dispatch_function_t destructor = nullptr;

    void dispose() const;
  };

  ~dispatch_queue_s() override;

  void check_for_deadlock(bool is_barrier) const;
  void finish(unsigned generation);

  // These need the dispatch mutex.
  Traffic& traffic();
  void enqueue(Item item);
  void admit();
  void forward(Item item);

  const std::string label_;
  const Kind kind_;
  NS::SharedPtr<Queue> target_;
  Traffic traffic_;
  std::size_t suspensions_ = 0;
  std::map<const void*, Specific> specifics_;
  anymetal::objc::Futex tasks_for_main_thread_{0};
};
