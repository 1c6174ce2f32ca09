#include "kernels/linalg/launch.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/fail.h"
#include "support/rounding.h"

namespace anymetal::kernels::linalg {
namespace {

const Kernel& kernel_of(const Encoder& encoder, const Variant& v) {
  const std::string key =
      fmt::format("linalg {} {:d} {} {}", v.name, v.is_complex, v.threads, v.settings);
  return encoder.kernels.kernel(key, v.name, [&] {
    if (encoder.device.simd_width != kLanes) {
      fail<LimitError>("linalg needs SIMD groups of {} lanes, not {}; leave simd_width as it is",
                       kLanes, encoder.device.simd_width);
    }
    std::string text = fmt::format(
        "#define VECTOR_LANES {:d}\nconstant constexpr bool kIsComplex = {};\n"
        "constant constexpr int kThreads = {}{}{};\n",
        encoder.device.vector_lanes, v.is_complex, v.threads, v.settings.empty() ? "" : ", ",
        v.settings);
    text += embedded_text(kernels_files(), "kernels/", "linalg/msl/common");
    for (const std::string_view file : v.files) {
      text += embedded_text(kernels_files(), "kernels/", fmt::format("linalg/msl/{}", file));
    }
    return Source{text, {.math_mode = MathMode::Safe, .math_functions = MathFunctions::Precise}};
  });
}

std::int64_t own_rows(const DeviceInfo& device) { return device.vector_lanes ? 128 : 32; }

}  // namespace

void launch(const Encoder& encoder, const Variant& variant, std::int64_t shares, std::int64_t count,
            Arguments arguments) {
  const Kernel& kernel = kernel_of(encoder, variant);
  encoder.commands().dispatch(
      kernel, {.groups = {extent(shares), extent(count)}, .threadgroup = {extent(variant.threads)}},
      arguments);
}

void launch_grid(const Encoder& encoder, const Variant& variant, Size grid, Arguments arguments) {
  const Kernel& kernel = kernel_of(encoder, variant);
  encoder.commands().dispatch(kernel, {.grid = grid, .threadgroup = {extent(variant.threads)}},
                              arguments);
}

List rows_of(const Matrices& x) { return {{x.batch_step(), x.stride}}; }

List view_of(const Matrices& x) {
  return {{x.batch_step(), x.is_transposed ? 1 : x.stride, x.is_transposed ? x.stride : 1}};
}

Division::Division(const DeviceInfo& device, std::int64_t items, std::int64_t count)
    : threads(device.vector_lanes || items <= kLanes ? kLanes : 4 * kLanes), share(threads) {
  if (device.vector_lanes) {
    // A threadgroup has work to do before it starts, so there are only enough to keep all busy.
    constexpr std::int64_t kLeast = 4 * kLanes;
    const std::int64_t wanted = ceil_div(2 * std::int64_t{device.compute_units}, count);
    share = std::max(round_up(ceil_div(items, wanted), kLanes), kLeast);
  }
  shares = std::max<std::int64_t>(ceil_div(items, share), 1);
}

PanelMemory::PanelMemory(const Encoder& encoder, const Matrices& a) {
  if (a.rows > own_rows(encoder.device)) {
    scratch = encoder.allocate(a.count * a.rows * kLanes * a.element_size());
  }
}

std::int64_t PanelMemory::threads_for(const DeviceInfo& device, std::int64_t rows) {
  return device.vector_lanes || rows <= own_rows(device) ? kLanes : rows <= 256 ? 128 : 512;
}

std::string PanelMemory::settings_for(const DeviceInfo& device, std::int64_t rows) {
  return fmt::format("kOwnRows = {}", rows <= own_rows(device) ? own_rows(device) : 0);
}

}  // namespace anymetal::kernels::linalg
