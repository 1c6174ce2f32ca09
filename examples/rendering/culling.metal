#include "spheres.h"

struct Draws {
  command_buffer commands;
};

// A thread for each sphere. Only one that may show in the view gets a draw.
kernel void cull(constant Draws& draws, const device Sphere* spheres, constant float4x4& view,
                 const device ushort* indices, constant uint& count,
                 uint i [[thread_position_in_grid]]) {
  const float4x4 rows = transpose(view);
  bool is_seen = true;
  for (int side = 0; side < 4; ++side) {
    const float4 plane = rows[3] + (side % 2 == 0 ? rows[side / 2] : -rows[side / 2]);
    is_seen &= dot(plane, float4(spheres[i].centre, 1)) >= -spheres[i].radius * length(plane.xyz);
  }
  render_command command(draws.commands, i);
  if (is_seen) {
    command.draw_indexed_primitives(primitive_type::triangle, count, indices, 1, 0, i);
  } else {
    command.reset();
  }
}

fragment half4 shade(Surface in [[stage_in]]) { return half4(in_daylight(in), 1); }
