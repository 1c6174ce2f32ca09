#include <charconv>
#include <cmath>
#include <ostream>

#include "anymetal/array/functions.h"
#include "array/store.h"
#include "array/types.h"
#include "support/files/tensor_io.h"

/// \file
/// Arrays as text and as files.

namespace anymetal {
namespace {

using namespace array;

constexpr std::int64_t kMostPrinted = 1000;
constexpr std::int64_t kEdge = 3;
constexpr std::size_t kLineWidth = 80;

/// With the fewest digits that tell the value from its neighbours.
std::string shortest(double value, DataType type) {
  if (type != DataType::Float32 && std::isnormal(value)) {
    const int fraction_bits = type == DataType::Float16 ? 10 : 7;
    const double tolerance = std::ldexp(0.5, std::ilogb(std::nextafter(value, 0)) - fraction_bits);
    double near = 0;
    for (int digits = 1; std::abs(near - value) >= tolerance; ++digits) {
      const std::string text = fmt::format("{:.{}g}", value, digits);
      std::from_chars(text.data(), text.data() + text.size(), near);
    }
    return fmt::format("{}", near);
  }
  return std::isnan(value) ? "nan" : fmt::format("{}", static_cast<float>(value));
}

std::string text_of(const Scalar& element, DType type) {
  const auto real = [&](double value) { return shortest(value, type.scalar); };
  if (kind_of(type) < Kind::Float) {
    return array::to_string(element);
  }
  const auto value = element.as<std::complex<double>>();
  if (!type.is_complex) {
    return real(value.real());
  }
  const std::string imaginary = real(value.imag());
  return fmt::format("{}{}{}j", real(value.real()), imaginary[0] == '-' ? "" : "+", imaginary);
}

struct Printer {
  const Shape& whole;
  Shape shown;
  std::vector<std::string> elements;
  std::size_t width = 0;
  std::size_t next = 0;
  std::string text;

  void print(int axis) {
    if (axis == shown.size()) {
      text += fmt::format("{:>{}}", elements[next++], width);
      return;
    }
    const auto separate = [&] {
      const std::size_t column = text.size() - (text.rfind('\n') + 1);
      const bool continues = axis + 1 == shown.size() && column + width + 3 <= kLineWidth;
      text += continues ? ", "
                        : (axis + 2 < shown.size() ? ",\n\n" : ",\n") + std::string(axis + 1, ' ');
    };
    text += '[';
    for (std::int64_t i = 0; i < shown[axis]; ++i) {
      if (i == kEdge && shown[axis] < whole[axis]) {
        separate();
        text += "...";
      }
      if (i > 0) {
        separate();
      }
      print(axis + 1);
    }
    text += ']';
  }
};

/// Reads a piece at a time, so that the host never holds a second copy.
Array from_tensor(const StoredTensor& tensor, const ArrayOptions& options) {
  constexpr std::size_t kPiece = std::size_t{16} << 20;
  const HostTensor& form = tensor.form;
  const DType dtype = {form.type, form.is_complex};
  const Shape shape =
      std::vector<std::int64_t>(form.shape.begin(), form.shape.end() - (form.is_complex ? 1 : 0));
  check_shape("load", shape);
  const Array result = allocate(Context::of(options.device), shape, dtype, options.storage);
  std::vector<std::byte> piece;
  for (std::size_t offset = 0; offset < tensor.size; offset += kPiece) {
    piece.resize(std::min(kPiece, tensor.size - offset));
    tensor.read(offset, piece);
    store_of(result).buffer.view(offset, piece.size()).write(piece);
  }
  return options.dtype.value_or(dtype) == dtype ? result : copy(result, options);
}

HostTensor to_tensor(const Array& x) {
  if (x.dtype() == complex32) {
    fail<OperandError>("save: files have no type for complex32; convert to complex64 with astype");
  }
  HostTensor tensor{x.dtype().scalar,
                    {x.shape().begin(), x.shape().end()},
                    std::vector<std::byte>(x.nbytes()),
                    x.dtype().is_complex};
  if (tensor.is_complex) {
    tensor.shape.push_back(2);
  }
  x.read(tensor.data);
  return tensor;
}

}  // namespace

std::string to_string(const Array& x) {
  if (x.size() == 0) {
    return "[]";
  }
  Array edges = x;
  for (int axis = 0; axis < x.ndim() && x.size() > kMostPrinted; ++axis) {
    if (x.shape()[axis] > 2 * kEdge) {
      edges =
          concat({edges.slice(axis, {.stop = kEdge}), edges.slice(axis, {.start = -kEdge})}, axis);
    }
  }
  std::vector<std::byte> bytes(edges.nbytes());
  edges.read(bytes);
  Printer printer{x.shape(), edges.shape()};
  for (std::size_t at = 0; at < bytes.size(); at += size_of(x.dtype())) {
    printer.elements.push_back(text_of(decode_element(&bytes[at], x.dtype()), x.dtype()));
    printer.width = std::max(printer.width, printer.elements.back().size());
  }
  printer.print(0);
  return printer.text;
}

std::ostream& operator<<(std::ostream& stream, const Array& x) { return stream << to_string(x); }

Array load(const std::filesystem::path& path, const ArrayOptions& options) {
  return from_tensor(open_npy(path), options);
}

void save(const std::filesystem::path& path, const Array& x) { write_npy(path, to_tensor(x)); }

std::map<std::string, Array> load_safetensors(const std::filesystem::path& path,
                                              const ArrayOptions& options) {
  std::map<std::string, Array> arrays;
  for (const auto& [name, tensor] : open_safetensors(path)) {
    if (!tensor.encoding.empty() && options.dtype.value_or(uint8) != uint8) {
      fail<OperandError>(
          "load_safetensors: '{}' holds {}, which cannot be converted to {}; without a dtype it is "
          "loaded as its bytes",
          name, tensor.encoding, name_of(*options.dtype));
    }
    arrays[name] = from_tensor(tensor, options);
  }
  return arrays;
}

void save_safetensors(const std::filesystem::path& path,
                      const std::map<std::string, Array>& arrays) {
  std::map<std::string, HostTensor> tensors;
  for (const auto& [name, x] : arrays) {
    tensors[name] = to_tensor(x);
  }
  write_safetensors(path, tensors);
}

}  // namespace anymetal
