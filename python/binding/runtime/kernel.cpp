#include "anymetal/resource_ids.h"
#include "binding/array/tensor_operator.h"
#include "binding/runtime/buffer.h"
#include "binding/values/arguments.h"
#include "binding/values/dlpack.h"
#include "binding/values/records.h"

namespace anymetal::python {
namespace {

LinkedFunction linked_function(nb::handle given, Converter& converter) {
  if (nb::isinstance<nb::str>(given)) {
    return {.name = nb::cast<std::string>(given)};
  }
  const nb::object kind = nb::module_::import_("anymetal.records").attr("LinkedFunction");
  LinkedFunction function;
  std::optional<Program> program;
  std::optional<std::string> alias;
  if (!nb::isinstance(given, kind) || !nb::try_cast(given.attr("name"), function.name) ||
      !nb::try_cast(given.attr("program"), program) || !nb::try_cast(given.attr("alias"), alias)) {
    throw nb::type_error(
        "a linked function is a name, or a LinkedFunction of a name and a Program");
  }
  function.program = program.value_or(Program());
  function.constants = converter.arguments(given.attr("constants"), "constant");
  function.alias = alias.value_or("");
  return function;
}

Kernel kernel(const Library& library, std::string_view name, nb::handle constants,
              const std::vector<nb::object>& functions) {
  Converter converter;
  const Constants values = converter.arguments(constants, "constant");
  std::vector<LinkedFunction> linked;
  linked.reserve(functions.size());
  for (const nb::object& function : functions) {
    linked.push_back(linked_function(function, converter));
  }
  return unlocked([&] { return library.kernel(name, values, linked); });
}

ShapedBuffer function_table(const Kernel& kernel,
                            const std::vector<std::optional<std::string>>& functions) {
  std::vector<std::string> names;
  names.reserve(functions.size());
  for (const std::optional<std::string>& function : functions) {
    names.push_back(function.value_or(""));
  }
  return {kernel.function_table(names)};
}

nb::object run(const Kernel& kernel, nb::handle arguments, nb::handle grid, nb::handle groups,
               nb::handle indirect, nb::handle threadgroup, nb::handle threadgroup_memory) {
  const Launch launch = launch_from(grid, groups, indirect, threadgroup);
  order_after_producers();
  Converter converter(kernel.device());
  const std::vector<Argument> bindings = converter.bindings(arguments, threadgroup_memory);
  return to_python(unlocked([&] { return kernel.run(launch, bindings); }));
}

nb::object pipeline(const Kernel& kernel, nb::handle grid, nb::handle groups,
                    nb::handle threadgroup) {
  std::optional<Launch> launch;
  if (!grid.is_none() || !groups.is_none() || !threadgroup.is_none()) {
    launch = launch_from(grid, groups, nb::none(), threadgroup);
  }
  const PipelineInfo info =
      unlocked([&] { return launch ? kernel.pipeline(*launch) : kernel.pipeline(); });
  return record("PipelineInfo", info.max_threads_per_threadgroup, info.simd_width,
                info.static_threadgroup_memory, info.registers, info.spilled_bytes,
                info.threadgroups);
}

nb::bytes pack_for(const Kernel& kernel, std::string_view name, nb::handle value) {
  Converter converter(kernel.device());
  const std::vector<std::byte> bytes =
      pack(kernel.device(), converter.value(value, "the value"), kernel.parameter(name).type);
  return nb::bytes(bytes.data(), bytes.size());
}

}  // namespace

void bind_kernels(nb::module_& module) {
  bind_tensor_operator(module);

  nb::class_<Library>(module, "Library")
      .def_prop_ro("device", &Library::device)
      .def_prop_ro("program", &Library::program)
      .def_prop_ro("kernel_names", &Library::kernel_names)
      .def("kernel", kernel, "name"_a, "constants"_a = nb::none(), "functions"_a = nb::tuple());

  handle_class<Kernel>(module, "Kernel", &Kernel::name)
      .def_prop_ro("device", &Kernel::device)
      .def_prop_ro("name", &Kernel::name)
      .def_prop_ro("signature", [](const Kernel& kernel) { return to_python(kernel.signature()); })
      .def("pipeline", pipeline, nb::kw_only(), "grid"_a = nb::none(), "groups"_a = nb::none(),
           "threadgroup"_a = nb::none())
      .def("function_table", function_table, "functions"_a)
      .def("pack", pack_for, "parameter"_a, "value"_a)
      .def("run", run, "arguments"_a = nb::none(), nb::kw_only(), "grid"_a = nb::none(),
           "groups"_a = nb::none(), "indirect"_a = nb::none(), "threadgroup"_a,
           "threadgroup_memory"_a = nb::none())
      .def("__repr__", [](const Kernel& kernel) {
        return fmt::format("<anymetal.Kernel {} on {}>", kernel.name(), kernel.device().name());
      });
}

}  // namespace anymetal::python
