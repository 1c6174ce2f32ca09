#include "support/tensor_io.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <optional>

namespace anymetal {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "both formats are written as they lie");

// NumPy's own limit, plus the axis that a complex number adds.
constexpr std::size_t kMaxRank = 65;

std::optional<std::size_t> bytes_for(DataType type, std::span<const std::size_t> shape) {
  std::size_t total = size_of(type);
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
}

std::vector<std::byte> TensorInput::bytes(std::size_t offset, std::size_t length,
                                          std::string_view what) {
  const std::size_t left = size_ - std::min(offset, size_);
  if (length > left) {
    refuse("the file is cut short: {} takes {} bytes, but only {} are left", what, length, left);
  }
  std::vector<std::byte> result(length);
  stream_.seekg(static_cast<std::streamoff>(offset));
  if (!stream_.read(reinterpret_cast<char*>(result.data()), static_cast<std::streamsize>(length))) {
    refuse("cannot read {}", what);
  }
  return result;
}

std::string TensorInput::text(std::size_t offset, std::size_t length, std::string_view what) {
  const std::vector<std::byte> raw = bytes(offset, length, what);
  return {reinterpret_cast<const char*>(raw.data()), raw.size()};
}

std::size_t TensorInput::integer(std::size_t offset, std::size_t length, std::string_view what) {
  std::size_t value = 0;
  std::memcpy(&value, bytes(offset, length, what).data(), length);
  return value;
}

std::size_t TensorInput::byte_size(DataType type, std::span<const std::size_t> shape) const {
  if (shape.size() > kMaxRank) {
    refuse("a shape has {} axes; the limit is {}", shape.size(), kMaxRank);
  }
  const std::optional<std::size_t> total = bytes_for(type, shape);
  if (!total) {
    refuse("the shape ({}) is too large for any machine", fmt::join(shape, ", "));
  }
  return *total;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLength = 60;
  std::string result(text.substr(0, kLength));
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return text.size() > kLength ? result + "..." : result;
}

std::string_view checked_data(const HostTensor& tensor) {
  if (bytes_for(tensor.type, tensor.shape) != tensor.data.size()) {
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
