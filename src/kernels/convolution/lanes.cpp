#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/convolution/methods.h"
#include "support/rounding.h"

namespace anymetal::kernels::convolution {
namespace {

/// How planes.metal lays an image out.
struct Layout {
  Extents periods{};
  Extents extents{};
  Extents reaches{};  ///< Of the last tap.

  std::int64_t offset_of(const Extents& place) const {
    return (place[0] * extents[1] + place[1]) * extents[2] + place[2];
  }
};

/// Along the axes whose bits are set in `unfolded`, each tap has a phase of its own.
Layout layout_of(const Problem& problem, unsigned unfolded) {
  const Window& window = problem.window;
  Layout layout;
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t taps = window.taps[axis];
    const std::int64_t stride = window.stride[axis];
    const std::int64_t dilation = window.dilation[axis];
    const std::int64_t padding = window.padding[axis];
    const std::int64_t results = problem.y.extents[axis];
    const std::int64_t period =
        (unfolded >> axis & 1) != 0 ? taps : std::min(taps, stride / std::gcd(stride, dilation));
    const std::int64_t reach = (taps - 1) / period * period * dilation / stride;
    // The zeros that end a row, in every phase, also begin the next.
    const std::int64_t leading =
        ceil_div(std::max<std::int64_t>(padding - (period - 1) * dilation, 0), stride);
    const std::int64_t trailing =
        results + reach -
        ceil_div(std::max<std::int64_t>(problem.x.extents[axis] + padding, 0), stride);
    const std::int64_t extra =
        reach - std::clamp<std::int64_t>(trailing, 0, std::min(leading, reach));
    layout.periods[axis] = period;
    layout.extents[axis] = results + extra;
    layout.reaches[axis] = reach;
  }
  return layout;
}

/// Unfolding an axis leaves no places to drop along it, but makes the copy larger. None if each
/// copy of an image would be too large.
std::optional<Layout> cheapest_layout(const Problem& problem) {
  constexpr double kCopyCost = 900;  // Of up to 32 elements of a row, in multiply-adds.
  const auto real = [](std::int64_t n) { return static_cast<double>(n); };
  std::optional<Layout> best;
  double least = INFINITY;
  for (unsigned unfolded = 0; unfolded < 8; ++unfolded) {
    const Layout layout = layout_of(problem, unfolded);
    const auto [deep, high, wide] = layout.extents;
    const double planes = real(volume(layout.periods));
    const double rows = real(deep) * real(high);
    const double cost =
        rows * (real(wide) * real(problem.filter.outputs * volume(problem.window.taps)) +
                planes * real(ceil_div(wide, kLanes)) * kCopyCost);
    if (cost < least &&
        real(problem.x.channels) * planes * rows * real(wide) <= kMostElements / 2.0) {
      best = layout;
      least = cost;
    }
  }
  return best;
}

struct Planes {
  std::int32_t size;
  std::int32_t rows;
  std::int32_t columns;
};

struct Work {
  std::int64_t group_size;
  std::int32_t depth;
  std::int32_t outputs;
  std::int32_t groups;
  std::int32_t places;
  std::int32_t own_outputs;
  std::int32_t own_places;
};

class InLanes {
 public:
  InLanes(const Problem& problem, const Layout& layout, const Encoder& encoder)
      : problem_(problem),
        layout_(layout),
        encoder_(encoder),
        lattice_(layout.extents, 1),
        wide_(encoder.device.many_registers ? 2 : 1),
        high_(std::min(encoder.device.many_registers ? 6 : 2, problem.filter.outputs)),
        planes_(problem.x.channels * volume(layout.periods)),
        share_(share_of(problem.x.count, planes_ * volume(layout.extents),
                        std::min(temporary_budget(encoder.device), kMostElements / 4))) {
    constexpr std::int64_t kCopied = 4096;  // By a threadgroup.
    constexpr std::int64_t kCacheLine = 16;
    // An odd number of lines spreads the planes over the sets of a cache.
    const std::int64_t lines =
        ceil_div(round_up(places_of(share_), wide_ * kLanes) + layout.offset_of(layout.reaches),
                 kCacheLine) |
        1;
    const auto [size, rows, columns] =
        narrow({lines * kCacheLine, ceil_div(kCopied, layout.extents[2]), kCopied});
    copy_ = {size, rows, columns};
  }

  bool fits() const { return planes_ * copy_.size <= kMostElements; }

  void encode() const {
    const Buffer weights =
        problem_.x.type == DataType::Float32 && problem_.has_plain_weights()
            ? problem_.weights
            : arranged_weights(problem_, {DataType::Float32, true, problem_.depth()}, encoder_);
    const Buffer planes = encoder_.allocate(planes_ * copy_.size * sizeof(float));
    const Buffer offsets = encoder_.allocate(problem_.depth() * sizeof(std::int32_t));
    copier("list_taps")
        .dispatch(
            encoder_, {.grid = size_3d(problem_.depth()), .threadgroup = {kLanes}},
            {{"offsets", offsets}, {"lattice", bytes_of(lattice_)}, {"planes", bytes_of(copy_)}});
    for (std::int64_t first = 0; first < problem_.x.count; first += share_) {
      const Images x = problem_.x.share(first, share_);
      const Geometry geometry(x, problem_.y.extents, problem_.window);
      const std::int64_t width = layout_.extents[2];
      copier("spread_planes")
          .dispatch(encoder_,
                    {.groups = size_3d(ceil_div(width, copy_.columns),
                                       ceil_div(copy_.size, copy_.rows * width), planes_),
                     .threadgroup = {kLanes}},
                    {{"x", x.buffer},
                     {"to", planes},
                     {"g", bytes_of(geometry)},
                     {"lattice", bytes_of(lattice_)},
                     {"planes", bytes_of(copy_)}});
      const Work work = work_for(x.count);
      Variant("lanes", "convolve_in_lanes", {.type = x.type}, {})
          .set("kWide", wide_)
          .set("kHigh", high_)
          .set("kRest", work.outputs % high_)
          .set("kHasBias", static_cast<bool>(problem_.bias))
          .dispatch(encoder_,
                    {.groups = size_3d(ceil_div(work.outputs, work.own_outputs),
                                       ceil_div(work.places, work.own_places), work.groups),
                     .threadgroup = {kLanes}},
                    {{"planes", planes},
                     {"offsets", offsets},
                     {"weights", weights},
                     {"bias", or_null(problem_.bias)},
                     {"y", problem_.y.share(first, share_).buffer},
                     {"g", bytes_of(geometry)},
                     {"problem", bytes_of(work)},
                     {"lattice", bytes_of(lattice_)}});
    }
  }

