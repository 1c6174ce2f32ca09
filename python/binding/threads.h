#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "binding/binding.h"

/// \file
/// Where Python meets the runtime's threads: waits that Ctrl-C ends, objects that outlive a call,
/// and callbacks.

namespace anymetal::python {

/// Keeps the object alive. The result points to the PyObject, and any thread may drop it at any
/// time: that neither takes the GIL nor runs Python code.
std::shared_ptr<void> hold(nb::object object);

/// Calls the function with the GIL from any thread, unless Python is exiting. What it raises is
/// reported as unraisable.
void call_from_any_thread(const std::function<void()>& function);

/// Calls `wait_for(seconds)`, without the GIL, until it returns true (and so does this), the
/// timeout passes, or a signal handler raises.
bool wait_interruptibly(const std::function<bool(double)>& wait_for,
                        std::optional<double> timeout = std::nullopt);

}  // namespace anymetal::python
