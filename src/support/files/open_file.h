#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>

#include "anymetal/export.h"

namespace anymetal {

/// A file that is read in parts, by any thread. Unlike a mapping, it is safe if the file shrinks.
class ANYMETAL_API OpenFile {
 public:
  /// Throws Error with the reason.
  explicit OpenFile(const std::filesystem::path& path);
  OpenFile(OpenFile&& other) noexcept
      : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}
  OpenFile& operator=(OpenFile&&) = delete;
  ~OpenFile();

  std::uint64_t size() const;

  /// Fewer bytes only at the end of the file.
  std::string read(std::uint64_t offset, std::size_t length) const;

 private:
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace anymetal
