#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <memory>

#include "cli/check/report.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/launch/prepared_launch.h"
#include "cli/reports/sarif.h"
#include "support/fail.h"
#include "support/process/processors.h"

namespace anymetal::cli {
namespace {

struct CheckFlags {
  SurveyOptions survey;
  CheckOptions check;
  ReportOptions report;
  CompileFlags compile;
  std::vector<std::string> prelude;
  std::vector<std::string> constants;
  std::optional<std::string> project_file;
};

/// A name that matches nothing would pass in silence.
void refuse_unused(const CheckOptions& options, const std::vector<Outcome>& outcomes) {
  const auto is_used = [&](auto used, const std::string& name) {
    return std::ranges::any_of(outcomes, [&](const Outcome& outcome) {
      const bool is_unknown =
          outcome.role == Outcome::Role::Whole && !outcome.verdict.refusal.empty();
      return is_unknown || (outcome.verdict.*used).contains(name);
    });
  };
  for (const std::string& pattern : options.patterns) {
    if (!is_used(&Verdict::used_patterns, pattern)) {
      if (outcomes.size() == 1 && pattern.find_first_of("*?[") == std::string::npos &&
          outcomes.front().source.is_plain) {
        outcomes.front().source.load().check(pattern);  // Its error offers near names.
      }
      fail<CompileError>("no kernel matches '{}'", pattern);
    }
  }
  for (const auto& [key, value] : options.constants.items()) {
    if (!is_used(&Verdict::used_constants, key)) {
      fail<BindingError>("no file declares the function constant '{}'", key);
    }
  }
}

void check(CheckFlags& flags, Output& output) {
  const auto start = std::chrono::steady_clock::now();
  std::ranges::for_each(flags.check.devices, check_device_name);
  assign_literals(flags.check.constants, flags.constants, "--constant");
  arguments_from(flags.check.constants);
  flags.check.wants_signatures = output.is_json();
  flags.survey.settings = flags.compile.settings();
  flags.survey.settings.prelude = {flags.prelude.begin(), flags.prelude.end()};
  if (flags.survey.paths.empty()) {
    flags.survey.paths = {"."};
  }
  if (flags.report.sarif) {
    check_writable(*flags.report.sarif);
  }
  ProjectFiles projects;
  Survey found;
  try {
    projects = ProjectFiles::from(flags.project_file);
    found = survey(flags.survey, projects);
  } catch (const Error& error) {
    // The log of an earlier run would stand for this one.
    const std::string file = flags.project_file.value_or(std::string(kProjectFileName));
    if (const TalliedFinding fault = {{"error", Severity::Error, error.what()}, 1};
        flags.report.sarif) {
      write_sarif(*flags.report.sarif, std::span(&fault, 1), std::span(&file, 1), false);
    }
    throw;
  }
  // For a whole project it would bury the errors.
  flags.report.adviser.default_to(!found.has_folder);
  flags.check.advises = flags.report.adviser.is_on();
  const std::vector<Outcome> outcomes =
      check_project(found, flags.check, flags.survey.threads, !output.is_json());
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  report(found, outcomes, flags.check, flags.report, time.count(), output);
  if (outcomes.empty() && found.skipped.empty() && found.unreadable.empty()) {
    fail("there is no Metal source in {}, but for what is ignored or excluded",
         fmt::join(flags.survey.paths, ", "));
  }
  if (found.unreadable.empty()) {
    refuse_unused(flags.check, outcomes);
  }
}

}  // namespace

Action define_check(CLI::App& command) {
  const auto flags = std::make_shared<CheckFlags>();
  flags->survey.threads = usable_processors();
  command
      .add_option("PATH", flags->survey.paths,
                  "Folders, .metal files, hosts' files, archives, Apple's libraries, or - for "
                  "standard input; by default the working directory")
      ->type_name("")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  add_repeated(command, "--device", "NAME", flags->check.devices,
               "Go on to machine code for this device, which need not be present");
  add_repeated(command, "--kernel", "PATTERN", flags->check.patterns,
               "Only these; * and ? are wild");
  add_repeated(command, "--constant", "NAME=VALUE", flags->constants,
               "Set a function constant; the others stay unknown values");
  command.add_flag("--declarations", flags->check.wants_types,
                   "Print C++ structs with the layout of the kernels' own");
  flags->compile.add_to(command);
  add_repeated(command, "--include", "FILE", flags->prelude,
               "Also -include; put this before each source");
  command.add_flag("--Werror", flags->report.fails_on_warnings,
                   "Also -Werror; warnings and advice are errors");
  command.add_flag("--no-skips", flags->report.fails_on_skips, "What would be skipped is an error");
  command
      .add_option("-j,--jobs", flags->survey.threads,
                  "Threads to compile on; by default one for each core")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""));
  add_single(command, "--sarif", "FILE", flags->report.sarif,
             "Also write the findings for code scanning");
  add_single(command, "--config", "FILE", flags->project_file,
             "In place of the nearest anymetal.toml");
  command.add_option("--stdin-name", flags->survey.stdin_name, "Take standard input for this file")
      ->type_name("PATH");
  flags->report.adviser.add_to(command);
  return [flags](Output& output) { check(*flags, output); };
}

}  // namespace anymetal::cli
