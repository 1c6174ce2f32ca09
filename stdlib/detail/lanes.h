// What SIMD groups and quad groups share. A cluster is an aligned run of lanes: 4 of them, or the
// whole SIMD group where its size is given as 0.
#pragma once

#include <metal_type_traits>

#include "intrinsics.h"
#include "math/bits.h"
#include "remarks.h"

namespace metal {

// Whether values of the type can cross lanes.
template <class T, class Element = make_scalar_t<T>>
struct __is_valid_simdgroup_type
    : bool_constant<__is_arithmetic(Element) && !__is_same(Element, bool) &&
                    !__is_same(Element, bfloat) && !__is_same(Element, long) &&
                    !__is_same(Element, ulong)> {};

}  // namespace metal

namespace __am::lanes {

template <int Cluster>
__AM_TRANSPARENT uint cluster_size() {
  return Cluster == 0 ? __am_simd_width() : Cluster;
}

// A distance or a lane on which Metal wants all lanes to agree.
template <int Cluster>
__AM_TRANSPARENT ushort agreed(ushort value) {
  __am_uniform(value, Cluster);
  return value;
}

// The value that another lane holds. Narrow components share a shuffle.
template <class T>
__AM_TRANSPARENT T read(T value, uint lane) {
  if constexpr (!is_vector<T>) {
    using Bits = metal::conditional_t<sizeof(T) == 4, uint,
                                      metal::conditional_t<sizeof(T) == 2, ushort, uchar>>;
    return __builtin_bit_cast(T, Bits(__am_shuffle(__builtin_bit_cast(Bits, value), lane)));
  } else {
    constexpr int kBytes = length<T> * sizeof(element_t<T>);
    constexpr int kWords = (kBytes + 3) / 4;
    packed_vec<uint, kWords> words{};
    __builtin_memcpy(&words, &value, kBytes);
#define __AM_STEP_SHUFFLE(e, _) words.e = __am_shuffle(words.e, lane)
    __AM_EACH(kWords, __AM_STEP_SHUFFLE, );
    __builtin_memcpy(&value, &words, kBytes);
    return value;
  }
}

// The lane at a position, taken modulo `size`, in the caller's aligned run of that many lanes.
__AM_TRANSPARENT uint lane_within(uint position, uint size) {
  return (__am_simd_lane() & -size) | (position & (size - 1));
}

template <int Cluster, class T>
__AM_TRANSPARENT T shuffle(T value, uint position) {
  if constexpr (Cluster == 0) {
    return lanes::read(value, position & (__am_simd_width() - 1));
  } else {
    return lanes::read(value, lane_within(position, Cluster));
  }
}

// Reads `offset` lanes further on; past either end of the cluster a lane keeps its own value.
template <int Cluster, class T>
__AM_TRANSPARENT T shift(T value, int offset) {
  const uint position = __am_simd_lane() & (cluster_size<Cluster>() - 1);
  const uint source = position + offset;
  return shuffle<Cluster>(value, source < cluster_size<Cluster>() ? source : position);
}

// The lane that a shuffle with a filling reads. The sanitizer replaces this to learn the rest.
extern "C" inline uint __am_filled_lane(uint lane, bool /*fills_zeros*/) { return lane; }

template <class T>
__AM_TRANSPARENT bool is_zero(T value) {
  if constexpr (is_vector<T>) {
    bool all = true;
#define __AM_STEP_IS_ZERO(e, _) all &= value.e == 0
    __AM_EACH(length<T>, __AM_STEP_IS_ZERO, );
    return all;
  } else {
    return value == 0;
  }
}

// Shifts in runs of `size` lanes, continuing into `filling` past an end. The offset is uniform,
// so each lane knows which of its two values is wanted, and one shuffle is enough.
template <class T>
__AM_TRANSPARENT T shift_and_fill(T value, T filling, int offset, uint size) {
  const uint reader = (__am_simd_lane() & (size - 1)) - offset;
  const uint source = lane_within(__am_simd_lane() + offset, size);
  return lanes::read(T(reader < size ? value : filling),
                     __am_filled_lane(source, lanes::is_zero(filling)));
}

// The same for a size that the program gives. One that is no power of two, or that the cluster
// cannot hold, moves nothing.
template <int Cluster, class T>
__AM_TRANSPARENT T shift_and_fill_runs(T value, T filling, int offset, uint size) {
  const bool moves = ((size & (size - 1)) == 0) & (size - 2 < cluster_size<Cluster>() - 1);
  return lanes::shift_and_fill(value, filling, offset * moves, moves ? size : 1);
}

// Apple's compiler rounds a constant size up to a power of two.
__AM_TRANSPARENT constexpr uint rounded_size(uint size) {
  return size <= 2 || size > 32 ? 2 : 2u << (31 - __builtin_clz(size - 1));
}

// A bit for each active lane of the caller's cluster that votes true.
template <int Cluster>
__AM_TRANSPARENT ulong ballot(bool vote) {
  if constexpr (Cluster == 0) {
    return __am_ballot(vote);
  } else {
    return __am_ballot(vote) >> (__am_simd_lane() & -Cluster) & ((1 << Cluster) - 1);
  }
}

template <int Cluster>
__AM_TRANSPARENT uint first_active() {
  return __builtin_ctzl(ballot<Cluster>(true));
}

enum Extent { kAll, kBefore, kThroughSelf };

// A quad adds or multiplies in the order of its lanes, and rounds to T each time.
template <Operator Op, Extent Lanes, class T>
__AM_TRANSPARENT T scan_quad(T value) {
  const uint position = __am_simd_lane() & 3;
  const uint before = uint(ballot<4>(true)) & ((1 << position) - 1);
  T total = Op == kAdd ? T(-0.0f) : T(1);
#define __AM_COMBINED(other) T(Op == kAdd ? total + other : total * other)
#define __AM_STEP_SCAN(lane)                                               \
  {                                                                        \
    const bool counts = before >> lane & 1;                                \
    const T other = shuffle<4>(value, math::pick(counts, lane, position)); \
    total = T(math::pick<float>(counts, __AM_COMBINED(other), total));     \
  }
  __AM_STEP_SCAN(0u);
  __AM_STEP_SCAN(1u);
  __AM_STEP_SCAN(2u);
  return Lanes == kBefore ? total : __AM_COMBINED(value);
}

// Combines the values of the active lanes that `Lanes` names, in int or float.
template <int Cluster, Operator Op, Extent Lanes, class T>
__AM_TRANSPARENT T combine(T value) {
  if constexpr (is_vector<T>) {
#define __AM_STEP_COMBINE(e, _) value.e = combine<Cluster, Op, Lanes>(value.e)
    __AM_EACH(length<T>, __AM_STEP_COMBINE, );
    return value;
  } else {
    using Wide = metal::conditional_t<__is_integral(T), int, float>;
    constexpr int kOp = !__is_same(T, uint) ? Op
                        : Op == kMin        ? kUnsignedMin
                        : Op == kMax        ? kUnsignedMax
                                            : Op;
    if constexpr (Lanes == kAll) {
      return T(__am_reduce(Wide(value), kOp, Cluster));
    } else if constexpr (Cluster == 4 && __is_floating_point(T)) {
      return scan_quad<Op, Lanes>(value);
    } else {
      return T(__am_scan(Wide(value), kOp, Cluster, Lanes == kThroughSelf));
    }
  }
}

}  // namespace __am::lanes

