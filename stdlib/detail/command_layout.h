#pragma once

// How commands that a kernel encodes lie in memory. This file is both MSL and the host's C++.

#ifdef __AM_TRANSPARENT
namespace __am {
#else
namespace anymetal::layout {
#endif

enum { kCommandBuffers = 31 };

// All zeros draw nothing. What is 0 of the pipeline and the addresses is inherited.
struct DrawRecord {
  unsigned long pipeline;
  unsigned long indices;
  unsigned index_size;
  unsigned primitive;
  unsigned count;
  unsigned instances;
  unsigned first;
  unsigned base_vertex;
  unsigned base_instance;
  unsigned unused;
  unsigned long buffers[2][kCommandBuffers];  // Of the vertex and the fragment function.
};

// The id of a `command_buffer` is the address of this, and the records follow it.
struct CommandHeader {
  unsigned long count;
};

}  // namespace
