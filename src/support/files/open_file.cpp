#include "support/files/open_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "support/fail.h"

namespace anymetal {

OpenFile::OpenFile(const std::filesystem::path& path)
    : path_(path), descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) {
    fail_with_errno();
  }
}

OpenFile::~OpenFile() {
  if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
}

void OpenFile::fail_with_errno() const {
  const std::string reason = std::generic_category().message(errno);
  fail("cannot read {}: {}", path_.string(), reason);
}

std::uint64_t OpenFile::size() const {
  struct stat status = {};
  if (::fstat(descriptor_, &status) != 0) {
    fail_with_errno();
  }
  return status.st_size;
}

std::string OpenFile::read(std::uint64_t offset, std::size_t length) const {
  std::string bytes(length, '\0');
  std::size_t filled = 0;
  while (filled < length) {
    const ssize_t count = ::pread(descriptor_, bytes.data() + filled, length - filled,
                                  static_cast<off_t>(offset + filled));
    if (count == 0) {
      break;
    }
    if (count < 0 && errno != EINTR) {
      fail_with_errno();
    }
    filled += std::max<ssize_t>(count, 0);
  }
  bytes.resize(filled);
  return bytes;
}

}  // namespace anymetal
