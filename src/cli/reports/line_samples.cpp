#include "cli/reports/line_samples.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "cli/launch/prepared_launch.h"
#include "support/fail.h"
#include "support/files/files.h"

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostKernels = 12;
/// What has been counted by then stands for the whole dispatch.
constexpr double kSecondsEach = 2;

void replay(const fs::path& folder, Page& page) {
  LaunchDescription description = LaunchFlags(folder / "launch.json").description();
  description.device = "sanitize";
  description.device_options.time_limit = kSecondsEach;
  Output unheard(true);
  const PreparedLaunch prepared(description, unheard);
  const LineProfile profile;
  try {
    prepared.run();
  } catch (const KernelFault& fault) {
    if (std::ranges::count(fault.findings(), "timeout", &Finding::kind) != 0) {
      page.notes.push_back(
          fmt::format("Only the start of {} was counted.", prepared.kernel().name()));
    }
  }
  const Json origins = Json::parse(read_file(folder / "origins.json"));
  for (LineCost& line : profile.lines()) {
    const fs::path copy = fs::absolute(line.file).lexically_normal();
    if (const auto origin = origins.find(copy.lexically_relative(folder).string());
        origin != origins.end()) {
      line.file = *origin;
      if (!page.sources.contains(line.file)) {
        page.sources[line.file] = read_file(copy);
      }
    }
    page.lines.push_back(std::move(line));
  }
}

}  // namespace

LineSamples::LineSamples(Child& child)
    : folder_(fs::absolute(fs::temp_directory_path()).lexically_normal() /
              "anymetal-samples-XXXXXX") {
  if (mkdtemp(folder_.data()) == nullptr) {
    fail("cannot create '{}': {}", folder_, std::strerror(errno));
  }
  child.environment["ANYMETAL_CAPTURE_SESSION"] =
      Json{{"choice", "samples"}, {"folder", folder_}, {"kernel", "*"}, {"dispatch", 1}}.dump();
}

LineSamples::~LineSamples() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void LineSamples::count(Page& page) const {
  std::map<std::string, fs::path> samples;
  for (const fs::path& folder : fs::directory_iterator(folder_)) {
    if (const std::optional<std::string> launch = try_read_file(folder / "launch.json")) {
      samples[Json::parse(*launch).at("kernel")] = folder;
    }
  }
  for (const TraceEvent& span : page.spans) {
    if (span.category == "dispatch") {
      page.weights[span.name] += span.seconds;
    }
  }
  std::vector<std::pair<std::string, double>> kernels(page.weights.begin(), page.weights.end());
  std::ranges::sort(kernels, std::greater(), [](const auto& kernel) { return kernel.second; });
  kernels.resize(std::min(kernels.size(), kMostKernels));
  page.notes.push_back(
      fmt::format("Counts by line are of the first dispatch of each of the {} slowest kernels at "
                  "most, replayed "
                  "on sanitize.",
                  kMostKernels));
  for (const auto& [name, seconds] : kernels) {
    try {
      if (!samples.contains(name)) {
        fail("it binds too much, or what a launch file cannot hold");
      }
      replay(samples.at(name), page);
    } catch (const Error& error) {
      const std::string_view reason = error.what();
      page.notes.push_back(
          fmt::format("{} was not counted: {}.", name, reason.substr(0, reason.find('\n'))));
    }
  }
}

}  // namespace anymetal::cli
