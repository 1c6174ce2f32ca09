#include "spheres.h"

struct Light {
  float4 place;
  float4 color;
};

// The geometry buffer: all that lighting needs to know of the nearest surface.
struct Geometry {
  half4 albedo [[color(1)]];
  half4 normal [[color(2)]];
  float4 place [[color(3)]];
};

fragment Geometry fill(Surface in [[stage_in]]) {
  return {in.color, half4(half3(normalize(in.normal)), 0), float4(in.place, 1)};
}

vertex float4 cover(uint id [[vertex_id]]) {
  return float4(id == 1 ? 3 : -1, id == 2 ? 3 : -1, 0, 1);
}

inline float4 light(Geometry at, constant Light* lights, uint count) {
  const float3 normal = float3(at.normal.xyz);
  float3 sum = 0.01f * float3(at.albedo.rgb);
  for (uint i = 0; i < count && at.place.w != 0; ++i) {
    const float3 toward = lights[i].place.xyz - at.place.xyz;
    const float3 halfway = normalize(normalize(toward) - normalize(at.place.xyz));
    const float diffuse = saturate(dot(normal, normalize(toward)));
    const float gloss = pow(saturate(dot(normal, halfway)), 60.0f);
    sum += lights[i].color.rgb * diffuse * (float3(at.albedo.rgb) + gloss) /
           (1 + length_squared(toward));
  }
  return float4(sum, 1);
}

// In the same pass, from the tile.
fragment float4 light_tile(Geometry at, constant Light* lights, constant uint& count) {
  return light(at, lights, count);
}

// In a second pass, from memory.
fragment float4 light_textures(float4 position [[position]], texture2d<half> albedo,
                               texture2d<half> normal, texture2d<float> place,
                               constant Light* lights, constant uint& count) {
  const uint2 pixel = uint2(position.xy);
  return light({albedo.read(pixel), normal.read(pixel), place.read(pixel)}, lights, count);
}
