#include "anymetal/program.h"

#include "binding/values/arguments.h"
#include "binding/values/records.h"

namespace anymetal::python {
namespace {

namespace fs = std::filesystem;

template <auto Function>
auto from_source(nb::handle source, std::string_view name, const nb::kwargs& keywords) {
  const std::string_view text = source_from(source);
  const CompileOptions options = compile_options_from(keywords);
  return unlocked([&] { return Function(text, options, name); });
}

Program load(const fs::path& path, const nb::kwargs& keywords) {
  const CompileOptions options = compile_options_from(keywords);
  return unlocked([&] { return Program::load(path, options); });
}

nb::object check(const Program& program, std::string_view kernel, nb::handle constants,
                 std::optional<std::string_view> device) {
  Converter converter;
  const Constants values = converter.arguments(constants, "constant");
  return to_python(unlocked([&] { return program.check(kernel, values, device.value_or("")); }));
}

std::vector<std::string> save(const Program& program, const fs::path& path,
                              std::vector<std::string> devices,
                              const std::vector<nb::object>& kernels) {
  Converter converter;
  ArchiveOptions options{.devices = std::move(devices)};
  for (const nb::object& kernel : kernels) {
    const bool is_name = nb::isinstance<nb::str>(kernel);
    options.kernels.push_back({nb::str(is_name ? kernel : kernel[0]).c_str(),
                               is_name ? Constants() : converter.arguments(kernel[1], "constant")});
  }
  return unlocked([&] { return program.save(path, options); });
}

}  // namespace

void bind_programs(nb::module_& module) {
  module.def(
      "preprocess",
      [](nb::handle source, std::string_view name, const nb::kwargs& keywords) {
        return lenient_str(from_source<preprocess>(source, name, keywords));
      },
      "source"_a, "name"_a = kUnnamedSource, "options"_a);

  nb::class_<Program>(module, "Program")
      .def_static("compile", from_source<Program::compile>, "source"_a, "name"_a = kUnnamedSource,
                  "options"_a)
      .def_static("load", load, "path"_a, "options"_a)
      .def_static(
          "link", [](const std::vector<Program>& programs) { return Program::link(programs); },
          "programs"_a, Unlocked())
      .def_prop_ro("kernel_names", &Program::kernel_names)
      .def_prop_ro("visible_function_names", &Program::visible_function_names)
      .def_prop_ro("dependencies", &Program::dependencies)
      .def_prop_ro("function_constants",
                   [](const Program& program) { return to_python(program.function_constants()); })
      .def_prop_ro("warnings", [](const Program& program) { return to_python(program.warnings()); })
      .def("check", check, "kernel"_a, "constants"_a = nb::none(), "device"_a = nb::none())
      .def("save", save, "path"_a, "devices"_a = nb::tuple(), "kernels"_a = nb::tuple());
}

}  // namespace anymetal::python
