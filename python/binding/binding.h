#pragma once

#include <fmt/format.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "anymetal/call.h"
#include "anymetal/error.h"

/// \file
/// What every source of the extension uses. Each topic has a file with a `bind_` function, which
/// module.cpp calls; anymetal/_core.pyi types and documents what they define.

namespace anymetal::python {

namespace nb = nanobind;
using namespace nb::literals;

/// Lets other Python threads run during a call into the library. On the main thread, an exception
/// from a signal handler, such as Ctrl-C's, ends the call's waits and replaces what it ends with.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
  std::optional<runtime::Call> call_;
};

/// Runs Python code from within such a call.
void with_gil(const std::function<void()>& function);

/// For calls that may block or compile.
using Unlocked = nb::call_guard<WithoutGil>;

/// Calls a function that touches no Python object while other Python threads run.
template <typename Function>
auto unlocked(const Function& function) {
  const WithoutGil released;
  return function();
}

template <typename E = Error, typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::format(format, std::forward<Args>(args)...));
}

/// Python's spellings of an enumeration, in the order of its values.
template <typename Enum, std::size_t N>
struct Spellings {
  std::string_view what;
  std::array<std::string_view, N> names;

  std::string_view operator()(Enum value) const {
    return names.at(static_cast<std::size_t>(value));
  }

  Enum operator()(std::string_view name) const {
    std::string choices;
    for (std::size_t i = 0; i < N; ++i) {
      if (names[i] == name) {
        return static_cast<Enum>(i);
      }
      choices += fmt::format("{}'{}'", i == 0 ? "" : (i + 1 == N ? " or " : ", "), names[i]);
    }
    fail("{} cannot be '{}'; use {}", what, name, choices);
  }
};

/// A class whose objects are equal, and hash alike, when they are handles to the same thing.
template <typename T>
nb::class_<T> handle_class(nb::module_& module, const char* name,
                           const std::string& (T::*name_of)() const) {
  nb::class_<T> result(module, name);
  result.def("__eq__", [](const T& a, const T& b) { return a == b; }, nb::is_operator());
  result.def("__hash__", [=](const T& self) { return nb::hash(nb::cast((self.*name_of)())); });
  return result;
}

void bind_errors(nb::module_& module);
void bind_threads(nb::module_& module);
void bind_buffers(nb::module_& module);
void bind_programs(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_queues(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_textures(nb::module_& module);
void bind_rendering(nb::module_& module);
void bind_parity(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_stark(nb::module_& core);
void bind_nn(nb::module_& module);
void bind_linalg(nb::module_& core);
void bind_fft(nb::module_& core);
void bind_tile(nb::module_& core);

}  // namespace anymetal::python
