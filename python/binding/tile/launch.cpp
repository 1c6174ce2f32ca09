#include "binding/tile/launch.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>

#include "anymetal/array/batch.h"
#include "anymetal/tile/tune.h"
#include "binding/tile/operands.h"
#include "binding/values/arguments.h"
#include "binding/values/dlpack.h"
#include "binding/values/records.h"

namespace anymetal::python {
namespace {

using Input = KernelOperands::Operand;

/// A kernel's code for one kind of operands, and how it takes them.
struct Variant {
  /// A parameter's operand, or else its place among the numbers, and whether it is written.
  using Source = std::tuple<std::size_t, std::optional<std::size_t>, bool>;
  /// A number is `=` to another, `i`s a constant, or is a `%` multiple of one.
  using Assumption = std::tuple<char, std::size_t, std::int64_t>;

  tile::Program program;
  std::vector<Source> sources;
  std::vector<Assumption> assumptions;
  bool has_grid = false;
  bool has_tiles = false;

  bool accepts(const KernelOperands& operands) const {
    const std::vector<std::int64_t>& numbers = operands.numbers();
    return std::ranges::all_of(assumptions, [&](const Assumption& assumption) {
      const auto [relation, index, other] = assumption;
      const std::int64_t number = numbers.at(index);
      return relation == '%' ? number % other == 0
                             : number == (relation == '=' ? numbers.at(other) : other);
    });
  }

  Launch launch(const KernelOperands& operands, nb::handle grid, nb::handle groups) const {
    Launch result{.threadgroup = program.threadgroup()};
    const int given = (grid.is_none() ? 0 : 1) + (groups.is_none() ? 0 : 1);
    if (given != (has_grid ? 0 : 1)) {
      fail<BindingError>("kernel '{}' {}", program.name(),
                         has_grid ? "sets its own grid, so a call takes neither grid= nor groups="
                                  : "needs either grid=, in threads, or groups=, in threadgroups");
    }
    if (has_grid) {
      result.groups = program.groups(integers(operands));
    } else if (grid.is_none()) {
      result.groups = size_from(groups, "groups");
    } else {
      result.grid = size_from(grid, "grid");
    }
    for (int axis = 0; axis < 3; ++axis) {
      const std::uint64_t width = result.threadgroup[axis];
      const std::uint64_t count = grid.is_none() ? result.groups[axis] : result.grid[axis];
      if (!has_grid && count > INT32_MAX / (grid.is_none() ? width : 1)) {
        fail<LimitError>("a grid has at most {} threads along {}; give each thread more to do",
                         INT32_MAX, "xyz"[axis]);
      }
      if (has_tiles && !grid.is_none() && count % width != 0) {
        fail<BindingError>(
            "kernel '{}' has tile operations, which need whole threadgroups, but a grid of {} is "
            "no "
            "multiple of {}; pass groups= instead",
            program.name(), count, width);
      }
    }
    return result;
  }

  std::vector<Argument> arguments(const KernelOperands& operands) const {
    std::vector<Argument> result;
    result.reserve(sources.size());
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const auto& [index, number, is_written] = sources[i];
      const Input& operand = operands.all().at(index);
      if (is_written) {
        check_output(operands, index);
      }
      Value value = number ? Value(operands.numbers().at(*number)) : operand.value;
      result.push_back({program.parameters()[i], std::move(value)});
    }
    return result;
  }

 private:
  tile::Integers integers(const KernelOperands& operands) const {
    tile::Integers result;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (const std::optional<std::size_t>& number = std::get<1>(sources[i])) {
        result[program.parameters()[i]] = operands.numbers().at(*number);
      }
    }
    return result;
  }

  void check_output(const KernelOperands& operands, std::size_t index) const {
    const Input& output = operands.all()[index];
    const std::size_t rank = output.layout.size();
    for (std::size_t axis = 0; axis < rank && output.begin != output.end; ++axis) {
      if (operands.numbers()[output.first + rank + axis] == 0) {
        fail<BindingError>("kernel '{}' writes '{}', whose axis {} is broadcast; pass a copy",
                           program.name(), operands.name(index), axis);
      }
    }
    // Tile operations reorder accesses, and place barriers by the tensor.
    for (std::size_t i = 0; has_tiles && i < operands.all().size(); ++i) {
      const Input& other = operands.all()[i];
      if (other.same_as != index && other.value.held.index() == output.value.held.index() &&
          other.begin < output.end && output.begin < other.end) {
        fail<BindingError>(
            "kernel '{}' has tile operations and writes '{}', which overlaps '{}'; pass a copy",
            program.name(), operands.name(index), operands.name(i));
      }
    }
  }
};

