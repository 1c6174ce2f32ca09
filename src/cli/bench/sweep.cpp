#include "cli/bench/sweep.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "support/fail.h"

namespace anymetal::cli {
namespace {

constexpr std::size_t kMostCombinations = 1024;

/// Splits at the commas that no brackets enclose, so that `vec<float,4>` is one value.
std::vector<std::string> values_from(std::string_view text) {
  std::vector<std::string> values(1);
  std::string closers;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (const std::size_t kind = std::string_view("([{<").find(c);
        kind != std::string_view::npos && text.find(")]}>"[kind], i) != std::string_view::npos) {
      closers += ")]}>"[kind];
    } else if (closers.ends_with(c)) {
      closers.pop_back();
    }
    if (c == ',' && closers.empty()) {
      values.emplace_back();
    } else {
      values.back() += c;
    }
  }
  return values;
}

/// Whole numbers and swept names, multiplied and divided from the left. Quotients round up.
std::uint64_t evaluate(const std::string& text, const Json& values) {
  std::uint64_t result = 1;
  char operation = '*';
  for (std::size_t at = 0; at <= text.size();) {
    const std::size_t end = std::min(text.find_first_of("*/", at), text.size());
    const std::string word = CLI::detail::trim_copy(text.substr(at, end - at));
    const Json term = literal_from(values.value(word, word));
    if (!term.is_number_unsigned() || term == 0 || term > UINT32_MAX || result > UINT32_MAX) {
      fail<UsageError>(
          "cannot compute '{}'; use * and / on whole numbers from 1 to {}, and on names that "
          "--try-define or --try-constant gives such values",
          text, UINT32_MAX);
    }
    const std::uint64_t number = term;
    result = operation == '*' ? result * number : (result + number - 1) / number;
    operation = text[end];
    at = end + 1;
  }
  return result;
}

Size computed_size(const std::string& text, const Json& values, std::string_view what) {
  if (text.find_first_not_of("0123456789,xX ") == std::string::npos && !values.contains(text)) {
    return size_from(text, what);
  }
  std::vector<std::uint64_t> extents;
  for (const std::string& part : CLI::detail::split(text, ',')) {
    extents.push_back(evaluate(part, values));
  }
  return size_from(fmt::format("{}", fmt::join(extents, ", ")), what);
}

Size threads_of(const Launch& launch) {
  const auto& [grid, groups, indirect, size] = launch;
  return grid != Launch::kUnset ? grid
                                : Size{groups.x * size.x, groups.y * size.y, groups.z * size.z};
}

/// Powers of two from one SIMD group up; for a grid with rows, in several widths.
std::vector<Size> usual_threadgroups(const Contender& version) {
  const std::uint64_t rows = threads_of(version.launch).y;
  std::vector<Size> sizes;
  const std::uint64_t most = version.kernel.pipeline().max_threads_per_threadgroup;
  for (std::uint64_t threads = 32; threads <= most; threads *= 2) {
    for (std::uint64_t x = rows > 1 ? 8 : threads; x <= threads; x *= 2) {
      if (x == threads || (x <= 32 && threads / x <= rows)) {
        sizes.push_back({x, threads / x});
      }
    }
  }
  return sizes;
}

/// A launch in threadgroups means either so many threads, or a threadgroup for each piece of work,
/// whatever its size. The outputs tell which. The first never runs a thread that the launch lacks.
std::vector<Launch> resized(const Launch& launch, const Size& size) {
  Launch same = launch;
  same.threadgroup = size;
  const Size all = threads_of(launch);
  if (launch.groups == Launch::kUnset || all.x % size.x + all.y % size.y + all.z % size.z != 0) {
    return {same};
  }
  return {{.groups = {all.x / size.x, all.y / size.y, all.z / size.z}, .threadgroup = size}, same};
}

void reject(const Contender& contender, const std::string& reason, Output& output) {
  output["rejected"].push_back(settings_of(contender));
  output["rejected"].back()["reason"] = reason;
  output.line("left out {}threadgroup {}: {}",
              contender.label.empty() ? "" : contender.label + ", ",
              shape_of(contender.launch.threadgroup), reason.substr(0, reason.find('\n')));
}

/// What `attempt` returns, or the error that it meets.
std::string problem_of(const std::function<std::string()>& attempt) {
  try {
    return attempt();
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    return error.what();
  }
}

void set_value(Contender& contender, const std::string& name, const std::string& value) {
  contender.values[name] = value;
  contender.label += fmt::format("{}{}={}", contender.label.empty() ? "" : " ", name, value);
}

}  // namespace

void SweepFlags::add_to(CLI::App& command) {
  command.add_flag("--sweep", has_usual_sizes, "Try the usual threadgroup sizes");
  add_repeated(command, "--try-define", "NAME=A,B...", defines, "Try these values of a macro");
  add_repeated(command, "--try-constant", "NAME=A,B...", constants, "Or of a function constant");
  add_repeated(command, "--try-threadgroup", "X[,Y[,Z]]", threadgroups,
               "Try this size, which may compute with those names, as in TILE,TILE/2");
  add_repeated(command, "--try-groups", "X[,Y[,Z]]", groups, "Or so many threadgroups");
  add_repeated(command, "--try-grid", "X[,Y[,Z]]", grids, "Or so many threads");
}

bool SweepFlags::is_given() const {
  return has_usual_sizes || !defines.empty() || !constants.empty() || !threadgroups.empty() ||
         !groups.empty() || !grids.empty();
}

std::string shape_of(const Size& size) {
  return fmt::format("{}{}{}", size.x, size.y * size.z > 1 ? fmt::format("x{}", size.y) : "",
                     size.z > 1 ? fmt::format("x{}", size.z) : "");
}