// The start of a function of a value T that can cross lanes.
#define __AM_ACROSS_LANES_IF(condition)                                                       \
  template <class T, __am::when<metal::__is_valid_simdgroup_type<T>::value && condition> = 0> \
  __AM_TRANSPARENT T
#define __AM_ACROSS_LANES __AM_ACROSS_LANES_IF(true)

#define __AM_COMBINATION(name, cluster, op, extent, condition)                 \
  __AM_ACROSS_LANES_IF(condition) name(T data) {                               \
    return __am::lanes::combine<cluster, __am::op, __am::lanes::extent>(data); \
  }
#define __AM_BITWISE __is_integral(__am::element_t<T>)

#define __AM_FILLING(name, cluster, sign)                                          \
  __AM_ACROSS_LANES name(T data, T filling_data, ushort delta, ushort modulo) {    \
    return __am::lanes::shift_and_fill_runs<cluster>(                              \
        data, filling_data, sign __am::lanes::agreed<cluster>(delta), modulo);     \
  }                                                                                \
  __AM_ACROSS_LANES name(T data, T filling_data, ushort delta, ushort modulo)      \
      __attribute__((enable_if(modulo < 2 || (modulo & (modulo - 1)) != 0, ""))) { \
    return __am::lanes::shift_and_fill(data, filling_data,                         \
                                       sign __am::lanes::agreed<cluster>(delta),   \
                                       __am::lanes::rounded_size(modulo));         \
  }                                                                                \
  __AM_ACROSS_LANES name(T data, T filling_data, ushort delta) {                   \
    return __am::lanes::shift_and_fill(data, filling_data,                         \
                                       sign __am::lanes::agreed<cluster>(delta),   \
                                       __am::lanes::cluster_size<cluster>());      \
  }

