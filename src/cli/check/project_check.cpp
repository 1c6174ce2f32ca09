#include "cli/check/project_check.h"

#include <algorithm>
#include <map>
#include <set>

#include "cli/check/crew.h"
#include "support/error_kinds.h"
#include "support/files/files.h"

namespace anymetal::cli {
namespace {

using Role = Outcome::Role;

Error error_of(const Failure& failure) { return Error(failure.message, failure.findings); }

/// Also if a header is missing that only Apple's frameworks have.
bool cannot_be_here(const Failure& failure) {
  const auto frameworks = {"'CoreImage/", "'MetalPerformanceShaders/", "'RealityKit/", "'SceneKit/",
                           "'SwiftUI/"};
  return is_unsupported(error_of(failure)) ||
         (!failure.findings.empty() && std::ranges::any_of(frameworks, [&](const char* start) {
           return failure.findings[0].message.starts_with(start);
         }));
}

class Rounds {
 public:
  Rounds(Survey& survey, const CheckOptions& options) : survey_(survey), options_(options) {
    for (Source& source : std::exchange(survey.sources, {})) {
      paths_.push_back(source.is_file ? real_path(source.pieces.front().file).string() : "");
      outcomes_.push_back({.source = std::move(source)});
    }
  }

  std::vector<Outcome> run(unsigned threads, bool shows_progress) && {
    for (std::vector<std::size_t> round = roots(); !round.empty();) {
      std::vector<SourceCheck> checks;
      for (const std::size_t i : round) {
        std::vector<const Source*> others;
        for (const std::size_t other : outcomes_[i].linked) {
          others.push_back(&outcomes_[other].source);
        }
        checks.emplace_back(outcomes_[i].source, std::move(others), options_);
      }
      run_checks(checks, threads, shows_progress);
      for (std::size_t k = 0; k < round.size(); ++k) {
        Outcome& outcome = outcomes_[round[k]];
        outcome.role = Role::Whole;
        outcome.verdict = checks[k].verdict();
        outcome.types = checks[k].types();
      }
      std::vector<std::size_t> again;
      for (const std::size_t i : round) {
        if (raise(outcomes_[i]) || link(i)) {
          again.push_back(i);
        }
      }
      round = again.empty() ? roots() : again;
    }
    std::ranges::for_each(outcomes_, [&](Outcome& outcome) { excuse(outcome); });
    const Inclusions reached = included();
    for (const std::string& header : survey_.headers) {
      if (!reached.contains({real_path(header), ""})) {
        survey_.skipped.push_back(
            {{header}, "it has MSL outside any string, and no source includes it"});
      }
    }
    return std::move(outcomes_);
  }

 private:
  /// Real paths, each with the table of its includer and with none. A file that a table matches
  /// must be compiled with that table's settings, by itself if no other source does that.
  using Inclusions = std::set<std::pair<std::string, std::string>>;

  static void add(Inclusions& to, const std::string& path, const Source& includer) {
    to.insert({{path, ""}, {path, includer.table}});
  }

  /// A source that failed, and is to be mended first, counts as including all that it may.
  Inclusions included() const {
    Inclusions all;
    for (const Outcome& outcome : outcomes_) {
      for (const std::string& path : outcome.verdict.included) {
        add(all, path, outcome.source);
      }
      for (const auto& [path, file] : outcome.source.headers) {
        if (!outcome.verdict.refusal.empty() && !is_excused(outcome)) {
          add(all, path, outcome.source);
        }
      }
    }
    return all;
  }

  /// Of the sources that are not checked in any way yet, those that none of the others includes.
  std::vector<std::size_t> roots() const {
    const Inclusions reached = included();
    std::vector<std::size_t> waiting;
    Inclusions wanted;
    for (std::size_t i = 0; i < outcomes_.size(); ++i) {
      const Source& source = outcomes_[i].source;
      if (outcomes_[i].role == Role::Header && !reached.contains({paths_[i], source.table})) {
        waiting.push_back(i);
        for (const auto& [path, file] : source.headers) {
          if (path != paths_[i]) {
            add(wanted, path, source);
          }
        }
      }
    }
    std::vector<std::size_t> roots = waiting;
    std::erase_if(roots, [&](std::size_t i) {
      return wanted.contains({paths_[i], outcomes_[i].source.table});
    });
    return roots.empty() ? waiting : roots;
  }

