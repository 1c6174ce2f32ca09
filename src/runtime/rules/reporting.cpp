// What comes of a host's mistake.
#include <cstdio>
#include <cstdlib>
#include <set>
#include <string>

#include "anymetal/validation.h"
#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/observing/sanitizer_session.h"
#include "support/process/environment.h"
#include "support/process/mutex.h"

namespace anymetal {
namespace {

Finding finding_of(std::string_view kind, std::string_view message,
                   Severity severity = Severity::Error) {
  return {.kind = std::string(kind), .severity = severity, .message = std::string(message)};
}

void print(const Finding& finding) {
  const char* severity = finding.severity == Severity::Error ? "error" : "warning";
  std::fputs(fmt::format("anymetal: {}: {}: {}\n", severity, finding.kind, finding.message).c_str(),
             stderr);
}

bool has_debug_layer() {
  const std::string_view value = environment("MTL_DEBUG_LAYER");
  return !value.empty() && value != "0";
}

bool layer_aborts() {
  const std::string_view mode = environment("MTL_DEBUG_LAYER_ERROR_MODE");
  return has_debug_layer() && mode != "nslog" && mode != "ignore";
}

void print_once(const Finding& finding) {
  constexpr std::size_t kMostRemembered = 1000;
  static Mutex mutex;
  static auto& printed = *new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  if (printed.size() == kMostRemembered) {
    printed.clear();
  }
  if (printed.insert(finding.message).second) {
    print(finding);
  }
}

}  // namespace

void stop_on_misuse(std::string_view message, std::string_view kind) {
  const Finding finding = finding_of(kind, message);
  runtime::sanitizer_session::takes(finding);
  print(finding);
  std::abort();
}

bool report_misuse(const Device& device, std::string_view message, std::string_view kind) {
  if (layer_aborts()) {
    stop_on_misuse(message, kind);
  }
  const Finding finding = finding_of(kind, message);
  if (runtime::sanitizer_session::takes(finding)) {
    return true;
  }
  print_once(finding);
  return !runtime::state_of(device).finds_hazards;
}

void report_doubt(const Device& device, std::string_view message) {
  const Finding finding = finding_of("validation", message, Severity::Warning);
  if (is_validating(device) && !runtime::sanitizer_session::takes(finding)) {
    print_once(finding);
  }
}

bool is_validating(const Device& device) {
  return runtime::state_of(device).finds_hazards || has_debug_layer();
}

}  // namespace anymetal
