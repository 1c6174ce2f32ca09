#include <fmt/ranges.h>
#include <unistd.h>

#include <memory>
#include <regex>

#include "cli/child.h"
#include "cli/command.h"
#include "cli/installation.h"
#include "cli/launch/prepared_launch.h"
#include "support/debug_session.h"
#include "support/fail.h"

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

struct DebugFlags {
  LaunchFlags launch;
  std::optional<std::string> thread;
  std::optional<std::string> group;
  std::optional<std::string> debugger;
  std::vector<std::string> commands;
  bool is_batch = false;
};

bool is_on_path(const std::string& program) {
  const char* path = std::getenv("PATH");
  return std::ranges::any_of(
      CLI::detail::split(path != nullptr ? path : "", ':'),
      [&](const fs::path& folder) { return access((folder / program).c_str(), X_OK) == 0; });
}

std::string debugger_of(const DebugFlags& flags) {
  if (flags.debugger) {
    return *flags.debugger;
  }
  for (const char* name : {"gdb", "lldb"}) {
    if (is_on_path(name)) {
      return name;
    }
  }
  fail("neither gdb nor lldb is on PATH; install one, or name it with --debugger");
}

/// From X[,Y[,Z]], where what is left out is 0.
Size position_from(const std::string& text, std::string_view what) {
  std::vector<std::size_t> axes = extents_from(text, what);
  if (axes.size() > 3) {
    fail<UsageError>("{} has {} coordinates; give one, two or three", what, axes.size());
  }
  axes.resize(3, 0);
  return {axes[0], axes[1], axes[2]};
}

std::string describe(const Size& position) {
  return fmt::format("({}, {}, {})", position.x, position.y, position.z);
}

void check_inside(const Size& position, const Size& extent, std::string_view what,
                  std::string_view whole) {
  if (position.x >= extent.x || position.y >= extent.y || position.z >= extent.z) {
    fail<UsageError>("{} {} is outside {} {}x{}x{}; coordinates count from 0", what,
                     describe(position), whole, extent.x, extent.y, extent.z);
  }
}

Size in_grid(const Size& thread, const Size& group, const Size& size) {
  return {group.x * size.x + thread.x, group.y * size.y + thread.y, group.z * size.z + thread.z};
}

/// The first thread that the launch's first finding names, errors coming before warnings.
std::optional<Size> thread_at_fault(const PreparedLaunch& prepared) {
  std::vector<Finding> findings;
  try {
    findings = prepared.run().findings;
  } catch (const KernelFault& fault) {
    findings = fault.findings();
  }
  const std::regex actor(
      R"(thread \(?([0-9, ]+)\)? \(SIMD group \d+, lane \d+\) of threadgroup \(?(\d+(, \d+)*))");
  for (const Finding& finding : findings) {
    if (std::smatch match; std::regex_search(finding.message, match, actor)) {
      return in_grid(position_from(match[1], "a thread"), position_from(match[2], "a threadgroup"),
                     prepared.launch().threadgroup);
    }
  }
  return std::nullopt;
}

Size thread_of(const DebugFlags& flags, const PreparedLaunch& prepared) {
  const Launch& launch = prepared.launch();
  const Size& size = launch.threadgroup;
  const Size grid =
      launch.grid != Launch::kUnset ? launch.grid : in_grid({0, 0, 0}, launch.groups, size);
  Size thread = position_from(flags.thread.value_or("0"), "--thread");
  if (flags.group) {
    const Size group = position_from(*flags.group, "--group");
    check_inside(thread, size, "thread", "a threadgroup of");
    check_inside(group, grid, "threadgroup", "a grid of");
    thread = in_grid(thread, group, size);
  }
  check_inside(thread, grid, "thread", "a grid of");
  if (!flags.thread && !flags.group) {
    const std::optional<Size> at_fault = thread_at_fault(prepared);
    thread = at_fault.value_or(thread);
    fmt::print(stderr, "anymetal: {}\n",
               at_fault ? "following the thread of the first finding; `continue` runs up to it"
                        : "no thread has a finding; --thread chooses one to follow");
  }
  return thread;
}

