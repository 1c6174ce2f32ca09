// Names that a Mac has and the specification does not list. The front end looks here last, so a
// program that declares one of them itself gets its own.
#pragma once

#include "vec.h"

namespace __am_fallback {

// Without <simd/simd.h>, a program may still name the namespace.
namespace simd {
using namespace metal;
}

struct MTLDispatchThreadgroupsIndirectArguments {
  uint32_t threadgroupsPerGrid[3];
};

struct MTLIndirectCommandBufferExecutionRange {
  uint32_t location, length;
};

struct MTLDrawPrimitivesIndirectArguments {
  uint32_t vertexCount, instanceCount, vertexStart, baseInstance;
};

struct MTLDrawIndexedPrimitivesIndirectArguments {
  uint32_t indexCount, instanceCount, indexStart;
  int32_t baseVertex;
  uint32_t baseInstance;
};

// Plain data, which a kernel may fill although nothing here tessellates.
struct MTLQuadTessellationFactorsHalf {
  half edgeTessellationFactor[4];
  half insideTessellationFactor[2];
};

struct MTLTriangleTessellationFactorsHalf {
  half edgeTessellationFactor[3];
  half insideTessellationFactor;
};

typedef metal::packed_vec<bool, 2> packed_bool2;
typedef metal::packed_vec<bool, 3> packed_bool3;
typedef metal::packed_vec<bool, 4> packed_bool4;

#define __AM_HOST_NAMES(T)    \
  typedef T##2 vector_##T##2; \
  typedef T##3 vector_##T##3; \
  typedef T##4 vector_##T##4;

__AM_HOST_NAMES(char)
__AM_HOST_NAMES(uchar)
__AM_HOST_NAMES(short)
__AM_HOST_NAMES(ushort)
__AM_HOST_NAMES(int)
__AM_HOST_NAMES(uint)
__AM_HOST_NAMES(long)
__AM_HOST_NAMES(ulong)
__AM_HOST_NAMES(half)
__AM_HOST_NAMES(float)

}  // namespace __am_fallback
