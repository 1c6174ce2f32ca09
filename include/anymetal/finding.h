#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace anymetal {

/// A place in the user's source. Lines and columns count from 1; 0 means unknown.
struct SourceLocation {
  std::string file;
  std::uint32_t line = 0;
  std::uint32_t column = 0;

  friend bool operator==(const SourceLocation&, const SourceLocation&) = default;
};

enum class Severity { Warning, Error };

/// Something that the compiler, the sanitizer or the runtime has to say about a kernel.
struct Finding {
  std::string kind;  ///< A stable name such as "race" or "out-of-bounds".
  Severity severity = Severity::Error;
  std::string message;
  std::vector<SourceLocation> locations;
};

}  // namespace anymetal
