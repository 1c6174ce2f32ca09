#include "binding/values/arguments.h"

#include "anymetal/array/array.h"
#include "binding/runtime/buffer.h"

namespace anymetal::python {
namespace {

constexpr int kMaxDepth = 64;

constexpr Spellings<MathMode, 3> kMathMode = {"math_mode", {"safe", "relaxed", "fast"}};
constexpr Spellings<MathFunctions, 2> kMathFunctions = {"math_functions", {"fast", "precise"}};

bool is_sequence(nb::handle object) {
  return nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object);
}

bool is_mapping(nb::handle object) {
  return nb::isinstance<nb::dict>(object) || nb::hasattr(object, "items");
}

nb::dict dict_from(nb::handle mapping, std::string_view what) {
  if (nb::isinstance<nb::dict>(mapping)) {
    return nb::borrow<nb::dict>(mapping);
  }
  if (!is_mapping(mapping)) {
    fail<BindingError>("{} are given as a {}; pass a dict", what, nb::inst_name(mapping).c_str());
  }
  return nb::borrow<nb::dict>(nb::dict().type()(mapping));
}

Key key_from(nb::handle key) {
  if (nb::isinstance<nb::str>(key) && nb::len(key) > 0) {
    return nb::cast<std::string>(key);
  }
  return count_from(key, "a key that is not a name");
}

Value integer_from(nb::handle number, const std::string& what) {
  if (std::int64_t value = 0; nb::try_cast(number, value)) {
    return value;
  }
  if (std::uint64_t value = 0; nb::try_cast(number, value)) {
    return value;
  }
  fail<BindingError>("{} does not fit in 64 bits; pass a float if that is what is meant", what);
}

std::string macro_body(nb::handle value) {
  if (value.is_none() || nb::isinstance<nb::bool_>(value)) {
    return value.is(Py_False) ? "0" : "1";
  }
  return nb::str(value).c_str();
}

template <typename T>
T option(nb::handle value, std::string_view name, std::string_view expected) {
  T result;
  if (!nb::try_cast(value, result)) {
    throw nb::type_error(
        fmt::format("{} must be {}, not {}", name, expected, nb::repr(value).c_str()).c_str());
  }
  return result;
}

}  // namespace

std::vector<Argument> Converter::arguments(nb::handle values, std::string_view noun) {
  std::vector<Argument> result;
  const auto add = [&](Key key, nb::handle object) {
    Value converted = value(object, key.name.empty() ? fmt::format("{} {}", noun, key.index)
                                                     : fmt::format("{} '{}'", noun, key.name));
    result.push_back({std::move(key), std::move(converted)});
  };
  if (is_sequence(values)) {
    std::size_t textures = 0;
    std::size_t samplers = 0;
    for (const nb::handle object : values) {
      if (nb::isinstance<Texture>(object)) {
        add(textures++, object);
      } else if (nb::isinstance<Sampler>(object)) {
        add(samplers++, object);
      } else {
        add(result.size() - textures - samplers, object);
      }
    }
  } else if (!values.is_none()) {
    for (const auto [key, object] : dict_from(values, std::string(noun) + "s")) {
      add(key_from(key), object);
    }
  }
  return result;
}

std::vector<Argument> Converter::bindings(nb::handle values, nb::handle threadgroup_memory) {
  std::vector<Argument> result = arguments(values, "argument");
  if (!threadgroup_memory.is_none()) {
    for (const auto [key, bytes] : dict_from(threadgroup_memory, "threadgroup_memory's lengths")) {
      const auto count = [](nb::handle number) { return count_from(number, "threadgroup_memory"); };
      const bool has_offset = is_sequence(bytes) && nb::len(bytes) == 2;
      result.push_back({key_from(key), has_offset
                                           ? ThreadgroupMemory{count(bytes[0]), count(bytes[1])}
                                           : ThreadgroupMemory{count(bytes)}});
    }
  }
  return result;
}

