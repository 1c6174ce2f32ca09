#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace anymetal::cli {

/// A program that runs under a command such as `sanitize`.
struct Child {
  std::vector<std::string> words;  ///< The program, looked for on PATH, and its arguments.
  std::map<std::string, std::string> environment;  ///< On top of ours.
  bool prints_to_stderr = false;                   ///< Leaves standard output to our JSON.
  std::function<void()> meanwhile;                 ///< Called every few milliseconds.
};

struct ChildExit {
  int status = 0;  ///< As a shell gives it: 128 plus the number of a signal that ended the program.
  std::string failure;  ///< In words; empty for status 0.
};

/// Throws Error if the program cannot be started.
[[noreturn]] void replace_process(const std::vector<std::string>& words);

/// The same for a program for which Apple's libraries are ours.
[[noreturn]] void become(const std::vector<std::string>& words);

/// Runs the program to its end, with the same libraries. Ctrl-C and SIGTERM go to the program
/// alone, so that we can still report. Throws Error if it cannot be started.
ChildExit run_child(const Child& child);

}  // namespace anymetal::cli
