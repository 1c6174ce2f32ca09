#include "cli/launch/prepared_launch.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>

#include "anymetal/archive.h"
#include "cli/images/conversion.h"
#include "cli/images/prepared_draw.h"
#include "cli/images/texture_source.h"
#include "support/fail.h"
#include "support/files/files.h"
#include "support/png/png_file.h"
#include "support/texture_names.h"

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
      check_device_name(description.device.substr(0, description.device.find(':')));
    }
    throw;
  }
}

std::string kernel_name(const LaunchDescription& description, const Library& library) {
  const Stage stage = description.draw ? Stage::Fragment : Stage::Kernel;
  const Program program = library.program();
  if (!description.kernel.empty()) {
    if (!description.draw && program.stage_of(description.kernel) != stage) {
      fail<UsageError>("'{}' is not a kernel; draw with it, by --fragment and --vertex",
                       description.kernel);
    }
    return description.kernel;
  }
  std::vector<std::string> names = library.kernel_names();
  std::erase_if(names, [&](const std::string& name) { return program.stage_of(name) != stage; });
  const std::string_view noun = description.draw ? "fragment function" : "kernel";
  if (names.empty()) {
    fail<CompileError>("{} has no {}", description.file.string(), noun);
  }
  if (names.size() > 1) {
    fail<UsageError>("{} has {}; name one, as in --{} {}", description.file.string(),
                     count_of(names.size(), noun), spelling_of(stage), names.front());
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

Library library_of(const Device& device, const LaunchDescription& description,
                   const CompileOptions& options) {
  if (!description.is_archive_only) {
    return device.load(description.file, options);
  }
  return description.digest ? load_archive_only(device, description.file, *description.digest)
                            : device.load_archive_only(description.file);
}

PreparedLaunch::PreparedLaunch(const LaunchDescription& description, Output& output)
    : launch_(description.launch) {
  const Device device = open_device(description);
  const Library library = description.program
                              ? device.library(description.program)
                              : library_of(device, description, description.settings.options());
  output.warnings(library.program().warnings());
  kernel_ =
      library.kernel(kernel_name(description, library), arguments_from(description.constants));
  if (const std::optional<DrawDescription>& draw = description.draw) {
    vertex_ = draw->vertex.empty()
                  ? covering_vertex_function(kernel_)
                  : library.kernel(draw->vertex, arguments_from(description.constants));
  }
  check_typed_grid(description.typed_grid, kernel_, launch_);
  arguments_ = arguments_from(
      description.arguments,
      [&](const std::string& key, const std::string& text) { return load(name_of(key), text); });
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
  if (description.draw) {
    pass_ = pass_of(*description.draw, vertex_, kernel_, arguments_, arrays_);
  }
  for (const auto& [key, path] : description.outputs) {
    add_output(name_of(key), path.string());
  }
}

Value PreparedLaunch::load(const std::string& name, const std::string& text) {
  const Type* type = type_at(kernel_.signature(), name);
  if (type == nullptr && vertex_) {
    type = type_at(vertex_.signature(), name);
  }
  if (type != nullptr && type->kind == Type::Kind::Sampler) {
    return sampler_from(name, text);
  }
  if (type != nullptr && type->kind == Type::Kind::Texture) {
    return (arrays_[name] = load_texture(kernel_.device(), name, text, *type)).texture;
  }
  if (names_texture_file(text) && !names_array_file(text)) {
    kernel_.parameter(name.substr(0, name.find('.')));
    fail<BindingError>("'{}' is not a texture, so it cannot be {}", name, text);
  }
  if (const std::optional<FileView> view = file_view_from(text)) {
    return load_view(name, *view, type);
  }
  return (arrays_[name] = load_array(kernel_.device(), name, text)).buffer;
}

Buffer PreparedLaunch::load_view(const std::string& name, const FileView& view, const Type* type) {
  Buffer& whole = viewed_files_[real_path(view.file)];
  if (!whole) {
    whole = load_array(kernel_.device(), name, view.file).buffer;
  }
  const std::size_t end = view.end.value_or(whole.length());
  if (view.begin > view.offset || view.offset > end || end > whole.length()) {
    fail<BindingError>("'{}' starts at byte {} within bytes {} to {} of {}, which has {}", name,
                       view.offset, view.begin, end, view.file, whole.length());
  }
  Buffer buffer = whole.view(view.begin, end - view.begin).at_offset(view.offset - view.begin);
  if (type != nullptr && (type->kind == Type::Kind::Scalar || type->kind == Type::Kind::Vector) &&
      buffer.length() % size_of(type->scalar) == 0) {
    buffer = buffer.as(type->scalar);
  }
  arrays_[name] = {buffer, {buffer.length() / size_of(buffer.type().value_or(DataType::UInt8))}};
  return buffer;
}

Report PreparedLaunch::run() const {
  return pass_ ? kernel_.device().queue().commands().render(*pass_).commit().wait()
               : kernel_.run(launch_, arguments_);
}

std::string PreparedLaunch::name_of(const std::string& key) const {
  for (const Parameter& parameter : kernel_.signature().parameters) {
    if (parameter.space != AddressSpace::Threadgroup && parameter.kind == Parameter::Kind::Buffer &&
        std::to_string(parameter.index) == key) {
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
  if (const Texture& texture = arrays_.at(name).texture; texture && extension == ".png") {
    check_is_image(texture, name);
  } else if (extension != ".npy" && extension != ".safetensors") {
    fail<UsageError>("cannot tell the format of {}; end it in {}.npy or .safetensors",
                     path.string(), texture ? ".png, " : "");
  }
  check_writable(path);
  if (extension == ".safetensors") {
    check_safetensors_update(path);
  }
  const fs::path real = real_path(path);
  const auto same = std::ranges::find_if(
      outputs_, [&](const auto& other) { return real_path(other.first) == real; });
  auto& names = same == outputs_.end() ? outputs_[path] : same->second;
  if (!names.empty() && extension != ".safetensors") {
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
    if (is_written(parameter) && arrays_.contains(parameter.name)) {
      output.line("{} = {}", parameter.name, preview(arrays_.at(parameter.name)));
    }
  }
  if (pass_) {
    output.line("{} = {}", kTargetName, preview(arrays_.at(kTargetName)));
  }
  output["outputs"] = Json::object();
  const DeferredSignals deferred;
  for (const auto& [path, names] : outputs_) {
    std::map<std::string, HostTensor> tensors;
    for (const auto& [tensor, name] : names) {
      const DeviceArray& array = arrays_.at(name);
      tensors[tensor] = extension_of(path) == ".png" ? image_of(array.texture) : array.read();
    }
    if (extension_of(path) == ".safetensors") {
      update_safetensors(path, tensors);
    } else if (extension_of(path) == ".png") {
      write_png(path, tensors.begin()->second);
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
