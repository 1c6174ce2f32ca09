#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "anymetal/data_type.h"
#include "anymetal/export.h"

/// \file
/// NumPy's .npy and Hugging Face's .safetensors files. Readers throw Error, naming the file, for
/// one that is damaged or holds a type that Metal lacks; they never allocate more than the file's
/// size calls for. Writers replace their file whole or leave it as it was.

namespace anymetal {

/// An array on the host, in row-major order and the host's byte order.
struct HostTensor {
  DataType type = DataType::Float32;
  std::vector<std::size_t> shape;
  std::vector<std::byte> data;
  /// Whether the file has complex64, whose two parts are the last axis here.
  bool is_complex = false;

  friend bool operator==(const HostTensor&, const HostTensor&) = default;
};

/// Reads any order, byte order and header version. Two raw bytes ("V2") are bfloat16, as ml_dtypes
/// and MLX save it; complex64 is float32 with a last axis of 2.
ANYMETAL_API HostTensor read_npy(const std::filesystem::path& path);

ANYMETAL_API void write_npy(const std::filesystem::path& path, const HostTensor& tensor);

/// Every tensor in the file. 8-bit floats, which Metal lacks, are read as uint8.
ANYMETAL_API std::map<std::string, HostTensor> read_safetensors(const std::filesystem::path& path);

/// One tensor, without reading the others. No name means the only one in the file.
ANYMETAL_API HostTensor read_safetensor(const std::filesystem::path& path,
                                        const std::optional<std::string>& name = std::nullopt);

ANYMETAL_API void write_safetensors(const std::filesystem::path& path,
                                    const std::map<std::string, HostTensor>& tensors);

}  // namespace anymetal
