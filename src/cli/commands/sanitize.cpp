#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <memory>

#include "cli/child.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/launch/prepared_launch.h"
#include "cli/reports/line_flags.h"
#include "cli/reports/page.h"
#include "cli/reports/sarif.h"
#include "cli/reports/shared_trace.h"
#include "cli/reports/suppressions.h"
#include "support/fail.h"
#include "support/files/files.h"

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

struct SanitizeFlags {
  std::vector<std::string> program;
  std::vector<std::string> suppressions;
  std::optional<std::string> sarif;
  std::optional<std::string> lcov;
  LineFlags lines;
  std::optional<std::uint32_t> simd_width;
  std::optional<std::uint32_t> schedule_seed;
  std::optional<double> time_limit;
  bool non_finite = false;
  bool cpu_tilings = false;
  bool strict = false;
};

/// The file to which the program's processes append their findings; see
/// runtime/observing/sanitizer_session.h.
class FindingLog {
 public:
  FindingLog(const Suppressions& suppressions, bool prints)
      : path_(fs::absolute(fs::temp_directory_path()) / "anymetal-sanitize-XXXXXX"),
        suppressions_(suppressions),
        prints_(prints) {
    const int file = mkstemp(path_.data());
    if (file < 0) {
      fail("cannot create '{}': {}", path_, std::strerror(errno));
    }
    close(file);
    stream_.open(path_);
  }
  FindingLog(const FindingLog&) = delete;
  FindingLog& operator=(const FindingLog&) = delete;
  ~FindingLog() { unlink(path_.c_str()); }

  const std::string& path() const { return path_; }
  const std::vector<TalliedFinding>& findings() const { return findings_; }
  std::vector<LineCost> lines() const { return merge_lines(lines_); }
  bool was_joined() const { return was_joined_; }

  /// Takes in the lines that have been completed since the last call.
  void read() {
    for (std::string part; std::getline(stream_, part);) {
      line_ += part;
      if (!stream_.eof()) {
        add(Json::parse(std::exchange(line_, {}), nullptr, false));
      }
    }
    stream_.clear();
  }

 private:
  void add(const Json& entry) {
    was_joined_ = true;
    if (entry.contains("lines")) {
      std::ranges::move(lines_from_json(entry["lines"].dump()), std::back_inserter(lines_));
    }
    if (!entry.contains("identity")) {
      return;
    }
    const auto [index, is_new] = indices_.try_emplace(entry["identity"], findings_.size());
    if (is_new) {
      Finding finding{.kind = entry.at("kind"),
                      .severity = entry.at("is_error") ? Severity::Error : Severity::Warning,
                      .message = entry.at("message")};
      for (const Json& at : entry.at("locations")) {
        finding.locations.push_back({at.at(0), at.at(1), at.at(2)});
      }
      findings_.push_back({.finding = finding,
                           .is_suppressed = suppressions_.match(finding),
                           .directory = entry.value("directory", "")});
      if (prints_ && !findings_.back().is_suppressed) {
        print(finding);
      }
    }
    ++findings_[index->second].count;
  }

  static void print(const Finding& finding) {
    const auto& all = finding.locations;
    fmt::print(
        stderr, "{}: {}: {}: {}\n",
        all.empty() ? "anymetal" : fmt::format("{}:{}:{}", all[0].file, all[0].line, all[0].column),
        finding.severity == Severity::Error ? "error" : "warning", finding.kind, finding.message);
  }

  std::string path_;
  const Suppressions& suppressions_;
  bool prints_;
  std::ifstream stream_;
  std::string line_;
  bool was_joined_ = false;
  std::vector<TalliedFinding> findings_;
  std::vector<LineCost> lines_;
  std::map<std::string, std::size_t> indices_;
};

Json settings_of(const SanitizeFlags& flags, const FindingLog& log) {
  Json settings = {{"log", log.path()}};
  const auto set = [&](const char* key, const auto& value) {
    if (value) {
      settings[key] = *value;
    }
  };
  set("simd_width", flags.simd_width);
  set("schedule_seed", flags.schedule_seed);
  set("time_limit", flags.time_limit);
  if (flags.non_finite) {
    settings["report_non_finite"] = true;
  }
  if (flags.cpu_tilings) {
    settings["cpu_tilings"] = true;
  }
  if (flags.lcov || flags.lines.needs_counts()) {
    settings["count_lines"] = true;
  }
  return settings;
}

