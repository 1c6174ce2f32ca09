// The member functions of all texture types. Each checks that its type has it, and passes its
// operands on. They deduce the type of `this`, so one definition serves every address space.
#pragma once

#include "sampler.h"
#include "sampling.h"

namespace metal {
enum class access { sample, read, write, read_write };
enum class component { x, y, z, w };
template <class E, class Layout>
struct imageblock_slice;

// No texture is sparse here, so every texel is resident.
template <class T>
struct sparse_color {
  __AM_TRANSPARENT constexpr T value() const { return __value; }
  __AM_TRANSPARENT constexpr bool resident() const { return true; }
  T __value;
};
}  // namespace metal

namespace __am::textures {

using metal::access;
using metal::conditional_t;
using metal::sampler;

template <class... T>
struct list {};

// The type of an optional parameter that a kind of texture lacks, and so nothing converts to.
struct absent {
  __AM_TRANSPARENT constexpr explicit absent(int) {}
};

// Component I of a scalar or a vector, or 0.
template <int I, class V>
__AM_TRANSPARENT auto part(V v) {
  if constexpr (__is_same(V, absent) || I >= length<V>) {
    return 0;
  } else if constexpr (is_vector<V>) {
    return v[I];
  } else {
    return v;
  }
}

template <class T, int N>
using one_or_more = conditional_t<N == 1, T, vec<T, N>>;

template <class T>
__AM_TRANSPARENT vec<T, 4> from_words(uint4 words) {
  if constexpr (__is_floating_point(T)) {
    return vec<T, 4>(as_type<float4>(words));
  } else if constexpr (sizeof(T) == 8) {
    return vec<T, 4>(as_type<ulong>(words.xy), 0, 0, 1);
  } else {
    return vec<T, 4>(words);
  }
}

template <class T>
__AM_TRANSPARENT uint4 to_words(vec<T, 4> value) {
  if constexpr (__is_floating_point(T)) {
    return as_type<uint4>(float4(value));
  } else if constexpr (sizeof(T) == 8) {
    return uint4(as_type<uint2>(value.x), 0, 0);
  } else {
    return uint4(value);
  }
}

// The options of one call of `sample`.
struct Options {
  float lod = 0;
  float lowest = 0;
  float4 across = 0;
  float4 down = 0;

  __AM_TRANSPARENT void add(metal::bias option) { lod = option.value; }
  __AM_TRANSPARENT void add(metal::level option) { lod = option.lod; }
  __AM_TRANSPARENT void add(metal::min_lod_clamp option) { lowest = option.lod; }
  template <class Gradient>
  __AM_TRANSPARENT void add(Gradient option) {
    across = float4(option.dPdx.xy, part<2>(option.dPdx), 0);
    down = float4(option.dPdy.xy, part<2>(option.dPdy), 0);
  }
};

template <ulong F>
using layers_t = conditional_t<(F & kIsArray) != 0, list<uint>, list<>>;

// The indices after a texel's coordinates: a face, a layer and a sample, in this order.
template <ulong F, int N = __builtin_popcountl(F & (kIsCube | kIsArray | kHasSamples))>
using slices_t = conditional_t<N == 0, list<>, conditional_t<N == 1, list<uint>, list<uint, uint>>>;

template <ulong F, class T, access A, class = layers_t<F>, class = slices_t<F>>
struct members;

template <ulong F, class T, access A, class... Layer, class... Slice>
struct members<F, T, A, list<Layer...>, list<Slice...>> {
 private:
  static constexpr bool kDepth = (F & kIsDepth) != 0;
  static constexpr bool kOnCube = (F & kIsCube) != 0;
  static constexpr bool kIsSampled = (F & (kHasSamples | kIsBuffer)) == 0;
  static constexpr bool kHasLevels = kIsSampled && (F & kHasY) != 0;
  static constexpr ulong kForm = F | (A == access::read_write) * kReadsAndWrites;
  static constexpr int kAxes = F & kHasZ ? 3 : F & kHasY ? 2 : 1;

  static_assert(kDepth || __is_same(T, float) || __is_same(T, half) || __is_same(T, int) ||
                    __is_same(T, uint) || __is_same(T, short) || __is_same(T, ushort) ||
                    __is_same(T, ulong),
                "a texture's type must be float, half, int, uint, short, ushort or ulong");
  static_assert(!kDepth || __is_same(T, float), "a depth texture's type must be float");
  static_assert(!(F & kHasSamples) || A == access::read,
                "a multisampled texture must have access::read");
  static_assert(!kDepth || A == access::sample || A == access::read,
                "a depth texture must have access::sample or access::read");
  static_assert(!(F & kIsBuffer) || A != access::sample,
                "a texture buffer cannot have access::sample");

