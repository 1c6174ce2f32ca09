#include "binding/threads.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <vector>

#ifdef __GLIBC__
// NOLINTNEXTLINE(bugprone-reserved-identifier): the Linux Standard Base has it, but no header does.
extern "C" void _pthread_cleanup_push(_pthread_cleanup_buffer*, void (*)(void*), void*);
#endif

namespace anymetal::python {
namespace {

constexpr double kPollSeconds = 0.02;

struct Interpreter {
  std::mutex mutex;
  std::condition_variable idle;
  std::vector<PyObject*> dropped;
  int callbacks = 0;
  int entering = 0;  ///< Callbacks that do not have the GIL yet.
  int forks = 0;     ///< Under way.
  bool exiting = false;
};

// Only it runs signal handlers.
std::atomic<unsigned long> main_thread;

// What a signal handler raised during this thread's call into the library.
thread_local std::exception_ptr raised;

// Never destroyed: the runtime's threads may outlive static destructors.
Interpreter& interpreter() {
  static auto* const instance = new Interpreter;
  return *instance;
}

int release_dropped(void* /*unused*/) {
  std::vector<PyObject*> objects;
  {
    const std::scoped_lock lock(interpreter().mutex);
    objects.swap(interpreter().dropped);
  }
  for (PyObject* object : objects) {
    Py_DECREF(object);
  }
  return 0;
}

void drop(PyObject* object) {
  Interpreter& state = interpreter();
  const std::scoped_lock lock(state.mutex);
  if (!state.exiting) {
    state.dropped.push_back(object);
    if (state.dropped.size() == 1) {
      Py_AddPendingCall(release_dropped, nullptr);
    }
  }
}

void stop_callbacks() {
  wait_interruptibly([](double seconds) {
    Interpreter& state = interpreter();
    std::unique_lock lock(state.mutex);
    state.exiting = true;
    return state.idle.wait_for(lock, std::chrono::duration<double>(seconds),
                               [&] { return state.callbacks <= 0; });
  });
}

/// A thread that is new to Python takes a lock to register itself, without the GIL, and a child of
/// Python 3.11 that is forked just then waits for that lock for ever.
void hold_callbacks_back() {
  Interpreter& state = interpreter();
  std::unique_lock lock(state.mutex);
  ++state.forks;
  state.idle.wait(lock, [&] { return state.entering == 0; });
}

void count_down(int Interpreter::* counter) {
  const std::scoped_lock lock(interpreter().mutex);
  --(interpreter().*counter);
  interpreter().idle.notify_all();
}

void start_in_child() {
  main_thread = PyThread_get_thread_ident();
  // The threads that held the lock or ran callbacks are gone.
  std::construct_at(&interpreter());
}

/// Python ends a daemon thread that wants the GIL during the exit by unwinding its stack, which C++
/// answers with an abort. This stops the unwinding in its first frame, and the thread with it.
class SleepIfEnded {
 public:
  SleepIfEnded() = default;
  SleepIfEnded(const SleepIfEnded&) = delete;
  SleepIfEnded& operator=(const SleepIfEnded&) = delete;
  ~SleepIfEnded() {
    while (!goes_on_) {
      pause();
    }
  }

  void go_on() { goes_on_ = true; }