/// Gives the warnings of a kernel that has ended; one on our own arrays alone is only encoded.
nb::object run(const Variant& variant, const KernelOperands& operands, nb::handle grid,
               nb::handle groups, CommandBuffer* commands) {
  const Launch launch = variant.launch(operands, grid, groups);
  std::vector<Argument> arguments = variant.arguments(operands);
  if (commands == nullptr && operands.has_others()) {
    order_after_producers();
  }
  const Report report = unlocked([&]() -> Report {
    const Kernel kernel = variant.program.kernel(operands.device());
    for (std::size_t i = 0; commands == nullptr && i < arguments.size(); ++i) {
      const auto& [index, number, is_written] = variant.sources[i];
      if (const Array& array = operands.all()[index].array; is_written && !array.is_null()) {
        arguments[i].value = array.strided(true);
      }
    }
    arguments = variant.program.bindings(std::move(arguments));
    if (commands != nullptr) {
      commands->dispatch(kernel, launch, arguments);
      return {};
    }
    if (operands.has_arrays() && !operands.has_others()) {
      dispatch(kernel, launch, arguments);
      return {};
    }
    if (operands.has_arrays()) {
      submit(operands.device());
    }
    return kernel.run(launch, arguments);
  });
  return report.findings.empty() ? nb::none() : nb::object(to_python(report.findings));
}

nb::tuple extents(const Variant& variant, const KernelOperands& operands, nb::handle grid,
                  nb::handle groups) {
  const Launch launch = variant.launch(operands, grid, groups);
  const Size group = launch.threadgroup;
  const auto threads = [&](int axis) {
    return grid.is_none() ? launch.groups[axis] * group[axis] : launch.grid[axis];
  };
  return nb::make_tuple(threads(0), threads(1), threads(2));
}

/// Each candidate is (parameters, its Variant or why it has none, grid, groups).
std::size_t tune(const KernelOperands& scratch, const nb::list& candidates,
                 const tile::Integers& problem, const nb::callable& check, bool verbose) {
  tile::Tuning tuning{.sizes = problem};
  std::map<tile::Integers, std::pair<tile::Program, tile::Trial>> ready;
  std::map<tile::Integers, std::string> refusals;
  for (const nb::handle candidate : candidates) {
    const auto& parameters = tuning.candidates.emplace_back(nb::cast<tile::Integers>(candidate[0]));
    if (!nb::isinstance<Variant>(candidate[1])) {
      refusals[parameters] = nb::cast<std::string>(candidate[1]);
      continue;
    }
    const auto& variant = nb::cast<const Variant&>(candidate[1]);
    try {
      ready.try_emplace(parameters, variant.program,
                        tile::Trial{variant.launch(scratch, candidate[2], candidate[3]),
                                    variant.arguments(scratch)});
    } catch (const Error& error) {
      refusals[parameters] = error.what();
    }
  }
  tuning.build = [&](const tile::Integers& parameters) {
    if (refusals.contains(parameters)) {
      throw Error(refusals.at(parameters));
    }
    return ready.at(parameters).first;
  };
  tuning.trial = [&](const tile::Integers& parameters) { return ready.at(parameters).second; };
  tuning.check = [&] {
    bool is_right = false;
    with_gil([&] { is_right = nb::cast<bool>(check()); });
    return is_right;
  };
  tuning.progress = verbose ? &std::cerr : nullptr;
  const tile::Integers best =
      unlocked([&] { return tile::tune(scratch.device(), tuning).parameters; });
  return std::ranges::find(tuning.candidates, best) - tuning.candidates.begin();
}

nb::bytes read(const KernelOperands& operands, std::size_t index) {
  const auto& buffer = std::get<Buffer>(operands.all().at(index).value.held);
  const std::vector<std::byte> bytes = unlocked([&] { return buffer.read<std::byte>(); });
  return nb::bytes(bytes.data(), bytes.size());
}

nb::list describe(const KernelOperands& operands) {
  nb::list result;
  for (const Input& x : operands.all()) {
    result.append(nb::make_tuple(static_cast<char>(x.kind), x.type, x.layout, x.is_aligned,
                                 x.is_wide, x.same_as, x.first));
  }
  return result;
}

nb::list constants(const KernelOperands& operands) {
  nb::list result;
  for (std::size_t i = 0; i < operands.all().size(); ++i) {
    if (operands.all()[i].kind == KernelOperands::Kind::Constant) {
      result.append(i);
    }
  }
  return result;
}

}  // namespace

void bind_tile_launch(nb::module_& module) {
  nb::class_<KernelOperands>(module, "Operands")
      .def(nb::init<const nb::tuple&, const nb::tuple&, nb::handle, bool>(), "arguments"_a,
           "names"_a, "device"_a.none(), "for_commands"_a)
      .def_prop_ro("key",
                   [](const KernelOperands& self) {
                     return nb::bytes(self.key().data(), self.key().size());
                   })
      .def_prop_ro("constants", constants)
      .def_prop_ro("numbers", &KernelOperands::numbers)
      .def_prop_ro("device", [](const KernelOperands& self) { return self.device(); })
      .def_prop_ro("has_others", &KernelOperands::has_others)
      .def("describe", describe)
      .def("copy",
           [](const KernelOperands& self) {
             order_after_producers();
             return self.copy();
           })
      .def("read", read);
  nb::class_<Variant>(module, "Variant")
      .def(nb::init<tile::Program, std::vector<Variant::Source>, std::vector<Variant::Assumption>,
                    bool, bool>())
      .def("accepts", &Variant::accepts)
      .def("threads", extents, "operands"_a, "grid"_a.none(), "groups"_a.none())
      .def("run", run, "operands"_a, "grid"_a.none(), "groups"_a.none(), "commands"_a.none());
  module.def("tune", tune);
}

}  // namespace anymetal::python