  using Four = vec<T, 4>;
  using Value = conditional_t<kDepth, T, Four>;
  using Coord = one_or_more<float, kAxes + kOnCube>;
  using Offset = conditional_t<kOnCube || kAxes == 1, absent, vec<int, kAxes>>;
  using Component = conditional_t<kDepth, absent, metal::component>;
  using Gradient = conditional_t<kOnCube, metal::gradientcube,
                                 conditional_t<kAxes == 3, metal::gradient3d, metal::gradient2d>>;
  template <class I>
  using Lod = conditional_t<kIsSampled, I, absent>;
  template <class I, class>
  using Each = I;

  template <class Option>
  using if_before_clamp =
      when<kHasLevels && (__is_same(Option, metal::bias) || __is_same(Option, Gradient))>;
  template <class Option>
  using if_option =
      when<kHasLevels &&
           (__is_same(Option, metal::bias) || __is_same(Option, Gradient) ||
            __is_same(Option, metal::level) || __is_same(Option, metal::min_lod_clamp))>;

  static __AM_TRANSPARENT Value value_of(uint4 words) {
    if constexpr (kDepth) {
      return from_bits(words.x);
    } else {
      return from_words<T>(words);
    }
  }

  template <class At>
  static __AM_TRANSPARENT Index index_of(At at, uint level, uint first = 0, uint second = 0) {
    constexpr bool kLayerFirst = (F & kIsArray) != 0 && !kOnCube;
    return {uint(part<0>(at)),
            uint(part<1>(at)),
            uint(part<2>(at)),
            kLayerFirst ? first : second,
            kLayerFirst ? second : first,
            level};
  }

  template <ulong Compares>
  static __AM_TRANSPARENT void check_sampling() {
    static_assert(kIsSampled, "this kind of texture cannot be sampled; call read");
    static_assert(!kIsSampled || A == access::sample, "sampling needs access::sample");
    static_assert(sizeof(T) < 8, "a texture of ulong cannot be sampled");
    static_assert(kDepth || !Compares, "only a depth texture can be compared with");
  }

  static __AM_TRANSPARENT void remark_on(Coord at) {
    const uint3 bits = as_type<uint3>(float3(part<0>(at), part<1>(at), part<2>(at))) & 0x7fffffff;
    __am_remark(most(most(bits.x, bits.y), bits.z) > 0x7f800000 ? kNanCoordinate : kNoRemark, 0);
  }

#define __AM_OPERANDS(Extra)                                                                   \
  __am_traits_of(record), s.__state, F | Extra, record, part<0>(at), part<1>(at), part<2>(at), \
      layer, packed_offset(part<0>(offset), part<1>(offset), part<2>(offset)), reference

  template <ulong Compares, class... Option>
  static __AM_TRANSPARENT Value sampled(Record* record, sampler s, Coord at, uint layer,
                                        Offset offset, float reference, Option... option) {
    check_sampling<Compares>();
    constexpr ulong kExtra = Compares | (__is_same(Option, metal::level) || ...) * kAtLevel |
                             (__is_same(Option, Gradient) || ...) * kHasGradients;
    remark_on(at);
    Options all;
    (all.add(option), ...);
    return value_of(
        textures::sample(__AM_OPERANDS(kExtra), all.lod, all.lowest, all.across, all.down));
  }

  template <ulong Compares>
  static __AM_TRANSPARENT Four gathered(Record* record, sampler s, Coord at, uint layer,
                                        Offset offset, float reference, Component which) {
    check_sampling<Compares>();
    static_assert(kAxes == 2, "only a 2D or cube texture can be gathered from");
    remark_on(at);
    return from_words<T>(textures::gather(__AM_OPERANDS(Compares), uint(part<0>(which))));
  }
#undef __AM_OPERANDS

  // Takes a tile, of which a part may lie outside.
  struct Clipped {
    Record* record;

    template <class At>
    __AM_TRANSPARENT void write(Four color, At coord, Slice... slice, uint level = 0) const {
      textures::write(kForm | kClips, record, index_of(coord, level, slice...), to_words(color));
    }
  };

