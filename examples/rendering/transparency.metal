#include "spheres.h"

constant constexpr int kLayers = 4;

// The nearest surfaces of a pixel, from front to back.
struct Layers {
  half4 colors [[raster_order_group(0)]][kLayers];
  float depths [[raster_order_group(0)]][kLayers];
};

struct Stored {
  Layers layers [[imageblock_data]];
};

kernel void start(imageblock<Layers, imageblock_layout_explicit> block,
                  ushort2 at [[thread_position_in_threadgroup]]) {
  threadgroup_imageblock Layers* layers = block.data(at);
  for (int i = 0; i < kLayers; ++i) {
    layers->colors[i] = 0;
    layers->depths[i] = 2;
  }
}

fragment Stored insert(Surface in [[stage_in]], Layers layers [[imageblock_data]]) {
  half4 color = half4(in_daylight(in), 1) * in.color.a;
  float depth = in.position.z;
  for (int i = 0; i < kLayers; ++i) {
    if (depth < layers.depths[i]) {
      const half4 moved_color = layers.colors[i];
      const float moved_depth = layers.depths[i];
      layers.colors[i] = color;
      layers.depths[i] = depth;
      color = moved_color;
      depth = moved_depth;
    }
  }
  return {layers};
}

fragment half4 combine(half4 behind [[color(0)]], Layers layers [[imageblock_data]]) {
  for (int i = kLayers - 1; i >= 0; --i) {
    behind = layers.colors[i] + (1 - layers.colors[i].a) * behind;
  }
  return behind;
}
