#include <metal_stdlib>
using namespace metal;

struct Point {
  float4 position;
  float4 color;
};

struct Varyings {
  float4 position [[position]];
  float4 color;
};

vertex Varyings plain(const device Point* points, uint id [[vertex_id]]) {
  return {points[id].position, points[id].color};
}

fragment float4 colored(Varyings in [[stage_in]]) { return in.color; }

// 0 is left for the background.
fragment uint numbered(uint id [[primitive_id]]) { return id + 1; }

fragment float counted() { return 1; }

struct Sized {
  float4 position [[position]];
  float size [[point_size]];
};

vertex Sized sized(const device Point* points, uint id [[vertex_id]]) {
  return {points[id].position, points[id].color.x};
}

fragment float4 sprite(float2 at [[point_coord]]) { return float4(at, 0, 1); }

struct Modes {
  float4 position [[position]];
  float smooth;
  float linear [[center_no_perspective]];
  float first [[flat]];
};

vertex Modes modes(const device Point* points, uint id [[vertex_id]]) {
  const float value = points[id].color.x;
  return {points[id].position, value, value, value};
}

fragment float4 interpolated(Modes in [[stage_in]]) {
  return float4(in.smooth, in.linear, in.first, in.position.w);
}

fragment float4 slopes(Modes in [[stage_in]]) {
  return float4(dfdx(in.linear), dfdy(in.linear), in.position.xy);
}

struct Identity {
  float4 position [[position]];
  uint2 ids;
};

vertex Identity identified(const device Point* points, constant float& shift, uint id [[vertex_id]],
                           uint instance [[instance_id]], uint base [[base_instance]]) {
  return {points[id].position + float4(shift * (instance - base), 0, 0, 0), uint2(id, instance)};
}

fragment uint4 identity(Identity in [[stage_in]], uint id [[primitive_id]],
                        bool is_front [[front_facing]]) {
  return uint4(in.ids, id + 1, is_front);
}
