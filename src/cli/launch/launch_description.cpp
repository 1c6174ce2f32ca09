#include "cli/launch/launch_description.h"

#include <algorithm>
#include <set>

#include "anymetal/advice.h"
#include "cli/images/prepared_draw.h"
#include "cli/images/texture_source.h"
#include "cli/launch/json_file.h"
#include "support/fail.h"
#include "support/texture_names.h"

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

std::size_t count_from(const std::string& text, std::string_view what) {
  const Json number = literal_from(text);
  if (!number.is_number_unsigned() || number > UINT32_MAX) {
    fail<UsageError>("{} cannot be '{}'; give a whole number", what, text);
  }
  return number.get<std::size_t>();
}

void anchor_files(Json& value, const fs::path& folder) {
  if (value.is_structured()) {
    for (Json& item : value) {
      anchor_files(item, folder);
    }
  } else if (value.is_string() && names_texture_file(value.get<std::string>())) {
    value = (folder / value.get<std::string>()).string();
  }
}

/// `in_file` goes before the message about a key that is missing. Without it, a flag is.
void check_complete(const LaunchDescription& description,
                    const std::optional<std::string>& in_file) {
  const auto require = [&](bool is_given, std::string_view key, std::string_view meaning) {
    if (!is_given && in_file) {
      fail("{}\"{}\" is missing; it gives {}", *in_file, key, meaning);
    }
    if (!is_given) {
      fail<UsageError>("--{} is missing; it gives {}", key, meaning);
    }
  };
  const Launch& launch = description.launch;
  if (const std::optional<DrawDescription>& draw = description.draw) {
    if (!description.typed_grid.empty() || launch.threadgroup != Launch::kUnset) {
      fail<UsageError>("grid, groups and threadgroup are for a kernel; a draw has a target");
    }
    require(!draw->vertex.empty() || (!draw->vertices && draw->indices.empty() &&
                                      draw->primitive == Primitive::Triangle),
            "vertex", "the function that vertices, indices and primitive are for");
    return;
  }
  require(launch.grid != Launch::kUnset || launch.groups != Launch::kUnset, "grid",
          "the number of threads (or give groups, the number of threadgroups)");
  require(launch.threadgroup != Launch::kUnset, "threadgroup",
          "the number of threads in a threadgroup, such as 256");
}

}  // namespace

Size size_from(const std::string& text, std::string_view what) {
  std::vector<std::size_t> extents = extents_from(text, what);
  if (extents.size() > 3) {
    fail<UsageError>("{} has {} extents; give one, two or three", what, extents.size());
  }
  extents.resize(3, 1);
  return {extents[0], extents[1], extents[2]};
}

void check_typed_grid(std::string_view text, const Kernel& kernel, const Launch& launch) {
  if (grouped_number(text) &&
      std::ranges::count(advise(kernel, launch, {}), "unused-axis", &Finding::kind) != 0) {
    refuse_as_ambiguous(text, launch.grid != Launch::kUnset ? "grid" : "groups");
  }
}