 private:
  volatile bool goes_on_ = false;
};

/// Calls Python, which may end the thread whenever it takes the GIL. Inlined into a destructor,
/// this would lose its clean-up.
template <typename Function>
[[gnu::noinline]] void survive_exit(const Function& function) {
  SleepIfEnded sleeper;
  try {
    function();
  } catch (const std::exception&) {
    sleeper.go_on();
    throw;
  }
  sleeper.go_on();
}

/// The same for a thread that is ended in Python code that a binding has called, such as an import:
/// unwinding would release the binding's objects without the GIL. glibc runs a clean-up whose
/// record is not on the stack before it unwinds any frame.
void sleep_if_ended_anywhere() {
#ifdef __GLIBC__
  thread_local _pthread_cleanup_buffer record{};
  if (record.__routine == nullptr) {
    const auto sleep_during_exit = [](void* /*unused*/) {
      while (Py_IsInitialized() == 0) {
        pause();
      }
    };
    _pthread_cleanup_push(&record, sleep_during_exit, nullptr);
  }
#endif
}

bool signal_handler_raised() {
  with_gil([] {
    if (!raised && PyErr_CheckSignals() != 0) {
      raised = std::make_exception_ptr(nb::python_error());
    }
  });
  return raised != nullptr;
}

/// Makes that Python's current exception, if there is one, and then returns -1.
int restore_raised(void* /*unused*/) {
  try {
    if (raised) {
      std::rethrow_exception(std::exchange(raised, nullptr));
    }
  } catch (nb::python_error& error) {
    error.restore();
    return -1;
  }
  return 0;
}

void prefer_raised(const std::exception_ptr& thrown, void* /*unused*/) {
  // No exception, but Python's unwinding of a daemon thread, from code that a binding had called.
  while (thrown == nullptr) {
    pause();
  }
  if (restore_raised(nullptr) == 0) {
    std::rethrow_exception(thrown);
  }
}

bool has_gil() {
#ifdef Py_LIMITED_API
  // Null without a current thread state, which from Python 3.12 on each thread keeps for itself.
  return PyThreadState_GetDict() != nullptr;
#else
  return PyGILState_Check() != 0;
#endif
}

void wait_without_gil(const std::function<void()>& wait) { has_gil() ? unlocked(wait) : wait(); }

}  // namespace

WithoutGil::WithoutGil() : state_(PyEval_SaveThread()) {
  const bool is_main = PyThread_get_thread_ident() == main_thread;
  if (!is_main) {
    sleep_if_ended_anywhere();
  }
  call_.emplace(is_main ? signal_handler_raised : nullptr);
}

WithoutGil::~WithoutGil() {
  call_.reset();
  survive_exit([this] { PyEval_RestoreThread(state_); });
  // A call that has ended well returns first. For one that has thrown, `prefer_raised` is sooner.
  if (raised) {
    Py_AddPendingCall(restore_raised, nullptr);
  }
}

void with_gil(const std::function<void()>& function) {
  runtime::Call::step_out([&] {
    PyGILState_STATE state{};
    survive_exit([&] { state = PyGILState_Ensure(); });
    try {
      survive_exit(function);
    } catch (...) {
      PyGILState_Release(state);
      throw;
    }
    PyGILState_Release(state);
  });
}

std::shared_ptr<void> hold(nb::object object) {
  // Only the main thread runs pending calls, and it may be asleep.
  release_dropped(nullptr);
  return {object.release().ptr(), drop};
}

void call_from_any_thread(const std::function<void()>& function) {
  Interpreter& state = interpreter();
  std::unique_lock lock(state.mutex);
  state.idle.wait(lock, [&] { return state.forks == 0; });
  if (state.exiting) {
    return;
  }
  ++state.callbacks;
  ++state.entering;
  lock.unlock();
  {
    const nb::gil_scoped_acquire acquire;
    count_down(&Interpreter::entering);
    try {
      function();
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("a handler given to anymetal");
    }
  }
  count_down(&Interpreter::callbacks);
}

bool wait_interruptibly(const std::function<bool(double)>& wait_for,
                        std::optional<double> timeout) {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
    const double left = timeout ? std::max(0.0, *timeout - waited.count()) : kPollSeconds;
    if (unlocked([&] { return wait_for(std::min(left, kPollSeconds)); })) {
      return true;
    }
    if (PyErr_CheckSignals() != 0) {
      throw nb::python_error();
    }
    if (left < kPollSeconds) {
      return false;
    }
  }
}

void bind_threads(nb::module_& /*module*/) {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(stop_callbacks));
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  nb::module_::import_("os").attr("register_at_fork")(
      "before"_a =
          nb::cpp_function([] { unlocked([] { runtime::Call::step_out(hold_callbacks_back); }); }),
      "after_in_parent"_a = nb::cpp_function([] { count_down(&Interpreter::forks); }));
  pthread_atfork(nullptr, nullptr, start_in_child);
  Py_AtExit(runtime::Call::finish_all);
  runtime::Call::set_waiter(wait_without_gil);
  // After `bind_errors`, so that this translator is tried first.
  nb::register_exception_translator(prefer_raised);
  // Work that is in flight at exit keeps its objects on purpose.
  nb::set_leak_warnings(false);
}

}  // namespace anymetal::python
