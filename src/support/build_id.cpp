#include "support/build_id.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <llvm-c/Core.h>

#ifdef __ELF__
#include <link.h>
#endif

#include <cstdint>
#include <span>

#include "support/fail.h"
#include "support/files/files.h"
#include "support/hash.h"

namespace anymetal {
namespace {

const char kInThisBinary = 0;

#ifdef __ELF__

std::string_view build_id_among(const char* notes, std::size_t length) {
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  for (const char* at = notes; at + sizeof(ElfW(Nhdr)) <= notes + length;) {
    const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(at);
    const char* description = at + sizeof note + padded(note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && std::string_view(at + sizeof note, 3) == "GNU") {
      return {description, note.n_descsz};
    }
    at = description + padded(note.n_descsz);
  }
  return {};
}

int inspect_binary(dl_phdr_info* binary, std::size_t /*size*/, void* result) {
  const auto address = reinterpret_cast<std::uintptr_t>(&kInThisBinary);
  const std::span segments(binary->dlpi_phdr, binary->dlpi_phnum);
  bool is_ours = false;
  for (const auto& segment : segments) {
    is_ours |= segment.p_type == PT_LOAD &&
               address - (binary->dlpi_addr + segment.p_vaddr) < segment.p_memsz;
  }
  auto& id = *static_cast<std::string_view*>(result);
  for (const auto& segment : segments) {
    if (is_ours && id.empty() && segment.p_type == PT_NOTE) {
      id = build_id_among(reinterpret_cast<const char*>(binary->dlpi_addr + segment.p_vaddr),
                          segment.p_memsz);
    }
  }
  return is_ours ? 1 : 0;
}

#endif

/// The linker's own hash of this binary, which costs nothing to read, or else ours.
Digest binary_digest() {
#ifdef __ELF__
  std::string_view id;
  dl_iterate_phdr(inspect_binary, &id);
  if (!id.empty()) {
    return hash(id);
  }
#endif
  return hash(read_file(own_file()));
}

}  // namespace

std::filesystem::path own_file() {
  Dl_info info = {};
  ensure(dladdr(&kInThisBinary, &info) != 0, "the library cannot find its own file");
  return info.dli_fname;
}

std::string_view release() { return ANYMETAL_VERSION; }

const std::string& build_id() {
  static const std::string id = [] {
    unsigned major = 0;
    unsigned minor = 0;
    unsigned patch = 0;
    LLVMGetVersion(&major, &minor, &patch);
    return fmt::format("{:.16}-llvm{}.{}.{}", binary_digest().hex(), major, minor, patch);
  }();
  return id;
}

}  // namespace anymetal
