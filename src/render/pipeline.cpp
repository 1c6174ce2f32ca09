#include "render/pipeline.h"

#include <algorithm>
#include <numeric>

#include "anymetal/device_info.h"
#include "render/msl/records.h"
#include "render/target.h"
#include "support/fail.h"
#include "support/near_names.h"
#include "support/rounding.h"

namespace anymetal::render {
namespace {

using Role = StageVariable::Role;
using Numbers = FormatInfo::Numbers;

constexpr std::uint32_t kMaxVaryingWords = 124;

template <typename Error = BindingError, typename... Parts>
[[noreturn]] void refuse(const PipelineParts& pipeline, fmt::format_string<Parts...> format,
                         Parts&&... parts) {
  fail<Error>("{}: {}", pipeline.name, fmt::format(format, std::forward<Parts>(parts)...));
}

/// Whether values of the type are stored in such numbers as they are.
bool suits(const Type& type, Numbers numbers) {
  if (is_floating_point(type.scalar)) {
    return numbers < Numbers::Uint;
  }
  return numbers == (is_signed(type.scalar) ? Numbers::Sint : Numbers::Uint);
}

bool uses_second_color(const Blend& blend) {
  return std::max(blend.source, blend.destination) >= BlendFactor::Source1Color;
}

bool has(const std::vector<StageVariable>& variables, std::initializer_list<Role> roles) {
  return std::ranges::find_first_of(variables, roles, {}, &StageVariable::role) != variables.end();
}

}  // namespace

Words::Words(const std::vector<StageVariable>& variables) {
  for (const StageVariable& variable : variables) {
    entries_.push_back({variable, length_});
    length_ += ir::words_of(variable);
  }
  length_ = std::max(length_, 1U);
}

const Words::Entry* Words::find(Role role, std::optional<std::uint32_t> index) const {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.variable.role == role &&
           entry.variable.index == index.value_or(entry.variable.index);
  });
  return found != entries_.end() ? &*found : nullptr;
}

std::uint32_t size_of(const VertexFormat& format) {
  return std::accumulate(format.bits.begin(), format.bits.end(), 0U) / 8;
}

Pipeline::Pipeline(PipelineParts parts) : PipelineParts(std::move(parts)) {
  check_formats();
  check_attributes();
  check_colors();
  link_varyings();
  choose_shading();
}

const VertexAttribute& Pipeline::attribute(const StageVariable& input) const {
  const auto found = std::ranges::find(attributes, input.index, &VertexAttribute::index);
  if (found == attributes.end()) {
    refuse(*this,
           "the vertex function '{}' reads '{}' from [[attribute({})]], which is not described",
           vertex.name, input.name, input.index);
  }
  return *found;
}

const VertexLayout& Pipeline::layout(std::uint32_t buffer) const {
  const auto found = std::ranges::find(layouts, buffer, &VertexLayout::buffer);
  if (found == layouts.end()) {
    refuse(*this, "an attribute is read from buffer {}, which has no layout", buffer);
  }
  return *found;
}

void Pipeline::check_formats() const {
  if (samples != 1 && samples != 2 && samples != 4) {
    refuse(*this, "the sample count is {}; it must be 1, 2 or 4", samples);
  }
  if (colors.size() > kMaxColors) {
    refuse<LimitError>(*this, "it has {} colours, and the limit is {}", colors.size(), kMaxColors);
  }
  for (std::size_t i = 0; i < colors.size(); ++i) {
    if (colors[i].format == PixelFormat::Invalid) {
      continue;
    }
    const FormatInfo& format = info_of(colors[i].format);
    if (!format.is_color() || format.block != 1 || format.order == FormatInfo::Order::A) {
      refuse(*this, "colour {} has the format {}, which is no colour that can be rendered to", i,
             format.name);
    }
    if (colors[i].blends && format.is_integer()) {
      refuse(*this, "colour {} blends, and its format {} holds integers", i, format.name);
    }
  }
  if (depth != PixelFormat::Invalid && !info_of(depth).has_depth()) {
    refuse(*this, "the depth format is {}, which has no depth", info_of(depth).name);
  }
  if (stencil != PixelFormat::Invalid && !info_of(stencil).has_stencil()) {
    refuse(*this, "the stencil format is {}, which has no stencil", info_of(stencil).name);
  }
}

