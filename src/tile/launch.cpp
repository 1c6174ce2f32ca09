// What a kernel's code assumes of its launch and its arguments, checked on the host.

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "support/fail.h"
#include "tile/program_state.h"

namespace anymetal::tile {
namespace {

// The offsets of a tensor's lowest and highest element. They are doubles, so that none overflows.
struct Reach {
  double low = 0;
  double high = 0;
};

// A kernel's run-time sizes. They are held as `long`, so that what overflows an `int` shows.
class Sizes {
 public:
  Sizes(const ir::Kernel& kernel, const ir::Msl& msl, const Integers& given) : kernel_(kernel) {
    for (const auto& [name, value] : given) {
      const auto found = std::ranges::find(msl.parameters, name);
      const std::size_t index = found - msl.parameters.begin();
      if (found == msl.parameters.end() || kernel.parameters[index].buffer) {
        fail<BindingError>("kernel '{}' has no size '{}'; its parameters are {}", kernel.name, name,
                           fmt::join(msl.parameters, ", "));
      }
      const int multiple = kernel.parameters[index].multiple_of;
      if (multiple > 0 && (value < 0 || value > INT32_MAX || value % multiple != 0)) {
        fail<BindingError>(
            "size '{}' of kernel '{}' is {}, but must be a multiple of {} from 0 to {}", name,
            kernel.name, value, multiple, INT32_MAX);
      }
      values_[kernel.parameters[index].scalar->integer] = value;
    }
  }

  std::int64_t of(const Value& e) const {
    if (e->op == ir::Op::Symbol) {
      const auto found = values_.find(e->integer);
      if (found == values_.end()) {
        fail<BindingError>("kernel '{}' needs a value for its size '{}'", kernel_.name, e->text);
      }
      return found->second;
    }
    std::optional<std::int64_t> value = ir::as_integer(e);
    if (e->op == ir::Op::Cast || e->op == ir::Op::Negate) {
      value = of(e->operands[0]) * (e->op == ir::Op::Cast ? 1 : -1);
    } else if (e->operands.size() == 2) {
      value = ir::fold(e->op, of(e->operands[0]), of(e->operands[1]));
    }
    if (!value) {
      fail<BindingError>(
          "a shape or the grid of kernel '{}' divides by zero or is not plain arithmetic",
          kernel_.name);
    }
    return *value;
  }

  // None for a tensor without elements.
  std::optional<Reach> reach_of(const ir::Buffer& tensor) const {
    Reach reach;
    for (std::size_t i = 0; i < tensor.shape.size(); ++i) {
      const std::int64_t extent = of(tensor.shape[i]);
      if (extent <= 0) {
        return std::nullopt;
      }
      const auto stride = static_cast<double>(of(tensor.strides[i]));
      (stride < 0 ? reach.low : reach.high) += static_cast<double>(extent - 1) * stride;
    }
    if (!tensor.wide && reach.high - reach.low >= INT32_MAX) {
      fail<LimitError>(
          "tensor '{}' of kernel '{}' spans {} elements, more than 32-bit offsets reach: declare "
          "it with {{.wide = true}}",
          tensor.name, kernel_.name, reach.high - reach.low + 1);
    }
    return reach;
  }