Value Converter::value(nb::handle object, const std::string& what, int depth) {
  if (nb::isinstance<ShapedBuffer>(object)) {
    return nb::cast<const ShapedBuffer&>(object).buffer;
  }
  if (nb::isinstance<Array>(object)) {
    const auto& array = nb::cast<const Array&>(object);
    return unlocked([&]() -> Value { return array; });
  }
  if (object.is_none()) {
    return nullptr;
  }
  if (nb::isinstance<nb::bool_>(object)) {
    return object.is(Py_True);
  }
  if (nb::isinstance<nb::int_>(object)) {
    return integer_from(object, what);
  }
  if (nb::isinstance<nb::float_>(object)) {
    return nb::cast<double>(object);
  }
  if (nb::isinstance<Texture>(object)) {
    return nb::cast<const Texture&>(object);
  }
  if (nb::isinstance<Sampler>(object)) {
    return nb::cast<const Sampler&>(object);
  }
  if (PyComplex_Check(object.ptr())) {
    return List{{PyComplex_RealAsDouble(object.ptr()), PyComplex_ImagAsDouble(object.ptr())}};
  }
  if (is_numpy(object, "generic")) {
    const bool is_record = is_numpy(object, "void");
    const nb::object plain = object.attr(is_record ? "__array__" : "item")();
    if (is_numpy(plain, "generic")) {
      fail<BindingError>("{} is a {}, which Metal does not have; convert it to a Python number",
                         what, nb::inst_name(object).c_str());
    }
    return value(plain, what, depth);
  }
  if (std::optional<ForeignArray> found = ForeignArray::of(object, what)) {
    const ForeignArray& array = arrays_.emplace_front(std::move(*found));
    if (nb::isinstance<nb::bytes>(object)) {
      return Bytes{{static_cast<const std::byte*>(array.host().data), array.length()}};
    }
    return array.is_on_host() || !device_ ? Value(array.host()) : Value(array.wrap(device_));
  }
  return compound(object, what, depth);
}

Value Converter::compound(nb::handle object, const std::string& what, int depth) {
  if (depth == kMaxDepth) {
    fail<BindingError>("{} nests more than {} deep", what, kMaxDepth);
  }
  if (is_sequence(object)) {
    List list;
    for (const nb::handle item : object) {
      list.items.push_back(value(item, what, depth + 1));
    }
    return list;
  }
  if (!is_mapping(object)) {
    fail<BindingError>("{} is a {}; pass an array, a Buffer, a number, a list, a dict or bytes",
                       what, nb::inst_name(object).c_str());
  }
  Fields fields;
  for (const auto [key, item] : dict_from(object, what)) {
    fields.items.push_back({key_from(key), value(item, what, depth + 1)});
  }
  return fields;
}

std::size_t count_from(nb::handle number, std::string_view what) {
  std::int64_t value = 0;
  const nb::object index = nb::steal(PyNumber_Index(number.ptr()));
  if (!index.is_valid() || !nb::try_cast(index, value) || value < 0) {
    PyErr_Clear();
    fail<BindingError>("{} must be a whole number from 0 to 2^63 - 1, not {}", what,
                       nb::repr(number).c_str());
  }
  return value;
}

Size size_from(nb::handle extents, std::string_view what) {
  // An array of rank 0 has the method, but no length.
  if (!is_sequence(extents) && (!nb::hasattr(extents, "__len__") ||
                                nb::getattr(extents, "ndim", nb::none()).equal(nb::int_(0)))) {
    return {count_from(extents, what)};
  }
  const std::size_t rank = nb::len(extents);
  if (rank < 1 || rank > 3) {
    fail<BindingError>("{} has {} extents; give one, two or three", what, rank);
  }
  const auto extent = [&](std::size_t axis) {
    return axis < rank ? count_from(extents[axis], what) : 1;
  };
  return {extent(0), extent(1), extent(2)};
}

Launch launch_from(nb::handle grid, nb::handle groups, nb::handle indirect,
                   nb::handle threadgroup) {
  Launch launch{.threadgroup = size_from(threadgroup, "threadgroup")};
  if (!grid.is_none()) {
    launch.grid = size_from(grid, "grid");
  }
  if (!groups.is_none()) {
    launch.groups = size_from(groups, "groups");
  }
  if (!indirect.is_none()) {
    launch.indirect = option<ShapedBuffer>(indirect, "indirect", "a Buffer").buffer;
  }
  return launch;
}

CompileOptions compile_options_from(const nb::kwargs& keywords) {
  CompileOptions options;
  for (const auto [key, value] : keywords) {
    const auto name = nb::cast<std::string>(key);
    if (name == "include_dirs") {
      options.include_dirs =
          option<std::vector<std::filesystem::path>>(value, name, "a list of folders");
    } else if (name == "defines") {
      for (const auto [macro, body] : option<nb::dict>(value, name, "a dict")) {
        options.defines[option<std::string>(macro, "a macro's name", "a str")] = macro_body(body);
      }
    } else if (name == "std") {
      options.std = option<std::string>(value, name, "a str");
    } else if (name == "math_mode") {
      options.math_mode = kMathMode(option<std::string>(value, name, "a str"));
    } else if (name == "math_functions") {
      options.math_functions = kMathFunctions(option<std::string>(value, name, "a str"));
    } else {
      throw nb::type_error(
          fmt::format("unknown option '{}'; the options are include_dirs, defines, std, math_mode "
                      "and math_functions",
                      name)
              .c_str());
    }
  }
  return options;
}

std::string_view source_from(nb::handle source) {
  if (nb::isinstance<nb::bytes>(source)) {
    const auto bytes = nb::borrow<nb::bytes>(source);
    return {bytes.c_str(), bytes.size()};
  }
  return option<std::string_view>(source, "source", "MSL text (use `load` for a file)");
}

}  // namespace anymetal::python