void Pipeline::check_attributes() {
  for (const StageVariable& input : vertex.inputs) {
    if (input.role != Role::Attribute) {
      continue;
    }
    const auto& [index, format, offset, buffer] = attribute(input);
    const VertexLayout& rows = layout(buffer);
    if (!is_floating_point(input.type.scalar) && !suits(input.type, format.numbers)) {
      refuse(*this, "attribute {} cannot become the {} '{}'; give it a format of {} integers",
             index, input.type.name, input.name,
             is_signed(input.type.scalar) ? "signed" : "unsigned");
    }
    const std::uint32_t unit = format.bits[0] % 8 == 0 ? format.bits[0] / 8 : 4;
    if (offset % unit != 0 || rows.stride % unit != 0) {
      refuse(*this,
             "attribute {} has the offset {} and the stride {}; both must be multiples of {}",
             index, offset, rows.stride, unit);
    }
    if (rows.step != StepFunction::Constant &&
        std::uint64_t{offset} + size_of(format) > rows.stride) {
      refuse(*this, "attribute {} takes {} bytes from offset {}, past the stride {} of buffer {}",
             index, size_of(format), offset, rows.stride, buffer);
    }
    if (buffer >= Limits().buffers) {
      refuse<LimitError>(*this, "attribute {} is in buffer {}, and the last is {}", index, buffer,
                         Limits().buffers - 1);
    }
    if (rows.step == StepFunction::PerInstance && rows.step_rate == 0) {
      refuse(*this, "buffer {} steps by instance at the rate 0; it must be 1 or more", buffer);
    }
    if (std::ranges::find(attribute_buffers, buffer) == attribute_buffers.end()) {
      attribute_buffers.push_back(buffer);
    }
  }
}

void Pipeline::check_colors() {
  colors.resize(kMaxColors);
  const auto check_type = [&](const StageVariable& variable, std::string_view verb) {
    const FormatInfo& format = info_of(colors[variable.index].format);
    if (!suits(variable.type, format.numbers)) {
      refuse(*this, "'{}' {} colour {} as a {}, which does not suit its format {}", fragment.name,
             verb, variable.index, variable.type.name, format.name);
    }
    return format;
  };
  for (const StageVariable& input : fragment.inputs) {
    if (input.role == Role::Color) {
      if (colors[input.index].format == PixelFormat::Invalid) {
        refuse(*this, "'{}' reads colour {}, which has no format", fragment.name, input.index);
      }
      check_type(input, "reads");
    }
  }
  for (const StageVariable& output : fragment.outputs) {
    if (output.role == Role::Depth && depth == PixelFormat::Invalid) {
      refuse(*this, "'{}' writes a depth, and there is no depth format", fragment.name);
    }
    if (output.role != Role::Color || colors[output.index].format == PixelFormat::Invalid) {
      continue;
    }
    const ColorTarget& color = colors[output.index];
    const FormatInfo format = check_type(output, "writes");
    const auto channels =
        format.numbers == Numbers::SharedExponent ? 3 : 4 - std::ranges::count(format.bits, 0);
    if (std::cmp_less(output.type.length, channels)) {
      refuse(*this, "'{}' writes colour {} as a {}, and its format {} has {} channels",
             fragment.name, output.index, output.type.name, format.name, channels);
    }
    if (color.blends && (uses_second_color(color.rgb) || uses_second_color(color.alpha)) &&
        Words(fragment.outputs).find(Role::SecondColor, output.index) == nullptr) {
      refuse(*this,
             "colour {0} blends with a second source, and '{1}' has no [[color({0}), index(1)]]",
             output.index, fragment.name);
    }
    written_colors |= std::ranges::count(color.writes, true) != 0 ? 1U << output.index : 0;
  }
}

