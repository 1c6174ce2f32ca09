#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>

#include "anymetal/device.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "support/fail.h"

namespace anymetal::cli {
namespace {

struct Command {
  const char* name;
  const char* summary;
  Action (*define)(CLI::App&);
};

constexpr auto kCommands = std::to_array<Command>({
    {"devices", "List the devices, fastest first", define_devices},
    {"check", "Find and compile every kernel of a project, or of some files", define_check},
    {"run", "Run a kernel once", define_run},
    {"init", "Draft a project's anymetal.toml", define_init},
    {"test", "Run the launches of anymetal.toml, and compare their outputs", define_test},
    {"compile", "Write an archive with machine code for chosen devices", define_compile},
    {"bench", "Time a kernel, sweep its launch and settings or compare two versions", define_bench},
    {"exec", "Run a program that looks Apple's libraries up at run time", define_exec},
    {"profile", "Run a program and tell where its time goes", define_profile},
    {"sanitize", "Run a program with all its kernels checked", define_sanitize},
    {"capture", "Run a program and save one of its dispatches as a launch file", define_capture},
    {"debug", "Step through one thread of a launch in gdb or lldb", define_debug},
    {"config", "Print where the headers, library and CMake files are", define_config},
});

[[noreturn]] void report_crash(int /*signal*/) {
  constexpr std::string_view kMessage =
      "anymetal: error: anymetal crashed. This is a bug in anymetal. Please report it with the "
      "kernel and command.\n";
  for (const std::string_view text : {kMessage, std::string_view(crash_note())}) {
    [[maybe_unused]] const ssize_t ignored = write(STDERR_FILENO, text.data(), text.size());
  }
  _exit(static_cast<int>(ExitStatus::OurBug));
}

void handle_signals() {
  // Devices put their own handlers in front of these, for faults in kernels.
  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) {
    std::signal(signal, report_crash);
  }
  // A file that grows past its quota is then a failed write, which is cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);
}

[[noreturn]] void refuse_command(const std::vector<std::string>& words) {
  std::string names;
  for (const Command& command : kCommands) {
    names += fmt::format("{}{}", names.empty() ? "" : ", ", command.name);
  }
  const auto word = std::ranges::find_if(words, [](const auto& text) { return text != "--json"; });
  fail<UsageError>("{}; the commands are {}",
                   word == words.end() ? "no command" : fmt::format("unknown command '{}'", *word),
                   names);
}

// CLI11 takes a word such as "[a,b]" for a list of two. After "--", a null character at the end,
// which no real word has, hides the brackets from it until the word is stored.
std::vector<std::string> with_brackets_hidden(std::vector<std::string> words) {
  for (std::string& word : std::span(std::ranges::find(words, "--"), words.end())) {
    if (word.starts_with('[') && word.ends_with(']')) {
      word += '\0';
    }
  }
  return words;
}

void restore_brackets(CLI::App& command) {
  for (CLI::Option* option :
       command.get_options([](CLI::Option* each) { return each->get_positional(); })) {
    option->transform([](const std::string& word) { return word.substr(0, word.find('\0')); });
  }
}

void dispatch(const std::vector<std::string>& words, Output& output) {
  CLI::App app("Compile and run Metal kernels and shaders on CPUs and NVIDIA GPUs.", "anymetal");
  app.set_version_flag("--version", fmt::format("anymetal {}", version()));
  app.require_subcommand(1);
  app.footer("Exit status: 0 fine, 1 the kernel or input is at fault, 2 wrong usage, 3 our bug.");
  constexpr const char* kJsonHelp = "Print one JSON object, with any errors in it";
  app.add_flag("--json", kJsonHelp);
  std::map<const CLI::App*, Action> actions;
  for (const Command& command : kCommands) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.summary);
    actions[subcommand] = command.define(*subcommand);
    subcommand->add_flag("--json", kJsonHelp);
    restore_brackets(*subcommand);
  }
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    if (app.get_subcommands().empty()) {
      refuse_command(words);
    }
    fail<UsageError>("{}; see 'anymetal {} --help'", error.what(),
                     app.get_subcommands().front()->get_name());
  }
  actions.at(app.get_subcommands().front())(output);
}

}  // namespace

std::string& crash_note() {
  thread_local std::string note;
  return note;
}

std::vector<std::string>& typed_words() {
  static std::vector<std::string> words;
  return words;
}

}  // namespace anymetal::cli

int main(int argc, char** argv) try {
  using namespace anymetal::cli;
  handle_signals();
  typed_words() = {argv + 1, argv + argc};
  const std::vector<std::string> words = with_apple_spellings(typed_words());
  Output output(std::ranges::find(words, "--json") < std::ranges::find(words, "--"));
  try {
    dispatch(with_brackets_hidden(words), output);
  } catch (const std::exception& failure) {
    output.error(failure);
  }
  return static_cast<int>(output.finish());
} catch (...) {
  anymetal::cli::report_crash(0);
}
