#include "binding/tile/operands.h"

#include <algorithm>
#include <cctype>

#include "binding/array/array.h"
#include "binding/runtime/buffer.h"

namespace anymetal::python {
namespace {

constexpr std::uint64_t kAlignment = 16;

[[noreturn]] void refuse_type(const std::string& name, std::string_view type) {
  fail<BindingError>(
      "'{}' holds {}, which a kernel cannot use; convert it to float32, or view it as "
      "a type that Metal has",
      name, type.empty() ? "records or plain bytes" : type);
}

void set_integer(nb::handle object, KernelOperands::Operand& operand, std::int64_t& number,
                 const std::string& name) {
  if (nb::try_cast(object, number)) {
    operand.type = number == static_cast<std::int32_t>(number) ? DataType::Int32 : DataType::Int64;
    operand.value = number;
  } else if (std::uint64_t large = 0; nb::try_cast(object, large)) {
    operand.type = DataType::UInt64;
    operand.value = large;
    number = static_cast<std::int64_t>(large);
  } else {
    fail<BindingError>("'{}' does not fit in 64 bits; pass a float if that is what is meant", name);
  }
}

// The same elements, with the lowest first.
Array ascending(const Array& array, const std::string& layout) {
  Array result = array;
  for (int axis = 0; axis < array.ndim(); ++axis) {
    if (std::isupper(layout[axis]) != 0) {
      result = result.slice(axis, {.step = -1});
    }
  }
  return result;
}

// Host arrays that overlap may be copied as one, from the start of the first.
void spread_misalignment(std::vector<KernelOperands::Operand>& operands) {
  for (bool changed = true; std::exchange(changed, false);) {
    for (const auto& first : operands) {
      if (first.is_aligned || !std::holds_alternative<HostArray>(first.value.held)) {
        continue;
      }
      for (auto& other : operands) {
        if (other.is_aligned && first.begin <= other.begin && other.begin < first.end) {
          other.is_aligned = false;
          changed = true;
        }
      }
    }
  }
}

}  // namespace

KernelOperands::KernelOperands(const nb::tuple& arguments, const nb::tuple& names,
                               nb::handle device, bool for_commands)
    : operands_(arguments.size()), for_commands_(for_commands) {
  names_.reserve(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    names_.push_back(nb::cast<std::string>(names[i]));
    operands_[i].first = numbers_.size();
    add(arguments[i], operands_[i], names_[i]);
  }
  choose_device(device);
  if (has_arrays_) {
    const WithoutGil released;
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (!operands_[i].array.is_null()) {
        find_memory(operands_[i], names_[i]);
      }
    }
  }
  for (std::size_t i = 0; has_others_ && i < operands_.size(); ++i) {
    if (operands_[i].kind == Kind::Array && operands_[i].array.is_null()) {
      find_memory(operands_[i], names_[i]);
    }
  }
  spread_misalignment(operands_);
  key_ = device_.name();
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    Operand& operand = operands_[i];
    while (operand.same_as < i && !is_same_view(operands_[operand.same_as], operand)) {
      ++operand.same_as;
    }
    key_ += {' ', static_cast<char>(operand.kind), static_cast<char>(operand.type),
             static_cast<char>((operand.is_aligned ? 1 : 0) + (operand.is_wide ? 2 : 0)),
             static_cast<char>(operand.same_as)};
    key_ += operand.layout;
  }
}

void KernelOperands::add(nb::handle object, Operand& operand, const std::string& name) {
  operand.kind = Kind::Array;
  if (nb::isinstance<Array>(object)) {
    const auto& array = nb::cast<const Array&>(object);
    if (array.dtype().is_complex) {
      refuse_type(name, name_of(array.dtype()));
    }
    operand.type = array.dtype().scalar;
    add_axes(operand, {array.shape().begin(), array.shape().end()},
             {array.strides().begin(), array.strides().end()});
    operand.array = array;
    has_arrays_ = true;
  } else if (nb::isinstance<ShapedBuffer>(object)) {
    const auto& shaped = nb::cast<const ShapedBuffer&>(object);
    if (!shaped.buffer.type()) {
      fail<BindingError>("'{}' is a Buffer without a type; give it one with as_type", name);
    }
    operand.type = *shaped.buffer.type();
    const std::vector<std::size_t> shape =
        shaped.shape.value_or(std::vector{shaped.buffer.length() / size_of(operand.type)});
    add_axes(operand, std::vector<std::int64_t>(shape.begin(), shape.end()), {});
    operand.value = shaped.buffer;
    has_others_ = true;
  } else if (nb::isinstance<nb::bool_>(object)) {
    operand = {.kind = Kind::Number,
               .type = DataType::Bool,
               .first = numbers_.size(),
               .value = object.is(Py_True)};
    numbers_.push_back(object.is(Py_True) ? 1 : 0);
  } else if (nb::isinstance<nb::int_>(object)) {
    operand.kind = Kind::Number;
    set_integer(object, operand, numbers_.emplace_back(), name);
  } else if (nb::isinstance<nb::float_>(object)) {
    operand = {.kind = Kind::Number, .type = DataType::Float32, .value = nb::cast<double>(object)};
  } else if (!PyType_Check(object.ptr()) && is_numpy(object, "generic") &&
             !is_numpy(object.attr("item")(), "generic")) {
    add(object.attr("item")(), operand, name);
  } else if (!PyType_Check(object.ptr()) && nb::hasattr(object, "__dlpack_device__")) {
    const ForeignArray& array =
        operand.foreign.emplace(ForeignArray::strided(object, "'" + name + "'"));
    const std::string& foreign_type = array.element().name;
    if (!array.element().type && !foreign_type.starts_with("float8_")) {
      refuse_type(name, foreign_type);
    }
    if (foreign_type == "complex64") {
      refuse_type(name, foreign_type);
    }
    operand.type = array.element().type.value_or(DataType::UInt8);
    add_axes(operand, std::vector<std::int64_t>(array.shape().begin(), array.shape().end()),
             array.strides());
    has_others_ = true;
  } else {
    operand.kind = Kind::Constant;
  }
}

