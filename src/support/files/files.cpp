#include "support/files/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>

#include "support/fail.h"

namespace anymetal {
namespace {

namespace fs = std::filesystem;

/// Returns an errno value, or 0.
int read_all(int descriptor, std::size_t limit, std::string& bytes) {
  struct stat status = {};
  if (::fstat(descriptor, &status) != 0) {
    return errno;
  }
  // A pipe has no size, and a file may grow, so the size is only a first guess.
  auto size = static_cast<std::size_t>(status.st_size);
  std::size_t filled = 0;
  while (size <= limit) {
    if (filled == bytes.size()) {
      bytes.resize(size + filled / 4 + 4096);
    }
    const ssize_t count = ::read(descriptor, bytes.data() + filled, bytes.size() - filled);
    if (count == 0) {
      bytes.resize(filled);
      return 0;
    }
    if (count < 0 && errno != EINTR) {
      return errno;
    }
    filled += std::max<ssize_t>(count, 0);
    size = std::max(size, filled);
  }
  return EFBIG;
}

int read_from(const fs::path& path, std::size_t limit, std::string& bytes) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    return errno;
  }
  const int error = read_all(descriptor, limit, bytes);
  ::close(descriptor);
  return error;
}

/// Closes the descriptor. Returns an errno value, or 0.
int write_and_close(int descriptor, std::span<const std::string_view> parts) {
  int error = 0;
  for (std::string_view part : parts) {
    while (error == 0 && !part.empty()) {
      const ssize_t written = ::write(descriptor, part.data(), part.size());
      if (written >= 0) {
        part.remove_prefix(written);
      } else if (errno != EINTR) {
        error = errno;
      }
    }
  }
  return ::close(descriptor) != 0 && error == 0 ? errno : error;
}

int write_to(const fs::path& path, int flags, std::span<const std::string_view> parts) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
  return descriptor < 0 ? errno : write_and_close(descriptor, parts);
}

int write_and_rename(const fs::path& path, std::span<const std::string_view> parts) {
  std::error_code ignored;
  const fs::file_status old = fs::status(path, ignored);
  // Renaming asks only for the folder's permission, and would replace a link rather than its file.
  if (fs::exists(old) && ::access(path.c_str(), W_OK) != 0) {
    return errno;
  }
  const fs::path target = real_path(path);
  if (fs::is_symlink(target, ignored)) {
    return ELOOP;
  }
  const fs::path staged =
      target.parent_path() / fmt::format(".anymetal-{:x}-{:x}", ::getpid(), std::random_device()());
  int error = write_to(staged, O_CREAT | O_EXCL, parts);
  if (error == 0 && fs::exists(old)) {
    fs::permissions(staged, old.permissions(), ignored);
  }
  if (error == 0 && ::rename(staged.c_str(), target.c_str()) != 0) {
    error = errno;
  }
  if (error != 0) {
    fs::remove(staged, ignored);
  }
  return error;
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t limit) {
  std::string bytes;
  const int error = read_from(path, limit, bytes);
  if (error == EFBIG) {
    fail<LimitError>("{} is longer than the limit of {} bytes", path.string(), limit);
  }
  if (error != 0) {
    fail("cannot read {}: {}", path.string(), std::generic_category().message(error));
  }
  refuse_lfs_pointer(path, bytes);
  return bytes;
}

std::optional<std::string> try_read_file(const fs::path& path) {
  std::string bytes;
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored) || read_from(path, kLongestFile, bytes) != 0) {
    return std::nullopt;
  }
  return bytes;
}

void refuse_lfs_pointer(const fs::path& path, std::string_view start) {
  if (start.starts_with("version https://git-lfs.")) {
    fail("{} is only a Git LFS pointer; fetch the file itself with `git lfs pull`", path.string());
  }
}

fs::path real_path(const fs::path& path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  // `weakly_canonical` does not follow a link to a missing file.
  for (int links = 0; links < kMostLinks && fs::is_symlink(target, error); ++links) {
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  const fs::path real = fs::weakly_canonical(target, error);
  return error ? target : real;
}

void replace_file(const fs::path& path, std::span<const std::string_view> parts) {
  std::error_code ignored;
  // A pipe or a device has no old contents to keep, and must not be replaced by a file.
  const int error =
      fs::is_other(path, ignored) ? write_to(path, 0, parts) : write_and_rename(path, parts);
  if (error != 0) {
    fail("cannot write {}: {}", path.string(), std::generic_category().message(error));
  }
}

}  // namespace anymetal
