#include "cli/child.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "cli/installation.h"
#include "support/fail.h"

extern "C" char** environ;

namespace anymetal::cli {
namespace {

std::atomic<pid_t> running;

// The terminal sends Ctrl-C to the program too. A handler, unlike SIG_IGN, is not inherited.
void on_signal(int signal, siginfo_t* info, void* /*context*/) {
  if (running > 0 && (signal != SIGINT || info->si_pid != 0)) {
    kill(running, signal);
  }
}

std::vector<char*> arguments_of(const std::vector<std::string>& words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) {
    arguments.push_back(const_cast<char*>(word.c_str()));
  }
  arguments.push_back(nullptr);
  return arguments;
}

[[noreturn]] void cannot_run(const std::string& program, int error) {
  fail("cannot run '{}': {}", program, std::strerror(error));
}

pid_t start(const Child& child) {
  stand_in_for_apple_libraries();
  for (const auto& [name, value] : child.environment) {
    setenv(name.c_str(), value.c_str(), 1);
  }
  const std::vector<char*> arguments = arguments_of(child.words);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (child.prints_to_stderr) {
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  }
  pid_t id = 0;
  const int error = posix_spawnp(&id, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    cannot_run(child.words.front(), error);
  }
  return id;
}

}  // namespace

void become(const std::vector<std::string>& words) {
  stand_in_for_apple_libraries();
  replace_process(words);
}

void replace_process(const std::vector<std::string>& words) {
  std::signal(SIGXFSZ, SIG_DFL);  // We ignore it, and that would be inherited.
  const std::vector<char*> arguments = arguments_of(words);
  execvp(arguments[0], arguments.data());
  cannot_run(words.front(), errno);
}

ChildExit run_child(const Child& child) {
  struct sigaction forward{};
  forward.sa_sigaction = on_signal;
  forward.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGINT, &forward, nullptr);
  sigaction(SIGTERM, &forward, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  running = start(child);
  int status = 0;
  while (waitpid(running, &status, child.meanwhile ? WNOHANG : 0) == 0) {
    child.meanwhile();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  running = 0;
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  const std::string& name = child.words.front();
  if (WIFSIGNALED(status)) {
    return {128 + WTERMSIG(status),
            fmt::format("'{}' was ended by a signal: {}", name, strsignal(WTERMSIG(status)))};
  }
  const int code = WEXITSTATUS(status);
  return {code, code == 0 ? "" : fmt::format("'{}' exited with status {}", name, code)};
}

}  // namespace anymetal::cli
