#include "anymetal/stark.h"

#include "binding/array/array.h"
#include "binding/binding.h"

namespace anymetal::python {

void bind_stark(nb::module_& core) {
  using stark::Committer;
  using stark::Domain;
  nb::module_ module = core.def_submodule("stark");
  module.attr("PRIME") = stark::kPrime;
  module.def("add", stark::add, "a"_a, "b"_a, Unlocked());
  module.def("subtract", stark::subtract, "a"_a, "b"_a, Unlocked());
  module.def("multiply", stark::multiply, "a"_a, "b"_a, Unlocked());
  module.def("inverse", stark::inverse, "a"_a, Unlocked());
  module.def("qm31_multiply", stark::qm31_multiply, "a"_a, "b"_a, Unlocked());
  module.def("qm31_inverse", stark::qm31_inverse, "a"_a, Unlocked());
  module.def("merkle_tree", stark::merkle_tree, "table"_a, Unlocked());
  module.def("wide_fibonacci_trace", stark::wide_fibonacci_trace, "seeds"_a, "columns"_a,
             Unlocked());
  module.def("wide_fibonacci_quotient", stark::wide_fibonacci_quotient, "extended"_a,
             "log_blowup"_a, "alpha"_a, Unlocked());
  module.def("save_archive", stark::save_archive, "path"_a, "devices"_a, Unlocked());

  nb::class_<Domain>(module, "Domain")
      .def(
          "__init__",
          [](Domain* self, int log_size, nb::handle device) {
            const Device chosen = device_from(device);
            unlocked([&] { new (self) Domain(log_size, chosen); });
          },
          "log_size"_a, "device"_a = nb::none())
      .def_prop_ro("log_size", &Domain::log_size)
      .def_prop_ro("size", &Domain::size)
      .def("points", &Domain::points, Unlocked())
      .def("evaluate", &Domain::evaluate, "coefficients"_a, Unlocked())
      .def("interpolate", &Domain::interpolate, "values"_a, Unlocked())
      .def("extend", &Domain::extend, "values"_a, "larger"_a, Unlocked());

  nb::class_<Committer>(module, "Committer")
      .def(
          "__init__",
          [](Committer* self, int columns, int log_rows, int log_blowup, nb::handle device,
             const std::optional<std::filesystem::path>& archive) {
            const stark::CommitOptions options = {log_blowup, device_from(device),
                                                  archive.value_or("")};
            unlocked([&] { new (self) Committer(columns, log_rows, options); });
          },
          "columns"_a, "log_rows"_a, nb::kw_only(), "log_blowup"_a = 1, "device"_a = nb::none(),
          "archive"_a = nb::none())
      .def(
          "commit",
          [](Committer& self, const Array& trace) {
            const stark::Digest root = unlocked([&] { return self.commit(trace); });
            return nb::bytes(root.data(), root.size());
          },
          "trace"_a)
      .def_prop_ro("coefficients", &Committer::coefficients, nb::rv_policy::copy)
      .def_prop_ro("extended", &Committer::extended, nb::rv_policy::copy)
      .def_prop_ro("tree", &Committer::tree, nb::rv_policy::copy);
}

}  // namespace anymetal::python