// The functions that move or combine values, with names that begin with `prefix`.
#define __AM_DATA_FUNCTIONS(prefix, cluster)                                                      \
  __AM_ACROSS_LANES prefix##_shuffle(T data, ushort lane) {                                       \
    return __am::lanes::shuffle<cluster>(data, lane);                                             \
  }                                                                                               \
  __AM_ACROSS_LANES prefix##_broadcast(T data, ushort lane) {                                     \
    return __am::lanes::shuffle<cluster>(data, __am::lanes::agreed<cluster>(lane));               \
  }                                                                                               \
  __AM_ACROSS_LANES prefix##_broadcast_first(T data) {                                            \
    return __am::lanes::shuffle<cluster>(data, __am::lanes::first_active<cluster>());             \
  }                                                                                               \
  __AM_ACROSS_LANES prefix##_shuffle_xor(T data, ushort mask) {                                   \
    return __am::lanes::shuffle<cluster>(data,                                                    \
                                         __am_simd_lane() ^ __am::lanes::agreed<cluster>(mask));  \
  }                                                                                               \
  __AM_ACROSS_LANES prefix##_shuffle_up(T data, ushort delta) {                                   \
    return __am::lanes::shift<cluster>(data, -__am::lanes::agreed<cluster>(delta));               \
  }                                                                                               \
  __AM_ACROSS_LANES prefix##_shuffle_down(T data, ushort delta) {                                 \
    return __am::lanes::shift<cluster>(data, __am::lanes::agreed<cluster>(delta));                \
  }                                                                                               \
  __AM_ACROSS_LANES prefix##_shuffle_rotate_up(T data, ushort delta) {                            \
    return __am::lanes::shuffle<cluster>(data,                                                    \
                                         __am_simd_lane() - __am::lanes::agreed<cluster>(delta)); \
  }                                                                                               \
  __AM_ACROSS_LANES prefix##_shuffle_rotate_down(T data, ushort delta) {                          \
    return __am::lanes::shuffle<cluster>(data,                                                    \
                                         __am_simd_lane() + __am::lanes::agreed<cluster>(delta)); \
  }                                                                                               \
  __AM_FILLING(prefix##_shuffle_and_fill_up, cluster, -)                                          \
  __AM_FILLING(prefix##_shuffle_and_fill_down, cluster, +)                                        \
  __AM_COMBINATION(prefix##_sum, cluster, kAdd, kAll, true)                                       \
  __AM_COMBINATION(prefix##_product, cluster, kMultiply, kAll, true)                              \
  __AM_COMBINATION(prefix##_min, cluster, kMin, kAll, true)                                       \
  __AM_COMBINATION(prefix##_max, cluster, kMax, kAll, true)                                       \
  __AM_COMBINATION(prefix##_prefix_inclusive_sum, cluster, kAdd, kThroughSelf, true)              \
  __AM_COMBINATION(prefix##_prefix_exclusive_sum, cluster, kAdd, kBefore, true)                   \
  __AM_COMBINATION(prefix##_prefix_inclusive_product, cluster, kMultiply, kThroughSelf, true)     \
  __AM_COMBINATION(prefix##_prefix_exclusive_product, cluster, kMultiply, kBefore, true)          \
  __AM_COMBINATION(prefix##_and, cluster, kAnd, kAll, __AM_BITWISE)                               \
  __AM_COMBINATION(prefix##_or, cluster, kOr, kAll, __AM_BITWISE)                                 \
  __AM_COMBINATION(prefix##_xor, cluster, kXor, kAll, __AM_BITWISE)

// The vote class, whose mask has the type `Bits`, and the functions that take votes.
#define __AM_VOTE_FUNCTIONS(prefix, cluster, Bits)                                                \
  class prefix##_vote {                                                                           \
   public:                                                                                        \
    typedef Bits vote_t;                                                                          \
    __AM_TRANSPARENT explicit constexpr prefix##_vote(vote_t bits = 0) : __bits(bits) {}          \
    __AM_TRANSPARENT explicit constexpr operator vote_t() const { return __bits; }                \
    __AM_TRANSPARENT bool all() const { return (~ulong(__bits) << __unused_bits()) == 0; }        \
    __AM_TRANSPARENT bool any() const { return (ulong(__bits) << __unused_bits()) != 0; }         \
                                                                                                  \
   private:                                                                                       \
    static __AM_TRANSPARENT uint __unused_bits() {                                                \
      return 64 - __am::lanes::cluster_size<cluster>();                                           \
    }                                                                                             \
    vote_t __bits;                                                                                \
  };                                                                                              \
  __AM_TRANSPARENT prefix##_vote prefix##_ballot(bool vote) {                                     \
    return prefix##_vote(Bits(__am::lanes::ballot<cluster>(vote)));                               \
  }                                                                                               \
  __AM_TRANSPARENT prefix##_vote prefix##_active_threads_mask() { return prefix##_ballot(true); } \
  __AM_TRANSPARENT bool prefix##_all(bool vote) {                                                 \
    return __am::lanes::ballot<cluster>(!vote) == 0;                                              \
  }                                                                                               \
  __AM_TRANSPARENT bool prefix##_any(bool vote) {                                                 \
    return __am::lanes::ballot<cluster>(vote) != 0;                                               \
  }                                                                                               \
  __AM_TRANSPARENT bool prefix##_is_first() {                                                     \
    return __am::lanes::first_active<cluster>() ==                                                \
           (__am_simd_lane() & (__am::lanes::cluster_size<cluster>() - 1));                       \
  }
