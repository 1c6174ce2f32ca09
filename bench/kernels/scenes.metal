#include <metal_stdlib>
using namespace metal;

struct Corner {
  float3 position [[attribute(0)]];
  float2 coordinates [[attribute(1)]];
};

struct Varyings {
  float4 position [[position]];
  float2 coordinates;
};

vertex Varyings place(Corner in [[stage_in]]) { return {float4(in.position, 1), in.coordinates}; }

fragment float4 textured(Varyings in [[stage_in]], texture2d<float> image, sampler state) {
  return image.sample(state, in.coordinates);
}

fragment float4 plain(Varyings in [[stage_in]]) { return float4(in.coordinates, 0.5f, 1); }

fragment float4 lit(Varyings in [[stage_in]], texture2d<float> image, sampler state,
                    constant float4* lights) {
  const float4 texel = image.sample(state, in.coordinates);
  const float3 normal = normalize(texel.rgb + float3(-0.5f, -0.5f, 0.5f));
  float3 sum = 0;
  for (int i = 0; i < 4; ++i) {
    const float3 toward = normalize(lights[i].xyz - float3(in.coordinates, 0));
    const float3 halfway = normalize(toward + float3(0, 0, 1));
    sum += lights[i].w * (max(dot(normal, toward), 0.0f) * texel.rgb +
                          powr(max(dot(normal, halfway), 0.001f), 16.0f));
  }
  return float4(sum, 1);
}