  static bool raise(Outcome& outcome) {
    bool has_raised = false;
    for (const Failure* failure : outcome.verdict.all_failures()) {
      for (const Finding& finding : failure->findings) {
        has_raised |= outcome.source.raise_std(finding);
      }
    }
    return has_raised;
  }

  /// Files that are named together are linked. Of those that are found, only the ones that define
  /// a missing name are, since a project may build several libraries.
  bool link(std::size_t index) {
    Outcome& outcome = outcomes_[index];
    std::vector<Finding> undefined;
    for (const KernelFailure& each : outcome.verdict.failures) {
      if (lacks_only_symbols(error_of(each.failure))) {
        undefined.insert(undefined.end(), each.failure.findings.begin(),
                         each.failure.findings.end());
      }
    }
    const std::size_t before = outcome.linked.size();
    std::set<std::string_view> paths = {"", paths_[index]};
    for (const std::size_t other : outcome.linked) {
      paths.insert(paths_[other]);
    }
    for (std::size_t i = 0; i < outcomes_.size() && !undefined.empty() && !paths_[index].empty();
         ++i) {
      const Outcome& other = outcomes_[i];
      if (other.role == Role::Whole && other.verdict.refusal.empty() &&
          (!other.source.is_found || other.source.may_define(undefined)) &&
          paths.insert(paths_[i]).second) {
        outcome.linked.push_back(i);
      }
    }
    return outcome.linked.size() > before;
  }

  static bool is_excused(const Outcome& outcome) {
    const std::vector<Failure>& refusal = outcome.verdict.refusal;
    const Doubt doubt = outcome.source.doubt;
    return !refusal.empty() && refusal[0].type == "CompileError" &&
           (doubt == Doubt::Any || (doubt == Doubt::MissingNames && misses_names(refusal[0])));
  }

  /// Moves what is no fault of the project's from the failures to what was skipped.
  void excuse(Outcome& outcome) {
    const Source& source = outcome.source;
    const auto skip = [&](const Failure& failure, std::string_view reason) {
      const Finding first =
          failure.findings.empty() ? Finding{.message = failure.message} : failure.findings[0];
      survey_.skipped.push_back(
          {first.locations.empty() ? SourceLocation{source.name} : first.locations[0],
           fmt::format("{}: {}", reason, first.message)});
    };
    if (is_excused(outcome)) {
      outcome.role = Role::Skipped;
      skip(outcome.verdict.refusal[0], source.reason_to_doubt + ", and alone it fails");
    } else if (source.is_found && !outcome.verdict.refusal.empty() &&
               cannot_be_here(outcome.verdict.refusal[0])) {
      outcome.role = Role::Skipped;
      skip(outcome.verdict.refusal[0], source.name + " cannot be compiled here");
    }
    std::erase_if(outcome.verdict.failures, [&](const KernelFailure& each) {
      const bool is_skipped =
          (source.is_found && cannot_be_here(each.failure)) ||
          (source.doubt != Doubt::None && lacks_only_symbols(error_of(each.failure)));
      if (is_skipped) {
        skip(each.failure, fmt::format("'{}' cannot be compiled here", each.kernel));
      }
      return is_skipped;
    });
  }

  Survey& survey_;
  const CheckOptions& options_;
  std::vector<Outcome> outcomes_;
  std::vector<std::string> paths_;  ///< The real path of each that is one file; else empty.
};

}  // namespace

std::vector<Outcome> check_project(Survey& survey, const CheckOptions& options, unsigned threads,
                                   bool shows_progress) {
  return Rounds(survey, options).run(threads, shows_progress);
}

bool misses_names(const Failure& failure) {
  const auto signs = {"unknown type name",         "use of undeclared identifier",
                      "no template named",         "no type named",
                      "no member named",           "file not found",
                      "is in the namespace metal", "expected namespace name"};
  return !failure.findings.empty() && std::ranges::any_of(signs, [&](const char* sign) {
    return failure.findings[0].message.find(sign) != std::string::npos;
  });
}

}  // namespace anymetal::cli
