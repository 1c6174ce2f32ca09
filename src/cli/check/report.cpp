#include "cli/check/report.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "anymetal/layout.h"
#include "cli/reports/sarif.h"

namespace anymetal::cli {
namespace {

using Role = Outcome::Role;

/// A source that lacks a header has an error on nearly every line. The findings stay whole.
Failure shortened(Failure failure) {
  constexpr std::size_t kShown = 3;
  if (failure.findings.size() > kShown + 1 && !failure.findings[kShown].locations.empty()) {
    const std::string next = format_location(failure.findings[kShown].locations.front());
    const std::size_t end = failure.message.find(fmt::format("\n{}: error: ", next));
    failure.message = fmt::format("{}\n{}: and {} more errors", failure.message.substr(0, end),
                                  next, failure.findings.size() - kShown);
  }
  return failure;
}

class Report {
 public:
  Report(const CheckOptions& check, const ReportOptions& options, Output& output)
      : check_(check), options_(options), adviser_(options.adviser), output_(output) {
    output_["files"] = Json::array();
    output_["headers"] = Json::array();
    output_["skipped"] = Json::array();
  }

  void add_unreadable(const std::string& file, const std::string& message) {
    add(Failure{"Error", message}, file);
    output_["files"].push_back({{"file", file}, {"ok", false}});
  }

  void list(const Outcome& outcome) {
    const Source& source = outcome.source;
    const Verdict& verdict = outcome.verdict;
    if (outcome.role == Role::Header) {
      line(fmt::format("{}: checked where it is included", source.name));
    } else if (verdict.refusal.empty()) {
      line(fmt::format(
          "{}: {} compiled{}{}{}{}", source.name, count_of(verdict.compiled, "kernel"),
          source.has_inferred_std ? " as " + *source.settings.std : "",
          check_.devices.empty() ? "" : " for ", fmt::join(check_.devices, " and "),
          verdict.failures.empty() ? "" : fmt::format(", {} failed", verdict.failures.size())));
    }
  }

  void add(const Outcome& outcome) {
    const Source& source = outcome.source;
    const Verdict& verdict = outcome.verdict;
    const std::string file = source.pieces.front().file;
    if (outcome.role == Role::Header) {
      output_["headers"].push_back(file);
    }
    if (outcome.role != Role::Whole) {
      return;
    }
    ++sources_;
    inferred_dirs_.insert(source.inferred_dirs.begin(), source.inferred_dirs.end());
    Json entry = {{"file", file}, {"ok", false}, {"source", source.name}};
    if (!verdict.refusal.empty()) {
      const bool lacks_names = source.is_found && misses_names(verdict.refusal.front());
      add(lacks_names ? shortened(verdict.refusal.front()) : verdict.refusal.front(), file);
      may_want_project_file_ |= lacks_names;
      output_["files"].push_back(entry);
      return;
    }
    const std::size_t errors_before = errors_;
    warn(verdict.warnings);
    std::vector<std::string> failed;
    for (const KernelFailure& each : verdict.failures) {
      failed.push_back(each.kernel);
      add(each.failure, file);
    }
    warn(adviser_.what_is_new(verdict.advice, output_));
    kernels_ += verdict.compiled;
    types_.insert(types_.end(), outcome.types.begin(), outcome.types.end());
    entry["ok"] = failed.empty() && errors_ == errors_before;
    entry["kernels"] = Json::parse(verdict.signatures);
    entry["failed"] = failed;
    output_["files"].push_back(std::move(entry));
  }

  void add(const Skipped& skipped) {
    const std::string text =
        fmt::format("{}: skipped: {}", format_location(skipped.place), skipped.reason);
    if (options_.fails_on_skips) {
      const Finding error = {
          "skipped", Severity::Error, "not checked: " + skipped.reason, {skipped.place}};
      add(Failure{"Error", text_of(error) + " [--no-skips]", {error}}, "");
    } else if (told_.insert(text).second) {
      line(text);
      output_["skipped"].push_back(
          {{"location", to_json(skipped.place)}, {"reason", skipped.reason}});
      findings_.push_back(
          {{"skipped", Severity::Warning, "not checked: " + skipped.reason, {skipped.place}}, 1});
    }
  }

  void sum_up(double seconds) {
    if (!inferred_dirs_.empty()) {
      line(fmt::format("Headers were also looked for in {}", fmt::join(inferred_dirs_, ", ")));
    }
    if (may_want_project_file_) {
      line(
          "If a source needs macros, folders or other files, say so in anymetal.toml; "
          "'anymetal init' drafts one");
    }
    line(fmt::format("Compiled {} of {} in {}: {}, {}, {} skipped", count_of(kernels_, "kernel"),
                     count_of(sources_, "source"), format_seconds(seconds),
                     count_of(errors_, "error"), count_of(warnings_, "warning"),
                     output_["skipped"].size()));
  }

  void finish(const std::string& first_file) {
    if (check_.wants_types) {
      output_["declarations"] = cpp_declarations(types_);
      output_.line("{}", cpp_declarations(types_));
    }
    if (options_.sarif) {
      write_sarif(*options_.sarif, findings_, std::span(&first_file, 1), true);
    }
  }

 private:
  /// Declarations are printed alone, so that they can go into a header.
  void line(const std::string& text) {
    if (!check_.wants_types) {
      output_.line("{}", text);
    }
  }

  /// The instances of a template tend to fail alike, as do the users of a header.
  void add(const Failure& failure, const std::string& file) {
    if (!told_.insert(failure.message).second) {
      return;
    }
    output_.error(failure);
    const std::vector<Finding> whole = {{"error", Severity::Error, failure.message}};
    for (Finding finding : failure.findings.empty() ? whole : failure.findings) {
      if (finding.locations.empty()) {
        finding.locations = {{file}};
      }
      findings_.push_back({std::move(finding), 1});
      ++errors_;
    }
  }

  void warn(const std::vector<Finding>& warnings) {
    for (Finding warning : warnings) {
      if (options_.fails_on_warnings) {
        warning.severity = Severity::Error;
        add(Failure{"CompileError", text_of(warning) + " [-Werror]", {warning}}, "");
      } else if (told_.insert(text_of(warning)).second) {
        output_.warnings({warning});
        findings_.push_back({warning, 1});
        ++warnings_;
      }
    }
  }

  const CheckOptions& check_;
  const ReportOptions& options_;
  Adviser adviser_;
  Output& output_;
  std::set<std::string> told_;
  std::vector<TalliedFinding> findings_;
  std::vector<Type> types_;
  std::set<std::string> inferred_dirs_;
  bool may_want_project_file_ = false;
  std::size_t sources_ = 0;
  std::size_t kernels_ = 0;
  std::size_t errors_ = 0;
  std::size_t warnings_ = 0;
};

}  // namespace

void report(const Survey& survey, std::span<const Outcome> outcomes, const CheckOptions& check,
            const ReportOptions& options, double seconds, Output& output) {
  Report report(check, options, output);
  // The list comes first, so that it buries no error.
  for (const Outcome& outcome : outcomes) {
    report.list(outcome);
  }
  for (const auto& [file, message] : survey.unreadable) {
    report.add_unreadable(file, message);
  }
  for (const Outcome& outcome : outcomes) {
    report.add(outcome);
  }
  for (const Skipped& skipped : survey.skipped) {
    report.add(skipped);
  }
  if (survey.has_folder || !survey.skipped.empty()) {
    report.sum_up(seconds);
  }
  report.finish(outcomes.empty() ? "." : outcomes.front().source.pieces.front().file.string());
}

}  // namespace anymetal::cli
