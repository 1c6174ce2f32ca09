// Comes before every other file here; launch.h has the same structs. Axis 2 is the width.
// Settings: the type T; kTaps, kStride and kDilation for each axis; and kIsDense, whether the
// elements of an input's row are neighbours.

#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("nounroll")
#define INLINE inline __attribute__((always_inline))

constant constexpr int kLanes = 32;
constant constexpr int kAllTaps = kTaps[0] * kTaps[1] * kTaps[2];

struct Divisor {
  uint value, shift, factor;
};

// Leaves the quotient in `n`, and gives the remainder.
INLINE int split(thread int& n, Divisor by) {
  const int whole = n;
  n = int((mulhi(uint(n), by.factor) + uint(n)) >> by.shift);
  return whole - n * int(by.value);
}

struct Geometry {
  long image_stride, channel_stride;
  int strides[3], from[3], to[3], padding[3];
  int images, channels;
};

INLINE int column_step(constant Geometry& g) { return kIsDense ? 1 : g.strides[2]; }

INLINE bool is_within(int index, int extent) { return uint(index) < uint(extent); }

// Where, along an axis of the input, tap 0 meets a place of the result.
INLINE int origin_of(constant Geometry& g, int axis, int place) {
  return place * kStride[axis] - g.padding[axis];
}

// The number of a place of the result, within its channel.
INLINE int result_at(constant Geometry& g, int z, int y, int x) {
  return (z * g.to[1] + y) * g.to[2] + x;
}

INLINE long results_of(constant Geometry& g) { return g.to[0] * g.to[1] * g.to[2]; }

struct Lattice {
  Divisor extents[3], channels;
};

struct Place {
  int x, y, z, channel, image;
};

INLINE Place place_of(int number, constant Lattice& lattice) {
  const int x = split(number, lattice.extents[2]);
  const int y = split(number, lattice.extents[1]);
  const int z = split(number, lattice.extents[0]);
  const int channel = split(number, lattice.channels);
  return {x, y, z, channel, number};
}

// In rows, the lanes differ in x alone. Otherwise the last threads may lie past the last image.
template <bool InRows>
INLINE Place place_of(uint3 id, constant Lattice& lattice) {
  if (!InRows) {
    return place_of(int(id.x), lattice);
  }
  int z = int(id.y), image = int(id.z);
  const int y = split(z, lattice.extents[1]);
  const int channel = split(image, lattice.channels);
  return {int(id.x), y, z, channel, image};
}

// Of a lattice with one channel.
INLINE void step_row(thread Place& at, constant Lattice& lattice) {
  if (++at.y == int(lattice.extents[1].value)) {
    at.y = 0;
    if (++at.z == int(lattice.extents[0].value)) {
      at.z = 0;
      ++at.image;
    }
  }
}

// A loop that is unrolled if `IsShort`.
template <int Count, bool IsShort, typename Body>
INLINE void repeat(Body body) {
  if constexpr (IsShort) {
    UNROLL for (int i = 0; i < Count; ++i) { body(i); }
  } else {
    for (int i = 0; i < Count; ++i) {
      body(i);
    }
  }
}

// The outer axes are unrolled only while the body stays small.
template <typename Body>
INLINE void for_each_tap(Body body) {
  constexpr int kMost = 49;
  repeat<kTaps[0], kTaps[0] == 1>([&](int z) __attribute__((always_inline)) {
    repeat<kTaps[1], kTaps[1] * kTaps[2] <= kMost>([&](int y) __attribute__((always_inline)) {
      repeat<kTaps[2], kTaps[2] <= kMost>([&](int x) __attribute__((always_inline)) {
        body(z, y, x, (z * kTaps[1] + y) * kTaps[2] + x);
      });
    });
  });
}

// How the weights lie, and how many a group has.
struct Filter {
  int channels, outputs;
  int group_step, output_step, channel_step, first_tap, tap_step;
};

INLINE int weight_at(constant Filter& f, int group, int output, int channel, int tap) {
  return group * f.group_step + output * f.output_step + channel * f.channel_step + f.first_tap +
         tap * f.tap_step;
}
