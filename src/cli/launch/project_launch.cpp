#include "cli/launch/project_launch.h"

#include <algorithm>
#include <map>

#include "cli/images/texture_source.h"
#include "cli/project/tokens.h"
#include "support/fail.h"
#include "support/files/files.h"
#include "support/process/processors.h"

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

std::optional<double> tolerance_of(Members& members, const char* key) {
  const Json value = members.take(key);
  if (!value.is_null() && !(value.is_number() && value.get<double>() >= 0)) {
    fail("\"{}\" cannot be {}; give a number such as 1e-3", key, value.dump());
  }
  return value.is_null() ? std::nullopt : std::optional(value.get<double>());
}

ProjectLaunch launch_of(const Json& table, const fs::path& folder) {
  Members members(table);
  const std::optional<std::string> name = members.text("name");
  const Json expected = members.object("expect");
  const std::optional<double> rtol = tolerance_of(members, "rtol");
  const std::optional<double> atol = tolerance_of(members, "atol");
  ProjectLaunch launch = {.description = LaunchFlags::description_from(members, folder)};
  const LaunchDescription& description = launch.description;
  launch.name = name.value_or(description.kernel.empty() ? description.file.stem().string()
                                                         : description.kernel);
  for (auto [array, value] : expected.get<std::map<std::string, Json>>()) {
    if (value.is_string() && names_texture_file(value)) {
      value = (folder / value.get<std::string>()).string();
      for (const auto& [output, path] : description.outputs) {
        if (real_path(split_tensor_name(path).first) == real_path(split_tensor_name(value).first)) {
          fail("'{}' would be written over what is expected of '{}'", output, array);
        }
      }
    } else if (value.is_string()) {
      value = literal_from(value);
    }
    launch.expectations.push_back({array, value, rtol, atol});
  }
  return launch;
}

bool mentions(const Source& source, const std::string& kernel) {
  const Tokens tokens(source.text.text(), Language::C);
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].is(kernel) || tokens[i].is('"' + kernel + '"')) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::vector<ProjectLaunch> launches_of(const ProjectFile& project) {
  std::vector<ProjectLaunch> launches;
  std::map<std::string, int> counts;
  for (const Json& table : *project.launches) {
    try {
      launches.push_back(launch_of(table, project.folder()));
    } catch (const Error& error) {
      fail("{}: [[launch]] {}: {}", project.path.string(), launches.size() + 1, error.what());
    }
    if (const int count = ++counts[launches.back().name]; count > 1) {
      launches.back().name += fmt::format(" ({})", count);
    }
  }
  return launches;
}

LaunchSources::LaunchSources(const ProjectFile& project)
    : projects_(project),
      all_(survey({.paths = {shown_path(project.folder())}, .threads = usable_processors()},
                  projects_)) {}

Source LaunchSources::source_of(const LaunchDescription& launch) {
  const Piece wanted = Piece::from(launch.file);
  const auto is_other = [&](const Source& source) {
    return std::ranges::none_of(source.pieces, [&](const Piece& piece) {
      return full_path(piece.file) == full_path(wanted.file) &&
             (wanted.name.empty() || wanted.name == piece.name);
    });
  };
  std::vector<Source> sources;
  std::ranges::remove_copy_if(all_.sources, std::back_inserter(sources), is_other);
  if (sources.empty()) {
    Survey named = survey({.paths = {wanted.file}}, projects_);
    if (!named.unreadable.empty()) {
      fail("{}", named.unreadable.front().second);
    }
    std::ranges::remove_copy_if(named.sources, std::back_inserter(sources), is_other);
  }
  if (sources.size() > 1 && !launch.kernel.empty() && !sources.front().is_file) {
    std::erase_if(sources, [&](const Source& source) { return !mentions(source, launch.kernel); });
  }
  const std::string with = launch.kernel.empty() ? "" : fmt::format(" with '{}'", launch.kernel);
  if (sources.empty()) {
    fail("{} has no whole string of MSL{}", launch.file.string(), with);
  }
  // Of the tables that match a file, the first counts.
  if (!sources.front().is_file && sources.front().text.text() != sources.back().text.text()) {
    fail("{} has more than one string of MSL{}; name one, as in FILE:NAME", launch.file.string(),
         with);
  }
  Source source = std::move(sources.front());
  source.settings = launch.settings.over(source.settings);
  return source;
}

Program LaunchSources::program_of(Source& source, const std::string& kernel) const {
  std::vector<const Source*> others;
  while (true) {
    try {
      std::vector<Program> parts = {source.load()};
      const std::vector<std::string> names = parts.front().kernel_names();
      std::ranges::transform(others, std::back_inserter(parts), &Source::load);
      Program program = others.empty() ? parts.front() : Program::link(parts);
      if (source.is_found && (!kernel.empty() || names.size() == 1)) {
        program.check(kernel.empty() ? names.front() : kernel, {}, "", kSourceLimits);
      }
      return program;
    } catch (const CompileError& error) {
      const std::size_t before = others.size();
      for (const Source& other : all_.sources) {
        if (other.is_file && other.name != source.name && std::ranges::count(others, &other) == 0 &&
            other.may_define(error.findings())) {
          others.push_back(&other);
        }
      }
      const auto raises = [&](const Finding& finding) { return source.raise_std(finding); };
      if (others.size() == before && std::ranges::none_of(error.findings(), raises)) {
        throw;
      }
    }
  }
}

}  // namespace anymetal::cli
