#import <Metal/Metal.h>
#include <gtest/gtest.h>
#include <simd/simd.h>

#include <cmath>
#include <random>

namespace {

#define SHARED_TYPES          \
  struct Scene {              \
    char flag;                \
    vector_float3 position;   \
    simd_uchar3 colour;       \
    simd::short2 step;        \
    simd_packed_float4 loose; \
    matrix_float2x3 view;     \
    simd::float3x2 lens;      \
    vector_uint2 size;        \
  };
#define TEXT(...) #__VA_ARGS__
#define EXPANDED_TEXT(...) TEXT(__VA_ARGS__)

SHARED_TYPES

TEST(Simd, AKernelReadsWhatTheHostWrote) {
  const char* source = "#include <simd/simd.h>\n" EXPANDED_TEXT(SHARED_TYPES) R"(
    kernel void unpack(constant Scene& s, device float4* out) {
      out[0] = float4(s.view * (s.lens * s.position), sizeof(Scene));
      out[1] = float4(s.colour.z, s.step.y, s.loose.w, s.size.y);
    })";
  const Scene scene = {.position = {1, -2, 3},
                       .colour = simd_make_uchar3(4, 5, 6),
                       .step = simd::make_short2(7, -8),
                       .loose = simd_make_float4(simd_make_float3(9, 10, 11), 12),
                       .view = {{{1, 2, 3}, {-4, 5, 6}}},
                       .lens = {simd::float2{2, 3}, simd::float2{5, -7}, simd::float2{1, 4}},
                       .size = {13, 14}};
  id<MTLDevice> device = MTLCreateSystemDefaultDevice();
  id<MTLLibrary> library = [device newLibraryWithSource:@(source) options:nil error:nil];
  id<MTLBuffer> out = [device newBufferWithLength:32 options:MTLResourceStorageModeShared];
  id<MTLCommandBuffer> commands = [[device newCommandQueue] commandBuffer];
  id<MTLComputeCommandEncoder> encoder = [commands computeCommandEncoder];
  id<MTLFunction> function = [library newFunctionWithName:@"unpack"];
  [encoder setComputePipelineState:[device newComputePipelineStateWithFunction:function error:nil]];
  [encoder setBytes:&scene length:sizeof scene atIndex:0];
  [encoder setBuffer:out offset:0 atIndex:1];
  [encoder dispatchThreads:MTLSizeMake(1, 1, 1) threadsPerThreadgroup:MTLSizeMake(1, 1, 1)];
  [encoder endEncoding];
  [commands commit];
  [commands waitUntilCompleted];

  const auto* got = static_cast<const simd_float4*>(out.contents);
  const simd_float4 expected[] = {
      simd_make_float4(scene.view * scene.lens * scene.position, sizeof scene), {6, -8, 12, 14}};
  for (int i = 0; i < 8; ++i) {
    EXPECT_EQ(got[i / 4][i % 4], expected[i / 4][i % 4]) << i;
  }
}

TEST(Simd, GeometryKeepsItsIdentities) {
  std::mt19937 engine(1);  // NOLINT(bugprone-random-generator-seed): tests are repeatable.
  const auto any = [&] { return std::uniform_real_distribution<double>(-9, 9)(engine); };
  for (int round = 0; round < 20; ++round) {
    const simd::double3 a = {any(), any(), any()};
    const simd::double3 b = {any(), any(), any()};
    const simd::double3 normal = simd::cross(a, b);
    EXPECT_NEAR(normal.z, a.x * b.y - a.y * b.x, 1e-9);
    EXPECT_NEAR(simd::dot(normal, a + b), 0, 1e-9);
    EXPECT_NEAR(simd::distance(a, b), std::hypot(a.x - b.x, a.y - b.y, a.z - b.z), 1e-9);
    EXPECT_NEAR(simd::length(simd::normalize(a)), 1, 1e-9);
    EXPECT_EQ(simd_clamp(a, -simd_abs(b), simd_abs(b)).y, std::clamp(a.y, -fabs(b.y), fabs(b.y)));
    EXPECT_NEAR(simd_mix(a, b, 0.25).z, std::lerp(a.z, b.z, 0.25), 1e-9);

    const simd::double2x3 m(a, b);
    const simd::double2x2 gram = simd_transpose(m) * (matrix_identity_double3x3 * m) * 2;
    EXPECT_NEAR(gram.columns[1].x, 2 * (a.x * b.x + a.y * b.y + a.z * b.z), 1e-9);
    EXPECT_EQ((simd::double3x3(3) * a).y, 3 * a.y);
  }
  EXPECT_EQ(simd_reduce_add(simd_make_float4(5)), 5);
}

TEST(Simd, MatricesInvertAndQuaternionsRotate) {
  std::mt19937 engine(2);  // NOLINT(bugprone-random-generator-seed): tests are repeatable.
  const auto any = [&] { return std::uniform_real_distribution<double>(-3, 3)(engine); };
  const auto vector = [&] { return simd::double3{any(), any(), any()}; };
  for (int round = 0; round < 20; ++round) {
    const simd::double3 a = vector() * simd::double3{0, 1, 1};
    const simd::double3 b = vector();
    const simd::double3 c = vector();
    const simd::double3x3 rows = simd_matrix_from_rows(a, b, c);
    EXPECT_NEAR((rows * c).y, simd::dot(b, c), 1e-9);
    EXPECT_NEAR((c * simd_matrix(a, b, c)).x, simd::dot(a, c), 1e-9);
    EXPECT_NEAR(simd::determinant(rows), simd::dot(a, simd::cross(b, c)), 1e-9);
    EXPECT_NEAR(simd::distance(simd::inverse(rows) * (rows + rows) * b, 2 * b), 0, 1e-9);

    const double angle = any();
    const simd::double3 axis = simd::normalize(b);
    const simd::double3 turned = c * cos(angle) + simd::cross(axis, c) * sin(angle) +
                                 axis * simd::dot(axis, c) * (1 - cos(angle));
    const simd_quatd whole = simd_quaternion(angle, axis);
    const simd_quatd third = simd_slerp(simd_quaternion(0.0, axis), whole, 1.0 / 3);
    EXPECT_NEAR(simd::distance(simd_act(third * third * third, c), turned), 0, 1e-9);
    EXPECT_NEAR(simd::distance((simd_matrix4x4(whole) * simd_make_double4(c, 1)).xyz, turned), 0,
                1e-9);
  }
  EXPECT_EQ(simd_determinant(simd_diagonal_matrix(simd_make_float3(0, 2, 3))), 0);
}

}  // namespace
