// Lays the input out for lanes.metal: as floats, with its padding, and with a plane for each
// channel and each phase of the strides. All images lie in it, so that a tap is one offset for
// every place. Settings: kPeriod0 to kPeriod2, the number of taps after which a phase returns.

constant constexpr int kPeriod[] = {kPeriod0, kPeriod1, kPeriod2};
constant constexpr int kPhases = kPeriod0 * kPeriod1 * kPeriod2;

struct Planes {
  int size;           // From one to the next.
  int rows, columns;  // A threadgroup's share.
};

// A threadgroup is one SIMD group. Rows past the last image are zeros.
kernel void spread_planes(device const T* x, device float* to, constant Geometry& g,
                          constant Lattice& lattice, constant Planes& planes,
                          uint3 group [[threadgroup_position_in_grid]],
                          uint lane [[thread_index_in_threadgroup]]) {
  const int phase = int(group.z % kPhases), width = int(lattice.extents[2].value);
  const int z0 = phase / (kPeriod1 * kPeriod2) * kDilation[0];
  const int y0 = phase / kPeriod2 % kPeriod1 * kDilation[1];
  const int x0 = phase % kPeriod2 * kDilation[2];
  x += group.z / kPhases * g.channel_stride;
  to += long(group.z) * planes.size;
  const int left = int(group.x) * planes.columns;
  int start = int(group.y) * planes.rows * width;
  const int end = min(start + planes.rows * width, planes.size);
  Place at = place_of(start, lattice);
  ROLLED for (; start < end; start += width) {
    const int z = z0 + origin_of(g, 0, at.z), y = y0 + origin_of(g, 1, at.y);
    const bool is_inside =
        at.image < g.images && is_within(z, g.from[0]) && is_within(y, g.from[1]);
    const int extent = is_inside ? g.from[2] : 0;
    device const T* row =
        x + (is_inside ? at.image * g.image_stride + z * g.strides[0] + y * g.strides[1] : 0);
    const int right = min(min(left + planes.columns, width), end - start);
    ROLLED for (int first = left; first < right; first += kLanes) {
      const int column = x0 + origin_of(g, 2, first), further = int(lane) * kStride[2];
      float element = 0;
      if (is_within(column + further, extent)) {
        element = float((row + column * column_step(g))[further * column_step(g)]);
      }
      if (int(lane) < right - first) {
        (to + start + first)[lane] = element;
      }
    }
    step_row(at, lattice);
  }
}

// The offset in a group's planes of each channel and tap.
kernel void list_taps(device int* offsets, constant Lattice& lattice, constant Planes& planes,
                      uint k [[thread_position_in_grid]]) {
  const int tap = int(k % kAllTaps);
  const int taps[] = {tap / (kTaps[1] * kTaps[2]), tap / kTaps[2] % kTaps[1], tap % kTaps[2]};
  int plane = int(k / kAllTaps), place = 0;
  UNROLL for (int axis = 0; axis < 3; ++axis) {
    const int turns = taps[axis] / kPeriod[axis];
    plane = plane * kPeriod[axis] + taps[axis] % kPeriod[axis];
    place = place * int(lattice.extents[axis].value) +
            turns * kPeriod[axis] * kDilation[axis] / kStride[axis];
  }
  offsets[k] = plane * planes.size + place;
}
