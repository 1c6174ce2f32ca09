#include <metal_stdlib>
using namespace metal;
namespace texels = __am::texels;

constant ulong traits [[function_constant(0)]];

// The texels of the larger level that lie under one of the smaller, along one axis. An odd length
// has three, each weighed by how much of it is covered.
struct Taps {
  uint first;
  uint count;
  float3 weights;
};

Taps taps_for(uint at, uint large, uint small) {
  if (large == small) {
    return {at, 1, float3(1, 0, 0)};
  }
  if (large % 2 == 0) {
    return {2 * at, 2, float3(0.5f, 0.5f, 0)};
  }
  return {2 * at, 3, float3(small - at, small, at + 1) / float(large)};
}

ulong offset_of(uint3 at, uint3 size) {
  return ((ulong(at.z) * size.y + at.y) * size.x + at.x) << texels::log2_size_of(traits);
}

// Slices count along z, where both levels then have the same length.
kernel void generate_mipmaps(const device uchar* from, device uchar* to, constant uint3& large,
                             constant uint3& small, uint3 at [[thread_position_in_grid]]) {
  const Taps xs = taps_for(at.x, large.x, small.x);
  const Taps ys = taps_for(at.y, large.y, small.y);
  const Taps zs = taps_for(at.z, large.z, small.z);
  float4 sum = 0;
  for (uint z = 0; z < zs.count; ++z) {
    for (uint y = 0; y < ys.count; ++y) {
      for (uint x = 0; x < xs.count; ++x) {
        const uint3 tap(xs.first + x, ys.first + y, zs.first + z);
        const uint4 words = texels::load(traits, from + offset_of(tap, large));
        sum += xs.weights[x] * ys.weights[y] * zs.weights[z] *
               as_type<float4>(texels::decode(traits, words));
      }
    }
  }
  texels::store(traits, to + offset_of(at, small),
                texels::encode(traits, as_type<uint4>(sum), false));
}