void Pipeline::link_varyings() {
  const Words outputs(vertex.outputs);
  sources.resize(fragment.inputs.size());
  if (!rasterizes) {
    if (!vertex.outputs.empty()) {
      refuse(*this, "it does not rasterize, so the vertex function '{}' must return void",
             vertex.name);
    }
    return;
  }
  const auto keep = [&](Role role, std::uint32_t words) {
    const Words::Entry* output = outputs.find(role);
    for (std::uint32_t i = 0; i < words; ++i) {
      kept_words.push_back(output != nullptr ? std::optional(output->word + i) : std::nullopt);
    }
  };
  if (!is_tile && outputs.find(Role::Position) == nullptr) {
    refuse(*this, "it rasterizes, and the vertex function '{}' returns no [[position]]",
           vertex.name);
  }
  keep(Role::Position, 4);
  has_extras = has(vertex.outputs, {Role::PointSize, Role::Layer, Role::Viewport});
  if (has_extras) {
    keep(Role::PointSize, 1);
    keep(Role::Layer, 1);
    keep(Role::Viewport, 1);
  }
  if (const Words::Entry* distances = outputs.find(Role::ClipDistance)) {
    first_clip_distance = kept_words.size();
    clip_distances = ir::words_of(distances->variable);
    keep(Role::ClipDistance, clip_distances);
  }
  std::uint32_t varying_words = 0;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const StageVariable& input = fragment.inputs[i];
    if (input.role != Role::Varying) {
      continue;
    }
    const auto output = std::ranges::find_if(outputs, [&](const Words::Entry& entry) {
      return entry.variable.role == Role::Varying && entry.variable.link_name == input.link_name;
    });
    if (output == outputs.end()) {
      std::vector<std::string> names;
      for (const StageVariable& given : vertex.outputs) {
        if (given.role == Role::Varying) {
          names.push_back(given.link_name);
        }
      }
      refuse(*this, "'{}' takes '{}', which no vertex function gives it{}", fragment.name,
             input.link_name, suggest_names(input.link_name, names, "outputs"));
    }
    if (const Type& given = output->variable.type;
        given.scalar != input.type.scalar || given.length != input.type.length) {
      refuse(*this, "'{}' is a {} in '{}' and a {} in '{}'", input.link_name, given.name,
             vertex.name, input.type.name, fragment.name);
    }
    sources[i] = kept_words.size();
    for (std::uint32_t word = 0; word < ir::words_of(input); ++word, ++varying_words) {
      kept_words.emplace_back(output->word + word);
    }
  }
  if (varying_words > kMaxVaryingWords) {
    refuse<LimitError>(*this,
                       "'{}' takes {} components from the vertex function, and the limit is {}",
                       fragment.name, varying_words, kMaxVaryingWords);
  }
  kept_words.resize(round_up(kept_words.size(), 4));
}

void Pipeline::choose_shading() {
  const bool reads_tile = has(fragment.inputs, {Role::Color, Role::ImageblockData});
  shades_samples =
      samples > 1 && (reads_tile || has(fragment.inputs, {Role::SampleId}) ||
                      std::ranges::count(fragment.inputs, StageVariable::Sampling::Sample,
                                         &StageVariable::sampling) != 0);
  const bool gives_depth = has(fragment.outputs, {Role::Depth});
  const bool decides_coverage = facts.discards || alpha_to_coverage || gives_depth ||
                                has(fragment.outputs, {Role::Stencil, Role::SampleMask});
  tests_early = fragment.has_early_fragment_tests || !(decides_coverage || facts.writes_memory);
  rejects_early = !facts.writes_memory && !gives_depth;

  bool keeps_some = has(fragment.outputs, {Role::ImageblockData});
  for (std::size_t i = 0; i < kMaxColors; ++i) {
    keeps_some |= (written_colors >> i & 1) != 0 &&
                  (colors[i].blends || std::ranges::count(colors[i].writes, false) != 0);
  }
  const bool shares_memory =
      std::ranges::count(fragment.parameters, AddressSpace::Threadgroup, &Parameter::space) != 0;
  if (decides_coverage || facts.writes_memory || clip_distances != 0 || keeps_some) {
    shading = Shading::Ordered;
  } else if (written_colors == 0) {
    shading = Shading::None;
  } else {
    // The id of a sample does not tell which others its primitive covered.
    const bool sees_coverage =
        samples > 1 && (has(fragment.inputs, {Role::SampleMask, Role::PostDepthCoverage}) ||
                        std::ranges::count(fragment.inputs, StageVariable::Sampling::Centroid,
                                           &StageVariable::sampling) != 0);
    shading = reads_tile || shades_samples || shares_memory || sees_coverage ? Shading::Ordered
                                                                             : Shading::Deferred;
  }
}

}  // namespace anymetal::render
