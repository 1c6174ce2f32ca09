// What the three examples draw: instances of one ball, seen from the origin.

#include <metal_stdlib>
using namespace metal;

struct Sphere {
  packed_float3 centre;
  float radius;
  float4 color;
};

struct Surface {
  float4 position [[position]];
  float3 place;
  float3 normal;
  half4 color [[flat]];
};

vertex Surface place_sphere(const device packed_float3* ball [[buffer(0)]],
                            const device Sphere* spheres [[buffer(1)]],
                            constant float4x4& projection [[buffer(2)]], uint id [[vertex_id]],
                            uint instance [[instance_id]]) {
  const Sphere sphere = spheres[instance];
  const float3 place = sphere.centre + sphere.radius * ball[id];
  return {projection * float4(place, 1), place, ball[id], half4(sphere.color)};
}

inline half3 in_daylight(Surface in) {
  return in.color.rgb * half(0.6f + 0.4f * dot(normalize(in.normal), float3(-0.4f, 0.7f, -0.6f)));
}
