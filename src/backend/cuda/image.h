#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "backend/backend.h"
#include "backend/cuda/tensor_map.h"

namespace anymetal::backend::cuda {

struct DeviceWrites {
  std::uint64_t parameters = 0;  ///< A bit for each that may be written.
  bool is_anywhere = false;      ///< Some store's buffer is not known.
  /// Each store covers whole aligned pieces of this many bytes: 1, 2 or 4.
  std::uint64_t unit = 4;
};

/// A compiled kernel, as the disk cache and archives keep it.
struct Image {
  Variant variant = kGeneric;
  /// Bytes at the start of dynamic shared memory that hold the kernel's own variables.
  std::uint64_t reserved_shared_memory = 0;
  std::uint64_t most_merged = 1;  ///< The threadgroups that one block can take.
  bool may_start_early = false;   ///< The code itself waits for the kernel before it.
  bool follows_pointers = false;  ///< It may reach buffers that are not among its arguments.
  DeviceWrites writes;
  std::string entry;  ///< The kernel's name in the code.
  std::string ptx;
  std::string cubin;  ///< Empty if there was no driver to assemble the PTX.
  std::vector<MapRecipe> maps;

  std::string to_bytes() const;
  static Image from_bytes(std::string_view bytes);
};

}  // namespace anymetal::backend::cuda