  template <class Self>
  static __AM_TRANSPARENT device T* atomic_at(Self self, Index index) {
    static_assert(since < kOnCube ? 400 : 310, Self >,
                  "atomic operations on a texture need -std=metal3.1, and on a cube metal4.0");
    static_assert(__is_integral(T) && sizeof(T) >= 4,
                  "atomic operations need a texture of int, uint or ulong");
    static_assert(A == access::read_write, "atomic operations need access::read_write");
    const Place place = atomic_place<T>(F, self.__record, index);
    return place.exists ? (device T*)place.at : nullptr;
  }

 public:
#define __AM_MEMBER     \
  template <class Self> \
  __AM_TRANSPARENT
#define __AM_SAMPLER this Self self, sampler s, Coord coord, Layer... array
#define __AM_SAMPLED self.__record, s, coord, (0 + ... + array)

  // The last arguments are the parameter to compare with, and a comma.
#define __AM_SAMPLE(name, Compares, reference, ...)                                                \
  __AM_MEMBER Value name(__AM_SAMPLER, __VA_ARGS__ Offset offset = Offset(0)) {                    \
    return sampled<Compares>(__AM_SAMPLED, offset, reference);                                     \
  }                                                                                                \
  template <class Self, class Option, if_option<Option> = 0>                                       \
  __AM_TRANSPARENT Value name(__AM_SAMPLER, __VA_ARGS__ Option option,                             \
                              Offset offset = Offset(0)) {                                         \
    return sampled<Compares>(__AM_SAMPLED, offset, reference, option);                             \
  }                                                                                                \
  template <class Self, class Option, if_before_clamp<Option> = 0>                                 \
  __AM_TRANSPARENT Value name(__AM_SAMPLER, __VA_ARGS__ Option option, metal::min_lod_clamp clamp, \
                              Offset offset = Offset(0)) {                                         \
    return sampled<Compares>(__AM_SAMPLED, offset, reference, option, clamp);                      \
  }
  __AM_SAMPLE(sample, 0, 0)
  __AM_SAMPLE(sample_compare, kCompares, compare_value, float compare_value, )

