#include "anymetal/parity.h"

#include <cstring>

#include "binding/values/arguments.h"
#include "binding/values/records.h"

namespace anymetal::python {
namespace {

nb::object difference_record(const std::optional<Difference>& at) {
  return at ? record("Difference", at->index, at->field, at->actual, at->expected, at->error,
                     at->ulps)
            : nb::none();
}

/// `expected` is None, or the arguments as a reference has left copies of them.
nb::object parity(const Program& program, std::string_view kernel, nb::handle arguments,
                  nb::handle expected, nb::handle grid, nb::handle groups, nb::handle threadgroup,
                  nb::handle threadgroup_memory, nb::handle constants,
                  std::vector<std::string> devices, double atol, double rtol, std::uint64_t ulps,
                  bool equal_nan) {
  Converter converter;
  const Launch launch = launch_from(grid, groups, nb::none(), threadgroup);
  const std::vector<Argument> bindings = converter.bindings(arguments, threadgroup_memory);
  const std::vector<Argument> results = converter.arguments(expected, "argument");
  ParityOptions options = {.devices = std::move(devices),
                           .constants = converter.arguments(constants, "constant"),
                           .tolerance = {atol, rtol, ulps, equal_nan}};
  if (!expected.is_none()) {
    options.reference = [&](Arguments copies) {
      for (std::size_t i = 0; i < std::min(results.size(), copies.size()); ++i) {
        const auto* from = std::get_if<HostArray>(&results[i].value.held);
        const auto* to = std::get_if<HostArray>(&copies[i].value.held);
        if (from != nullptr && to != nullptr && to->length != 0) {
          std::memcpy(to->data, from->data, std::min(from->length, to->length));
        }
      }
    };
  }
  const Parity result =
      unlocked([&] { return check_parity(program, kernel, launch, bindings, options); });
  nb::list comparisons;
  for (const Comparison& each : result.comparisons) {
    comparisons.append(record("Comparison", each.name, each.device, each.compared, each.mismatches,
                              difference_record(each.first), difference_record(each.worst)));
  }
  return record("Parity", result.baseline, comparisons, result.report());
}

}  // namespace

void bind_parity(nb::module_& module) {
  module.def("_check_parity", parity, "program"_a, "kernel"_a, "arguments"_a, "expected"_a.none(),
             "grid"_a.none(), "groups"_a.none(), "threadgroup"_a, "threadgroup_memory"_a.none(),
             "constants"_a.none(), "devices"_a, "atol"_a, "rtol"_a, "ulps"_a, "equal_nan"_a);
}

}  // namespace anymetal::python
