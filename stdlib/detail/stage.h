#pragma once

// What a render pass shares with the vertex, fragment or tile function that it runs.

namespace __am {

// A tile's state is planes of 32-bit words, each with one word for each pixel. A colour has a plane
// for each word of its texel, or one if the texel is smaller, and has them for each sample in turn.
// The explicit imageblock follows, as whole structs: for each pixel, those of its samples.
struct TileLayout {
  unsigned long traits[8];  // Of each colour; 0 where there is none.
  unsigned first_plane[8];
  unsigned imageblock;  // Bytes before the explicit imageblock, and those of one sample in it.
  unsigned sample_length;
  unsigned width;
  unsigned height;
  unsigned samples;
  float positions[4][2];  // Of the samples, within the pixel.
};

// Pixels lie in blocks of 8x4, and within a block in 2x2 quads, row by row.
inline unsigned pixel_in_tile(unsigned x, unsigned y, unsigned tile_width) {
  const unsigned block = (y >> 2) * (tile_width >> 3) + (x >> 3);
  return 32 * block + ((y & 2) << 3 | (x & 6) << 1 | (y & 1) << 1 | (x & 1));
}

struct StageContext {
  constant TileLayout* layout;  // Both null for a vertex function.
  device unsigned* tile;
  bool is_live;  // False for a helper lane, and after a discard.
};

static_assert(__builtin_offsetof(StageContext, is_live) == 16,
              "src/ir/stages/link.cpp counts on it");

}  // namespace __am

extern "C" {

// In a driver, calls the stage function. `bindings` has a word for each of its parameters: the
// address of what it would be bound to in a kernel or, for threadgroup memory, an offset in
// `memory`.
void __am_stage(thread __am::StageContext* context, constant unsigned long* bindings,
                thread unsigned* inputs, thread unsigned* outputs,
                threadgroup unsigned char* memory);

// In a stage function, and in all that it calls, the context that the driver gave.
thread __am::StageContext* __am_stage_context();

// Whether the code is in a fragment function, and so has derivatives. It becomes a constant.
bool __am_is_fragment();

// Clears `is_live`.
void __am_discard();

// For the entry of a function that asks for it.
inline unsigned __am_tile_size(int axis) {
  constant __am::TileLayout* layout = __am_stage_context()->layout;
  return axis == 0 ? layout->width : layout->height;
}
}