void summarize(const SanitizeFlags& flags, const FindingLog& log, Output& output) {
  std::size_t errors = 0;
  std::size_t warnings = 0;
  std::size_t suppressed = 0;
  output["findings"] = Json::array();
  for (const auto& [finding, count, is_suppressed, directory] : log.findings()) {
    ++(is_suppressed ? suppressed : (finding.severity == Severity::Error ? errors : warnings));
    if (!is_suppressed) {
      output["findings"].push_back(to_json(finding));
      output["findings"].back()["count"] = count;
    }
  }
  output["suppressed"] = suppressed;
  const std::string summary = fmt::format(
      "the sanitizer found {} and {}{}", count_of(errors, "error"), count_of(warnings, "warning"),
      suppressed > 0 ? fmt::format(", and suppressed {}", suppressed) : "");
  if (!log.was_joined()) {
    const std::string message =
        fmt::format("'{}' opened no anymetal device: nothing was checked", flags.program.front());
    if (flags.strict) {
      output.error(Error(message));
    } else {
      output.warnings({{.kind = "unused", .severity = Severity::Warning, .message = message}});
    }
  } else if (errors > 0 || (flags.strict && warnings > 0)) {
    output.error(KernelFault(summary));
  } else if (!output.is_json()) {
    fmt::print(stderr, "anymetal: {}\n", summary);
  }
}

void write_html(const SanitizeFlags& flags, const FindingLog& log, const SharedTrace& trace,
                const ChildExit& exit) {
  Page page = {.command = "sanitize",
               .program = flags.program,
               .notes = {"Times are the sanitizer's, which runs one thread at a time."},
               .lines = log.lines()};
  if (exit.status != 0) {
    page.notes.push_back(exit.failure + ".");
  }
  if (!log.was_joined()) {
    page.notes.emplace_back("It opened no anymetal device: nothing was checked.");
  }
  std::ranges::remove_copy_if(log.findings(), std::back_inserter(page.findings),
                              &TalliedFinding::is_suppressed);
  if (const std::size_t suppressed = log.findings().size() - page.findings.size()) {
    page.notes.push_back(fmt::format("Suppressed: {}.", count_of(suppressed, "finding")));
  }
  read_trace(trace.path(), [&](const TraceEvent& event) { page.see(event); });
  write_page(*flags.lines.html, page);
}

void sanitize(const SanitizeFlags& flags, Output& output) {
  Suppressions suppressions;
  for (const std::string& path : flags.suppressions) {
    suppressions.read(path);
  }
  for (const std::optional<std::string>& path : {flags.sarif, flags.lcov, flags.lines.html}) {
    if (path) {
      check_writable(*path);
    }
  }
  std::optional<SharedTrace> trace;
  if (flags.lines.html) {
    setenv("ANYMETAL_TRACE", trace.emplace().path().c_str(), 1);
  }
  FindingLog log(suppressions, !output.is_json());
  const ChildExit exit =
      run_child({.words = flags.program,
                 .environment = {{"ANYMETAL_DEVICE", "sanitize"},
                                 {"ANYMETAL_SANITIZER_SESSION", settings_of(flags, log).dump()}},
                 .prints_to_stderr = output.is_json(),
                 .meanwhile = [&] { log.read(); }});
  log.read();
  output["exit_status"] = exit.status;
  if (exit.status != 0) {
    output.error(Error(exit.failure));
  }
  flags.lines.report(log.lines(), output);
  summarize(flags, log, output);
  if (flags.lcov) {
    replace_file(*flags.lcov, std::array<std::string_view, 1>{to_lcov(log.lines())});
  }
  if (trace) {
    write_html(flags, log, *trace, exit);
  }
  if (flags.sarif) {
    write_sarif(*flags.sarif, log.findings(), flags.program, log.was_joined() && exit.status == 0);
  }
}

}  // namespace

Action define_sanitize(CLI::App& command) {
  const auto flags = std::make_shared<SanitizeFlags>();
  command.add_option("program", flags->program, "After --, the program and its arguments")
      ->required();
  command.add_option("--simd-width", flags->simd_width, "Lanes of a SIMD group")
      ->check(CLI::IsMember({4, 8, 16, 32, 64}));
  command.add_option("--schedule-seed", flags->schedule_seed,
                     "Shuffle threadgroups and SIMD groups, unless it is 0");
  command.add_option("--time-limit", flags->time_limit, "Stop a dispatch after so many seconds")
      ->check(CLI::NonNegativeNumber);
  command.add_flag("--non-finite", flags->non_finite,
                   "Report the first NaN, infinity or half overflow");
  command.add_flag("--cpu-tilings", flags->cpu_tilings,
                   "Check the kernels that arrays and nn choose on cpu, not those for GPUs");
  command.add_flag("--strict", flags->strict, "Fail on warnings too");
  add_repeated(command, "--suppressions", "FILE", flags->suppressions,
               "Accept the findings that lines of KIND:PATTERN name");
  add_single(command, "--sarif", "FILE", flags->sarif, "Write the findings as SARIF too");
  add_single(command, "--lcov", "FILE", flags->lcov,
             "Write the coverage of lines, in lcov's format");
  flags->lines.add_to(command);
  return [flags](Output& output) { sanitize(*flags, output); };
}

}  // namespace anymetal::cli
