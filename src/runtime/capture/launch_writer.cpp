#include "runtime/capture/launch_writer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "anymetal/tensor_file.h"
#include "frontend/air/container/library.h"
#include "runtime/device.h"
#include "runtime/textures/native.h"
#include "support/fail.h"
#include "support/files/files.h"

namespace anymetal::runtime::capture {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

/// Buffers start at multiples of this, so offsets that are kept modulo it keep their alignment.
constexpr std::size_t kAlignment = 256;

void write_file(const fs::path& path, std::string_view bytes) {
  fs::create_directories(path.parent_path());
  replace_file(path, std::array{bytes});
}

Json json_of(const Size& size) { return {size.x, size.y, size.z}; }

bool is_numeric(const Type& type) {
  return type.kind == Type::Kind::Scalar || type.kind == Type::Kind::Vector;
}

bool holds_resources(const Type& type) {
  using enum Type::Kind;
  return type.kind == Pointer || type.kind == Texture || type.kind == Sampler ||
         std::ranges::any_of(type.fields, holds_resources, &Field::type);
}

Json number_at(const std::byte* data, DataType type) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, data, size_of(type));
  const std::size_t unused = 64 - 8 * size_of(type);
  if (type == DataType::Bool) {
    return bits != 0;
  }
  if (!is_floating_point(type)) {
    return is_signed(type) ? Json(static_cast<std::int64_t>(bits << unused) >> unused) : Json(bits);
  }
  const double value =
      type == DataType::Float16
          ? std::bit_cast<_Float16>(static_cast<std::uint16_t>(bits))
          : std::bit_cast<float>(static_cast<std::uint32_t>(bits << (unused - 32)));
  return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value));
}

/// Of a scalar or a vector.
Json value_at(const std::byte* data, const Type& type) {
  Json items = Json::array();
  for (std::size_t i = 0; i < type.length; ++i) {
    items.push_back(number_at(data + i * size_of(type.scalar), type.scalar));
  }
  return type.kind == Type::Kind::Scalar ? items.front() : items;
}

/// Copies the source and its includes in the layout that they had, from their common folder down.
std::map<std::string, std::string> save_source(const backend::Program& program,
                                               const fs::path& folder, Json& launch) {
  const frontend::Source& source = *program.source;
  if (source.library != nullptr) {
    launch["file"] = "library.metallib";
    write_file(folder / "library.metallib", source.library->bytes());
    return {};
  }
  const auto whole = [](const fs::path& path) { return fs::absolute(path).lexically_normal(); };
  fs::path main = whole(source.name);
  main += main.extension() == ".metal" ? "" : ".metal";
  std::map<fs::path, std::pair<std::string_view, std::string_view>> files = {
      {main, {source.name, source.text}}};
  if (source.files) {
    for (const frontend::Dependency& file : *source.files) {
      if (file.exists) {
        files.try_emplace(whole(file.path), file.path, file.text);
      }
    }
  }
  fs::path root = main.parent_path();
  const auto cover = [&](const fs::path& path) {
    while (*path.lexically_relative(root).begin() == "..") {
      root = root.parent_path();
    }
  };
  const CompileOptions& options = program.options;
  for (const auto& [path, file] : files) {
    cover(path);
  }
  for (const fs::path& path : options.include_dirs) {
    cover(whole(path));
  }
  const auto copy_of = [&](const fs::path& path) {
    return ("source" / path.lexically_relative(root)).lexically_normal();
  };
  std::map<std::string, std::string> origins;
  for (const auto& [path, file] : files) {
    const auto& [name, text] = file;
    // As in locations, where only the main file keeps a leading "./".
    origins[copy_of(path)] =
        name.substr(name.starts_with("./") && !source.name.starts_with("./") ? 2 : 0);
    write_file(folder / copy_of(path), text);
  }
  launch["file"] = copy_of(main).string();
  for (const fs::path& path : options.include_dirs) {
    fs::create_directories(folder / copy_of(whole(path)));
    launch["include_dirs"].push_back(copy_of(whole(path)).string());
  }
  for (const auto& [name, body] : options.defines) {
    launch["defines"][name] = body;
  }
  launch["std"] = options.std;
  launch["math_mode"] = std::array{"safe", "relaxed", "fast"}[static_cast<int>(options.math_mode)];
  launch["math_functions"] = options.math_functions == MathFunctions::Fast ? "fast" : "precise";
  return origins;
}

