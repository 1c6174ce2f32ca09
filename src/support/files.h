#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace anymetal {

inline constexpr std::size_t kLongestFile = std::size_t{1} << 30;

/// All bytes of a file or a pipe. Throws Error with the reason, or LimitError past the limit.
std::string read_file(const std::filesystem::path& path, std::size_t limit = kLongestFile);

/// All bytes of a regular file, if it can be read.
std::optional<std::string> try_read_file(const std::filesystem::path& path);

/// Writes the parts one after another, so that readers see the old file or all of the new one.
void replace_file(const std::filesystem::path& path, std::span<const std::string_view> parts);

}  // namespace anymetal
