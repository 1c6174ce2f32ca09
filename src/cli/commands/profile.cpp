#include <sys/resource.h>

#include <cstring>
#include <memory>

#include "cli/advice.h"
#include "cli/child.h"
#include "cli/command.h"
#include "cli/launch/prepared_launch.h"
#include "cli/reports/device_peaks.h"
#include "cli/reports/host_advice.h"
#include "cli/reports/line_flags.h"
#include "cli/reports/line_samples.h"
#include "cli/reports/render_profile.h"
#include "cli/reports/shared_trace.h"

namespace anymetal::cli {
namespace {

constexpr std::string_view kWhoseTimes =
    "Times are those of the devices named here; they do not predict an Apple GPU's.";

struct ProfileFlags {
  std::vector<std::string> program;
  std::optional<std::string> trace;
  bool passes = false;
  LineFlags lines;
  Adviser adviser;
};

/// A kernel or a kind of blit, on one device.
struct Row {
  std::string name;
  std::size_t calls = 0;
  double seconds = 0;
  std::size_t bytes = 0;
  std::uint32_t registers = 0;         ///< The most of its pipelines.
  std::uint64_t resident_threads = 0;  ///< The least of its dispatches.
};

struct DeviceTotals {
  std::map<std::string, Row> rows;
  std::map<std::string, double> pass_seconds;
  std::size_t peak_memory = 0;  ///< In any one process.
};

struct Totals {
  std::map<std::string, DeviceTotals> devices;
  std::map<std::string, double> host_seconds;  ///< By category.
  std::map<std::int64_t, HostAdvice> processes;
  RenderProfile rendering;
  std::vector<Finding> advice;