 private:
  /// Up to the last result.
  std::int64_t places_of(std::int64_t images) const {
    const auto [deep, high, wide] = problem_.y.extents;
    return (images - 1) * volume(layout_.extents) + layout_.offset_of({deep - 1, high - 1, wide});
  }

  Variant copier(std::string_view kernel) const {
    return Variant("planes", kernel, problem_.x, problem_.window)
        .set("kPeriod0", layout_.periods[0])
        .set("kPeriod1", layout_.periods[1])
        .set("kPeriod2", layout_.periods[2]);
  }

  /// A threadgroup takes all outputs if that leaves work for each compute unit, and more places
  /// than a panel if it would be over too soon.
  Work work_for(std::int64_t images) const {
    const std::int64_t places = places_of(images);
    const std::int64_t outputs = problem_.filter.outputs;
    const std::int64_t panels = ceil_div(places, wide_ * kLanes);
    const std::int64_t shares =
        ceil_div(16 * std::int64_t{encoder_.device.compute_units}, panels * problem_.groups);
    const auto [own_outputs, own_places, depth] =
        narrow({round_up(ceil_div(outputs, shares), high_),
                ceil_div(512, outputs * problem_.depth()) * wide_ * kLanes, problem_.depth()});
    return {.group_size = planes_ / problem_.groups * copy_.size,
            .depth = depth,
            .outputs = problem_.filter.outputs,
            .groups = static_cast<std::int32_t>(problem_.groups),
            .places = static_cast<std::int32_t>(places),
            .own_outputs = own_outputs,
            .own_places = own_places};
  }

  const Problem& problem_;
  const Layout& layout_;
  const Encoder& encoder_;
  Lattice lattice_;
  std::int64_t wide_;
  std::int64_t high_;
  std::int64_t planes_;
  std::int64_t share_;  // Images that are copied at once.
  Planes copy_{};
};

/// Whether each result has the number of the input at its place.
bool is_numbered_alike(const Problem& problem) {
  const Extents& from = problem.x.extents;
  const Extents& to = problem.y.extents;
  return volume(problem.window.stride) == 1 && (from[1] == to[1] || to[0] == 1) &&
         (from[2] == to[2] || to[0] * to[1] == 1);
}

/// See flat.metal. Rows that are short take longer to copy than their results take to scatter.
bool suits_flat(const Problem& problem) {
  const Window& window = problem.window;
  bool can_scatter = volume(window.stride) <= 4 && problem.y.extents[2] <= kLanes / 2;
  for (int axis = 0; axis < 3; ++axis) {
    can_scatter &= (problem.y.extents[axis] - 1) * window.stride[axis] < problem.x.extents[axis];
  }
  return problem.filter.outputs <= 2 && window.taps[2] <= 11 && problem.x.is_contiguous() &&
         (can_scatter || is_numbered_alike(problem));
}

void encode_flat(const Problem& problem, const Encoder& encoder) {
  constexpr std::int64_t kOwnPlaces = 1024;
  constexpr std::int64_t kOwnGroups = 8;
  const Geometry geometry(problem.x, problem.y.extents, problem.window);
  const bool scatters = !is_numbered_alike(problem);
  const Extents& places = scatters ? problem.x.extents : problem.y.extents;
  const Lattice lattice(places, 1);
  const List work{{problem.groups, volume(places), kOwnGroups, kOwnPlaces}};
  Variant("flat", "convolve_flat", problem.x, problem.window)
      .set("kOutputs", problem.filter.outputs)
      .set("kHasBias", static_cast<bool>(problem.bias))
      .set("kScatters", scatters)
      .set("kTapStep", problem.filter.tap_step)
      .dispatch(encoder,
                {.groups = size_3d(ceil_div(volume(places), kOwnPlaces),
                                   ceil_div(problem.groups, kOwnGroups), problem.x.count),
                 .threadgroup = {kLanes}},
                {{"x", problem.x.buffer},
                 {"weights", problem.weights},
                 {"bias", or_null(problem.bias)},
                 {"y", problem.y.buffer},
                 {"g", bytes_of(geometry)},
                 {"filter", bytes_of(problem.filter)},
                 {"problem", work},
                 {"lattice", bytes_of(lattice)}});
}

}  // namespace

bool encode_in_lanes(const Problem& problem, const Encoder& encoder) {
  if (suits_flat(problem)) {
    encode_flat(problem, encoder);
    return true;
  }
  const std::optional<Layout> layout = cheapest_layout(problem);
  if (!layout) {
    return false;
  }
  const InLanes method(problem, *layout, encoder);
  if (method.fits()) {
    method.encode();
  }
  return method.fits();
}

}  // namespace anymetal::kernels::convolution