/// The debugger runs this same command, which then finds the session in its environment.
std::vector<std::string> debugger_words(const DebugFlags& flags) {
  const std::string debugger = debugger_of(flags);
  const bool is_lldb = fs::path(debugger).filename().string().find("lldb") != std::string::npos;
  std::vector<std::string> commands = {"set print thread-events off", "set debuginfod enabled off",
                                       "skip -rfunction ^anymetal::", "run"};
  if (is_lldb) {
    commands = {"settings set plugin.jit-loader.gdb.enable on",
                "settings set target.disable-aslr false",
                "settings set target.preload-symbols false",
                "settings set target.process.optimization-warnings false",
                "settings set target.process.thread.step-avoid-regexp ^anymetal::",
                "process launch"};
  }
  std::ranges::copy(flags.commands, std::back_inserter(commands));
  std::vector<std::string> words = {debugger};
  if (!is_lldb) {
    words.emplace_back("-quiet");
  }
  if (flags.is_batch && is_lldb) {
    // Its own batch mode takes a trap for a crash, and runs no more commands.
    words.insert(words.end(), {"-O", "settings set auto-confirm true"});
    commands.emplace_back("quit");
  } else if (flags.is_batch) {
    words.emplace_back("-batch");
  }
  for (const std::string& command : commands) {
    words.insert(words.end(), {is_lldb ? "-o" : "-ex", command});
  }
  words.insert(words.end(), {is_lldb ? "--" : "--args", own_path().string()});
  std::ranges::copy(typed_words(), std::back_inserter(words));
  return words;
}

void debug(const DebugFlags& flags, Output& output) {
  if (output.is_json()) {
    fail<UsageError>("a debugger prints no JSON; leave out --json");
  }
  LaunchDescription description = flags.launch.description();
  if (description.draw) {
    fail<UsageError>("debug follows a thread of a kernel, not a draw");
  }
  description.device = "sanitize";
  if (description.is_archive_only) {
    fail<UsageError>("debug compiles the kernel anew; leave out --archive-only and the digest");
  }
  if (std::getenv(kDebugSessionVariable) != nullptr) {
    description.device_options.time_limit = 0;  // It would run on at a breakpoint.
    const PreparedLaunch prepared(description, output);
    output.warnings(prepared.run().findings);
    prepared.save_outputs(output);
    return;
  }
  Output unheard(true);  // Warnings come once, under the debugger.
  const PreparedLaunch prepared(description, unheard);
  const std::vector<std::string> words = debugger_words(flags);
  const Size thread = thread_of(flags, prepared);
  const std::string& kernel = prepared.kernel().name();
  fmt::print(stderr, "anymetal: debugging thread {} of the grid of {}\n", describe(thread), kernel);
  setenv(kDebugSessionVariable,
         fmt::format("{} {} {} {}", thread.x, thread.y, thread.z, kernel).c_str(), 1);
  replace_process(words);
}

}  // namespace

Action define_debug(CLI::App& command) {
  const auto flags = std::make_shared<DebugFlags>();
  flags->launch.add_to(command);
  add_single(command, "--thread", "X[,Y[,Z]]", flags->thread,
             "Its position in the grid; by default that of the first finding");
  add_single(command, "--group", "X[,Y[,Z]]", flags->group,
             "A threadgroup, within which --thread then counts, as findings do");
  add_single(command, "--debugger", "PROGRAM", flags->debugger, "By default gdb, else lldb");
  add_repeated(command, "--ex", "COMMAND", flags->commands,
               "For the debugger, once the thread has stopped at the kernel's start");
  command.add_flag("--batch", flags->is_batch, "Leave the debugger after those commands");
  return [flags](Output& output) { debug(*flags, output); };
}

}  // namespace anymetal::cli