  void add(const TraceEvent& event) {
    const Json& details = event.details;
    processes[event.process].see(event);
    rendering.see(event);
    host_seconds[event.category] += event.own_seconds;
    if (event.category == "dispatch" || event.category == "blit") {
      const std::string name = event.category == "blit" ? "(" + event.name + ")" : event.name;
      Row& row = devices[event.device].rows[name];
      row.name = name;
      ++row.calls;
      row.seconds += event.seconds;
      row.bytes += details.at("bytes").get<std::size_t>();
    } else if (event.category == "encode") {
      Row& row = devices[event.device].rows[event.name];
      const std::uint64_t resident = details.at("resident_threads");
      row.registers = std::max<std::uint32_t>(row.registers, details.at("registers"));
      row.resident_threads =
          row.resident_threads == 0 ? resident : std::min(row.resident_threads, resident);
    } else if (event.category == "pass") {
      devices[event.device].pass_seconds[event.name] += event.own_seconds;
    } else if (event.category == "memory") {
      std::size_t& peak = devices[event.name].peak_memory;
      peak = std::max<std::size_t>(peak, details.at("bytes"));
    } else if (event.category == "advice") {
      for (const Json& entry : details.at("findings")) {
        advice.push_back({entry.at("kind"),
                          Severity::Warning,
                          entry.at("message"),
                          {location_from(entry.at("location"))}});
      }
    }
  }
};

/// Null unless both are known.
Json share_of(double part, double whole) {
  return part > 0 && whole > 0 ? Json(part / whole) : Json();
}

std::string percent(const Json& share) {
  return share.is_null() ? "-" : fmt::format("{:.0f}%", 100 * share.get<double>());
}

Json report_device(const std::string& device, const DeviceTotals& totals, Output& output) {
  std::vector<Row> rows;
  std::size_t width = std::strlen("kernel");
  double seconds = 0;
  for (const auto& [name, row] : totals.rows) {
    if (row.calls != 0) {
      rows.push_back(row);
      width = std::max(width, name.size());
      seconds += row.seconds;
    }
  }
  std::ranges::sort(rows, std::greater(), &Row::seconds);
  const DevicePeaks peaks = rows.empty() ? DevicePeaks() : measure_peaks(device);
  output.line("\n{}: {} on the device, buffers of {} at most{}", device, format_seconds(seconds),
              format_bytes(totals.peak_memory),
              peaks.bytes_per_second > 0
                  ? fmt::format(", measured bandwidth {:.1f} GB/s", peaks.bytes_per_second / 1e9)
                  : "");
  const auto line = [&](const std::string& name, const auto&... cells) {
    output.line("  {:<{}}{}", name, width,
                fmt::format(" {:>7} {:>10} {:>5} {:>10} {:>11} {:>9} {:>9} {:>9}", cells...));
  };
  line("kernel", "calls", "time", "share", "each", "bytes bound", "bandwidth", "registers",
       "occupancy");
  Json kernels = Json::array();
  for (const Row& row : rows) {
    const Json bandwidth = share_of(row.bytes, row.seconds * peaks.bytes_per_second);
    const Json occupancy = share_of(row.resident_threads, peaks.resident_threads);
    line(row.name, row.calls, format_seconds(row.seconds), percent(share_of(row.seconds, seconds)),
         format_seconds(row.seconds / row.calls), format_bytes(row.bytes), percent(bandwidth),
         row.registers != 0 ? std::to_string(row.registers) : "-", percent(occupancy));
    kernels.push_back({{"name", row.name},
                       {"calls", row.calls},
                       {"seconds", row.seconds},
                       {"bytes", row.bytes},
                       {"bandwidth_share", bandwidth},
                       {"registers", row.registers != 0 ? Json(row.registers) : Json()},
                       {"occupancy", occupancy}});
  }
  return {{"name", device},
          {"seconds", seconds},
          {"peak_memory", totals.peak_memory},
          {"bandwidth", share_of(peaks.bytes_per_second, 1)},
          {"kernels", kernels}};
}

void report_passes(const std::string& device, const DeviceTotals& totals, Output& output) {
  std::vector<std::pair<std::string, double>> passes(totals.pass_seconds.begin(),
                                                     totals.pass_seconds.end());
  std::ranges::sort(passes, std::greater(), [](const auto& pass) { return pass.second; });
  double all = 0;
  for (const auto& [name, seconds] : passes) {
    all += seconds;
  }
  output.line("\n{}: {} in the compiler's passes", device, format_seconds(all));
  for (const auto& [name, seconds] : passes) {
    output.line("  {:<20} {:>10} {:>5}", name, format_seconds(seconds),
                percent(share_of(seconds, all)));
    output["passes"][device][name] = seconds;
  }
}

void report_host(std::map<std::string, double> seconds, Output& output) {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
#ifdef __APPLE__
  const std::size_t resident = usage.ru_maxrss;
#else
  const std::size_t resident = usage.ru_maxrss * 1024;
#endif
  const std::pair<const char*, double> parts[] = {
      {"compiling", seconds["parse"] + seconds["compile"] + seconds["pass"] + seconds["pipeline"]},
      {"encoding", seconds["encode"] + seconds["render"] + seconds["commit"]},
      {"waiting", seconds["wait"]},
      {"copying", seconds["copy"]},
      {"allocating", seconds["allocate"]}};
  std::string text;
  for (const auto& [name, total] : parts) {
    output["host"][name] = total;
    text += fmt::format("{} {}, ", name, format_seconds(total));
  }
  output["host"]["peak_memory"] = resident;
  output.line("\nhost: {}peak memory {}", text, format_bytes(resident));
}

void profile(ProfileFlags& flags, Output& output) {
  for (const std::optional<std::string>& path : {flags.trace, flags.lines.html}) {
    if (path) {
      check_writable(*path);
    }
  }
  const SharedTrace trace;
  Child child = {.words = flags.program,
                 .environment = {{"ANYMETAL_TRACE", trace.path()}},
                 .prints_to_stderr = output.is_json()};
  if (flags.adviser.is_on()) {
    child.environment["ANYMETAL_TRACE_ADVICE"] = "1";
  }
  std::optional<LineSamples> samples;
  if (flags.lines.needs_counts()) {
    samples.emplace(child);
  }
  const ChildExit exit = run_child(child);
  unsetenv("ANYMETAL_TRACE");  // Our own measurements stay out of it.
  unsetenv("ANYMETAL_CAPTURE_SESSION");
  output["exit_status"] = exit.status;
  if (exit.status != 0) {
    output.error(Error(exit.failure));
  }
  Totals totals;
  Page page = {.command = "profile", .program = flags.program, .notes = {std::string(kWhoseTimes)}};
  read_trace(trace.path(), [&](const TraceEvent& event) {
    totals.add(event);
    if (samples) {
      page.see(event);
    }
  });
  output["note"] = kWhoseTimes;
  output["processes"] = totals.processes.size();
  output["devices"] = Json::array();
  for (const auto& [name, device] : totals.devices) {
    output["devices"].push_back(report_device(name, device, output));
    if (flags.passes) {
      report_passes(name, device, output);
    }
  }
  totals.rendering.report(output);
  if (totals.processes.empty()) {
    output.warnings({{.kind = "unused",
                      .severity = Severity::Warning,
                      .message = fmt::format("'{}' did no work with anymetal", flags.program[0])}});
  } else {
    report_host(totals.host_seconds, output);
    output.line("{}", kWhoseTimes);
  }
  if (samples) {
    samples->count(page);
    flags.lines.report(page.lines, output);
    for (const std::string& note : std::span(page.notes).subspan(1)) {
      output.line("{}", note);
    }
  }
  const std::size_t first_advice = output.all_warnings().size();
  flags.adviser.give(totals.advice, output);
  flags.adviser.give(totals.rendering.findings(), output);
  for (const auto& [id, process] : totals.processes) {
    flags.adviser.give(process.findings(), output);
  }
  if (flags.lines.html) {
    for (const Finding& finding : output.all_warnings().subspan(first_advice)) {
      page.findings.push_back({finding});
    }
    if (exit.status != 0) {
      page.notes.push_back(exit.failure + ".");
    }
    write_page(*flags.lines.html, page);
    output.line("wrote {}", *flags.lines.html);
  }
  if (flags.trace) {
    trace.save_as(*flags.trace);
    output.line("wrote {}, which opens in Perfetto", *flags.trace);
  }
}

}  // namespace

Action define_profile(CLI::App& command) {
  const auto flags = std::make_shared<ProfileFlags>();
  command.add_option("program", flags->program, "After --, the program and its arguments")
      ->required();
  add_single(command, "--trace", "FILE", flags->trace, "Write a timeline for Perfetto too");
  command.add_flag("--passes", flags->passes, "Give the time of each pass of the compiler too");
  flags->lines.add_to(command);
  flags->adviser.add_to(command);
  return [flags](Output& output) { profile(*flags, output); };
}

}  // namespace anymetal::cli