/// Its name if that is its own and fit for a file, and else its index.
std::string key_of(const Signature& signature, const Parameter& parameter) {
  const bool is_plain = std::ranges::all_of(
      parameter.name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
  return is_plain && !parameter.name.empty() &&
                 std::ranges::count(signature.parameters, parameter.name, &Parameter::name) == 1
             ? parameter.name
             : std::to_string(parameter.index);
}

/// As a .npy file if the type allows it. Returns the file's name.
std::string save_array(const fs::path& stem, std::string_view bytes, const Type& type) {
  const bool is_typed =
      is_numeric(type) && type.scalar != DataType::Bool && bytes.size() % size_of(type.scalar) == 0;
  const fs::path path = stem.string() + (is_typed ? ".npy" : ".bin");
  if (is_typed) {
    const std::span data = std::as_bytes(std::span(bytes));
    write_npy(path,
              {type.scalar, {bytes.size() / size_of(type.scalar)}, {data.begin(), data.end()}});
  } else {
    write_file(path, bytes);
  }
  return path.filename().string();
}

}  // namespace

Snapshot::Snapshot(const KernelState& kernel, const backend::Dispatch& dispatch,
                   std::span<const Use> uses, backend::Stream& stream)
    : kernel_(kernel), arguments_(dispatch.arguments), stream_(stream), grid_(dispatch.grid) {
  if (dispatch.indirect.memory != nullptr) {
    std::array<std::uint32_t, 3> groups{};
    std::memcpy(groups.data(), read(dispatch.indirect).data(), sizeof groups);
    const Size& size = grid_.threadgroup;
    grid_.threads = {groups[0] * size.x, groups[1] * size.y, groups[2] * size.z};
  }
  const std::vector<Parameter>& parameters = kernel.signature().parameters;
  std::multimap<std::pair<backend::Memory*, std::size_t>, std::size_t> by_start;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (const auto* view = std::get_if<backend::View>(&arguments_[i]); view && view->memory) {
      by_start.emplace(std::pair(view->memory, view->offset - view->behind), i);
    }
  }
  for (const auto& [start, i] : by_start) {
    if (regions_.empty() || regions_.back().view.memory != start.first ||
        regions_.back().view.offset + regions_.back().view.length <= start.second) {
      regions_.push_back({.view = {start.first, start.second - start.second % kAlignment}});
    }
    const auto& view = std::get<backend::View>(arguments_[i]);
    backend::View& all = regions_.back().view;
    all.length = std::max(all.length, view.offset + view.length - all.offset);
    regions_.back().parameters.push_back(i);
  }
  for (Region& region : regions_) {
    if (std::ranges::any_of(region.parameters,
                            [&](std::size_t i) { return parameters[i].is_writable; })) {
      region.bytes = read(region.view);
    }
  }
  try {
    take_resources(uses);
  } catch (const Error& error) {
    problem_ = error.what();
  }
}

void Snapshot::take_resources(std::span<const Use> uses) {
  const Reader read_at = [&](std::uint64_t address, std::size_t length) {
    for (const Use& use : uses) {
      const backend::View& view = use.view;
      if (const std::uint64_t offset = address - view.memory->address();
          offset >= view.offset && offset - view.offset < view.length &&
          length <= view.offset + view.length - offset) {
        return read({view.memory, offset, length});
      }
    }
    fail("a texture has no texels in memory");
  };
  const Signature& signature = kernel_.signature();
  for (std::size_t i = 0; i < signature.parameters.size(); ++i) {
    const Parameter& parameter = signature.parameters[i];
    if (!holds_resources(parameter.type)) {
      continue;
    }
    if (parameter.kind == Parameter::Kind::Buffer || parameter.type.kind == Type::Kind::Array) {
      fail(
          "'{}' holds pointers, textures or samplers, whose values mean nothing in another process",
          parameter.name);
    }
    if (graphics_of(*kernel_.device()) != nullptr) {
      fail("this device keeps '{}' to itself; capture on another", parameter.name);
    }
    std::uint64_t id = 0;
    std::memcpy(&id, std::get<backend::InlineBytes>(arguments_[i]).data(), sizeof id);
    if (id != 0 && parameter.kind == Parameter::Kind::Texture) {
      textures_[i] = texture_of(id, parameter, read_at);
    } else if (id != 0) {
      samplers_[i] = sampler_of(id, parameter, signature);
    }
  }
}

