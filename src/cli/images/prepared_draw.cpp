#include "cli/images/prepared_draw.h"

#include <algorithm>
#include <cctype>

#include "cli/images/texture_source.h"
#include "support/fail.h"

namespace anymetal::cli {
namespace {

using Role = StageVariable::Role;
using Arrays = std::map<std::string, DeviceArray>;

bool is_identifier(std::string_view name) {
  return std::ranges::all_of(name,
                             [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

DeviceArray target_of(const DrawDescription& description, const Kernel& fragment,
                      const Arrays& arrays) {
  Type type = {.kind = Type::Kind::Texture, .name = "2D target", .scalar = DataType::Float32};
  for (const StageVariable& output : fragment.signature().outputs) {
    if (output.role == Role::Color && output.index == 0) {
      type.scalar = output.type.scalar;
    }
  }
  std::string text = description.target;
  for (const Parameter& parameter : fragment.signature().parameters) {
    const auto array = arrays.find(parameter.name);
    if (text.empty() && array != arrays.end() && array->second.texture) {
      const Size size = array->second.texture.size();
      text = fmt::format("zeros:rgba8Unorm:{}x{}", size.x, size.y);
    }
  }
  if (text.empty()) {
    fail<UsageError>(
        "--target is missing; it gives the image that is drawn over, as in "
        "zeros:rgba8Unorm:640x480");
  }
  return load_texture(fragment.device(), kTargetName, text, type);
}

/// The highest index that the vertex function has no buffer at yet.
std::uint32_t free_index(const RenderPipelineDescriptor& pipeline) {
  std::uint32_t index =
      pipeline.layouts.empty() ? Limits().buffers - 1 : pipeline.layouts.back().buffer - 1;
  while (std::ranges::any_of(pipeline.vertex.signature().parameters, [&](const Parameter& one) {
    return one.kind == Parameter::Kind::Buffer && one.index == index;
  })) {
    --index;
  }
  return index;
}

/// Each attribute has an array of its own, with a row for each vertex. Returns the fewest rows.
std::optional<std::size_t> add_attributes(RenderPipelineDescriptor& pipeline, Draw& draw,
                                          const Arrays& arrays) {
  std::optional<std::size_t> rows;
  for (const StageVariable& input : pipeline.vertex.signature().inputs) {
    if (input.role != Role::Attribute) {
      continue;
    }
    const auto found = arrays.find(input.name);
    std::optional<VertexFormat> format;
    std::size_t columns = 1;
    if (found != arrays.end() && found->second.buffer.type() && found->second.shape.size() == 2) {
      columns = found->second.shape[1];
      format = vertex_format_named(fmt::format("{}{}", msl_name_of(*found->second.buffer.type()),
                                               columns == 1 ? "" : std::to_string(columns)));
    }
    if (!format) {
      fail<BindingError>(
          "the attribute '{0}' needs an array with a row of 1 to 4 numbers for each "
          "vertex, as in --arg {0}=FILE.npy",
          input.name);
    }
    const DeviceArray& array = found->second;
    const std::uint32_t index = free_index(pipeline);
    pipeline.attributes.push_back({.index = input.index, .format = *format, .buffer = index});
    pipeline.layouts.push_back(
        {index, static_cast<std::uint32_t>(columns * size_of(array.buffer.type().value()))});
    draw.vertex.push_back({index, array.buffer});
    rows = std::min(rows.value_or(SIZE_MAX), array.shape[0]);
  }
  return rows;
}

/// Returns how many there are.
std::size_t add_indices(const std::string& text, const Device& device, Draw& draw) {
  draw.indices = load_array(device, "indices", text).buffer;
  const std::optional<DataType> type = draw.indices.type();
  if (type != DataType::UInt16 && type != DataType::UInt32) {
    fail<BindingError>("indices are uint16 or uint32, and {} holds {}; convert it", text,
                       type ? name_of(*type) : "bytes");
  }
  draw.index_type = type == DataType::UInt16 ? IndexType::UInt16 : IndexType::UInt32;
  return draw.indices.length() / size_of(type.value());
}

void share_out(const std::vector<Argument>& arguments, const RenderPipelineDescriptor& pipeline,
               Draw& draw) {
  const Signature& vertex = pipeline.vertex.signature();
  for (const Argument& argument : arguments) {
    const std::string& name = argument.key.name;
    const bool is_attribute = std::ranges::any_of(vertex.inputs, [&](const StageVariable& input) {
      return input.role == Role::Attribute && input.name == name;
    });
    const bool is_for_vertex = !name.empty() && type_at(vertex, name) != nullptr;
    if (is_for_vertex) {
      draw.vertex.push_back(argument);
    }
    if (type_at(pipeline.fragment.signature(), name) != nullptr ||
        !(is_for_vertex || is_attribute)) {
      draw.fragment.push_back(argument);
    }
  }
}

}  // namespace

Kernel covering_vertex_function(const Kernel& fragment) {
  std::string members;
  std::string values;
  for (const StageVariable& input : fragment.signature().inputs) {
    if (input.role != Role::Varying) {
      continue;
    }
    const Type& type = input.type;
    if (type.kind != Type::Kind::Vector || type.length != 2 || !is_floating_point(type.scalar) ||
        !is_identifier(input.link_name)) {
      fail<UsageError>(
          "fragment function '{}' takes `{} {}`, and without a vertex function it can only be "
          "given texture coordinates; name one with --vertex",
          fragment.name(), type.name, input.name);
    }
    members += fmt::format("{}2 v{} [[user({})]]; ", msl_name_of(type.scalar), members.size(),
                           input.link_name);
    values += fmt::format(", {}2(at)", msl_name_of(type.scalar));
  }
  constexpr auto kSource = R"(
#include <metal_stdlib>
struct Corner {{ float4 position [[position]]; {} }};
vertex Corner cover_target(uint id [[vertex_id]]) {{
  const float2 at = float2(2 * (id & 1), id & 2);
  return {{float4(2 * at.x - 1, 1 - 2 * at.y, 0, 1){}}};
}})";
  return fragment.device().compile(fmt::format(kSource, members, values)).kernel("cover_target");
}

RenderPass pass_of(const DrawDescription& description, const Kernel& vertex, const Kernel& fragment,
                   const std::vector<Argument>& arguments, Arrays& arrays) {
  const Device device = fragment.device();
  const DeviceArray target = target_of(description, fragment, arrays);
  arrays[kTargetName] = target;
  RenderPass pass = {.colors = {{.texture = target.texture, .load = LoadAction::Load}}};
  RenderPipelineDescriptor pipeline = {
      .vertex = vertex, .fragment = fragment, .colors = {{target.texture.descriptor().format}}};
  Draw draw = {.primitive = description.primitive};
  if (description.depth) {
    pipeline.depth = PixelFormat::Depth32Float;
    pass.depth.texture = device.texture({.format = pipeline.depth, .size = target.texture.size()});
    pass.depth.store = StoreAction::DontCare;
    const bool is_reversed =
        description.depth == Compare::Greater || description.depth == Compare::GreaterEqual;
    pass.depth.clear = {is_reversed ? 0.0 : 1.0};
    draw.depth_stencil = {.compare = *description.depth, .writes_depth = true};
  }
  std::optional<std::size_t> count = add_attributes(pipeline, draw, arrays);
  if (!description.indices.empty()) {
    count = add_indices(description.indices, device, draw);
  }
  count = description.vertex.empty() ? 3 : (description.vertices ? description.vertices : count);
  if (!count || *count > UINT32_MAX) {
    fail<UsageError>("--vertices is missing; it gives how many are drawn");
  }
  draw.count = *count;
  share_out(arguments, pipeline, draw);
  draw.pipeline = device.render_pipeline(pipeline);
  pass.commands.emplace_back(std::move(draw));
  return pass;
}

}  // namespace anymetal::cli
