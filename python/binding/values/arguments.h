#pragma once

#include <forward_list>
#include <vector>

#include "anymetal/device.h"
#include "binding/binding.h"
#include "binding/values/foreign_array.h"

namespace anymetal::python {

/// Python values as the runtime's. What it returns is valid for as long as it lives.
class Converter {
 public:
  /// Without a device, arrays have to be on the host.
  explicit Converter(Device device = {}) : device_(std::move(device)) {}

  /// From a mapping by name or index, a sequence by index, or None. In a sequence, textures and
  /// samplers count apart from the rest. `noun` is for messages.
  std::vector<Argument> arguments(nb::handle values, std::string_view noun);

  /// The arguments of a dispatch, with the lengths of its threadgroup parameters.
  std::vector<Argument> bindings(nb::handle values, nb::handle threadgroup_memory);

  Value value(nb::handle object, const std::string& what, int depth = 0);

 private:
  Value compound(nb::handle object, const std::string& what, int depth);

  Device device_;
  std::forward_list<ForeignArray> arrays_;
};

/// A whole number that is not negative. Throws BindingError, about `what`.
std::size_t count_from(nb::handle number, std::string_view what);

/// From a number, or up to three of them.
Size size_from(nb::handle extents, std::string_view what);

/// Each is None, or a number or up to three of them; `indirect` is None or a Buffer.
Launch launch_from(nb::handle grid, nb::handle groups, nb::handle indirect, nb::handle threadgroup);

/// From the keywords that `compile` takes.
CompileOptions compile_options_from(const nb::kwargs& keywords);

/// The bytes of a `str` or a `bytes`, valid for as long as the object.
std::string_view source_from(nb::handle source);

}  // namespace anymetal::python