  __AM_MEMBER Four gather(__AM_SAMPLER, Offset offset = Offset(0), Component c = Component(0)) {
    return gathered<0>(__AM_SAMPLED, offset, 0, c);
  }
  template <class Self, when<kOnCube && sizeof(Self)> = 0>
  __AM_TRANSPARENT Four gather(__AM_SAMPLER, Component c) {
    return gathered<0>(__AM_SAMPLED, Offset(0), 0, c);
  }
  __AM_MEMBER Four gather_compare(__AM_SAMPLER, float compare_value, Offset offset = Offset(0)) {
    return gathered<kCompares>(__AM_SAMPLED, offset, compare_value, Component(0));
  }

#define __AM_CALCULATE(name, clamps)                                                           \
  __AM_MEMBER float name(this Self self, sampler s, Coord coord) {                             \
    check_sampling<0>();                                                                       \
    static_assert(kHasLevels, "a 1D texture has no level of detail");                          \
    return level_of_detail(__am_traits_of(self.__record), s.__state, F, clamps, self.__record, \
                           part<0>(coord), part<1>(coord), part<2>(coord));                    \
  }
  __AM_CALCULATE(calculate_clamped_lod, true)
  __AM_CALCULATE(calculate_unclamped_lod, false)

#define __AM_TEXEL(I) one_or_more<I, kAxes> coord, Each<I, Slice>... slice
#define __AM_ATOMIC(Result, bytes, name, Parameters, ...)                                \
  __AM_MEMBER Result name Parameters {                                                   \
    static_assert(sizeof(T) == bytes || sizeof(T) < 4,                                   \
                  "a texture of ulong has atomic_min and atomic_max, and only it does"); \
    device T* at = atomic_at(self, index_of(coord, 0, slice...));                        \
    return at != nullptr ? Result(__VA_ARGS__) : Result();                               \
  }
#define __AM_ATOMIC_UPDATE(I, Result, bytes, name, builtin)                       \
  __AM_ATOMIC(Result, bytes, name, (this Self self, __AM_TEXEL(I), Four operand), \
              builtin(at, operand.x, __ATOMIC_RELAXED))
#define __AM_ATOMIC_FETCH(I, op) \
  __AM_ATOMIC_UPDATE(I, Four, 4, atomic_fetch_##op, __atomic_fetch_##op)

#define __AM_BY_INDEX(I)                                                                        \
  __AM_MEMBER Value read(this Self self, __AM_TEXEL(I), Lod<I> lod = Lod<I>(0)) {               \
    static_assert(A != access::write, "a texture with access::write cannot be read");           \
    return value_of(                                                                            \
        textures::read(kForm, self.__record, index_of(coord, part<0>(lod), slice...)));         \
  }                                                                                             \
  __AM_MEMBER void write(this Self self, Four color, __AM_TEXEL(I), Lod<I> lod = Lod<I>(0)) {   \
    static_assert(A == access::write || A == access::read_write,                                \
                  "writing needs access::write or access::read_write");                         \
    textures::write(kForm, self.__record, index_of(coord, part<0>(lod), slice...),              \
                    to_words(color));                                                           \
  }                                                                                             \
  __AM_ATOMIC(Four, 4, atomic_load, (this Self self, __AM_TEXEL(I)),                            \
              __atomic_load_n(at, __ATOMIC_RELAXED))                                            \
  __AM_ATOMIC(void, 4, atomic_store, (this Self self, Four color, __AM_TEXEL(I)),               \
              __atomic_store_n(at, color.x, __ATOMIC_RELAXED))                                  \
  __AM_ATOMIC(bool, 4, atomic_compare_exchange_weak,                                            \
              (this Self self, __AM_TEXEL(I), thread Four * expected, Four desired),            \
              __atomic_compare_exchange_n(at, &expected->x, desired.x, false, __ATOMIC_RELAXED, \
                                          __ATOMIC_RELAXED))                                    \
  __AM_ATOMIC_UPDATE(I, Four, 4, atomic_exchange, __atomic_exchange_n)                          \
  __AM_ATOMIC_UPDATE(I, void, 8, atomic_min, __atomic_fetch_min)                                \
  __AM_ATOMIC_UPDATE(I, void, 8, atomic_max, __atomic_fetch_max)                                \
  __AM_ATOMIC_FETCH(I, add)                                                                     \
  __AM_ATOMIC_FETCH(I, sub)                                                                     \
  __AM_ATOMIC_FETCH(I, and)                                                                     \
  __AM_ATOMIC_FETCH(I, or)                                                                      \
  __AM_ATOMIC_FETCH(I, xor)                                                                     \
  __AM_ATOMIC_FETCH(I, min)                                                                     \
  __AM_ATOMIC_FETCH(I, max)
  __AM_BY_INDEX(uint)
  __AM_BY_INDEX(ushort)

#define __AM_SPARSE(name)                                                                 \
  template <class Self, class... Operands>                                                \
  __AM_TRANSPARENT auto sparse_##name(this Self self, Operands... operands) {             \
    return metal::sparse_color<decltype(self.name(operands...))>{self.name(operands...)}; \
  }
  __AM_SPARSE(read)
  __AM_SPARSE(sample)
  __AM_SPARSE(sample_compare)
  __AM_SPARSE(gather)
  __AM_SPARSE(gather_compare)

  template <class Self, class E, class Layout, class... Place>
  __AM_TRANSPARENT void write(this Self self, metal::imageblock_slice<E, Layout> slice,
                              Place... place) {
    static_assert(A == access::write || A == access::read_write,
                  "writing needs access::write or access::read_write");
    slice.template __write<Four>(Clipped{self.__record}, place...);
  }

  // Texels are plain memory, in which a thread sees its own writes anyway.
  __AM_MEMBER void fence(this Self) {
    static_assert(A == access::read_write, "a fence needs access::read_write");
    __am_remark(kFencesTexels, 0);
  }

#define __AM_QUERY(name, exists, member, level, ...)             \
  __AM_MEMBER uint name(this Self self __VA_ARGS__) {            \
    static_assert(exists, "this kind of texture has no " #name); \
    return __AM_SIZE_OF(self.__record, member, level);           \
  }
#define __AM_EXTENT(member, axis) \
  __AM_QUERY(get_##member, axis < kAxes, member, part<0>(lod), , Lod<uint> lod = Lod<uint>(0))
  __AM_EXTENT(width, 0)
  __AM_EXTENT(height, 1)
  __AM_EXTENT(depth, 2)
  __AM_QUERY(get_array_size, (F & kIsArray) != 0, layers, 0)
  __AM_QUERY(get_num_samples, (F & kHasSamples) != 0, samples, 0)
  // The specification gives a 1D texture none.
  __AM_MEMBER uint get_num_mip_levels(this Self self) {
    static_assert(kIsSampled, "this kind of texture has no get_num_mip_levels");
    return kHasLevels ? __AM_SIZE_OF(self.__record, levels, 0) : 0;
  }
};

}  // namespace __am::textures
