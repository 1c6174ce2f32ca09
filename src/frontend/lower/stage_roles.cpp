#include "frontend/lower/stage_roles.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <array>

namespace anymetal::frontend {
namespace {

using Role = StageVariable::Role;

constexpr unsigned kBetweenStages = kVertexOutput | kFragmentInput;
constexpr unsigned kInputs = kVertexInput | kFragmentInput;
constexpr unsigned kOfFragments = kFragmentInput | kFragmentOutput;
constexpr std::size_t kMaxClipDistances = 8;

constexpr auto kRoles = std::to_array<RoleAttribute>({
    {"attribute", Role::Attribute, kVertexInput, "", 31},
    {"vertex_id", Role::VertexId, kVertexInput, "uint ushort"},
    {"instance_id", Role::InstanceId, kVertexInput, "uint ushort"},
    {"base_vertex", Role::BaseVertex, kVertexInput, "uint ushort"},
    {"base_instance", Role::BaseInstance, kVertexInput, "uint ushort"},
    {"amplification_id", Role::AmplificationId, kInputs, "uint ushort"},
    {"amplification_count", Role::AmplificationCount, kInputs, "uint ushort"},
    {"position", Role::Position, kBetweenStages, "float4"},
    {"point_size", Role::PointSize, kVertexOutput, "float"},
    {"clip_distance", Role::ClipDistance, kVertexOutput, "float"},
    {"render_target_array_index", Role::Layer, kBetweenStages, "uint ushort uchar"},
    {"viewport_array_index", Role::Viewport, kBetweenStages, "uint ushort uchar"},
    {"front_facing", Role::FrontFacing, kFragmentInput, "bool"},
    {"point_coord", Role::PointCoord, kFragmentInput, "float2"},
    {"primitive_id", Role::PrimitiveId, kFragmentInput, "uint"},
    {"barycentric_coord", Role::Barycentric, kFragmentInput, "float3 float2 float"},
    {"sample_id", Role::SampleId, kFragmentInput, "uint"},
    {"sample_mask", Role::SampleMask, kOfFragments, "uint"},
    {"color", Role::Color, kOfFragments, "", 8},
    {"depth", Role::Depth, kFragmentOutput, "float"},
    {"stencil", Role::Stencil, kFragmentOutput, "uint"},
    {"imageblock_data", Role::ImageblockData, kOfFragments, ""},
});

// Null for a varying.
const RoleAttribute* attribute_of(Role role) {
  const Role plain = role == Role::SecondColor         ? Role::Color
                     : role == Role::PostDepthCoverage ? Role::SampleMask
                                                       : role;
  const auto* found = std::ranges::find(kRoles, plain, &RoleAttribute::role);
  return found != kRoles.end() ? found : nullptr;
}

// Of a scalar or a vector that fits in words; else empty.
std::string plain_name(const Type& type) {
  const bool is_vector = type.kind == Type::Kind::Vector && !type.name.starts_with("packed_");
  if ((type.kind != Type::Kind::Scalar && !is_vector) || size_of(type.scalar) > 4 ||
      type.scalar == DataType::BFloat16 || (is_vector && type.alignment != type.size)) {
    return "";
  }
  return fmt::format("{}{}", msl_name_of(type.scalar),
                     is_vector ? std::to_string(type.length) : "");
}

}  // namespace

Port port_of(Stage stage, bool is_output) {
  if (stage == Stage::Vertex) {
    return is_output ? kVertexOutput : kVertexInput;
  }
  return stage == Stage::Kernel ? kKernelInput : is_output ? kFragmentOutput : kFragmentInput;
}

const char* noun_of(Stage stage) {
  constexpr std::array kNouns = {"kernel", "vertex function", "fragment function"};
  return kNouns.at(static_cast<std::size_t>(stage));
}

llvm::ArrayRef<RoleAttribute> role_attributes() { return kRoles; }

const RoleAttribute* role_named(llvm::StringRef attribute) {
  const auto* found = std::ranges::find(kRoles, attribute, &RoleAttribute::name);
  return found != kRoles.end() ? found : nullptr;
}

bool set_interpolation(StageVariable& variable, llvm::StringRef attribute) {
  using enum StageVariable::Interpolation;
  constexpr std::array<llvm::StringRef, 3> kSamplings = {"center", "centroid", "sample"};
  const auto [where, how] = attribute.split('_');
  const auto* sampling = llvm::find(kSamplings, where);
  if (attribute == "flat") {
    variable.interpolation = Flat;
  } else if (sampling != kSamplings.end() && (how == "perspective" || how == "no_perspective")) {
    variable.interpolation = how == "perspective" ? Perspective : Linear;
    variable.sampling = static_cast<StageVariable::Sampling>(sampling - kSamplings.begin());
  } else {
    return false;
  }
  return true;
}

void set_default_interpolation(StageVariable& variable) {
  using enum StageVariable::Interpolation;
  const Type& type = variable.type;
  const Type& element = type.kind == Type::Kind::Array ? type.fields.front().type : type;
  variable.interpolation = !is_floating_point(element.scalar) ? Flat
                           : variable.role == Role::Position  ? Linear
                                                              : Perspective;
}

std::optional<std::string> wanted_type(const StageVariable& variable) {
  const Type& type = variable.type;
  if (variable.role == Role::ImageblockData) {
    return std::nullopt;
  }
  if (variable.role == Role::ClipDistance) {
    const bool is_array = type.kind == Type::Kind::Array && type.length <= kMaxClipDistances;
    return plain_name(is_array ? type.fields.front().type : type) == "float"
               ? std::nullopt
               : std::optional(fmt::format("float, or an array of at most {}", kMaxClipDistances));
  }
  const std::string name = plain_name(type);
  const RoleAttribute* attribute = attribute_of(variable.role);
  if (attribute == nullptr || attribute->types.empty()) {
    return name.empty() ? std::optional(
                              "a scalar or an unpacked vector of float, half or "
                              "integers of at most 32 bits")
                        : std::nullopt;
  }
  const auto names = llvm::to_vector(llvm::split(attribute->types, ' '));
  return llvm::is_contained(names, name) ? std::nullopt : std::optional(llvm::join(names, " or "));
}

bool is_in_range(const StageVariable& variable) {
  const RoleAttribute* attribute = attribute_of(variable.role);
  return attribute == nullptr || attribute->indices == 0 || variable.index < attribute->indices;
}

std::string slot_of(const StageVariable& variable) {
  const RoleAttribute* attribute = attribute_of(variable.role);
  if (attribute == nullptr) {
    return fmt::format("user({})", variable.link_name);
  }
  const bool is_indexed = attribute->indices != 0 || variable.role == Role::ImageblockData;
  return fmt::format("{}{}{}", attribute->name.str(),
                     is_indexed ? fmt::format("({})", variable.index) : "",
                     variable.role == Role::SecondColor         ? ", index(1)"
                     : variable.role == Role::PostDepthCoverage ? ", post_depth_coverage"
                                                                : "");
}

}  // namespace anymetal::frontend
