#pragma once

#include <map>
#include <string>
#include <vector>

#include "anymetal/device.h"
#include "anymetal/render.h"
#include "cli/launch/array_source.h"
#include "cli/launch/launch_description.h"

namespace anymetal::cli {

/// Throws Error if a file could not be written there.
void check_writable(const std::filesystem::path& path);

/// Loads the launch's file as it demands, with these options.
Library library_of(const Device& device, const LaunchDescription& description,
                   const CompileOptions& options);

/// A launch with its kernel compiled and its arrays on the device, ready to run any number of
/// times.
class PreparedLaunch {
 public:
  /// Also refuses, before anything has run, outputs that could not be saved.
  PreparedLaunch(const LaunchDescription& description, Output& output);

  const Kernel& kernel() const { return kernel_; }
  const Launch& launch() const { return launch_; }
  const std::vector<Argument>& arguments() const { return arguments_; }
  const std::map<std::string, DeviceArray>& arrays() const { return arrays_; }

  Report run() const;

  /// Writes the outputs, and shows the start of every array that the kernel may change.
  void save_outputs(Output& output) const;

  /// The parameter's name if `key` is a buffer index, else `key`.
  std::string name_of(const std::string& key) const;

 private:
  Value load(const std::string& name, const std::string& text);
  Buffer load_view(const std::string& name, const FileView& view, const Type* type);
  void add_output(const std::string& name, const std::string& target);

  Kernel kernel_;  ///< Or the fragment function.
  Kernel vertex_;
  Launch launch_;
  std::optional<RenderPass> pass_;
  std::vector<Argument> arguments_;
  std::map<std::string, DeviceArray> arrays_;
  std::map<std::filesystem::path, Buffer> viewed_files_;
  /// For each file, the argument that goes under each tensor's name.
  std::map<std::filesystem::path, std::map<std::string, std::string>> outputs_;
};

}  // namespace anymetal::cli
