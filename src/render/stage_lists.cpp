#include "render/stage_lists.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "render/msl/records.h"
#include "support/fail.h"
#include "support/texel_traits.h"

namespace anymetal::render {
namespace {

using Role = StageVariable::Role;
using Numbers = FormatInfo::Numbers;

constexpr std::string_view kOne = "as_type<uint>(1.0f)";

/// Sets the input from the leading components of a value.
std::string set(const Words::Entry& input, std::string_view value) {
  std::string text = fmt::format("{{ const uint4 value = {};", value);
  for (std::uint32_t i = 0; i < ir::words_of(input.variable); ++i) {
    text += fmt::format(" in[{}] = value[{}];", input.word + i, i);
  }
  return text + " } ";
}

std::string attribute_of(const Pipeline& pipeline, const StageVariable& input) {
  const auto& [index, format, offset, buffer] = pipeline.attribute(input);
  const VertexLayout& layout = pipeline.layout(buffer);
  const FormatInfo texel = {
      .numbers = format.numbers,
      .order = format.is_bgra ? FormatInfo::Order::BGRA : FormatInfo::Order::RGBA,
      .bits = format.bits};
  std::string_view conversion = "kAsItIs";
  if (is_floating_point(input.type.scalar) && texel.is_integer()) {
    conversion = format.numbers == Numbers::Sint ? "kFromSigned" : "kFromUnsigned";
  }
  const auto position =
      std::ranges::find(pipeline.attribute_buffers, buffer) - pipeline.attribute_buffers.begin();
  return fmt::format("v.fetch<{}UL, {}, {}, {}>({}, v.element<Step({}), {}U>(), {}U, {}U)",
                     traits_of(texel), unit_of(size_of(format) | offset | layout.stride),
                     size_of(format), conversion, pipeline.vertex.parameters.size() + 2 * position,
                     static_cast<int>(layout.step), std::max(layout.step_rate, 1U), layout.stride,
                     offset);
}

std::string color_of(std::uint32_t index, const Target& target) {
  const PixelFormat format = target.colors[index];
  return fmt::format("Color<{}, {}UL, {}, {}>{{pixel, sample}}", index, traits_of(info_of(format)),
                     Planes(target).colors[index], words_of(format));
}

std::string cell_of(const StageVariable& variable, const Target& target) {
  return fmt::format("Cell<{}, {}, {}>(pixel, sample)",
                     unit_of(variable.index | variable.type.size | target.sample_length),
                     variable.index, variable.type.size);
}

std::string modes_of(const StageVariable& input) {
  const bool is_flat = !is_floating_point(
      input.type.kind == Type::Kind::Array ? input.type.fields[0].type.scalar : input.type.scalar);
  return fmt::format(
      "Interpolation({}), Sampling({})",
      static_cast<int>(is_flat ? StageVariable::Interpolation::Flat : input.interpolation),
      static_cast<int>(input.sampling));
}

/// Words from `available` on are zeros.
std::string interpolate(const Words::Entry& input, std::uint32_t source, std::uint32_t available) {
  std::string text;
  for (std::uint32_t i = 0; i < ir::words_of(input.variable); ++i) {
    text += i < available ? fmt::format("in[{}] = from.varying<{}>({}); ", input.word + i,
                                        modes_of(input.variable), source + i)
                          : fmt::format("in[{}] = 0; ", input.word + i);
  }
  return text;
}

std::string fragment_builtin(const Pipeline& pipeline, const StageVariable& input) {
  switch (input.role) {
    case Role::Position:
      return pipeline.is_tile ? "as_type<uint4>(float4(float2(pixel.at) + 0.5f, 0, 1))"
                              : fmt::format("from.position<{}>()",
                                            pipeline.shades_samples ? "kSample" : "kCenter");
    case Role::SampleId:
      return "sample";
    case Role::SampleMask:
      return pipeline.shades_samples ? "from.run.passed" : "from.run.covered";
    case Role::PostDepthCoverage:
      return "from.run.passed";
    case Role::Layer:
      return "from.run.layer";
    case Role::AmplificationCount:
      return "1";
    default:
      break;
  }
  if (pipeline.is_tile) {
    return "0";
  }
  switch (input.role) {
    case Role::FrontFacing:
      return "uint((from.surface.flags & kIsBack) == 0)";
    case Role::PointCoord:
      return "from.barycentric<kPerspective, kCenter>().yzww";
    case Role::Barycentric:
      return fmt::format("from.barycentric<{}>()", modes_of(input));
    case Role::PrimitiveId:
      return "from.surface.primitive_id";
    case Role::Viewport:
      return "from.surface.flags >> kViewportShift & 15";
    case Role::PointSize:
      return pipeline.has_extras ? "from.corners[0][kPointSize]" : std::string(kOne);
    default:
      return "0";
  }
}

/// The output as four components, of which the missing are 0, 0, 0 and 1.
std::string color_value(const Words::Entry* output, bool has_alpha_one) {
  if (output == nullptr) {
    return "uint4(0)";
  }
  const Type& type = output->variable.type;
  const bool is_float = is_floating_point(type.scalar);
  const auto component = [&](std::uint32_t i) -> std::string {
    if (i == 3 && (type.length < 4 || (has_alpha_one && is_float))) {
      return is_float ? std::string(kOne) : "1U";
    }
    return i < type.length ? fmt::format("out[{}]", output->word + i) : "0U";
  };
  return fmt::format("uint4({}, {}, {}, {})", component(0), component(1), component(2),
                     component(3));
}

std::string equation_of(const Blend& blend) {
  return fmt::format("{}, {}, {}", static_cast<int>(blend.source),
                     static_cast<int>(blend.destination), static_cast<int>(blend.operation));
}

}  // namespace

std::string_view unit_of(std::size_t bytes) {
  return std::array{"uchar", "ushort", "uint"}[std::countr_zero(bytes | 4)];
}

std::string vertex_inputs(const Pipeline& pipeline) {
  std::string text;
  for (const Words::Entry& input : Words(pipeline.vertex.inputs)) {
    switch (input.variable.role) {
      case Role::Attribute:
        text += set(input, attribute_of(pipeline, input.variable));
        break;
      case Role::VertexId:
        text += set(input, "v.id");
        break;
      case Role::InstanceId:
        text += set(input, "piece.base_instance + v.instance");
        break;
      case Role::BaseVertex:
        text += set(input, "piece.base_vertex");
        break;
      case Role::BaseInstance:
        text += set(input, "piece.base_instance");
        break;
      default:
        text += set(input, input.variable.role == Role::AmplificationCount ? "1" : "0");
    }
  }
  return text;
}

std::string vertex_outputs(const Pipeline& pipeline) {
  std::string text;
  for (std::size_t i = 0; i < pipeline.kept_words.size(); ++i) {
    const std::optional<std::uint32_t> word = pipeline.kept_words[i];
    const std::string_view missing = pipeline.has_extras && i == records::kPointSize ? kOne : "0";
    text += fmt::format("kept[{}] = {}; ", i, word ? fmt::format("out[{}]", *word) : missing);
  }
  return text;
}

std::string fragment_inputs(const Pipeline& pipeline, const Target& target) {
  std::string text;
  auto source = pipeline.sources.begin();
  for (const Words::Entry& input : Words(pipeline.fragment.inputs)) {
    const StageVariable& variable = input.variable;
    if (variable.role == Role::Varying) {
      text += interpolate(input, *source, UINT32_MAX);
    } else if (variable.role == Role::ClipDistance) {
      text += interpolate(input, pipeline.first_clip_distance, pipeline.clip_distances);
    } else if (variable.role == Role::Color) {
      text += set(input, color_of(variable.index, target) + ".read()");
    } else if (variable.role == Role::ImageblockData) {
      text += fmt::format("{}.read(in + {}); ", cell_of(variable, target), input.word);
    } else {
      text += set(input, fragment_builtin(pipeline, variable));
    }
    ++source;
  }
  return text;
}

std::string fragment_outputs(const Pipeline& pipeline, const Target& target) {
  std::string text;
  const Words outputs(pipeline.fragment.outputs);
  for (const Words::Entry& output : outputs) {
    const StageVariable& variable = output.variable;
    if (variable.role == Role::ImageblockData) {
      text +=
          fmt::format("{}.write(out + {}, is_covered); ", cell_of(variable, target), output.word);
    }
    if (variable.role != Role::Color || (pipeline.written_colors >> variable.index & 1) == 0) {
      continue;
    }
    const ColorTarget& color = pipeline.colors[variable.index];
    const std::string sample = color_of(variable.index, target);
    std::string value = color_value(&output, pipeline.alpha_to_one);
    if (color.blends) {
      value = fmt::format(
          "{}.blend<{}, {}>({}, {}, piece)", sample, equation_of(color.rgb),
          equation_of(color.alpha), value,
          color_value(outputs.find(Role::SecondColor, variable.index), pipeline.alpha_to_one));
    }
    unsigned channels = 0;
    for (unsigned i = 0; i < 4; ++i) {
      channels |= color.writes[i] ? 1U << i : 0;
    }
    FormatInfo integers = info_of(color.format);
    integers.numbers = Numbers::Uint;
    text += fmt::format("{}.write<{}, {}UL>({}, is_covered); ", sample, channels,
                        traits_of(integers), value);
  }
  return text;
}

std::string clip_test(const Pipeline& pipeline) {
  std::string text = "(false";
  for (std::uint32_t i = 0; i < pipeline.clip_distances; ++i) {
    text += fmt::format(" | from.is_negative({})", pipeline.first_clip_distance + i);
  }
  return text + ")";
}

}  // namespace anymetal::render
