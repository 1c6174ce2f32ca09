#include "kernels/convolution/launch.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <iterator>

#include "support/rounding.h"

namespace anymetal::kernels {

bool Images::is_contiguous() const {
  const Images dense{.channels = channels, .extents = extents};
  for (int axis = 0; axis < 3; ++axis) {
    if (extents[axis] > 1 && strides[axis] != dense.strides[axis]) {
      return false;
    }
  }
  return channel_stride == dense.channel_stride && image_stride == dense.image_stride;
}

Images Images::share(std::int64_t first, std::int64_t number) const {
  Images result = *this;
  result.count = std::min(number, count - first);
  result.buffer = buffer.view(first * image_stride * size_of(type));
  return result;
}

namespace convolution {

Divisor::Divisor(std::int64_t number)
    : value(static_cast<std::uint32_t>(number)),
      shift(std::bit_width(value - 1)),
      factor(
          static_cast<std::uint32_t>((((std::uint64_t{1} << shift) - value) << 32) / value + 1)) {}

Narrow narrow(const Extents& x) {
  Narrow result{};
  std::ranges::transform(x, result.begin(), [](auto n) { return static_cast<std::int32_t>(n); });
  return result;
}

Geometry::Geometry(const Images& x, const Extents& results, const Window& window)
    : image_stride(x.image_stride),
      channel_stride(x.channel_stride),
      strides(narrow(x.strides)),
      from(narrow(x.extents)),
      to(narrow(results)),
      padding(narrow(window.padding)),
      images(static_cast<std::int32_t>(x.count)),
      channels(static_cast<std::int32_t>(x.channels)) {}

Variant::Variant(std::string_view file, std::string_view kernel, const Images& x,
                 const Window& window)
    : file_(file),
      kernel_(kernel),
      settings_(fmt::format(
          "constant constexpr int kTaps[] = {{{}}}, kStride[] = {{{}}}, kDilation[] = {{{}}};\n",
          fmt::join(window.taps, ", "), fmt::join(window.stride, ", "),
          fmt::join(window.dilation, ", "))) {
  set_type("T", x.type).set("kIsDense", x.strides[2] == 1);
}

Variant& Variant::set(std::string_view name, std::int64_t value) {
  fmt::format_to(std::back_inserter(settings_), "constant constexpr int {} = {};\n", name, value);
  return *this;
}

Variant& Variant::set_type(std::string_view name, DataType type) {
  fmt::format_to(std::back_inserter(settings_), "using {} = {};\n", name, msl_name_of(type));
  return *this;
}

void Variant::dispatch(const Encoder& encoder, const Launch& launch, Arguments arguments) const {
  const Kernel& kernel =
      encoder.kernels.kernel(fmt::format("convolution {} {}", kernel_, settings_), kernel_, [&] {
        const auto text = [](std::string_view stem) {
          return embedded_text(kernels_files(), "kernels/", fmt::format("convolution/{}", stem));
        };
        return Source{fmt::format("#include <metal_stdlib>\nusing namespace metal;\n{}{}{}",
                                  settings_, text("window"), text(file_)),
                      {.math_mode = MathMode::Safe}};
      });
  encoder.commands().dispatch(kernel, launch, arguments);
}

void Variant::dispatch(const Encoder& encoder, const Lattice& lattice, std::int64_t images,
                       std::vector<Argument> arguments) {
  const auto& [deep, high, wide] = lattice.extents;
  const std::int64_t rows = std::int64_t{deep.value} * high.value;
  const std::int64_t planes = images * lattice.channels.value;
  // Vector lanes would rather idle than gather, unless nearly all of them do.
  const bool is_in_rows = encoder.device.vector_lanes && wide.value >= 5;
  set("kIsInRows", is_in_rows);
  arguments.push_back({"lattice", bytes_of(lattice)});
  constexpr std::int64_t kThreads = 128;
  dispatch(encoder,
           is_in_rows ? Launch{.grid = size_3d(wide.value, rows, planes), .threadgroup = {kLanes}}
                      : Launch{.groups = size_3d(ceil_div(wide.value * rows * planes, kThreads)),
                               .threadgroup = {kThreads}},
           arguments);
}

Size size_3d(std::int64_t x, std::int64_t y, std::int64_t z) {
  return {static_cast<std::uint64_t>(x), static_cast<std::uint64_t>(y),
          static_cast<std::uint64_t>(z)};
}

std::int64_t share_of(std::int64_t count, std::int64_t each, std::int64_t most) {
  return ceil_div(count, ceil_div(count, std::max<std::int64_t>(most / each, 1)));
}

}  // namespace convolution
}  // namespace anymetal::kernels
