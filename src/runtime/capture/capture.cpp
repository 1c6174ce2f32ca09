#include "runtime/capture/capture.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>

#include "anymetal/capture.h"
#include "runtime/access.h"
#include "runtime/capture/launch_writer.h"
#include "runtime/submission/queue.h"
#include "support/fail.h"
#include "support/files/files.h"
#include "support/hash.h"
#include "support/process/mutex.h"

namespace anymetal {
namespace runtime::capture {
namespace {

namespace fs = std::filesystem;

struct Session {
  enum class Choice { Every, Nth, FirstError, FirstFinding, List, Samples };

  Choice choice = Choice::Every;
  fs::path folder;
  std::string pattern = "*";
  std::uint64_t nth = 1;
  const QueueState* queue = nullptr;  ///< Null for any.
  std::atomic<std::uint64_t> count = 0;
  std::atomic<bool> is_over = false;
  std::set<std::string> sampled;  ///< Guarded by the state's mutex, like the next.
  std::size_t sampled_bytes = 0;
};

std::shared_ptr<Session> session_of_command() {
  const char* text = std::getenv("ANYMETAL_CAPTURE_SESSION");
  if (text == nullptr) {
    return nullptr;
  }
  auto session = std::make_shared<Session>();
  try {
    const auto settings = nlohmann::json::parse(text);
    const std::map<std::string, Session::Choice> choices = {
        {"nth", Session::Choice::Nth},
        {"error", Session::Choice::FirstError},
        {"finding", Session::Choice::FirstFinding},
        {"list", Session::Choice::List},
        {"samples", Session::Choice::Samples}};
    session->choice = choices.at(settings.at("choice"));
    session->folder = settings.at("folder").get<std::string>();
    session->pattern = settings.at("kernel");
    session->nth = settings.at("dispatch");
  } catch (const std::exception&) {
    fail("ANYMETAL_CAPTURE_SESSION is for `anymetal capture` to set; unset it");
  }
  return session;
}

struct State {
  Mutex mutex;
  const std::shared_ptr<Session> of_command = session_of_command();
  std::shared_ptr<Session> of_program;
  /// For the command buffers that were committed during a capture. Each commit renews its entry.
  std::map<const Submission*, std::shared_ptr<Session>> sessions;
  std::atomic<bool> is_on = of_command != nullptr;
};

// Never destroyed: queues may still be at work while the process exits.
State& state() {
  static auto* const instance = new State;
  return *instance;
}

/// Commands that were submitted in parts.
class Parts final : public backend::Work {
 public:
  Parts(backend::Stream& stream, const std::atomic<bool>& cancelled)
      : stream_(stream), cancelled_(cancelled) {}

  /// Returns the findings of this part.
  std::span<const Finding> run(std::span<const backend::Command> commands) {
    const std::size_t earlier = outcome_.findings.size();
    if (!commands.empty() && !cancelled_) {
      const backend::Outcome outcome = stream_.submit(commands, cancelled_)->wait();
      outcome_.seconds += outcome.seconds;
      std::ranges::copy(outcome.findings, std::back_inserter(outcome_.findings));
    }
    return std::span(outcome_.findings).subspan(earlier);
  }

  backend::Outcome wait() override { return outcome_; }

