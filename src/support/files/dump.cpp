#include "support/files/dump.h"

#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "support/fail.h"

namespace anymetal {
namespace {

constexpr std::size_t kLongestName = 180;

std::string_view dump_dir() {
  const char* dir = std::getenv("ANYMETAL_DUMP_DIR");
  return dir != nullptr ? dir : "";
}

// A kernel's name is the user's text, so it must not steer the path.
std::string file_name(std::string_view name) {
  std::string result(name.substr(0, kLongestName));
  for (char& c : result) {
    if (std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '-') {
      c = '_';
    }
  }
  return result;
}

}  // namespace

bool dumping() { return !dump_dir().empty(); }

void dump(std::string_view name, std::string_view extension, std::string_view text) {
  if (!dumping()) {
    return;
  }
  const std::filesystem::path dir(dump_dir());
  std::error_code ignored;
  std::filesystem::create_directories(dir, ignored);
  const auto path = dir / fmt::format("{}.{}", file_name(name), extension);
  if (!(std::ofstream(path, std::ios::binary) << text)) {
    fail("cannot write {}: check ANYMETAL_DUMP_DIR", path.string());
  }
}

}  // namespace anymetal
