#pragma once

#include <algorithm>
#include <string_view>
#include <utility>

#include "support/fail.h"

/// \file
/// The numbers, strings and tags that a `.metallib` is made of.

namespace anymetal::frontend::air {

template <typename... Args>
[[noreturn]] void damaged(std::string_view library, fmt::format_string<Args...> reason,
                          Args&&... args) {
  fail<CompileError>("{} is truncated or was altered: {}", library,
                     fmt::format(reason, std::forward<Args>(args)...));
}

/// Reads one part of a library from its start, and never past its end.
class Records {
 public:
  Records(std::string_view bytes, std::string_view library, std::string_view part)
      : rest_(bytes), library_(library), part_(part) {}

  std::string_view take(std::uint64_t length) {
    if (length > rest_.size()) {
      damaged(library_, "a record in {} needs {} more bytes, and {} are left", part_, length,
              rest_.size());
    }
    return std::exchange(rest_, rest_.substr(length)).substr(0, length);
  }

  /// Little-endian.
  template <typename Number>
  Number number() {
    Number value = 0;
    std::ranges::copy(take(sizeof value), reinterpret_cast<char*>(&value));
    return value;
  }

  /// Up to a zero byte.
  std::string_view string() {
    const std::string_view text = take(std::min(rest_.find('\0'), rest_.size()));
    take(1);
    return text;
  }

  /// Calls `visit(tag, records)` for each tag up to `ENDT`. Writers disagree on what the size of a
  /// group counts, so that is never used.
  template <typename Length = std::uint16_t, typename Visit>
  void tags(const Visit& visit) {
    for (std::string_view tag = take(4); tag != "ENDT"; tag = take(4)) {
      visit(tag, Records(take(number<Length>()), library_, part_));
    }
  }

  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  std::string_view library_;
  std::string_view part_;
};

}  // namespace anymetal::frontend::air
