#include "threads.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <vector>

namespace anymetal::python {
namespace {

constexpr double kPollSeconds = 0.02;

struct Interpreter {
  std::mutex mutex;
  std::condition_variable idle;
  std::vector<PyObject*> dropped;
  int callbacks = 0;
  bool exiting = false;
};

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
  Interpreter& state = interpreter();
  std::unique_lock lock(state.mutex);
  state.exiting = true;
  state.idle.wait(lock, [&] { return state.callbacks == 0; });
}

}  // namespace

std::shared_ptr<void> hold(nb::object object) {
  // Only the main thread runs pending calls, and it may be asleep.
  release_dropped(nullptr);
  return {object.release().ptr(), drop};
}

void call_from_any_thread(const std::function<void()>& function) {
  Interpreter& state = interpreter();
  std::unique_lock lock(state.mutex);
  if (state.exiting) {
    return;
  }
  ++state.callbacks;
  lock.unlock();
  {
    const nb::gil_scoped_acquire acquire;
    try {
      function();
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("a handler given to anymetal");
    }
  }
  lock.lock();
  --state.callbacks;
  state.idle.notify_all();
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

void run_interruptibly(const std::function<void(const std::function<bool()>&)>& work) {
  std::exception_ptr raised;
  const std::function<bool()> interrupted = [&] {
    call_from_any_thread([&] {
      if (!raised && PyErr_CheckSignals() != 0) {
        raised = std::make_exception_ptr(nb::python_error());
      }
    });
    return raised != nullptr;
  };
  try {
    unlocked([&] { work(interrupted); });
  } catch (const Error&) {
    if (!raised) {
      throw;
    }
  }
  if (raised) {
    std::rethrow_exception(raised);
  }
}

void bind_threads(nb::module_& /*module*/) {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(stop_callbacks, Unlocked()));
  // Work that is in flight at exit keeps its objects on purpose.
  nb::set_leak_warnings(false);
}

}  // namespace anymetal::python
