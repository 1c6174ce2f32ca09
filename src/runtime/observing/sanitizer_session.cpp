#include "runtime/observing/sanitizer_session.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>

#include "runtime/observing/line_totals.h"
#include "support/fail.h"
#include "support/process/mutex.h"

namespace anymetal::runtime::sanitizer_session {
namespace {

using Json = nlohmann::json;

struct Session {
  Json settings;
  int log = -1;
  Mutex mutex;
  std::set<std::string> sent;

  /// One write keeps the line whole among those of other processes.
  bool append(const Json& entry) const {
    const std::string line = entry.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    return write(log, line.data(), line.size()) == static_cast<ssize_t>(line.size());
  }
};

/// Sends costs by line at most once a second, and when the process exits.
class LineSender {
 public:
  explicit LineSender(const Session& session) : session_(session) {}

  void take(std::span<const LineCost> lines, bool is_last) {
    const std::scoped_lock lock(mutex_);
    // What the child of a fork inherits is its parent's to send.
    if (std::exchange(process_, getpid()) != getpid()) {
      unsent_ = {};
      due_ = {};
    }
    unsent_.add(lines);
    if (const auto now = std::chrono::steady_clock::now(); is_last || now >= due_) {
      session_.append({{"lines", Json::parse(to_json(std::exchange(unsent_, {}).lines()))}});
      due_ = now + std::chrono::seconds(1);
    }
  }

 private:
  const Session& session_;
  Mutex mutex_;
  LineTotals unsent_;
  pid_t process_ = getpid();
  std::chrono::steady_clock::time_point due_;
};

void count_lines(const Session& session) {
  static auto* const sender = new LineSender(session);
  static const std::shared_ptr<void> subscription = backend::line_counts::listen(
      [](std::span<const LineCost> lines) { sender->take(lines, false); });
  std::atexit([] { sender->take({}, true); });
}

Session* join() {
  const char* text = std::getenv("ANYMETAL_SANITIZER_SESSION");
  if (text == nullptr) {
    return nullptr;
  }
  auto session = std::make_unique<Session>();
  session->settings = Json::parse(text, nullptr, false);
  if (!session->settings.is_object() || !session->settings["log"].is_string()) {
    fail("ANYMETAL_SANITIZER_SESSION is for `anymetal sanitize` to set; unset it");
  }
  const std::string path = session->settings["log"];
  session->log = open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (session->log < 0 || !session->append({{"joined", true}})) {
    fail("cannot report to `anymetal sanitize` through '{}': {}", path, std::strerror(errno));
  }
  if (session->settings.value("count_lines", false)) {
    count_lines(*session);
  }
  return session.release();
}

Session* current() {
  static Session* const session = join();
  return session;
}

/// What findings that are to be merged have in common: the kernel and the lines, not the threads.
std::string identity_of(const Finding& finding) {
  const std::size_t length =
      finding.locations.empty() ? finding.message.find('\n') : finding.message.find_first_of(",\n");
  std::string identity = fmt::format("{} {} {}", finding.kind, static_cast<int>(finding.severity),
                                     finding.message.substr(0, length));
  std::set<std::string> places;
  for (const SourceLocation& at : finding.locations) {
    places.insert(fmt::format(" {}:{}:{}", at.file, at.line, at.column));
  }
  for (const std::string& place : places) {
    identity += place;
  }
  return identity;
}

}  // namespace

void redirect(std::string_view& name, DeviceOptions& options) {
  if (const Session* session = current()) {
    const Json& settings = session->settings;
    SanitizeOptions& own = options.sanitize;
    name = "sanitize";
    options.time_limit = settings.value("time_limit", options.time_limit);
    own.simd_width = settings.value("simd_width", own.simd_width);
    own.schedule_seed = settings.value("schedule_seed", own.schedule_seed);
    own.report_non_finite = settings.value("report_non_finite", own.report_non_finite);
    own.cpu_tilings = settings.value("cpu_tilings", own.cpu_tilings);
  }
}

bool takes(const Finding& finding) {
  Session* session = current();
  if (session == nullptr || finding.kind == "cancelled") {
    return false;
  }
  const std::string identity = identity_of(finding);
  Json entry = {{"identity", identity}};
  const std::scoped_lock lock(session->mutex);
  if (session->sent.insert(identity).second) {
    entry["kind"] = finding.kind;
    entry["is_error"] = finding.severity == Severity::Error;
    entry["message"] = finding.message;
    std::error_code ignored;
    entry["directory"] = std::filesystem::current_path(ignored).string();
    entry["locations"] = Json::array();
    for (const SourceLocation& at : finding.locations) {
      entry["locations"].push_back({at.file, at.line, at.column});
    }
  }
  const bool ends_work =
      finding.kind == "timeout" || finding.kind == "assert" || finding.kind == "fault";
  return session->append(entry) && !ends_work;
}

}  // namespace anymetal::runtime::sanitizer_session
