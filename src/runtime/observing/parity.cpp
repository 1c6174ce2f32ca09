#include "anymetal/parity.h"

#include <algorithm>

#include "anymetal/device.h"
#include "runtime/observing/comparison.h"
#include "runtime/programs/binding.h"
#include "support/fail.h"

namespace anymetal {
namespace {

/// Arguments whose host arrays lie in memory of their own, and overlap as the originals do.
class Copies {
 public:
  explicit Copies(Arguments originals) : arguments_(originals.begin(), originals.end()) {
    std::vector<HostArray*> arrays;
    for (Argument& argument : arguments_) {
      if (std::holds_alternative<Buffer>(argument.value.held)) {
        fail<BindingError>("a Buffer belongs to one device; give a parity check host arrays");
      }
      if (std::holds_alternative<Texture>(argument.value.held)) {
        fail<BindingError>("a Texture belongs to one device, so a parity check cannot take it");
      }
      if (auto* array = std::get_if<HostArray>(&argument.value.held)) {
        arrays.push_back(array);
      }
    }
    const auto start = [](const HostArray* array) { return static_cast<std::byte*>(array->data); };
    std::ranges::sort(arrays, {}, start);
    for (auto first = arrays.begin(); first != arrays.end();) {
      std::byte* const begin = start(*first);
      std::byte* end = begin + (*first)->length;
      auto last = first + 1;
      for (; last != arrays.end() && start(*last) < end; ++last) {
        end = std::max(end, start(*last) + (*last)->length);
      }
      std::byte* const copy = blocks_.emplace_back(begin, end).data();
      for (; first != last; ++first) {
        (*first)->data = copy + (start(*first) - begin);
      }
    }
  }

  Copies(const Copies&) = delete;
  Copies& operator=(const Copies&) = delete;
  ~Copies() = default;

  const std::vector<Argument>& arguments() const { return arguments_; }

 private:
  std::vector<Argument> arguments_;
  std::vector<std::vector<std::byte>> blocks_;
};

void compare_outputs(const Kernel& kernel, Arguments actual, Arguments expected,
                     const Tolerance& tolerance, std::vector<Comparison>& comparisons) {
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const auto* array = std::get_if<HostArray>(&actual[i].value.held);
    const Parameter* parameter =
        array != nullptr ? runtime::find_parameter(kernel.signature(), actual[i]) : nullptr;
    if (parameter == nullptr || !parameter->is_writable) {
      continue;
    }
    const auto& wanted = std::get<HostArray>(expected[i].value.held);
    // Behind a pointer to bytes, the array knows best what it holds.
    Comparison& added = comparisons.emplace_back(
        parameter->type.size <= 1
            ? compare(*array, wanted, tolerance)
            : runtime::compare_as(parameter->type, *array, wanted, tolerance));
    added.name = parameter->name;
    added.device = kernel.device().name();
  }
}

}  // namespace

Parity::operator bool() const {
  return std::ranges::all_of(comparisons, [](const auto& each) { return each.mismatches == 0; });
}

std::string Parity::report() const {
  std::string text = fmt::format("compared with {}:", baseline);
  for (const Comparison& comparison : comparisons) {
    text += "\n" + comparison.report();
  }
  return text;
}

Parity check_parity(const Program& program, std::string_view kernel, const Launch& launch,
                    Arguments arguments, const ParityOptions& options) {
  runtime::check_tolerance(options.tolerance);
  const std::vector<std::string> names = options.devices.empty() ? devices() : options.devices;
  if (!options.reference && names.size() < 2) {
    fail<BindingError>("a parity check needs two devices, or a reference");
  }
  const auto run_on = [&](const std::string& device, const Copies& copies) {
    Kernel built = Device::open(device).library(program).kernel(kernel, options.constants);
    built.run(launch, copies.arguments());
    return built;
  };
  const Copies expected(arguments);
  Parity parity = {.baseline = options.reference ? "the reference" : names.front()};
  if (options.reference) {
    options.reference(expected.arguments());
  } else {
    run_on(names.front(), expected);
  }
  for (const std::string& name : std::span(names).subspan(options.reference ? 0 : 1)) {
    const Copies actual(arguments);
    compare_outputs(run_on(name, actual), actual.arguments(), expected.arguments(),
                    options.tolerance, parity.comparisons);
  }
  if (parity.comparisons.empty()) {
    fail<BindingError>("kernel '{}' may write none of the arrays, so there is nothing to compare",
                       kernel);
  }
  return parity;
}

}  // namespace anymetal
