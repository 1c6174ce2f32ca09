#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "anymetal/export.h"

namespace anymetal {

inline constexpr std::size_t kLongestFile = std::size_t{1} << 30;

/// All bytes of a file or a pipe. Throws Error with the reason, or LimitError past the limit.
ANYMETAL_API std::string read_file(const std::filesystem::path& path,
                                   std::size_t limit = kLongestFile);

/// All bytes of a regular file, if it can be read.
ANYMETAL_API std::optional<std::string> try_read_file(const std::filesystem::path& path);

/// Throws Error if a file that starts so is only the pointer that Git LFS leaves in its place.
void refuse_lfs_pointer(const std::filesystem::path& path, std::string_view start);

/// The same for all paths that lead to one file, even to one that does not exist yet.
ANYMETAL_API std::filesystem::path real_path(const std::filesystem::path& path);

/// Writes the parts one after another, so that readers see the old file or all of the new one.
ANYMETAL_API void replace_file(const std::filesystem::path& path,
                               std::span<const std::string_view> parts);

}  // namespace anymetal