void LaunchFlags::add_to(CLI::App& command) {
  command
      .add_option("FILE", file_,
                  "A .metal file, an archive, a library, or a .json file of these options")
      ->required()
      ->type_name("");
  add_single(command, "--kernel", "NAME", kernel_, "May be left out if the file has only one");
  add_single(command, "--grid", "X[,Y[,Z]]", grid_, "Threads in all");
  add_single(command, "--groups", "X[,Y[,Z]]", groups_, "Threadgroups, instead of --grid");
  add_single(command, "--threadgroup", "X[,Y[,Z]]", threadgroup_, "Threads in a threadgroup");
  add_repeated(
      command, "--arg", "NAME=VALUE", arguments_,
      "A number, a list, a .npy, .safetensors[:TENSOR] or .bin file, or "
      "zeros|ones|random:TYPE:SHAPE. NAME may be an index or NAME.FIELD. A texture takes a .png or "
      ".npy file or zeros:FORMAT:WIDTHxHEIGHT, and a sampler words such as linear,repeat");
  add_repeated(command, "--out", "NAME=FILE", outputs_,
               "Save an array as .npy or .safetensors[:TENSOR], or a texture as .png too");
  add_repeated(command, "--constant", "NAME=VALUE", constants_, "Set a function constant");
  add_repeated(command, "--threadgroup-memory", "INDEX=BYTES", threadgroup_memory_,
               "Size a threadgroup parameter");
  add_single(command, "--fragment", "NAME", fragment_,
             "Draw with this function, instead of a kernel");
  add_single(command, "--vertex", "NAME", vertex_, "By default one that covers the target");
  add_single(command, "--target", "TEXTURE", target_,
             "What is drawn over; by default zeros in the size of the first texture");
  add_single(command, "--image", "FILE", image_, "Save the target as .png or .npy");
  add_single(command, "--vertices", "N", vertices_, "By default all indices, or all attributes");
  add_single(command, "--indices", "FILE", indices_, "An array of uint16 or uint32");
  add_single(command, "--primitive", "KIND", primitive_,
             "triangle (default), triangleStrip, line, lineStrip or point");
  add_single(command, "--depth", "TEST", depth_, "Test and write depth: less, greater and so on");
  add_single(command, "--device", "NAME", device_, "By default $ANYMETAL_DEVICE, else the fastest");
  add_single(command, "--limits", "WHOSE", limits_, "apple (default) or native");
  add_single(command, "--threads", "N", threads_, "Worker threads on cpu; by default all cores");
  add_single(command, "--time-limit", "SECONDS", time_limit_, "Stop a kernel on cpu or sanitize");
  command.add_flag("--archive-only", is_archive_only_, "Compile nothing: the archive has the code");
  add_single(command, "--digest", "SHA256", digest_, "The same, and the archive has this digest");
  compile_.add_to(command);
}

LaunchFlags LaunchFlags::from_members(Members& members, const fs::path& folder,
                                      LaunchDescription& description) {
  LaunchFlags flags;
  const std::optional<std::string> file = members.text("file");
  flags.kernel_ = members.text("kernel");
  flags.grid_ = members.text("grid");
  flags.groups_ = members.text("groups");
  flags.threadgroup_ = members.text("threadgroup");
  description.arguments = members.object("args");
  flags.outputs_ = members.assignments("out", folder);
  description.constants = members.object("constants");
  flags.threadgroup_memory_ = members.assignments("threadgroup_memory");
  const auto anchored = [&](const char* key) {
    const std::optional<std::string> value = members.text(key);
    return value && names_texture_file(*value) ? (folder / *value).string() : value;
  };
  flags.fragment_ = members.text("fragment");
  flags.vertex_ = members.text("vertex");
  flags.target_ = anchored("target");
  flags.image_ = anchored("image");
  flags.vertices_ = members.text("vertices");
  flags.indices_ = anchored("indices");
  flags.primitive_ = members.text("primitive");
  flags.depth_ = members.text("depth");
  flags.device_ = members.text("device");
  flags.digest_ = members.text("digest");
  flags.limits_ = members.text("limits");
  flags.threads_ = members.text("threads");
  flags.time_limit_ = members.text("time_limit");
  flags.compile_ = members.compile_flags(folder);
  members.refuse_the_rest();
  if (!file) {
    fail("\"file\" is missing; it names the .metal file");
  }
  description.file = folder / *file;
  anchor_files(description.arguments, folder);
  return flags;
}

void LaunchFlags::apply_draw_to(LaunchDescription& description) const {
  if (!(fragment_ || vertex_ || target_ || image_ || vertices_ || indices_ || primitive_ ||
        depth_)) {
    return;
  }
  DrawDescription& draw = description.draw ? *description.draw : description.draw.emplace();
  description.kernel = fragment_.value_or(description.kernel);
  draw.vertex = vertex_.value_or(draw.vertex);
  draw.target = target_.value_or(draw.target);
  draw.indices = indices_.value_or(draw.indices);
  if (image_) {
    description.outputs[kTargetName] = *image_;
  }
  if (vertices_) {
    draw.vertices = count_from(*vertices_, "vertices");
  }
  if (primitive_) {
    draw.primitive = choose<Primitive>(*primitive_, "the primitive",
                                       {"point", "line", "lineStrip", "triangle", "triangleStrip"});
  }
  if (depth_) {
    constexpr auto kTests = names_of(Compare{});
    draw.depth = choose<Compare>(*depth_, "the depth test", {kTests.begin(), kTests.end()});
  }
}

