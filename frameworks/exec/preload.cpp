// Loaded into every process under `anymetal exec`, where it answers `dlopen` of Apple's libraries.
// It keeps no state, as other libraries' constructors may call it before its own has run.
#include <dlfcn.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#if __has_cpp_attribute(clang::musttail)
#define ANYMETAL_TAIL_CALL [[clang::musttail]]
#else
#define ANYMETAL_TAIL_CALL
#endif

namespace {

// Hosts load CoreGraphics only because a Mac has no default device without it.
constexpr std::string_view kFrameworks[] = {"CoreFoundation",
                                            "CoreGraphics",
                                            "Foundation",
                                            "MTLCompiler",
                                            "Metal",
                                            "MetalKit",
                                            "MetalPerformanceShaders",
                                            "MetalPerformanceShadersGraph"};
constexpr std::string_view kLibraries[] = {"libSystem.B.dylib", "libSystem.dylib",
                                           "libdispatch.dylib", "libobjc.A.dylib",
                                           "libobjc.dylib",     "libsystem_blocks.dylib"};

using Open = void* (*)(const char*, int) noexcept;

Open next_dlopen() { return reinterpret_cast<Open>(dlsym(RTLD_NEXT, "dlopen")); }

/// Where this library lies, with no slash at the end.
std::string_view own_folder() {
  Dl_info info{};
  dladdr(kFrameworks, &info);
  return {info.dli_fname, std::strrchr(info.dli_fname, '/')};
}

// Not inlined: a buffer on the stack would stand in the way of the caller's tail call.
[[gnu::noinline]] void* open_ours(int mode) {
  const std::string_view folder = own_folder();
  char path[PATH_MAX];
  std::snprintf(path, sizeof path, "%.*s/../libanymetal-objc.so", static_cast<int>(folder.size()),
                folder.data());
  // A Mac binds lazily unless told otherwise, where Linux insists on being told.
  return next_dlopen()(path, (mode & (RTLD_LAZY | RTLD_NOW)) != 0 ? mode : mode | RTLD_LAZY);
}

void put_folder_first(const char* variable) {
  const std::string_view folder = own_folder();
  const char* given = std::getenv(variable);
  const char* list = given != nullptr ? given : "";
  if (std::string_view(list, std::strcspn(list, ":")) == folder) {
    return;
  }
  char* value = nullptr;
  if (asprintf(&value, "%.*s%s%s", static_cast<int>(folder.size()), folder.data(),
               *list != 0 ? ":" : "", list) >= 0) {
    setenv(variable, value, 1);
    std::free(value);
  }
}

// A script that says `PYTHONPATH=. python` drops our sitecustomize.py without meaning to.
[[gnu::constructor]] void restore_search_paths() {
  if (dlsym(RTLD_DEFAULT, "Py_Initialize") != nullptr) {
    put_folder_first("PYTHONPATH");
    put_folder_first("LD_LIBRARY_PATH");
  }
  dlerror();
}

}  // namespace

#pragma GCC visibility push(default)

/// Whether the path names a library of Apple's that ours replaces. sitecustomize.py asks too.
extern "C" bool anymetal_stands_in_for(const char* path) noexcept {
  const char* slash = std::strrchr(path, '/');
  const std::string_view name = slash != nullptr ? slash + 1 : path;
  const auto is_in = [&](const auto& names) {
    return std::ranges::find(names, name) != std::end(names);
  };
  return is_in(kLibraries) || (is_in(kFrameworks) && std::strstr(path, ".framework/") != nullptr);
}

extern "C" void* dlopen(const char* path, int mode) noexcept {
  if (path != nullptr && anymetal_stands_in_for(path)) {
    return open_ours(mode);
  }
  // The C library takes RUNPATH and $ORIGIN from the return address, which must stay the caller's.
  ANYMETAL_TAIL_CALL return next_dlopen()(path, mode);
}

#pragma GCC visibility pop
