#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "anymetal/device_info.h"
#include "anymetal/kernel.h"
#include "anymetal/program.h"
#include "anymetal/render_state.h"
#include "cli/flags.h"
#include "cli/settings/members.h"

namespace anymetal::cli {

/// What it takes besides to run a fragment function. The strings may be empty.
struct DrawDescription {
  std::string vertex;
  std::string target;   ///< Describes a texture.
  std::string indices;  ///< Describes an array.
  std::optional<std::size_t> vertices;
  Primitive primitive = Primitive::Triangle;
  std::optional<Compare> depth;
};

/// All that it takes to run a kernel once. Paths are relative to the working directory.
struct LaunchDescription {
  std::filesystem::path file;
  bool is_archive_only = false;
  std::optional<std::string> digest;  ///< That the archive must then have.
  CompileSettings settings;
  Program program;     ///< If set, it is what the file has been compiled to.
  std::string kernel;  ///< May be empty if the file has just one.
  std::string device;  ///< Empty for the default.
  DeviceOptions device_options;
  Launch launch;
  std::optional<DrawDescription> draw;  ///< In place of `launch`, for a fragment function.
  std::string typed_grid;               ///< The text of its `grid` or `groups`.
  Json arguments = Json::object();      ///< By name or index; a string describes an array.
  Json constants = Json::object();
  std::map<std::string, std::size_t> threadgroup_memory;
  std::map<std::string, std::filesystem::path> outputs;
};

/// From X[,Y[,Z]]. Throws UsageError, about `what`.
Size size_from(const std::string& text, std::string_view what);

/// A grid typed as 1,500 has two axes if the kernel uses them. If not, this throws UsageError.
void check_typed_grid(std::string_view text, const Kernel& kernel, const Launch& launch);

/// The options of `run`, for any command that takes a launch.
class LaunchFlags {
 public:
  LaunchFlags() = default;
  explicit LaunchFlags(const std::filesystem::path& file) : file_(file) {}

  /// This object must stay where it is until the command has been parsed.
  void add_to(CLI::App& command);

  /// Reads the launch file, if that is what was named; the flags override what it says.
  LaunchDescription description() const;

  /// From the keys of a launch file, which may name such a file to start from.
  static LaunchDescription description_from(Members& members, const std::filesystem::path& folder);

 private:
  /// The settings of a launch file, in the form that their flags give them.
  static LaunchFlags from_members(Members& members, const std::filesystem::path& folder,
                                  LaunchDescription& description);
  void apply_to(LaunchDescription& description) const;
  void apply_draw_to(LaunchDescription& description) const;

  std::string file_;
  CompileFlags compile_;
  bool is_archive_only_ = false;
  std::optional<std::string> digest_;
  std::optional<std::string> kernel_;
  std::optional<std::string> device_;
  std::optional<std::string> grid_;
  std::optional<std::string> groups_;
  std::optional<std::string> threadgroup_;
  std::optional<std::string> limits_;
  std::optional<std::string> threads_;
  std::optional<std::string> time_limit_;
  std::optional<std::string> fragment_;
  std::optional<std::string> vertex_;
  std::optional<std::string> target_;
  std::optional<std::string> image_;
  std::optional<std::string> vertices_;
  std::optional<std::string> indices_;
  std::optional<std::string> primitive_;
  std::optional<std::string> depth_;
  std::vector<std::string> arguments_;
  std::vector<std::string> constants_;
  std::vector<std::string> threadgroup_memory_;
  std::vector<std::string> outputs_;
};

}  // namespace anymetal::cli
