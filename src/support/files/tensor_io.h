#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/tensor_file.h"
#include "support/fail.h"
#include "support/files/files.h"

/// \file
/// What the readers and writers of tensor files share.

namespace anymetal {

/// A file whose every read is checked against its size before memory is set aside for it.
class TensorInput {
 public:
  explicit TensorInput(const std::filesystem::path& path);

  std::size_t size() const { return size_; }

  /// `what` names the part for the message about a file that ends early.
  void require(std::size_t offset, std::size_t length, std::string_view what) const;
  void read(std::size_t offset, std::span<std::byte> into, std::string_view what);
  std::string text(std::size_t offset, std::size_t length, std::string_view what);

  /// A little-endian integer of `length` bytes.
  std::size_t integer(std::size_t offset, std::size_t length, std::string_view what);

  /// The product of the extents and an element's size; refuses a shape past the limits.
  std::size_t size_for(std::size_t element, std::span<const std::size_t> shape) const;

  /// Throws Error with the file's name before the message.
  template <typename... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    fail("{}: {}", name_, fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  std::string name_;
  std::size_t size_ = 0;
  std::ifstream stream_;
};

/// A tensor whose elements are still in their file, so that they can go straight to their place.
struct StoredTensor {
  HostTensor form;  ///< Without data.
  std::size_t size = 0;
  /// Gives whole elements of what `HostTensor::data` would hold, from a byte offset on.
  std::function<void(std::size_t offset, std::span<std::byte> into)> read;
  std::string encoding;  ///< The file's name for floats that are given as their bytes.

  HostTensor whole() const;
};

/// `read_npy`, with the elements left in the file.
StoredTensor open_npy(const std::filesystem::path& path);

/// `read_safetensors`, with the elements left in the file.
std::map<std::string, StoredTensor> open_safetensors(const std::filesystem::path& path);

/// The start of some text from a file, with what a terminal cannot show replaced, for a message.
std::string excerpt(std::string_view text);

/// The tensor's bytes. Throws Error unless they are as many as its type and shape call for.
std::string_view checked_data(const HostTensor& tensor);

/// Without the axis that holds the parts of a complex tensor. Throws Error if it has no such axis.
std::vector<std::size_t> shape_in_file(const HostTensor& tensor);

}  // namespace anymetal
