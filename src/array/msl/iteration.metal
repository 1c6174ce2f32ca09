// How a kernel walks its operands; iteration.h is the host's side. Operand 0 is the output.
//
// The generated text before this defines Index (int or long), Out, Accumulator and these:
//   kOperands, kConstants   how many there are
//   kAxes                   how many there is room for, beside the line
//   kThreads                threads in a threadgroup
//   kLanes                  threads that share one item of work
//   kTeam                   threads that share the rows of a column, kAbreast apart
//   kTile                   the side of a tile
//   kWidth                  consecutive elements that a thread takes at once
//   kAhead                  packs that a reduction or a scan loads before it uses the first
//   kWhole                  whether lines hold a multiple of kWidth elements

struct Offsets {
  Index of[kOperands];
};

struct Axis {
  Index extent;
  Offsets stride;
};

struct Iteration {
  ulong constants[kConstants];  // The first is the identity of a reduction.
  Index items;
  Index span;          // Elements of a line in one chunk.
  Index chunks;        // Of a line.
  Index rows;          // The volume of the kept axes.
  Index depth;         // The volume of the folded axes.
  Index splits;        // Items that share the folded axes.
  Index share;         // What one of them takes.
  Index split_stride;  // Between the outputs of two splits.
  Index kept;
  Index folded;
  Offsets start;
  Axis line;
  Axis axes[kAxes];  // The kept axes, then the folded ones, each kind with its fastest first.
};

#define POSITION \
  uint2 group [[threadgroup_position_in_grid]], uint local [[thread_index_in_threadgroup]]

constant constexpr int kAbreast = kThreads / kTeam;
constant constexpr int kStep = kLanes * kWidth;

inline uint slot_of(uint local) { return kTeam == 1 ? local : local % kAbreast; }
inline int member_of(uint local) { return kTeam == 1 ? 0 : int(local / kAbreast); }

inline Index item_of(uint2 group, uint local) {
  return ((Index(group.y) << 20) + Index(group.x)) * (kAbreast / kLanes) +
         (kLanes == kThreads ? 0 : Index(slot_of(local) / kLanes));
}

inline Index lane_of(uint local) { return Index(kLanes == kThreads ? local : local % kLanes); }

// Splits off and returns `index % extent`. Neither is negative.
inline Index split_off(thread Index& index, Index extent) {
  const Index rest = Index(make_unsigned_t<Index>(index) / make_unsigned_t<Index>(extent));
  const Index part = index - rest * extent;
  index = rest;
  return part;
}

inline Offsets along(Offsets at, constant Axis& axis, Index index) {
  UNROLL for (int o = 0; o < kOperands; ++o) { at.of[o] += index * axis.stride.of[o]; }
  return at;
}

inline Offsets across(Offsets at, constant Axis* axes, Index count, Index index) {
#pragma clang loop unroll(disable)
  for (Index a = 0; a + 1 < count; ++a) {
    at = along(at, axes[a], split_off(index, axes[a].extent));
  }
  return along(at, axes[max(count - 1, Index(0))], index);
}

inline Offsets kept_row(constant Iteration& it, Index row) {
  return across(it.start, it.axes, it.kept, row);
}

inline Offsets folded_row(constant Iteration& it, Offsets at, Index row) {
  return across(at, it.axes + it.kept, it.folded, row);
}

// What is known of an operand's stride along the line. Unit also promises aligned packs.
enum class Step { Zero, Unit, Any };

template <typename T>
struct alignas(sizeof(T) * kWidth < 16 ? sizeof(T) * kWidth : 16) Pack {
  T at[kWidth];
};

// It changes nothing for Step::Unit, but lets a compiler prove that one wide access is safe.
inline Index aligned(Index offset) { return offset & -kWidth; }

// Whether element `k` of a pack is in the line, of which `count` elements are left.
inline bool is_inside(int k, Index count) { return kWhole || k == 0 || k < count; }

// Past the end of the line, the pack repeats its first element.
template <Step step, typename T>
Pack<T> load(const device T* data, Index offset, Index stride, Index i, Index count) {
  if (step == Step::Unit && kWidth > 1 && is_inside(kWidth - 1, count)) {
    return *reinterpret_cast<const device Pack<T>*>(data + aligned(offset + i));
  }
  Pack<T> pack;
  UNROLL for (int k = 0; k < kWidth; ++k) {
    const Index place = i + (is_inside(k, count) ? k : 0);
    pack.at[k] =
        (data + offset)[step == Step::Zero ? 0 : (step == Step::Unit ? place : place * stride)];
  }
  return pack;
}

// Between the rows of a tile. A word of padding spreads a column over the banks.
template <typename T>
constexpr int pitch() {
  return kTile + (sizeof(T) < 4 ? 4 / sizeof(T) : 1);
}

template <typename T>
Pack<T> load_column(const threadgroup T* top) {
  Pack<T> pack;
  UNROLL for (int k = 0; k < kWidth; ++k) { pack.at[k] = top[k * pitch<T>()]; }
  return pack;
}

template <Step step, typename T>
void store(device T* data, Index offset, Index stride, Index i, Index count, Pack<T> pack) {
  if (step == Step::Unit && kWidth > 1 && is_inside(kWidth - 1, count)) {
    *reinterpret_cast<device Pack<T>*>(data + aligned(offset + i)) = pack;
    return;
  }
  UNROLL for (int k = 0; k < kWidth; ++k) {
    if (is_inside(k, count)) {
      (data + offset)[step == Step::Unit ? i + k : (i + k) * stride] = pack.at[k];
    }
  }
}
