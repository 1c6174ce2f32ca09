#include "cli/reports/shared_trace.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "support/fail.h"

namespace anymetal::cli {

namespace fs = std::filesystem;

SharedTrace::SharedTrace()
    : path_(fs::absolute(fs::temp_directory_path()) / "anymetal-profile-XXXXXX"),
      file_(mkostemp(path_.data(), O_CLOEXEC)) {
  if (file_ < 0) {
    fail("cannot create '{}': {}", path_, std::strerror(errno));
  }
  // With us as a user, no process takes itself for the first and empties the file.
  struct flock users{};
  users.l_type = F_RDLCK;
  users.l_len = 1;
  fcntl(file_, F_SETLK, &users);
}

SharedTrace::~SharedTrace() {
  close(file_);
  unlink(path_.c_str());
}

void SharedTrace::save_as(const std::string& path) const {
  std::ofstream copy(path);
  if (fs::is_empty(path_)) {
    copy << "[]\n";
  } else {
    copy << std::ifstream(path_).rdbuf();
  }
  if (!copy.flush()) {
    fail("cannot write {}: {}", path, std::strerror(errno));
  }
}

}  // namespace anymetal::cli
