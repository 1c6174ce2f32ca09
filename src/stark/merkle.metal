// Merkle trees over BLAKE2s-256 (RFC 7693), a thread to a node.

namespace blake2s {

constant constexpr uint kInitial[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                       0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};

inline void half_mix(thread uint& a, thread uint& b, thread uint& c, thread uint& d, uint word,
                     uint first_turn, uint second_turn) {
  a += b + word;
  d = rotate(d ^ a, 32 - first_turn);
  c += d;
  b = rotate(b ^ c, 32 - second_turn);
}

/// Mixes the columns of `v`, then its diagonals. The digits of `Order` pick the block's words.
template <ulong Order>
inline void mix_round(thread uint* v, const thread uint* block) {
#pragma unroll
  for (int step = 0; step < 16; ++step) {
    const int i = step / 2 % 4;
    const int slant = step / 8;
    half_mix(v[i], v[4 + (i + slant) % 4], v[8 + (i + 2 * slant) % 4], v[12 + (i + 3 * slant) % 4],
             block[Order >> (60 - 4 * step) & 15], step % 2 ? 8 : 16, step % 2 ? 7 : 12);
  }
}

inline void start(thread uint* state) {
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    state[i] = kInitial[i];
  }
  state[0] ^= 0x01010020;  // No key, and 32 bytes of digest.
}

/// Takes in 16 words. `length` counts the message's bytes up to the end of them.
inline void compress(thread uint* state, const thread uint* block, uint length, bool is_last) {
  uint v[16];
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    v[i] = state[i];
    v[8 + i] = kInitial[i];
  }
  v[12] ^= length;
  v[14] ^= is_last ? ~0u : 0;
  mix_round<0x0123456789abcdef>(v, block);
  mix_round<0xea489fd61c02b753>(v, block);
  mix_round<0xb8c052fdae367194>(v, block);
  mix_round<0x7931dcbe265a40f8>(v, block);
  mix_round<0x905724afe1bc683d>(v, block);
  mix_round<0x2c6a0b834d75fe19>(v, block);
  mix_round<0xc51fed4a0763928b>(v, block);
  mix_round<0xdb7ec13950f4862a>(v, block);
  mix_round<0x6fe9b308c2d714a5>(v, block);
  mix_round<0xa2847615fb9e3cd0>(v, block);
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    state[i] ^= v[i] ^ v[8 + i];
  }
}

inline void finish(const thread uint* state, device uint* digest) {
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    digest[i] = state[i];
  }
}

}  // namespace blake2s

kernel void merkle_leaves(const device uint* values, device uint* leaves, constant uint& columns,
                          constant uint& count, uint row [[thread_position_in_grid]]) {
  if (row >= count) {
    return;
  }
  uint state[8];
  blake2s::start(state);
  for (uint first = 0; first < columns; first += 16) {
    uint block[16];
#pragma unroll
    for (uint i = 0; i < 16; ++i) {
      block[i] = first + i < columns ? values[size_t(first + i) * count + row] : 0;
    }
    blake2s::compress(state, block, 4 * min(first + 16, columns), first + 16 >= columns);
  }
  blake2s::finish(state, leaves + size_t(row) * 8);
}

kernel void merkle_parents(const device uint* children, device uint* parents, constant uint& count,
                           uint node [[thread_position_in_grid]]) {
  if (node >= count) {
    return;
  }
  uint block[16];
#pragma unroll
  for (uint i = 0; i < 16; ++i) {
    block[i] = children[size_t(node) * 16 + i];
  }
  uint state[8];
  blake2s::start(state);
  blake2s::compress(state, block, 64, true);
  blake2s::finish(state, parents + size_t(node) * 8);
}