void LaunchFlags::apply_to(LaunchDescription& description) const {
  description.settings = compile_.settings().over(description.settings);
  description.kernel = kernel_.value_or(description.kernel);
  description.device = device_.value_or(description.device);
  description.digest = digest_ ? digest_ : description.digest;
  description.is_archive_only |= is_archive_only_ || digest_;
  apply_draw_to(description);
  Launch& launch = description.launch;
  if (grid_ && groups_) {
    fail<UsageError>("give grid (threads) or groups (threadgroups), not both");
  }
  if (grid_ || groups_) {
    description.typed_grid = grid_ ? *grid_ : *groups_;
    launch.grid = grid_ ? size_from(*grid_, "grid") : Launch::kUnset;
    launch.groups = groups_ ? size_from(*groups_, "groups") : Launch::kUnset;
  }
  if (threadgroup_) {
    launch.threadgroup = size_from(*threadgroup_, "threadgroup");
  }
  DeviceOptions& device = description.device_options;
  if (limits_) {
    if (limits_ != "apple" && limits_ != "native") {
      fail<UsageError>("limits cannot be '{}'; use apple or native", *limits_);
    }
    device.native_limits = limits_ == "native";
  }
  if (threads_) {
    device.threads = count_from(*threads_, "threads");
  }
  if (time_limit_) {
    const Json seconds = literal_from(*time_limit_);
    if (!seconds.is_number() || !(seconds.get<double>() >= 0)) {
      fail<UsageError>("the time limit cannot be '{}'; give seconds, as in 2.5", *time_limit_);
    }
    device.time_limit = seconds.get<double>();
  }
  assign_literals(description.arguments, arguments_, "--arg");
  assign_literals(description.constants, constants_, "--constant");
  for (const std::string& text : threadgroup_memory_) {
    const auto [name, bytes] = split_assignment(text, "--threadgroup-memory");
    description.threadgroup_memory[name] = count_from(bytes, "threadgroup memory");
  }
  for (std::set<std::string> seen; const std::string& text : outputs_) {
    const auto [name, path] = split_assignment(text, "--out");
    if (!seen.insert(name).second) {
      fail<UsageError>("--out {} is given twice", name);
    }
    description.outputs[name] = path;
  }
}

LaunchDescription LaunchFlags::description() const {
  LaunchDescription description{.file = file_, .launch = {.threadgroup = Launch::kUnset}};
  const bool has_launch_file = extension_of(file_) == ".json";
  if (has_launch_file) {
    const std::string text = read_json_text(file_);
    try {
      const Json object = parse_json(text);
      if (!object.is_object()) {
        fail("a launch file holds one JSON object, not a value of type {}", object.type_name());
      }
      Members members(object);
      from_members(members, fs::path(file_).parent_path(), description).apply_to(description);
    } catch (const Error& error) {
      // What would be wrong usage in a flag is bad input in a file.
      fail("{}: {}", file_, error.what());
    }
  }
  apply_to(description);
  check_complete(description, has_launch_file ? file_ + ": " : std::optional<std::string>());
  return description;
}

LaunchDescription LaunchFlags::description_from(Members& members, const fs::path& folder) {
  LaunchDescription description{.launch = {.threadgroup = Launch::kUnset}};
  const LaunchFlags flags = from_members(members, folder, description);
  if (extension_of(description.file) == ".json") {
    LaunchDescription base = LaunchFlags(description.file).description();
    base.arguments.update(description.arguments);
    base.constants.update(description.constants);
    description = std::move(base);
  }
  flags.apply_to(description);
  check_complete(description, "");
  return description;
}

}  // namespace anymetal::cli