// No strides means row-major. Those that are never stepped along count as that too.
void KernelOperands::add_axes(Operand& operand, std::span<const std::int64_t> shape,
                              std::span<const std::int64_t> strides) {
  const bool is_empty = std::ranges::count(shape, 0) > 0;
  numbers_.insert(numbers_.end(), shape.begin(), shape.end());
  numbers_.resize(numbers_.size() + shape.size());
  operand.layout.resize(shape.size());
  std::int64_t dense = 1;
  std::int64_t span = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t stride =
        is_empty || strides.empty() || shape[axis] == 1 ? dense : strides[axis];
    const std::int64_t step = std::abs(stride);
    const char kind = step == dense ? 'd' : (step == 1 ? 'u' : 's');
    operand.layout[axis] = static_cast<char>(stride < 0 ? std::toupper(kind) : kind);
    numbers_[operand.first + shape.size() + axis] = step;
    dense = step * shape[axis];
    span += step * (shape[axis] - 1);
    operand.is_wide = operand.is_wide || dense >= INT32_MAX;
  }
  operand.is_wide = operand.is_wide || span >= INT32_MAX;
  operand.end = is_empty ? 0 : span * size_of(operand.type);
}

void KernelOperands::choose_device(nb::handle given) {
  device_ = device_from(given);
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    const Operand& operand = operands_[i];
    const auto* buffer = std::get_if<Buffer>(&operand.value.held);
    if (buffer == nullptr && operand.array.is_null()) {
      continue;
    }
    const Device own = buffer != nullptr ? buffer->device() : operand.array.device();
    if (device_ && device_ != own) {
      fail<BindingError>("'{}' is on '{}', but the kernel runs on {}'{}'; move it with to_device",
                         names_[i], own.name(), own.name() == device_.name() ? "another " : "",
                         device_.name());
    }
    device_ = own;
  }
  if (!device_) {
    const auto on_gpu = std::ranges::find_if(operands_, [](const Operand& operand) {
      return operand.foreign && !operand.foreign->is_on_host();
    });
    device_ = unlocked(
        [&] { return on_gpu != operands_.end() ? on_gpu->foreign->home() : Device::open(); });
  }
}

void KernelOperands::find_memory(Operand& operand, const std::string& name) const {
  if (!operand.array.is_null() && for_commands_) {
    if (!operand.array.is_contiguous()) {
      fail<BindingError>("'{}' is not contiguous, which an Array has to be in a command buffer",
                         name);
    }
    operand.value = operand.array;
  } else if (!operand.array.is_null()) {
    operand.array = ascending(operand.array, operand.layout);
    operand.value = operand.array.strided(false);
  } else if (operand.foreign && operand.foreign->is_on_host()) {
    HostArray host = operand.foreign->host();
    host.type = operand.type;
    host.foreign_type = {};
    operand.value = host;
  } else if (operand.foreign) {
    operand.value = operand.foreign->wrap(device_);
  }
  const auto* host = std::get_if<HostArray>(&operand.value.held);
  operand.begin = host != nullptr ? reinterpret_cast<std::uintptr_t>(host->data)
                                  : std::get<Buffer>(operand.value.held).address();
  operand.end += operand.begin;
  operand.is_aligned = operand.begin % kAlignment == 0;
}

bool KernelOperands::is_same_view(const Operand& a, const Operand& b) const {
  const auto axes = [&](const Operand& x) {
    return std::span(numbers_).subspan(x.first, 2 * x.layout.size());
  };
  return a.kind == Kind::Array && b.kind == Kind::Array && a.begin == b.begin && a.begin != a.end &&
         a.value.held.index() == b.value.held.index() && a.type == b.type && a.layout == b.layout &&
         std::ranges::equal(axes(a), axes(b));
}

KernelOperands KernelOperands::copy() const {
  KernelOperands result = *this;
  result.has_arrays_ = false;
  result.has_others_ = true;
  for (Operand& operand : result.operands_) {
    operand.array = {};
    operand.foreign.reset();
  }
  const WithoutGil released;
  submit(device_);
  for (Operand& operand : result.operands_) {
    if (const auto* host = std::get_if<HostArray>(&operand.value.held)) {
      operand.value = device_.buffer(*host, Storage::Private);
    } else if (const auto* buffer = std::get_if<Buffer>(&operand.value.held)) {
      const Buffer copy = device_.uninitialized_buffer(buffer->length(), Storage::Private);
      device_.queue().commands().copy(*buffer, copy).commit().wait();
      operand.value = copy;
    }
  }
  return result;
}

}  // namespace anymetal::python
