#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "anymetal/device.h"
#include "anymetal/tensor_file.h"

namespace anymetal::cli {

/// An argument that lives on the device.
struct DeviceArray {
  Buffer buffer;  ///< Untyped if it came from a .bin file.
  std::vector<std::size_t> shape;
  Texture texture;  ///< If it stands for one. The buffer then has a copy of its first level.

  /// Brings the texture, if there is one, up to date with the buffer.
  void store() const;

  /// The buffer, brought up to date with the texture.
  const Buffer& fetch() const;

  HostTensor read() const;
};

Storage fastest_storage(const Device& device);

/// In lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);

/// FILE.safetensors:TENSOR as its two parts; any other text is only a path.
std::pair<std::filesystem::path, std::optional<std::string>> split_tensor_name(
    const std::string& text);

/// Part of a .bin file, in bytes. All views of one file are of one buffer.
struct FileView {
  std::string file;
  std::size_t begin = 0;  ///< How far back a kernel may reach.
  std::size_t offset = 0;
  std::optional<std::size_t> end;
};

/// From FILE.bin@OFFSET or FILE.bin@BEGIN:OFFSET:END; nothing for any other text.
std::optional<FileView> file_view_from(const std::string& text);

/// Whether the text is a view, or a path that `load_array` would read.
bool names_array_file(const std::string& text);

/// The array that a text describes: a .npy, .safetensors[:TENSOR] or .bin file, or
/// zeros|ones|random:TYPE:SHAPE. `name` is the argument's; it seeds `random`.
DeviceArray load_array(const Device& device, const std::string& name, const std::string& text);

/// An element of an integer type, widened. A `ulong` keeps its bits.
std::int64_t integer_at(DataType type, const std::byte* element);

/// An element of any type.
float float_at(DataType type, const std::byte* element);

/// Its type, its shape and its first elements, on one line.
std::string preview(const DeviceArray& array);

}  // namespace anymetal::cli
