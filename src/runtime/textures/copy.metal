#include <metal_stdlib>
using namespace metal;

// `source` and `target` are the distances along each axis, in units.
template <typename Unit>
kernel void copy_texels(const device Unit* from, device Unit* to, constant ulong3& source,
                        constant ulong3& target, uint3 at [[thread_position_in_grid]]) {
  to[at.x * target.x + at.y * target.y + at.z * target.z] =
      from[at.x * source.x + at.y * source.y + at.z * source.z];
}

#define COPY(bytes, Unit) \
  template                \
      [[host_name("copy_texels_" #bytes)]] kernel decltype(copy_texels<Unit>) copy_texels<Unit>;

COPY(1, uchar)
COPY(2, ushort)
COPY(4, uint)
COPY(8, uint2)
COPY(16, uint4)
