#include "cli/prepared_launch.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>

#include "support/fail.h"
#include "support/files/files.h"

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

/// Puts off Ctrl-C and termination while it lives, so that no temporary file is left behind.
class DeferredSignals {
 public:
  DeferredSignals()
      : interrupt_(std::signal(SIGINT, note)), terminate_(std::signal(SIGTERM, note)) {}
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() {
    std::signal(SIGINT, interrupt_);
    std::signal(SIGTERM, terminate_);
    if (received_ != 0) {
      std::raise(received_);
    }
  }

 private:
  static void note(int signal) { received_ = signal; }

  static inline volatile std::sig_atomic_t received_ = 0;
  void (*interrupt_)(int);
  void (*terminate_)(int);
};

Device open_device(const LaunchDescription& description) {
  try {
    return Device::open(description.device, description.device_options);
  } catch (const Error&) {
    if (!description.device.empty()) {
      check_device_name(description.device);
    }
    throw;
  }
}

std::string kernel_name(const LaunchDescription& description, const Library& library) {
  const std::vector<std::string>& names = library.kernel_names();
  if (!description.kernel.empty()) {
    return description.kernel;
  }
  if (names.empty()) {
    fail<CompileError>("{} has no kernel", description.file.string());
  }
  if (names.size() > 1) {
    fail<UsageError>("{} has {} kernels; name one, as in --kernel {}", description.file.string(),
                     names.size(), names.front());
  }
  return names.front();
}

bool reads_by_reference(const Kernel& kernel, const std::string& name) {
  return std::ranges::any_of(kernel.signature().parameters, [&](const Parameter& parameter) {
    return parameter.name == name && parameter.is_reference && kernel.uses(name);
  });
}

}  // namespace

void check_writable(const fs::path& path) {
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  if (fs::is_directory(path)) {
    fail("cannot write {}: it is a folder", path.string());
  }
  if (fs::exists(path) && access(path.c_str(), W_OK) != 0) {
    fail("cannot write {}: {}", path.string(), std::generic_category().message(errno));
  }
  if (!fs::is_other(path) && access(folder.c_str(), W_OK) != 0) {
    fail("cannot write {}: {}: {}", path.string(), folder.string(),
         std::generic_category().message(errno));
  }
}

PreparedLaunch::PreparedLaunch(const LaunchDescription& description, Output& output)
    : launch_(description.launch) {
  const Device device = open_device(description);
  const Library library = device.load(description.file, description.options);
  output.warnings(library.program().warnings());
  kernel_ =
      library.kernel(kernel_name(description, library), arguments_from(description.constants));
  check_typed_grid(description.typed_grid, kernel_, launch_);
  arguments_ =
      arguments_from(description.arguments, [&](const std::string& key, const std::string& text) {
        const std::string name = name_of(key);
        return (arrays_[name] = load_array(device, name, text)).buffer;
      });
  for (const auto& [key, value] : description.arguments.items()) {
    // JavaScript writes a NaN so.
    if (const std::string name = name_of(key);
        value.is_null() && reads_by_reference(kernel_, name)) {
      fail<BindingError>("'{}' is null, but kernel '{}' reads it; give it a value", name,
                         kernel_.name());
    }
  }
  for (const auto& [key, bytes] : description.threadgroup_memory) {
    arguments_.push_back({key_from(key), ThreadgroupMemory{bytes}});
  }
  for (const auto& [key, path] : description.outputs) {
    add_output(name_of(key), path.string());
  }
}

std::string PreparedLaunch::name_of(const std::string& key) const {
  for (const Parameter& parameter : kernel_.signature().parameters) {
    if (parameter.space != AddressSpace::Threadgroup && std::to_string(parameter.index) == key) {
      return parameter.name.empty() ? key : parameter.name;
    }
  }
  return key;
}

void PreparedLaunch::add_output(const std::string& name, const std::string& target) {
  const auto [path, tensor] = split_tensor_name(target);
  if (!arrays_.contains(name)) {
    kernel_.parameter(name.substr(0, name.find('.')));
    fail<BindingError>(
        "the output '{0}' needs an array to start from, as in --arg {0}=zeros:TYPE:SHAPE", name);
  }
  const std::string extension = extension_of(path);
  if (extension != ".npy" && extension != ".safetensors") {
    fail<UsageError>("cannot tell the format of {}; end it in .npy or .safetensors", path.string());
  }
  check_writable(path);
  if (extension == ".safetensors") {
    check_safetensors_update(path);
  }
  const fs::path real = real_path(path);
  const auto same = std::ranges::find_if(
      outputs_, [&](const auto& other) { return real_path(other.first) == real; });
  auto& names = same == outputs_.end() ? outputs_[path] : same->second;
  if (!names.empty() && extension == ".npy") {
    fail<UsageError>(
        "'{}' and '{}' would both go to {}; only a .safetensors file holds several arrays",
        names.begin()->second, name, path.string());
  }
  if (const auto [other, is_new] = names.emplace(tensor.value_or(name), name); !is_new) {
    fail<UsageError>("'{}' and '{}' would both go to tensor '{}' of {}", other->second, name,
                     other->first, path.string());
  }
}

void PreparedLaunch::save_outputs(Output& output) const {
  for (const Parameter& parameter : kernel_.signature().parameters) {
    if (parameter.is_writable && arrays_.contains(parameter.name)) {
      output.line("{} = {}", parameter.name, preview(arrays_.at(parameter.name)));
    }
  }
  output["outputs"] = Json::object();
  const DeferredSignals deferred;
  for (const auto& [path, names] : outputs_) {
    std::map<std::string, HostTensor> tensors;
    for (const auto& [tensor, name] : names) {
      tensors[tensor] = arrays_.at(name).read();
    }
    if (extension_of(path) == ".safetensors") {
      update_safetensors(path, tensors);
    } else {
      write_npy(path, tensors.begin()->second);
    }
    for (const auto& [stored_name, tensor] : tensors) {
      output["outputs"][names.at(stored_name)] = {{"file", path.string()},
                                                  {"dtype", anymetal::name_of(tensor.type)},
                                                  {"shape", tensor.shape}};
    }
    output.line("wrote {}", path.string());
  }
}

}  // namespace anymetal::cli
