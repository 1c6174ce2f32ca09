#include "cli/installation.h"

#include <dlfcn.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include <climits>
#include <cstdlib>
#include <string>

#include "anymetal/device.h"
#include "support/fail.h"

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

/// Adds to the front of a list with colons. An empty entry would mean the working directory.
[[maybe_unused]] void put_first(const char* variable, const std::string& entry) {
  const char* given = std::getenv(variable);
  const std::string list = given != nullptr ? given : "";
  if (!(list + ':').starts_with(entry + ':')) {
    setenv(variable, (list.empty() ? entry : entry + ':' + list).c_str(), 1);
  }
}

}  // namespace

fs::path library_folder() {
  Dl_info info;
  ensure(dladdr(version().data(), &info) != 0, "the library cannot be located");
  return fs::canonical(info.dli_fname).parent_path();
}

fs::path own_path() {
#ifdef __APPLE__
  std::uint32_t size = PATH_MAX;
  std::string path(size, '\0');
  ensure(_NSGetExecutablePath(path.data(), &size) == 0, "the program cannot be located");
  return fs::canonical(path.c_str());
#else
  return fs::canonical("/proc/self/exe");
#endif
}

void stand_in_for_apple_libraries() {
#ifndef __APPLE__
  const std::string folder = library_folder() / "apple-runtime";
  const std::string name = "libanymetal-exec.so";
  const std::string preload = folder + '/' + name;
  if (!fs::exists(preload)) {
    fail("{} is missing; install anymetal again", preload);
  }
  if (folder.find_first_of(":;") != std::string::npos) {
    fail("a search path cannot name '{}', with its ':' or ';'; install anymetal elsewhere", folder);
  }
  put_first("LD_LIBRARY_PATH", folder);
  put_first("PYTHONPATH", folder);
  // A space ends an entry of this list, so such a path is left to the search.
  put_first("LD_PRELOAD", folder.find(' ') == std::string::npos ? preload : name);
  // AddressSanitizer refuses to start behind another library, which might replace malloc.
  put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
#endif
}

}  // namespace anymetal::cli
