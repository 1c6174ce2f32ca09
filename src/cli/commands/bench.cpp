#include <memory>

#include "cli/bench/statistics.h"
#include "cli/bench/sweep.h"
#include "cli/bench/workbench.h"
#include "cli/command.h"
#include "support/fail.h"

namespace anymetal::cli {
namespace {

/// How the second version differs from the first.
struct RivalFlags {
  std::optional<std::string> file;
  std::optional<std::string> kernel;
  std::optional<std::string> grid;
  std::optional<std::string> groups;
  std::optional<std::string> threadgroup;
  std::vector<std::string> defines;

  bool is_given() const {
    return file || kernel || grid || groups || threadgroup || !defines.empty();
  }
};

struct BenchFlags {
  LaunchFlags launch;
  RivalFlags rival;
  SweepFlags sweep;
  Schedule schedule;
  Tolerance tolerance;
};

Contender rival_of(const RivalFlags& flags, const LaunchDescription& description,
                   const Contender& first) {
  if (flags.file && extension_of(*flags.file) == ".json") {
    fail<UsageError>("--against takes a .metal file or an archive: both get the same arguments");
  }
  if (flags.grid && flags.groups) {
    fail<UsageError>("give --against-grid or --against-groups, not both");
  }
  LaunchDescription own = description;
  if (flags.file) {
    own.file = *flags.file;
    own.is_archive_only = false;
  }
  const Library library = library_of(
      first.kernel.device(), own,
      CompileFlags{.defines = flags.defines}.settings().over(description.settings).options());
  const std::vector<std::string>& names = library.kernel_names();
  const std::string name =
      flags.kernel.value_or(names.size() == 1 ? names[0] : first.kernel.name());
  Contender rival = {"B", library.kernel(name, arguments_from(description.constants)),
                     first.launch};
  if (flags.grid || flags.groups) {
    rival.launch.grid = flags.grid ? size_from(*flags.grid, "grid") : Launch::kUnset;
    rival.launch.groups = flags.groups ? size_from(*flags.groups, "groups") : Launch::kUnset;
  }
  if (flags.threadgroup) {
    rival.launch.threadgroup = size_from(*flags.threadgroup, "threadgroup");
  }
  check_typed_grid(flags.grid.value_or(flags.groups.value_or("")), rival.kernel, rival.launch);
  return rival;
}

void report_times(const std::vector<Contender>& contenders, Output& output) {
  std::size_t width = std::string_view("kernel").size();
  const auto title = [](const Contender& contender) {
    return contender.label + (contender.label.empty() ? "" : ": ") + contender.kernel.name();
  };
  for (const Contender& contender : contenders) {
    width = std::max(width, title(contender).size());
  }
  const auto line = [&](const std::string& name, const auto&... cells) {
    output.line("{:<{}}{}", name, width,
                fmt::format(" {:>16} {:>11} {:>10} {:>10} {:>22} {:>6}", cells...));
  };
  line("kernel", "launch", "threadgroup", "median", "least", "quartiles", "runs");
  for (const Contender& contender : contenders) {
    const Sample times(contender.seconds);
    const Launch& launch = contender.launch;
    line(title(contender),
         launch.grid != Launch::kUnset ? "grid " + shape_of(launch.grid)
                                       : "groups " + shape_of(launch.groups),
         shape_of(contender.launch.threadgroup), format_seconds(times.median()),
         format_seconds(times.quantile(0)),
         format_seconds(times.quantile(0.25)) + " - " + format_seconds(times.quantile(0.75)),
         contender.seconds.size());
    output["results"].push_back(settings_of(contender));
    output["results"].back().update({{"median", times.median()},
                                     {"least", times.quantile(0)},
                                     {"quartiles", {times.quantile(0.25), times.quantile(0.75)}},
                                     {"seconds", contender.seconds}});
  }
}

void report_speedup(const std::vector<double>& a, const std::vector<double>& b, Output& output) {
  constexpr double kTick = 1e-9;  // An empty grid takes no time at all.
  std::vector<double> ratios;
  for (std::size_t i = 0; i < a.size(); i += 2) {
    ratios.push_back(std::max(a[i] + a[i + 1], kTick) / std::max(b[i] + b[i + 1], kTick));
  }
  const Sample speedup(ratios);
  const auto [low, high] = speedup.median_interval();
  const char* const slower_or_unclear = high < 1 ? "slower" : "not clearly faster or slower";
  const char* const verdict = low > 1 ? "faster" : slower_or_unclear;
  output["speedup"] = {
      {"median", speedup.median()}, {"interval", {low, high}}, {"verdict", verdict}};
  output.line("The outputs agree. B is {}: {:.3f}x the speed of A (95% interval {:.3f} to {:.3f}).",
              verdict, speedup.median(), low, high);
}

void bench(const BenchFlags& flags, Output& output) {
  const bool sweeps = flags.sweep.is_given();
  const bool compares = flags.rival.is_given();
  if (sweeps && compares) {
    fail<UsageError>("sweep or compare two versions, not both at once");
  }
  LaunchDescription description = flags.launch.description();
  if (description.draw) {
    fail<UsageError>("bench times kernels, not draws; use `anymetal profile -- anymetal run ...`");
  }
  Sweep sweep(flags.sweep, description);
  const PreparedLaunch prepared(description, output);
  std::vector<Contender> contenders = {{compares ? "A" : "", prepared.kernel(), prepared.launch()}};
  if (compares) {
    contenders.push_back(rival_of(flags.rival, description, contenders.front()));
  }
  const std::string& device = prepared.kernel().device().name();
  output["device"] = device;
  sweep.label(contenders.front());
  Workbench workbench(prepared, sweeps ? sweep.compile(contenders.front(), output)
                                       : std::vector{prepared.kernel(), contenders.back().kernel});
  output.warnings(workbench.set_expected(contenders.front()).findings);
  if (!description.outputs.empty()) {
    prepared.save_outputs(output);
  }
  if (const std::string problem =
          compares ? workbench.differences(contenders.back(), flags.tolerance) : "";
      !problem.empty()) {
    fail(
        "B's outputs are not A's, so nothing was timed; --atol, --rtol and --ulps allow for "
        "rounding\n{}",
        problem);
  }
  if (sweeps) {
    sweep.add_contenders(workbench, flags.tolerance, contenders, output);
  }
  Schedule schedule = flags.schedule;
  schedule.shows_progress = !output.is_json();
  workbench.measure(contenders, schedule);
  if (sweeps) {
    std::ranges::sort(contenders, {}, [](const auto& c) { return Sample(c.seconds).median(); });
  }
  report_times(contenders, output);
  if (compares) {
    report_speedup(contenders[0].seconds, contenders[1].seconds, output);
  }
  if (!prepared.kernel().device().info().apple_gpu) {
    output.line("Times are those of device {}; they do not predict an Apple GPU's.", device);
  }
}

}  // namespace

Action define_bench(CLI::App& command) {
  const auto flags = std::make_shared<BenchFlags>();
  flags->launch.add_to(command);
  Schedule& schedule = flags->schedule;
  command.add_option("--seconds", schedule.seconds, "Measure for about so long; 1 by default")
      ->check(CLI::Range(0.0, 86400.0));
  command.add_option("--rounds", schedule.rounds, "Or so many rounds, each of two runs")
      ->check(CLI::Range(static_cast<int>(Sample::kFewest), 1'000'000));
  command.add_option("--warm-up", schedule.warm_up, "Rounds that are not counted; 2 by default")
      ->check(CLI::Range(0, 1'000'000));
  flags->sweep.add_to(command);
  RivalFlags& rival = flags->rival;
  add_single(command, "--against", "FILE", rival.file, "Compare with the version in this file");
  add_single(command, "--against-kernel", "NAME", rival.kernel, "That version's kernel");
  add_single(command, "--against-grid", "X[,Y[,Z]]", rival.grid, "Its threads");
  add_single(command, "--against-groups", "X[,Y[,Z]]", rival.groups, "Or its threadgroups");
  add_single(command, "--against-threadgroup", "X[,Y[,Z]]", rival.threadgroup, "Their size");
  add_repeated(command, "--against-define", "NAME[=VALUE]", rival.defines, "A macro of its own");
  Tolerance& tolerance = flags->tolerance;
  command.add_option("--atol", tolerance.absolute, "Outputs may differ by this much")
      ->check(CLI::NonNegativeNumber);
  command.add_option("--rtol", tolerance.relative, "Plus this fraction of the first version's")
      ->check(CLI::NonNegativeNumber);
  command.add_option("--ulps", tolerance.ulps, "Or by so many steps of their type")
      ->check(CLI::NonNegativeNumber);
  return [flags](Output& output) { bench(*flags, output); };
}

}  // namespace anymetal::cli
