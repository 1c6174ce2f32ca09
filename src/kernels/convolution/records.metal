// Lays the input out for a matrix product: a record for each place of the lattice, which has all
// of a group's channels at each tap, and then zeros. Setting: kIsWhole, whether the channels come
// in whole chunks.

constant constexpr int kChunk = 16 / sizeof(T);  // What a thread stores at once.
constant constexpr int kChunks = 4;              // Of a thread.

struct Problem {
  Divisor channels;  // Of a group.
  int record, records;
};

template <typename Cell>
INLINE uint word_of(thread const Cell* cells) {
  if constexpr (sizeof(Cell) == 4) {
    return as_type<uint>(cells[0]);
  } else {
    return as_type<uint>(vec<Cell, 2>(cells[0], cells[1]));
  }
}

// Two threads take turns along a record, so that both their loads and their stores fill sectors.
kernel void gather_records(device const T* x, device uint4* to, constant Geometry& g,
                           constant Lattice& lattice, constant Problem& p,
                           uint3 id [[thread_position_in_grid]]) {
  const int number = int(id.x / 2);
  if (number >= p.records) {
    return;
  }
  const Place at = place_of(number, lattice);
  const int z0 = origin_of(g, 0, at.z), y0 = origin_of(g, 1, at.y), x0 = origin_of(g, 2, at.x);
  x += at.image * g.image_stride + id.z * p.channels.value * g.channel_stride;
  to += (long(id.z) * p.records + number) * (p.record / kChunk);

  // Reads `Count` entries that have one tap.
  const auto read = [&](auto count, int entry, thread T* cells) __attribute__((always_inline)) {
    int tap = entry;
    const int channel = split(tap, p.channels);
    const int z = z0 + int(uint(tap) / (kTaps[1] * kTaps[2])) * kDilation[0];
    const int y = y0 + int(uint(tap) / kTaps[2] % kTaps[1]) * kDilation[1];
    const int column = x0 + int(uint(tap) % kTaps[2]) * kDilation[2];
    if (tap < kAllTaps & at.image < g.images & is_within(z, g.from[0]) & is_within(y, g.from[1]) &
        is_within(column, g.from[2])) {
      device const T* first = x + channel * g.channel_stride +
                              (z * g.strides[0] + y * g.strides[1] + column * column_step(g));
      UNROLL for (int i = 0; i < decltype(count)::value; ++i) {
        cells[i] = first[i * g.channel_stride];
      }
    }
  };
  constexpr int kRun = kIsWhole ? kChunk : 1;
  T cells[kChunks][kChunk] = {};
  const int first = int(id.y) * 2 * kChunks + int(id.x % 2);
  UNROLL for (int i = 0; i < kChunks; ++i) {
    if ((first + 2 * i) * kChunk < p.record) {
      UNROLL for (int j = 0; j < kChunk; j += kRun) {
        read(integral_constant<int, kRun>(), (first + 2 * i) * kChunk + j, cells[i] + j);
      }
    }
  }
  UNROLL for (int i = 0; i < kChunks; ++i) {
    uint4 bits;
    UNROLL for (int j = 0; j < 4; ++j) { bits[j] = word_of(cells[i] + j * kChunk / 4); }
    if ((first + 2 * i) * kChunk < p.record) {
      to[first + 2 * i] = bits;
    }
  }
}