std::string Snapshot::read(const backend::View& view) const {
  std::string bytes(view.length, '\0');
  if (!bytes.empty()) {
    const auto staging = kernel_.device()->backend->allocate_on_host(view.length);
    const std::array<backend::Command, 1> copy = {backend::Copy{
        {view.memory, view.offset, view.length}, {.memory = staging.get(), .length = view.length}}};
    const std::atomic<bool> never = false;
    stream_.submit(copy, never)->wait();
    staging->read(0, std::as_writable_bytes(std::span(bytes)));
  }
  return bytes;
}

void Snapshot::check() const {
  if (!problem_.empty()) {
    fail("{}", problem_);
  }
  if (!kernel_.specialization().linked_functions.empty()) {
    fail("it has linked functions, which a launch file cannot name");
  }
}

std::map<std::string, std::string> Snapshot::save(const fs::path& folder) {
  const backend::Program& program = kernel_.specialization().program;
  const Signature& signature = kernel_.signature();
  Json launch;
  auto origins = save_source(program, folder, launch);
  launch["kernel"] = signature.name;
  launch["grid"] = json_of(grid_.threads);
  launch["threadgroup"] = json_of(grid_.threadgroup);
  for (const FunctionConstant& constant : signature.constants) {
    if (const auto value = program.constants.find(constant.index);
        value != program.constants.end()) {
      launch["constants"][constant.name] = value_at(value->second.data(), constant.type);
    }
  }
  for (std::size_t i = 0; i < signature.parameters.size(); ++i) {
    const Parameter& parameter = signature.parameters[i];
    const std::string key = key_of(signature, parameter);
    if (const auto* length = std::get_if<backend::ThreadgroupLength>(&arguments_[i])) {
      launch["threadgroup_memory"][std::to_string(parameter.index)] = length->bytes;
    } else if (const auto texture = textures_.find(i); texture != textures_.end()) {
      write_npy(folder / (key + ".npy"), texture->second.texels);
      launch["args"][key] = fmt::format("{}.npy:{}", key, texture->second.format);
    } else if (samplers_.contains(i)) {
      launch["args"][key] = samplers_.at(i);
    } else if (const auto* bytes = std::get_if<backend::InlineBytes>(&arguments_[i]);
               bytes == nullptr || parameter.kind != Parameter::Kind::Buffer) {
      launch["args"][key] = nullptr;
    } else if (is_numeric(parameter.type) && bytes->size() == parameter.type.size) {
      launch["args"][key] = value_at(bytes->data(), parameter.type);
    } else {
      launch["args"][key] =
          save_array(folder / key, {reinterpret_cast<const char*>(bytes->data()), bytes->size()},
                     parameter.type);
    }
  }
  for (Region& region : regions_) {
    const std::string bytes = region.bytes ? *std::exchange(region.bytes, {}) : read(region.view);
    const Parameter& first = signature.parameters[region.parameters.front()];
    const std::string stem = key_of(signature, first);
    if (region.parameters.size() == 1 &&
        std::get<backend::View>(arguments_[region.parameters.front()]).offset ==
            region.view.offset) {
      launch["args"][stem] = save_array(folder / stem, bytes, first.type);
      continue;
    }
    write_file(folder / (stem + ".bin"), bytes);
    for (const std::size_t i : region.parameters) {
      const auto& view = std::get<backend::View>(arguments_[i]);
      const std::size_t offset = view.offset - region.view.offset;
      launch["args"][key_of(signature, signature.parameters[i])] =
          offset == view.behind && offset + view.length == bytes.size()
              ? fmt::format("{}.bin@{}", stem, offset)
              : fmt::format("{}.bin@{}:{}:{}", stem, offset - view.behind, offset,
                            offset + view.length);
    }
  }
  write_file(folder / "launch.json",
             launch.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
  return origins;
}

}  // namespace anymetal::runtime::capture
