#include "anymetal/validation.h"

#include <cstdio>
#include <cstdlib>
#include <set>
#include <string>

#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/observing/sanitizer_session.h"
#include "support/process/mutex.h"

namespace anymetal {
namespace {

bool goes_to_sanitizer(std::string_view message) {
  return runtime::sanitizer_session::takes({.kind = "validation", .message = std::string(message)});
}

void print(std::string_view message) {
  std::fputs(fmt::format("anymetal: error: validation: {}\n", message).c_str(), stderr);
}

bool has_debug_layer() {
  const char* value = std::getenv("MTL_DEBUG_LAYER");
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

bool is_new(std::string_view message) {
  constexpr std::size_t kMostRemembered = 1000;
  static Mutex mutex;
  static auto& printed = *new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  if (printed.size() == kMostRemembered) {
    printed.clear();
  }
  return printed.emplace(message).second;
}

}  // namespace

void stop_on_misuse(std::string_view message) {
  goes_to_sanitizer(message);
  print(message);
  std::abort();
}

bool report_misuse(const Device& device, std::string_view message) {
  if (has_debug_layer()) {
    stop_on_misuse(message);
  }
  if (goes_to_sanitizer(message)) {
    return true;
  }
  if (is_new(message)) {
    print(message);
  }
  return !runtime::state_of(device).finds_hazards;
}

}  // namespace anymetal
