#include "support/debug_session.h"

#include <cstdlib>
#include <optional>
#include <sstream>

#include "support/fail.h"

namespace anymetal {

const DebugSession* debug_session() {
  static const auto session = []() -> std::optional<DebugSession> {
    const char* text = std::getenv(kDebugSessionVariable);
    if (text == nullptr) {
      return std::nullopt;
    }
    DebugSession found;
    std::istringstream words(text);
    words >> found.thread[0] >> found.thread[1] >> found.thread[2] >> std::ws;
    if (!std::getline(words, found.kernel)) {
      fail("{} is for `anymetal debug` to set; unset it", kDebugSessionVariable);
    }
    return found;
  }();
  return session ? &*session : nullptr;
}

}  // namespace anymetal
