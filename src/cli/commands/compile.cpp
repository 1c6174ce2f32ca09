#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <memory>

#include "anymetal/archive.h"
#include "anymetal/program.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "support/error_kinds.h"
#include "support/fail.h"

namespace anymetal::cli {
namespace {

struct ArchiveFlags {
  std::vector<std::string> files;
  std::string archive;
  std::vector<std::string> devices;
  std::vector<std::string> kernels;
  std::vector<std::string> constants;
  std::vector<std::string> threadgroups;
  CompileFlags compile;
};

/// Grids that these threadgroups fill and grids that they do not: a device may tell them apart.
std::vector<Launch> launches_from(const std::vector<std::string>& threadgroups) {
  std::vector<Launch> launches;
  for (const std::string& text : threadgroups) {
    std::vector<std::size_t> extents = extents_from(text, "--threadgroup");
    if (extents.size() > 3) {
      fail<UsageError>("--threadgroup takes up to three extents, not '{}'", text);
    }
    extents.resize(3, 1);
    const Size size = {extents[0], extents[1], extents[2]};
    launches.push_back({.groups = {2}, .threadgroup = size});
    launches.push_back({.grid = {size.x + 1, size.y, size.z}, .threadgroup = size});
  }
  return launches;
}

bool is_supported(const Program& program, const std::string& name, const Constants& constants) {
  try {
    program.check(name, constants, {}, {.threadgroup_memory = SIZE_MAX});
    return true;
  } catch (const CompileError& error) {
    return !is_unsupported(error);
  }
}

void warn_of_source_only(Output& output, const std::vector<std::string>& names,
                         std::string_view reason, std::string_view advice) {
  if (!names.empty()) {
    output.warnings({{.kind = "archive",
                      .severity = Severity::Warning,
                      .message = fmt::format("kept as source only, {}: {}; {}", reason,
                                             fmt::join(names, ", "), advice)}});
  }
}

void write_archive(const ArchiveFlags& flags, Output& output) {
  std::ranges::for_each(flags.devices, check_device_name);
  Json literals = Json::object();
  assign_literals(literals, flags.constants, "--constant");
  const Constants constants = arguments_from(literals);
  const std::vector<Launch> launches = launches_from(flags.threadgroups);
  const CompileOptions options = flags.compile.settings().options();

  std::vector<Program> programs;
  for (const std::string& file : flags.files) {
    std::error_code absent;
    if (file.ends_with(".metal") && std::filesystem::equivalent(file, flags.archive, absent)) {
      fail<UsageError>("the archive would replace the source {}; choose another name", file);
    }
    programs.push_back(Program::load(file, options));
  }
  const Program program = Program::link(programs);
  output.warnings(program.warnings());

  ArchiveOptions archive = {.devices = flags.devices};
  const bool takes_all = flags.kernels.empty() && !(constants.empty() && launches.empty());
  std::vector<std::string> left_out;
  for (const std::string& name : takes_all ? program.kernel_names() : flags.kernels) {
    if (takes_all && !is_supported(program, name, constants)) {
      left_out.push_back(name);
    } else {
      archive.kernels.push_back({name, constants, launches});
    }
  }
  for (const std::string& name : program.save(flags.archive, archive)) {
    if (std::ranges::count(left_out, name) == 0) {
      left_out.push_back(name);
    }
  }
  std::array<std::vector<std::string>, 2> names;  // Those not supported, and the others.
  for (const std::string& name : left_out) {
    names[is_supported(program, name, constants) ? 1 : 0].push_back(name);
  }
  warn_of_source_only(output, names[0], "not supported", "`anymetal check` says why");
  warn_of_source_only(output, names[1], "for want of function constants",
                      "give them with --kernel and --constant");
  output["archive"] = flags.archive;
  // What went into a pipe or a device cannot be read back.
  const std::string digest =
      std::filesystem::is_regular_file(flags.archive) ? archive_digest(flags.archive) : "";
  output["digest"] = digest;
  output["kernels"] = program.kernel_names();
  output["devices"] = flags.devices;
  output["source_only"] = left_out;
  output.line("{}: {}, {}{}", flags.archive, count_of(program.kernel_names().size(), "kernel"),
              flags.devices.empty() ? "no machine code added (see --device)" : "machine code for ",
              fmt::join(flags.devices, " and "));
  if (!digest.empty()) {
    output.line("digest {}", digest);
  }
}

}  // namespace

Action define_compile(CLI::App& command) {
  const auto flags = std::make_shared<ArchiveFlags>();
  command.add_option("FILE", flags->files, ".metal files, or archives to upgrade or join")
      ->required()
      ->type_name("")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  command.add_option("-o,--output", flags->archive, "The archive to write, such as kernels.amlib")
      ->required()
      ->type_name("FILE");
  add_repeated(command, "--device", "NAME", flags->devices,
               "Hold machine code for this device, which need not be present");
  add_repeated(command, "--kernel", "NAME", flags->kernels, "Only these get machine code");
  add_repeated(command, "--constant", "NAME=VALUE", flags->constants, "Set a function constant");
  add_repeated(command, "--threadgroup", "X[,Y[,Z]]", flags->threadgroups,
               "Also hold code that is specialised for this shape");
  flags->compile.add_to(command);
  return [flags](Output& output) { write_archive(*flags, output); };
}

}  // namespace anymetal::cli
