#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "binding/runtime/buffer.h"
#include "binding/values/arguments.h"
#include "support/texture_names.h"

/// \file
/// Descriptors from the dicts or dataclasses that the package's Python code makes, which have the
/// same names for their fields. A field that is missing, or None, keeps its default.

namespace anymetal::python {

/// Lists all fields of a struct, so that a new one stops the build here.
#define ANYMETAL_FIELDS(Struct, ...)                      \
  template <>                                             \
  inline void Reader::read(nb::handle from, Struct& to) { \
    auto& [__VA_ARGS__] = to;                             \
    read_fields(from, #__VA_ARGS__, __VA_ARGS__);         \
  }

/// What it reads is valid for as long as it lives.
class Reader {
 public:
  explicit Reader(Device device = {}) : converter_(std::move(device)) {}

  template <typename T>
  T get(nb::handle from, std::string_view what) {
    T value{};
    what_ = what;
    read(from, value);
    return value;
  }

 private:
  template <typename T>
  void read(nb::handle from, T& to) {
    if constexpr (std::is_enum_v<T>) {
      to = Spellings<T, names_of(T{}).size()>{what_, names_of(T{})}(text_of(from));
    } else if constexpr (requires { to.has_value(); }) {
      read(from, to.emplace());
    } else if constexpr (requires { typename T::value_type; } && !std::is_same_v<T, std::string>) {
      read_items(from, to);
    } else if (!nb::try_cast(from, to)) {
      refuse(from, std::is_integral_v<T> && !std::is_same_v<T, bool>
                       ? fmt::format("a whole number that fits in {} bits{}", 8 * sizeof(T),
                                     std::is_signed_v<T> ? "" : " and is not negative")
                       : std::string(nb::type_name(type_of<T>()).c_str()));
    }
  }

  template <typename T>
  static nb::object type_of() {
    if constexpr (std::is_class_v<T> && !std::is_same_v<T, std::string>) {
      return nb::borrow(nb::type<T>());
    } else {
      return nb::borrow(nb::cast(T{}).type());
    }
  }

  template <typename Items>
  void read_items(nb::handle from, Items& to) {
    const std::string_view what = what_;
    const bool has_length = nb::hasattr(from, "__len__");
    if constexpr (requires { to.resize(0); }) {
      to.resize(has_length ? nb::len(from) : 1);
    }
    if (!has_length || nb::len(from) != to.size()) {
      refuse(from, fmt::format("a sequence of {}", to.size()));
    }
    for (std::size_t i = 0; i < to.size(); ++i) {
      read_field(from[i], what, to[i]);
    }
  }

  template <typename T>
  void read_field(const nb::object& from, std::string_view what, T& to) {
    if (!from.is_none()) {
      what_ = what;
      read(from, to);
    }
  }

  template <typename... Fields>
  void read_fields(nb::handle from, std::string_view names, Fields&... fields) {
    const auto next = [&](auto& field) {
      const std::string_view name = names.substr(0, names.find(','));
      names.remove_prefix(std::min(name.size() + 2, names.size()));
      read_field(field_of(from, name), name, field);
    };
    (next(fields), ...);
  }

  nb::object field_of(nb::handle from, std::string_view name) const;
  std::string_view text_of(nb::handle from) const;
  [[noreturn]] void refuse(nb::handle from, std::string_view wanted) const;

  Converter converter_;
  std::string_view what_;
};

template <>
void Reader::read(nb::handle from, PixelFormat& to);
template <>
void Reader::read(nb::handle from, Storage& to);
template <>
void Reader::read(nb::handle from, Buffer& to);
template <>
void Reader::read(nb::handle from, Size& to);
/// From a pair: the values, and the threadgroup lengths.
template <>
void Reader::read(nb::handle from, std::vector<Argument>& to);

/// A method whose code is a function in one of the package's Python modules.
template <typename T>
void define_in_python(const char* method, const char* module, const char* function) {
  nb::cpp_function_def(
      [=](nb::handle self, const nb::args& args, const nb::kwargs& keywords) {
        return nb::module_::import_(module).attr(function)(self, *args, **keywords);
      },
      nb::scope(nb::type<T>()), nb::name(method), nb::is_method());
}

}  // namespace anymetal::python