Json settings_of(const Contender& contender) {
  const Launch& launch = contender.launch;
  const bool by_groups = launch.groups != Launch::kUnset;
  return {{"kernel", contender.kernel.name()},
          {"values", contender.values},
          {by_groups ? "groups" : "grid", to_json(by_groups ? launch.groups : launch.grid)},
          {"threadgroup", to_json(launch.threadgroup)}};
}

Sweep::Sweep(SweepFlags flags, LaunchDescription& description)
    : flags_(std::move(flags)), description_(description) {
  std::size_t count = std::max<std::size_t>(1, flags_.threadgroups.size()) *
                      std::max<std::size_t>(1, flags_.groups.size() + flags_.grids.size());
  for (const bool is_macro : {true, false}) {
    const char* option = is_macro ? "--try-define" : "--try-constant";
    for (const std::string& text : is_macro ? flags_.defines : flags_.constants) {
      const auto [name, list] = split_assignment(text, option);
      if (std::ranges::count(axes_, name, &Axis::name) != 0) {
        fail<UsageError>("{} is swept twice; list all of its values at once", name);
      }
      const Axis& axis = axes_.emplace_back(Axis{name, values_from(list), is_macro});
      count = std::min(count, kMostCombinations + 1) * axis.values.size();
      if (is_macro) {
        description.settings.defines.try_emplace(name, axis.values.front());
      } else if (!description.constants.contains(name)) {
        description.constants[name] = literal_from(axis.values.front());
      }
    }
  }
  const std::string extension = extension_of(description.file);
  if (!flags_.defines.empty() &&
      (extension == ".amlib" || extension == ".metallib" || description.is_archive_only)) {
    fail<UsageError>("{} was compiled with its own macros; --try-define needs the .metal file",
                     description.file.string());
  }
  if (count > kMostCombinations) {
    fail<UsageError>("the sweep has over {} combinations; try fewer values", kMostCombinations);
  }
}

void Sweep::label(Contender& first) const {
  for (const auto& [name, values, is_macro] : axes_) {
    const Json& constants = description_.constants;
    const auto same = std::ranges::find_if(values, [&](const std::string& value) {
      return !is_macro && literal_from(value) == constants.at(name);
    });
    if (is_macro) {
      set_value(first, name, description_.settings.defines.at(name));
    } else {
      set_value(first, name, same != values.end() ? *same : constants.at(name).dump());
    }
  }
}

Kernel Sweep::kernel_of(const Contender& version) const {
  CompileOptions options = description_.settings.options();
  Json constants = description_.constants;
  for (const Axis& axis : axes_) {
    const std::string value = version.values.at(axis.name);
    if (axis.is_macro) {
      options.defines[axis.name] = value;
    } else {
      constants[axis.name] = literal_from(value);
    }
  }
  return library_of(version.kernel.device(), description_, options)
      .kernel(version.kernel.name(), arguments_from(constants));
}

std::vector<Kernel> Sweep::compile(const Contender& first, Output& output) {
  std::vector<Contender> all = {{"", first.kernel, first.launch}};
  for (const Axis& axis : axes_) {
    for (const Contender& partial : std::exchange(all, {})) {
      for (const std::string& value : axis.values) {
        set_value(all.emplace_back(partial), axis.name, value);
      }
    }
  }
  output["rejected"] = Json::array();
  std::vector<Kernel> kernels = {first.kernel};
  for (Contender& version : all) {
    const std::string problem = problem_of([&] {
      version.kernel = version.values == first.values ? first.kernel : kernel_of(version);
      return "";
    });
    if (problem.empty()) {
      versions_.push_back(version);
      kernels.push_back(version.kernel);
    } else {
      reject(version, problem, output);
    }
  }
  return kernels;
}

std::vector<std::vector<Launch>> Sweep::launches_of(const Contender& version) const {
  std::vector<Launch> extents;
  extents.reserve(flags_.groups.size() + flags_.grids.size());
  const Size& own = version.launch.threadgroup;
  for (const std::string& text : flags_.groups) {
    extents.push_back(
        {.groups = computed_size(text, version.values, "groups"), .threadgroup = own});
  }
  for (const std::string& text : flags_.grids) {
    extents.push_back({.grid = computed_size(text, version.values, "grid"), .threadgroup = own});
  }
  if (extents.empty()) {
    extents.push_back(version.launch);
  }
  std::vector<std::vector<Launch>> launches;
  for (const Launch& launch : extents) {
    if (flags_.threadgroups.empty()) {
      launches.push_back({launch});
    }
    for (const Size& size :
         flags_.has_usual_sizes ? usual_threadgroups(version) : std::vector<Size>()) {
      launches.push_back(resized(launch, size));
    }
    for (const std::string& text : flags_.threadgroups) {
      launches.push_back({launch});
      launches.back().front().threadgroup = computed_size(text, version.values, "threadgroup");
    }
  }
  return launches;
}

void Sweep::add_contenders(const Workbench& bench, const Tolerance& tolerance,
                           std::vector<Contender>& contenders, Output& output) const {
  std::vector<Json> tried = {settings_of(contenders.front())};
  for (const Contender& version : versions_) {
    for (const std::vector<Launch>& ways : launches_of(version)) {
      Contender other = version;
      std::string problem;
      for (const Launch& launch : ways) {
        other.launch = launch;
        if (std::ranges::count(tried, settings_of(other)) != 0) {
          break;
        }
        tried.push_back(settings_of(other));
        problem = problem_of([&] { return bench.differences(other, tolerance); });
        if (problem.empty()) {
          contenders.push_back(other);
          break;
        }
      }
      if (!problem.empty()) {
        reject(other, problem, output);
      }
    }
  }
}

}  // namespace anymetal::cli
