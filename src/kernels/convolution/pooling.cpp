#include "kernels/convolution/launch.h"

namespace anymetal::kernels {
namespace {

using namespace convolution;

struct Counting {
  Narrow first;
  Narrow end;
  float divisor;
};

Counting counting_of(const Pooling& pooling) {
  Extents first{};
  Extents end{};
  for (int axis = 0; axis < 3; ++axis) {
    first[axis] = -pooling.counted_before[axis];
    end[axis] = pooling.x.extents[axis] + pooling.counted_after[axis];
  }
  return {narrow(first), narrow(end), static_cast<float>(pooling.divisor)};
}

}  // namespace

void encode(const Pooling& pooling, const Encoder& encoder) {
  const Window window = pooling.window.value_or(Window());
  const Counting counting = counting_of(pooling);
  const Images& written = pooling.is_gradient ? pooling.x : pooling.y;
  const bool is_shared = !pooling.window && !pooling.indices &&
                         encoder.device.simd_width == kLanes &&
                         pooling.x.extents[2] >= kWideWindow * written.extents[2] &&
                         written.image_stride <= kMostElements / kLanes;
  const std::int64_t team = is_shared ? kLanes : 1;
  Extents places = written.extents;
  places[2] *= team;
  const std::int64_t share = share_of(written.count, written.image_stride * team);
  for (std::int64_t first = 0; first < written.count; first += share) {
    const Images x = pooling.x.share(first, share);
    const Geometry geometry(x, pooling.y.extents, window);
    const Buffer indices =
        pooling.indices
            ? pooling.indices.view(first * pooling.y.image_stride * sizeof(std::int64_t))
            : Buffer();
    Variant("pooling", pooling.is_gradient ? "pool_backwards" : "pool", x, window)
        .set("kIsMax", pooling.kind == Pooling::Kind::Max)
        .set("kHasIndices", static_cast<bool>(indices))
        .set("kIsAdaptive", !pooling.window)
        .set("kTeam", team)
        .dispatch(encoder, Lattice(places, x.channels), x.count,
                  {{"x", x.buffer},
                   {"y", pooling.y.share(first, share).buffer},
                   {"indices", or_null(indices)},
                   {"g", bytes_of(geometry)},
                   {"counting", bytes_of(counting)}});
  }
}

}  // namespace anymetal::kernels
