#include <algorithm>
#include <chrono>
#include <memory>
#include <set>

#include "cli/check/verdict.h"
#include "cli/command.h"
#include "cli/launch/project_launch.h"
#include "cli/reports/junit.h"
#include "support/fail.h"

namespace anymetal::cli {
namespace {

using Result = TestCase::Result;

struct TestFlags {
  std::string path = ".";
  std::vector<std::string> patterns;
  std::vector<std::string> devices;
  std::optional<std::string> junit;
  bool fails_on_warnings = false;
};

/// The one at or above a folder, and those below it.
std::vector<ProjectFile> projects_at(const std::string& path) {
  if (!std::filesystem::is_directory(path)) {
    return {read_project_file(path)};
  }
  ProjectFiles projects;
  Walk all;
  walk(path, projects, all);
  all.files.insert(all.files.begin(), {.project = projects.nearest(path)});
  std::vector<ProjectFile> found;
  for (const FoundFile& file : all.files) {
    if (file.project != nullptr &&
        std::ranges::count(found, file.project->path, &ProjectFile::path) == 0) {
      found.push_back(*file.project);
    }
  }
  if (found.empty()) {
    fail("there is no {} for {}; 'anymetal init' drafts one", kProjectFileName,
         full_path(path).string());
  }
  return found;
}

/// For each project.
std::vector<std::vector<ProjectLaunch>> chosen_launches(const std::vector<ProjectFile>& projects,
                                                        const TestFlags& flags) {
  std::vector<std::vector<ProjectLaunch>> all;
  std::set<std::string> used;
  for (const ProjectFile& project : projects) {
    std::vector<ProjectLaunch>& chosen = all.emplace_back();
    for (ProjectLaunch& launch : launches_of(project)) {
      launch.name = projects.size() == 1 ? launch.name : (project.folder() / launch.name).string();
      bool is_chosen = flags.patterns.empty();
      for (const std::string& pattern : flags.patterns) {
        if (matches_name(pattern, launch.name)) {
          used.insert(pattern);
          is_chosen = true;
        }
      }
      if (is_chosen) {
        chosen.push_back(std::move(launch));
      }
    }
  }
  for (const std::string& pattern : flags.patterns) {
    if (!used.contains(pattern)) {
      fail("no launch matches '{}'", pattern);
    }
  }
  if (std::ranges::all_of(all, [](const auto& launches) { return launches.empty(); })) {
    fail("{} has no [[launch]], so there is nothing to test", projects.front().path.string());
  }
  return all;
}

class Tester {
 public:
  Tester(const TestFlags& flags, Output& output) : flags_(flags), output_(output) {
    output_["tests"] = Json::array();
  }

  void run(const ProjectLaunch& launch, LaunchSources& sources) {
    std::vector<std::string> devices = flags_.devices;
    if (devices.empty()) {
      devices = {launch.description.device.empty() ? "cpu" : launch.description.device, "sanitize"};
      devices.erase(std::ranges::unique(devices).begin(), devices.end());
    }
    for (const std::string& device : devices) {
      const auto start = std::chrono::steady_clock::now();
      TestCase test = {launch.name, device};
      // Only the last writes files, which may be another's input.
      run_on(test, launch, sources, &device == &devices.back());
      test.seconds =
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      output_.line("{} on {}: {}", test.name, device,
                   test.result != Result::Passed ? "FAILED"
                   : launch.expectations.empty() ? "ran, with nothing to compare"
                                                 : "passed");
      output_["tests"].push_back({{"name", test.name},
                                  {"device", device},
                                  {"ok", test.result == Result::Passed},
                                  {"compared", launch.expectations.size()},
                                  {"seconds", test.seconds}});
      cases_.push_back(std::move(test));
    }
  }

  void finish() {
    const std::size_t passed = std::ranges::count(cases_, Result::Passed, &TestCase::result);
    output_.line("{} passed, {} failed", passed, cases_.size() - passed);
    if (flags_.junit) {
      write_junit(*flags_.junit, cases_);
    }
  }

 private:
  void run_on(TestCase& test, const ProjectLaunch& launch, LaunchSources& sources, bool saves) {
    Source source = {.is_plain = true};
    Output quiet(true);
    std::vector<Failure> failures;
    test.result = Result::Broken;
    try {
      LaunchDescription description = launch.description;
      description.device = test.device;
      if (!description.is_archive_only) {
        source = sources.source_of(description);
        description.program = sources.program_of(source, description.kernel);
      }
      const PreparedLaunch prepared(description, quiet);
      test.result = Result::Failed;
      quiet.warnings(prepared.run().findings);
      for (const Expectation& expectation : launch.expectations) {
        if (const std::optional<std::string> difference = expectation.difference_in(prepared)) {
          failures.push_back({"Error", *difference});
        }
      }
      if (saves) {
        prepared.save_outputs(quiet);
      }
    } catch (const std::exception& error) {
      failures.push_back(relocated(Failure::of(error), source));
    }
    for (const Finding& each : quiet.all_warnings()) {
      const Finding warning = source.relocated(each);
      test.warnings += text_of(warning) + "\n";
      if (flags_.fails_on_warnings) {
        failures.push_back({"Error", text_of(warning) + " [-Werror]", {warning}});
      } else if (told_.insert(text_of(warning)).second) {
        output_.warnings({warning});
      }
    }
    test.result = failures.empty() ? Result::Passed : test.result;
    for (Failure& failure : failures) {
      test.message += failure.message + "\n";
      // What would be wrong usage in a flag is bad input in a file.
      failure.type = failure.type == "UsageError" ? "Error" : failure.type;
      if (told_.insert(test.name + failure.message).second) {
        output_.error(failure);
      }
    }
  }

  const TestFlags& flags_;
  Output& output_;
  std::vector<TestCase> cases_;
  std::set<std::string> told_;
};

void test(const TestFlags& flags, Output& output) {
  for (const std::string& device : flags.devices) {
    check_device_name(device.substr(0, device.find(':')));
  }
  if (flags.junit) {
    check_writable(*flags.junit);
  }
  try {
    const std::vector<ProjectFile> projects = projects_at(flags.path);
    const std::vector<std::vector<ProjectLaunch>> launches = chosen_launches(projects, flags);
    Tester tester(flags, output);
    for (std::size_t i = 0; i < projects.size(); ++i) {
      LaunchSources sources(projects[i]);
      for (const ProjectLaunch& launch : launches[i]) {
        tester.run(launch, sources);
      }
    }
    tester.finish();
  } catch (const Error& error) {
    // The report of an earlier run would stand for this one.
    if (const TestCase broken = {std::string(kProjectFileName), "anymetal", Result::Broken,
                                 error.what()};
        flags.junit) {
      write_junit(*flags.junit, std::span(&broken, 1));
    }
    throw;
  }
}

}  // namespace

Action define_test(CLI::App& command) {
  const auto flags = std::make_shared<TestFlags>();
  command
      .add_option("PATH", flags->path,
                  "An anymetal.toml, or a folder: for the one above it and those within")
      ->type_name("");
  add_repeated(command, "--launch", "PATTERN", flags->patterns, "Only these; * and ? are wild");
  add_repeated(command, "--device", "NAME", flags->devices, "In place of cpu and sanitize");
  add_single(command, "--junit", "FILE", flags->junit, "Also write the results as JUnit XML");
  command.add_flag("--Werror", flags->fails_on_warnings, "Also -Werror; a warning fails its test");
  return [flags](Output& output) { test(*flags, output); };
}

}  // namespace anymetal::cli
