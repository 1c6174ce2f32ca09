#include <memory>

#include "cli/child.h"
#include "cli/command.h"
#include "cli/installation.h"
#include "cli/launch/prepared_launch.h"
#include "support/fail.h"
#include "support/files/files.h"

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

struct CaptureFlags {
  std::vector<std::string> program;
  std::string folder = "capture";
  std::string kernel = "*";
  std::uint32_t dispatch = 1;
  bool finding = false;
  bool strict = false;
  bool list = false;

  /// As runtime/capture/capture.cpp names it.
  const char* choice() const {
    if (finding) {
      return strict ? "finding" : "error";
    }
    return list ? "list" : "nth";
  }
};

/// The process that captures claims the folder by making it.
void clear_the_way(const fs::path& folder) {
  std::error_code error;
  if (fs::is_directory(fs::symlink_status(folder)) && fs::is_empty(folder)) {
    fs::remove(folder, error);
  }
  if (fs::exists(fs::symlink_status(folder))) {
    fail("{} exists; remove it, or name another folder with -o", folder.string());
  }
  check_writable(folder.has_filename() ? folder : folder.parent_path());
}

[[noreturn]] void report_nothing(const CaptureFlags& flags) {
  const std::string among =
      flags.kernel == "*" ? "" : fmt::format(" of a kernel that matches '{}'", flags.kernel);
  if (flags.finding) {
    fail("nothing was captured: no dispatch{} had {} of its own and could be saved", among,
         flags.strict ? "a finding" : "an error");
  }
  fail("nothing was captured: there was no dispatch {}{} that could be saved; --list shows them",
       flags.dispatch, among);
}

void capture(const CaptureFlags& flags, Output& output) {
  if (!flags.list) {
    clear_the_way(flags.folder);
  }
  const Json settings = {{"choice", flags.choice()},
                         {"folder", fs::absolute(flags.folder).string()},
                         {"kernel", flags.kernel},
                         {"dispatch", flags.dispatch}};
  Child child = {.words = flags.program,
                 .environment = {{"ANYMETAL_CAPTURE_SESSION", settings.dump()}},
                 .prints_to_stderr = output.is_json()};
  if (flags.finding) {
    child.words.insert(child.words.begin(), {own_path().string(), "sanitize", "--"});
  }
  const ChildExit exit = run_child(child);
  output["exit_status"] = exit.status;
  const fs::path launch = fs::path(flags.folder) / "launch.json";
  const bool is_saved = !flags.list && fs::exists(launch);
  // A program that fails is a usual reason to capture.
  if (exit.status != 0 && !flags.finding && is_saved) {
    output.warnings({{.kind = "program", .severity = Severity::Warning, .message = exit.failure}});
  } else if (exit.status != 0 && !flags.finding) {
    output.error(Error(exit.failure));
  }
  if (is_saved) {
    const std::string kernel = Json::parse(read_file(launch)).at("kernel");
    output["launch"] = launch.string();
    output["kernel"] = kernel;
    output.line("captured {} as {}, for `anymetal run`, `bench` or `debug`", kernel,
                launch.string());
  } else if (!flags.list) {
    report_nothing(flags);
  }
}

}  // namespace

Action define_capture(CLI::App& command) {
  const auto flags = std::make_shared<CaptureFlags>();
  command.add_option("program", flags->program, "After --, the program and its arguments")
      ->required();
  command.add_option("-o,--output", flags->folder, "A new folder; by default capture")
      ->type_name("FOLDER");
  command.add_option("--kernel", flags->kernel, "Count only these kernels; * and ? are wild")
      ->type_name("PATTERN");
  CLI::Option* dispatch =
      command
          .add_option("--dispatch", flags->dispatch, "Which of them, from 1; by default the first")
          ->type_name("N")
          ->check(CLI::Range(1U, UINT32_MAX));
  CLI::Option* finding = command
                             .add_flag("--finding", flags->finding,
                                       "Or the first in which the sanitizer finds an error")
                             ->excludes(dispatch);
  command.add_flag("--strict", flags->strict, "Or a warning")->needs(finding);
  command.add_flag("--list", flags->list, "Only print the dispatches with their numbers")
      ->excludes(dispatch, finding);
  return [flags](Output& output) { capture(*flags, output); };
}

}  // namespace anymetal::cli