 private:
  backend::Stream& stream_;
  const std::atomic<bool>& cancelled_;
  backend::Outcome outcome_;
};

/// The profiler samples the first dispatch of each kernel that is not too large to copy.
bool is_sample(Session& session, const std::string& kernel, const backend::Dispatch& dispatch) {
  constexpr std::size_t kMostEach = std::size_t{256} << 20;
  constexpr std::size_t kMostInAll = std::size_t{2} << 30;
  std::size_t bytes = 0;
  for (const backend::Argument& argument : dispatch.arguments) {
    if (const auto* view = std::get_if<backend::View>(&argument)) {
      bytes += view->behind + view->length;
    }
  }
  const std::scoped_lock lock(state().mutex);
  const bool is_taken = bytes <= std::min(kMostEach, kMostInAll - session.sampled_bytes) &&
                        session.sampled.insert(kernel).second;
  session.sampled_bytes += is_taken ? bytes : 0;
  return is_taken;
}

void save(Session& session, Snapshot& snapshot, const std::string& kernel, std::uint64_t number) {
  fs::path folder = session.folder;
  if (session.choice == Session::Choice::Every) {
    constexpr std::size_t kLongestName = 80;
    std::string name = kernel.substr(0, kLongestName);
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    folder /= fmt::format("{:04}-{}", number, name);
  } else if (session.choice == Session::Choice::Samples) {
    folder /= hash(kernel).hex();
  } else {
    session.is_over = true;
  }
  // A capture that fails leaves the program alone.
  try {
    snapshot.check();
    // Of several processes, the first to make the folder has it.
    if (!fs::create_directories(folder)) {
      return;
    }
    const nlohmann::json origins = snapshot.save(folder);
    if (session.choice == Session::Choice::Samples) {
      replace_file(folder / "origins.json", std::array<std::string_view, 1>{origins.dump()});
    }
  } catch (const std::exception& error) {
    if (session.choice == Session::Choice::Samples) {
      return;
    }
    fmt::print(stderr, "anymetal: warning: dispatch {}, of kernel '{}', is not captured: {}\n",
               number, kernel, error.what());
  }
}

}  // namespace

bool is_on() { return state().is_on.load(std::memory_order_relaxed); }

void note_commit(const Submission& submission) {
  const std::scoped_lock lock(state().mutex);
  const std::shared_ptr<Session>& session = state().of_program;
  if (session != nullptr &&
      (session->queue == nullptr || session->queue == submission.queue.get())) {
    state().sessions[&submission] = session;
  } else {
    state().sessions.erase(&submission);
  }
}

std::unique_ptr<backend::Work> submit(backend::Stream& stream, const Submission& submission,
                                      const Recording& recording,
                                      std::span<const backend::Command> commands) {
  using enum Session::Choice;
  std::shared_ptr<Session> session = state().of_command;
  if (const std::scoped_lock lock(state().mutex); state().sessions.contains(&submission)) {
    session = state().sessions.at(&submission);
  }
  if (session == nullptr || session->is_over) {
    return stream.submit(commands, submission.cancelled);
  }
  auto parts = std::make_unique<Parts>(stream, submission.cancelled);
  std::size_t done = 0;
  for (std::size_t i = 0; i < commands.size() && !session->is_over; ++i) {
    const auto* dispatch = std::get_if<backend::Dispatch>(&commands[i]);
    const KernelState* kernel = recording.kernels[&commands[i] - recording.commands.data()].get();
    if (dispatch == nullptr || kernel == nullptr ||
        fnmatch(session->pattern.c_str(), kernel->signature().name.c_str(), 0) != 0) {
      continue;
    }
    const std::string& name = kernel->signature().name;
    const std::uint64_t number = ++session->count;
    if (session->choice == List) {
      fmt::print(stderr, "anymetal: dispatch {}: {}\n", number, name);
    }
    if (session->choice == List || (session->choice == Nth && number != session->nth) ||
        (session->choice == Samples && !is_sample(*session, name, *dispatch))) {
      continue;
    }
    parts->run(commands.subspan(done, i - done));
    done = i;
    Snapshot snapshot(*kernel, *dispatch, recording.uses, stream);
    if ((session->choice != FirstError && session->choice != FirstFinding) ||
        std::ranges::any_of(parts->run(commands.subspan(done++, 1)), [&](const Finding& finding) {
          return session->choice == FirstFinding || finding.severity == Severity::Error;
        })) {
      save(*session, snapshot, name, number);
    }
  }
  if (done == 0) {
    return stream.submit(commands, submission.cancelled);
  }
  parts->run(commands.subspan(done));
  return parts;
}

}  // namespace runtime::capture

void begin_capture(const std::filesystem::path& folder, const Queue& queue) {
  auto& state = runtime::capture::state();
  const std::scoped_lock lock(state.mutex);
  if (state.of_program != nullptr) {
    fail("a capture into {} is under way; end it first", state.of_program->folder.string());
  }
  std::error_code error;
  if (!std::filesystem::create_directories(folder, error)) {
    fail("cannot capture into {}: {}", folder.string(),
         error ? error.message() : "it exists; remove it, or name another folder");
  }
  state.of_program = std::make_shared<runtime::capture::Session>();
  state.of_program->folder = std::filesystem::absolute(folder);
  state.of_program->queue = queue ? &runtime::state_of(queue) : nullptr;
  state.is_on = true;
}

void end_capture() {
  const std::scoped_lock lock(runtime::capture::state().mutex);
  runtime::capture::state().of_program = nullptr;
}

}  // namespace anymetal
