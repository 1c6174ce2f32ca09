#include "binding/runtime/line_profile.h"

#include "anymetal/line_profile.h"
#include "binding/values/records.h"

namespace anymetal::python {
namespace {

nb::list lines_of(const LineProfile& profile) {
  nb::list all;
  for (const LineCost& line : profile.lines()) {
    all.append(record("LineCost", line.kernel, line.file, line.line, line.text, line.executions,
                      line.lanes, line.device_accesses, line.device_bytes, line.cache_lines,
                      line.threadgroup_accesses, line.threadgroup_bytes, line.bank_conflicts,
                      line.cost()));
  }
  return all;
}

}  // namespace

void bind_line_profile(nb::module_& module) {
  nb::class_<LineProfile>(module, "LineProfile")
      .def(nb::init())
      .def("__enter__", [](nb::object self) { return self; })
      .def("__exit__", [](LineProfile& self, const nb::args& /*exception*/) { self.stop(); })
      .def("stop", &LineProfile::stop)
      .def_prop_ro("lines", lines_of)
      .def("lcov", [](const LineProfile& self) { return to_lcov(self.lines()); })
      .def("json", [](const LineProfile& self) { return to_json(self.lines()); })
      .def("__str__", [](const LineProfile& self) { return line_table(self.lines()); });
}

}  // namespace anymetal::python
