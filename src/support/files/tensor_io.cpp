#include "support/files/tensor_io.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <optional>

namespace anymetal {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "both formats are written as they lie");

// NumPy's own limit, plus the axis that a complex number adds.
constexpr std::size_t kMaxRank = 65;

std::optional<std::size_t> product(std::size_t total, std::span<const std::size_t> shape) {
  for (const std::size_t extent : shape) {
    if (__builtin_mul_overflow(total, extent, &total)) {
      return std::nullopt;
    }
  }
  return total;
}

}  // namespace

TensorInput::TensorInput(const fs::path& path) : name_(path.string()) {
  std::error_code error;
  size_ = fs::file_size(path, error);
  if (error) {
    refuse("{}", error == std::errc::not_supported ? "not a regular file" : error.message());
  }
  stream_.open(path, std::ios::binary);
  if (!stream_) {
    refuse("{}", std::generic_category().message(errno));
  }
  constexpr std::size_t kStart = 32;
  refuse_lfs_pointer(path, text(0, std::min(size_, kStart), "its start"));
}

void TensorInput::require(std::size_t offset, std::size_t length, std::string_view what) const {
  const std::size_t left = size_ - std::min(offset, size_);
  if (length > left) {
    refuse("the file is cut short: {} takes {} bytes, but only {} are left", what, length, left);
  }
}

void TensorInput::read(std::size_t offset, std::span<std::byte> into, std::string_view what) {
  require(offset, into.size(), what);
  stream_.seekg(static_cast<std::streamoff>(offset));
  if (!stream_.read(reinterpret_cast<char*>(into.data()), std::ssize(into))) {
    refuse("cannot read {}", what);
  }
}

std::string TensorInput::text(std::size_t offset, std::size_t length, std::string_view what) {
  require(offset, length, what);
  std::string result(length, '\0');
  read(offset, std::as_writable_bytes(std::span(result)), what);
  return result;
}

std::size_t TensorInput::integer(std::size_t offset, std::size_t length, std::string_view what) {
  std::size_t value = 0;
  read(offset, std::as_writable_bytes(std::span(&value, 1)).first(length), what);
  return value;
}

std::size_t TensorInput::size_for(std::size_t element, std::span<const std::size_t> shape) const {
  if (shape.size() > kMaxRank) {
    refuse("a shape has {} axes; the limit is {}", shape.size(), kMaxRank);
  }
  const std::optional<std::size_t> total = product(element, shape);
  if (!total) {
    refuse("the shape ({}) is too large for any machine", fmt::join(shape, ", "));
  }
  return *total;
}

HostTensor StoredTensor::whole() const {
  HostTensor tensor = form;
  tensor.data.resize(size);
  read(0, tensor.data);
  return tensor;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLength = 60;
  std::string result(text.substr(0, kLength));
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return text.size() > kLength ? result + "..." : result;
}

std::string_view checked_data(const HostTensor& tensor) {
  if (product(size_of(tensor.type), tensor.shape) != tensor.data.size()) {
    fail("{} bytes are not a {} tensor of shape ({})", tensor.data.size(), name_of(tensor.type),
         fmt::join(tensor.shape, ", "));
  }
  return {reinterpret_cast<const char*>(tensor.data.data()), tensor.data.size()};
}

std::vector<std::size_t> shape_in_file(const HostTensor& tensor) {
  if (tensor.is_complex &&
      (tensor.type != DataType::Float32 || tensor.shape.empty() || tensor.shape.back() != 2)) {
    fail("a complex tensor must be float32, with a last axis of 2");
  }
  return {tensor.shape.begin(), tensor.shape.end() - (tensor.is_complex ? 1 : 0)};
}

}  // namespace anymetal
