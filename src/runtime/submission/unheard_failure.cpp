#include "runtime/submission/unheard_failure.h"

#include <fmt/format.h>
#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#include "anymetal/error.h"
#include "runtime/observing/sanitizer_session.h"
#include "support/process/mutex.h"

namespace anymetal::runtime {
namespace {

/// Text, since an exception may hold objects of an interpreter that is gone by the exit.
struct Reason {
  std::string message;
  bool has_findings = false;
};

struct Unheard {
  Mutex mutex;
  std::map<const UnheardFailure*, Reason> reasons;
  bool is_exiting = false;
};

Reason reason_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Error& failure) {
    return {failure.what(), !failure.findings().empty()};
  } catch (const std::exception& failure) {
    return {failure.what()};
  } catch (...) {
    return {"a handler threw something that is not a std::exception"};
  }
}

void say(const Reason& reason) {
  const std::string message =
      "a command buffer failed, and the program never asked why: " + reason.message;
  // `anymetal sanitize` has had the findings, but would pass any other failure.
  if (!reason.has_findings) {
    sanitizer_session::takes({.kind = "fault", .message = message});
  }
  std::fputs(fmt::format("anymetal: error: {}\n", message).c_str(), stderr);
}

Unheard& unheard() {
  static auto* const instance = new Unheard;
  return *instance;
}

void say_all() {
  const std::scoped_lock lock(unheard().mutex);
  unheard().is_exiting = true;
  for (const auto& [owner, reason] : std::exchange(unheard().reasons, {})) {
    say(reason);
  }
}

// Registered at loading, so that it runs after the program's own handlers, which may still ask.
[[maybe_unused]] const int registered = [] {
  static Unheard& all = unheard();
  pthread_atfork(nullptr, nullptr, [] { all.reasons.clear(); });
  return std::atexit(say_all);
}();

}  // namespace

UnheardFailure::~UnheardFailure() {
  if (is_kept_) {
    const std::scoped_lock lock(unheard().mutex);
    if (const auto node = unheard().reasons.extract(this)) {
      say(node.mapped());
    }
  }
}

void UnheardFailure::keep(const std::exception_ptr& error) {
  if (error == nullptr || std::exchange(is_kept_, true)) {
    return;
  }
  Reason reason = reason_of(error);
  const std::scoped_lock lock(unheard().mutex);
  if (unheard().is_exiting) {
    say(reason);
  } else {
    unheard().reasons.emplace(this, std::move(reason));
  }
}

void UnheardFailure::heard() {
  is_kept_ = true;
  const std::scoped_lock lock(unheard().mutex);
  unheard().reasons.erase(this);
}

}  // namespace anymetal::runtime