 private:
  const ir::Kernel& kernel_;
  std::map<std::int64_t, std::int64_t> values_;
};

// The parameter's place. The runtime refuses an argument that has none, with the near names.
std::optional<std::size_t> place_of(const ir::Msl& msl, const Key& key) {
  const auto place = static_cast<std::size_t>(
      key.name.empty() ? key.index
                       : std::ranges::find(msl.parameters, key.name) - msl.parameters.begin());
  return place < msl.parameters.size() ? std::optional(place) : std::nullopt;
}

Integers integers_in(const ir::Kernel& kernel, const ir::Msl& msl, Arguments arguments) {
  Integers integers;
  for (const auto& [key, value] : arguments) {
    const auto place = place_of(msl, key);
    if (!place || kernel.parameters[*place].buffer) {
      continue;
    }
    const std::string& name = msl.parameters[*place];
    if (const auto* number = std::get_if<std::int64_t>(&value.held)) {
      integers[name] = *number;
    } else if (const auto* count = std::get_if<std::uint64_t>(&value.held)) {
      integers[name] = static_cast<std::int64_t>(std::min<std::uint64_t>(*count, INT64_MAX));
    } else if (kernel.parameters[*place].multiple_of > 0) {
      fail<BindingError>("size '{}' of kernel '{}' must be given as an integer", name, kernel.name);
    }
  }
  return integers;
}

// The bytes that the kernel may touch through one tensor.
struct Span {
  const ir::Buffer* tensor = nullptr;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

Span span_of(const ir::Kernel& kernel, const ir::Buffer& tensor, const Reach& reach,
             const anymetal::Value& value) {
  const auto* buffer = std::get_if<Buffer>(&value.held);
  const auto* host = std::get_if<HostArray>(&value.held);
  if (buffer == nullptr && host == nullptr) {
    fail<BindingError>("tensor '{}' of kernel '{}' needs a buffer or an array", tensor.name,
                       kernel.name);
  }
  const auto size = static_cast<double>(size_of(tensor.type));
  const double before = -reach.low * size;
  const double needed = (reach.high + 1) * size;
  const std::size_t length = buffer != nullptr ? buffer->length() : host->length;
  if (needed > static_cast<double>(length)) {
    fail<BindingError>("tensor '{}' of kernel '{}' spans {} bytes at these sizes, but is given {}",
                       tensor.name, kernel.name, needed, length);
  }
  if (before > static_cast<double>(buffer != nullptr ? buffer->offset() : 0)) {
    fail<BindingError>(
        "the strides of tensor '{}' of kernel '{}' reach {} bytes before its first element: give "
        "it a buffer at such an offset",
        tensor.name, kernel.name, before);
  }
  const std::uint64_t address =
      buffer != nullptr ? buffer->address() : reinterpret_cast<std::uintptr_t>(host->data);
  if (buffer != nullptr && address % tensor.alignment != 0) {
    fail<BindingError>(
        "tensor '{}' of kernel '{}' starts {} bytes past a multiple of {}: move it, or declare it "
        "with a lower `alignment`",
        tensor.name, kernel.name, address % tensor.alignment, tensor.alignment);
  }
  return {&tensor, address - static_cast<std::uint64_t>(before),
          address + static_cast<std::uint64_t>(needed)};
}

}  // namespace

Size Program::groups(const Integers& sizes) const {
  const ir::Kernel& kernel = state_->kernel;
  const Sizes values(kernel, state_->msl, sizes);
  for (const ir::Parameter& parameter : kernel.parameters) {
    if (parameter.buffer) {
      values.reach_of(*parameter.buffer);
    }
  }
  const auto count = [&](int axis) {
    return static_cast<std::uint64_t>(std::max<std::int64_t>(values.of(kernel.grid[axis]), 0));
  };
  return {count(0), count(1), count(2)};
}

Launch Program::launch(Arguments arguments) const {
  const ir::Kernel& kernel = state_->kernel;
  const Integers integers = integers_in(kernel, state_->msl, arguments);
  const Sizes sizes(kernel, state_->msl, integers);
  std::vector<Span> spans;
  for (const auto& [key, value] : arguments) {
    const auto place = place_of(state_->msl, key);
    const ir::Buffer* tensor = place ? kernel.parameters[*place].buffer.get() : nullptr;
    const auto reach = tensor != nullptr ? sizes.reach_of(*tensor) : std::nullopt;
    if (!reach) {
      continue;
    }
    const Span span = span_of(kernel, *tensor, *reach, value);
    for (const Span& other : spans) {
      if (other.tensor != tensor && (tensor->writable || other.tensor->writable) &&
          span.begin < other.end && other.begin < span.end) {
        fail<BindingError>(
            "tensors '{}' and '{}' of kernel '{}' overlap, and one is an output: give it memory of "
            "its own",
            other.tensor->name, tensor->name, kernel.name);
      }
    }
    spans.push_back(span);
  }
  return {.groups = groups(integers), .threadgroup = threadgroup()};
}

std::vector<Argument> Program::bindings(std::vector<Argument> arguments) const {
  if (packed_sizes().empty()) {
    return arguments;
  }
  List sizes;
  for (std::size_t i = 0; i < parameters().size(); ++i) {
    if (state_->kernel.parameters[i].multiple_of == 0) {
      continue;
    }
    const auto found = std::ranges::find_if(
        arguments, [&](const Argument& argument) { return argument.key.name == parameters()[i]; });
    if (found == arguments.end()) {
      fail<BindingError>("kernel '{}' needs a value for its size '{}'", name(), parameters()[i]);
    }
    sizes.items.push_back(found->value);
    arguments.erase(found);
  }
  arguments.push_back({packed_sizes(), std::move(sizes)});
  return arguments;
}

Report Program::run(const Device& device, Arguments arguments) const {
  const Launch checked = launch(arguments);
  std::vector<Argument> aligned(arguments.begin(), arguments.end());
  std::vector<std::pair<Buffer, std::span<std::byte>>> results;
  for (auto& [key, value] : aligned) {
    const auto place = place_of(state_->msl, key);
    const ir::Buffer* tensor = place ? state_->kernel.parameters[*place].buffer.get() : nullptr;
    const auto* host = std::get_if<HostArray>(&value.held);
    if (tensor != nullptr && host != nullptr &&
        reinterpret_cast<std::uintptr_t>(host->data) % tensor->alignment != 0) {
      const Buffer copy = device.buffer(*host);
      if (tensor->writable) {
        results.emplace_back(copy, std::span(static_cast<std::byte*>(host->data), host->length));
      }
      value = host->is_writable ? copy : copy.read_only();
    }
  }
  Report report = kernel(device).run(checked, bindings(std::move(aligned)));
  for (const auto& [copy, host] : results) {
    copy.read(host);
  }
  return report;
}

}  // namespace anymetal::tile
