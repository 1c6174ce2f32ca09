// The `air.*` operations of Apple's compiled libraries. The loader calls the function here that has
// an operation's name, with `_` for `.` and without the suffixes for types. Most are the standard
// library's own. One that takes a pointer or a matrix is told the type R of its result's elements.
#pragma once

#include <metal_stdlib>

#include "air_copies.h"
#include "air_tables.h"

namespace __am::air {

using namespace metal;

namespace fast {
using namespace metal::fast;
}

// A vector as AIR passes it. One of bool has a byte for each component.
template <class T, int N>
using raw = T __attribute__((ext_vector_type(N)));

// An operand as MSL's type, with elements T.
template <class T, class Passed>
__AM_TRANSPARENT auto in(Passed value) {
  if constexpr (__is_scalar(Passed)) {
    return T(value);
  } else {
    constexpr int N = __builtin_vectorelements(Passed);
    static_assert(N <= 4, "AIR's vectors have at most 4 components");
    vec<T, N> result;
#define __AM_STEP_IN(e, _) result.e = T(value[next++])
    int next = 0;
    __AM_EACH(N, __AM_STEP_IN, );
    return result;
  }
}

// A result as AIR's type, converted to elements T.
template <class T, class Value>
__AM_TRANSPARENT auto out(Value value) {
  if constexpr (!is_vector<Value>) {
    return __am::convert<T>(value);
  } else {
    constexpr int N = __am::length<Value>;
    raw<conditional_t<__is_same(T, bool), uchar, T>, N> result;
#define __AM_STEP_OUT(e, _) result[next++] = __am::convert<T>(value.e)
    int next = 0;
    __AM_EACH(N, __AM_STEP_OUT, );
    return result;
  }
}

// An operation that is one expression of its operands `x...`.
#define __AM_AIR(name, ...)                             \
  template <class... T>                                 \
  __AM_TRANSPARENT auto name([[maybe_unused]] T... x) { \
    return __VA_ARGS__;                                 \
  }

// `out` does the converting.
__AM_AIR(convert, (x, ...))
__AM_AIR(is_uniform, true)
__AM_AIR(normalize_function_constant_predicate, ((x != 0), ...))

// Integers.

__AM_AIR(abs_diff, metal::absdiff(x...))
__AM_AIR(add_sat, metal::addsat(x...))
__AM_AIR(sub_sat, metal::subsat(x...))
__AM_AIR(mad_sat, metal::madsat(x...))
__AM_AIR(mul_hi, metal::mulhi(x...))
__AM_AIR(mad_hi, metal::madhi(x...))

// The flag would make the result for zero undefined.
template <class T>
__AM_TRANSPARENT T clz(T x, bool = false) {
  return metal::clz(x);
}
template <class T>
__AM_TRANSPARENT T ctz(T x, bool = false) {
  return metal::ctz(x);
}

// Floating point.

using metal::nextafter;
__AM_TRANSPARENT bfloat nextafter(bfloat x, bfloat y) { return math::nextafter<ushort>(x, y); }

#define __AM_AIR_SECOND_RESULT(name, function, Second)                                \
  template <class R, class T>                                                         \
  __AM_TRANSPARENT T name(T x, thread void* second) {                                 \
    using Vector = conditional_t<is_vector<T>, vec<Second, __am::length<T>>, Second>; \
    return function(x, *(thread Vector*)second);                                      \
  }
__AM_AIR_SECOND_RESULT(sincos, metal::sincos, R)
__AM_AIR_SECOND_RESULT(modf, metal::modf, R)
__AM_AIR_SECOND_RESULT(frexp, metal::frexp, int)
namespace fast {
__AM_AIR_SECOND_RESULT(sincos, metal::fast::sincos, R)
using air::frexp;
using air::modf;
}  // namespace fast

#define __AM_AIR_FORMAT(name, packing, unpacking)            \
  template <class T, int N>                                  \
  __AM_TRANSPARENT auto pack_##name(vec<T, N> x) {           \
    return metal::pack_float_to_##packing(vec<float, N>(x)); \
  }                                                          \
  __AM_AIR(unpack_##name, metal::unpack_##unpacking##_to_float(x...))
__AM_AIR_FORMAT(unorm4x8, unorm4x8, unorm4x8)
__AM_AIR_FORMAT(snorm4x8, snorm4x8, snorm4x8)
__AM_AIR_FORMAT(unorm2x16, unorm2x16, unorm2x16)
__AM_AIR_FORMAT(snorm2x16, snorm2x16, snorm2x16)
__AM_AIR_FORMAT(unorm4x8_srgb, srgb_unorm4x8, unorm4x8_srgb)
__AM_AIR_FORMAT(unorm_rgb10a2, unorm10a2, unorm10a2)
__AM_AIR_FORMAT(snorm_rgb10a2, snorm10a2, snorm10a2)
__AM_AIR_FORMAT(unorm_rgb565, unorm565, unorm565)

// SIMD groups and quads.

__AM_AIR(get_simdgroup_size, __am_simd_width())
__AM_AIR(get_thread_index_in_simdgroup, __am_simd_lane())

#define __AM_AIR_VOTES(group)                                                              \
  __AM_AIR(group##_ballot, group##_vote::vote_t(metal::group##_ballot(x...)))              \
  __AM_AIR(group##_active_threads_mask, group##_vote::vote_t(metal::group##_ballot(true))) \
  __AM_AIR(group##_vote_all, group##_vote(group##_vote::vote_t(x)...).all())               \
  __AM_AIR(group##_vote_any, group##_vote(group##_vote::vote_t(x)...).any())
__AM_AIR_VOTES(simd)
__AM_AIR_VOTES(quad)

// From AIR 2.9 a barrier has an order too.
#define __AM_AIR_BARRIER(name, plain, Own)                                                        \
  __AM_TRANSPARENT void name(int flags, int /*scope*/) { plain(flags); }                          \
  template <int = 0>                                                                              \
  __AM_TRANSPARENT void name(int flags, int order, int scope) {                                   \
    ordering::barrier<ordering::Own>(mem_flags(flags), memory_order(order), thread_scope(scope)); \
  }
__AM_AIR_BARRIER(wg_barrier, __am_barrier, kThreadgroup)
__AM_AIR_BARRIER(simdgroup_barrier, __am_simd_barrier, kSimdGroup)

// Atomics.

__AM_TRANSPARENT void atomic_fence(int flags, int order, int scope) {
  ordering::fence(mem_flags(flags), memory_order(order), thread_scope(scope));
}

// An atomic operation ends with its order, its scope, from AIR 2.9 the memory that it orders, and
// from 2.0 whether it is volatile.
__AM_TRANSPARENT mem_flags flags_in(bool = false) { return mem_flags::mem_none; }
__AM_TRANSPARENT mem_flags flags_in(int flags, bool) { return mem_flags(flags); }
#define __AM_AIR_ENDING int scope, Rest... rest
#define __AM_AIR_ORDERED(order) memory_order(order), flags_in(rest...), thread_scope(scope)

#define __AM_AIR_UPDATE(memory, space, name, function)                                  \
  template <class R, class T, class... Rest>                                            \
  __AM_TRANSPARENT R atomic_##memory##_##name(space void* object, T operand, int order, \
                                              __AM_AIR_ENDING) {                        \
    return R(atomics::function((space T*)object, operand, __AM_AIR_ORDERED(order)));    \
  }

// A comparison gives the old value.
#define __AM_AIR_ATOMICS(memory, space)                                                        \
  template <class R, class... Rest>                                                            \
  __AM_TRANSPARENT R atomic_##memory##_load(space void* object, int order, __AM_AIR_ENDING) {  \
    return atomics::load((space R*)object, __AM_AIR_ORDERED(order));                           \
  }                                                                                            \
  template <class R, class... Rest>                                                            \
  __AM_TRANSPARENT R atomic_##memory##_cmpxchg_weak(space void* object, thread void* expected, \
                                                    R desired, int success, int failure,       \
                                                    __AM_AIR_ENDING) {                         \
    atomics::compare_exchange((space R*)object, (thread R*)expected, desired,                  \
                              memory_order(success), __AM_AIR_ORDERED(failure));               \
    return *(thread R*)expected;                                                               \
  }                                                                                            \
  __AM_AIR_UPDATE(memory, space, store, store)                                                 \
  __AM_AIR_UPDATE(memory, space, xchg, exchange)                                               \
  __AM_AIR_UPDATE(memory, space, add, fetch_add)                                               \
  __AM_AIR_UPDATE(memory, space, sub, fetch_sub)                                               \
  __AM_AIR_UPDATE(memory, space, and, fetch_and)                                               \
  __AM_AIR_UPDATE(memory, space, or, fetch_or)                                                 \
  __AM_AIR_UPDATE(memory, space, xor, fetch_xor)                                               \
  __AM_AIR_UPDATE(memory, space, min, fetch_min)                                               \
  __AM_AIR_UPDATE(memory, space, max, fetch_max)
__AM_AIR_ATOMICS(global, device)
__AM_AIR_ATOMICS(local, threadgroup)
__AM_AIR_ATOMICS(private, thread)

template <class R>
__AM_TRANSPARENT R load_system_coherent_volatile(device void* from) {
  return *(volatile device R*)from;
}
template <class R, class T>
__AM_TRANSPARENT void store_system_coherent_volatile(T value, device void* to) {
  *(volatile device T*)to = value;
}

// Textures and samplers. The loader calls their member functions.

template <class Texture>
__AM_TRANSPARENT Texture texture_of(device void* id) {
  Texture texture;
  texture.__record = (constant TextureRecord*)ulong(id);
  return texture;
}

__AM_TRANSPARENT sampler sampler_of(constant void* id) { return as_type<sampler>(ulong(id)); }

// Matrices. The loader has narrowed each to the two elements that a lane holds.

template <class T>
__AM_TRANSPARENT simdgroup_matrix<T, 8> matrix_of(vec<T, 2> elements) {
  simdgroup_matrix<T, 8> matrix;
  matrix.thread_elements() = elements;
  return matrix;
}

template <class R>
__AM_TRANSPARENT vec<R, 2> simdgroup_matrix_8x8_init_diag(R value) {
  return simdgroup_matrix<R, 8>(value).thread_elements();
}

template <class R>
__AM_TRANSPARENT vec<R, 2> simdgroup_matrix_8x8_init_filled(R value) {
  return vec<R, 2>(value);
}

template <class R, class A, class B, class C>
__AM_TRANSPARENT vec<R, 2> simdgroup_matrix_8x8_multiply_accumulate(vec<A, 2> a, vec<B, 2> b,
                                                                    vec<C, 2> c) {
  simdgroup_matrix<R, 8> d;
  metal::simdgroup_multiply_accumulate(d, matrix_of(a), matrix_of(b), matrix_of(c));
  return d.thread_elements();
}

// Where a matrix lies. Up to AIR 2.7 that is given as in MSL. From 2.8 it is given by the strides
// of the matrix's own columns and rows, of which one is 1, and by an origin in that order.
struct Placing {
  __AM_TRANSPARENT Placing(long stride, long2 origin, bool transposes)
      : stride(stride), origin(origin), transposes(transposes) {}
  __AM_TRANSPARENT Placing(long2 /*extents*/, long2 strides, long2 origin)
      : Placing(strides.x != 1 ? strides.x : strides.y, strides.x != 1 ? origin.yx : origin,
                strides.x != 1) {}

  ulong stride;
  ulong2 origin;
  bool transposes;
};

#define __AM_AIR_TRANSFERS(space)                                                             \
  template <class R, class... T>                                                              \
  __AM_TRANSPARENT vec<R, 2> simdgroup_matrix_8x8_load(space void* from, T... place) {        \
    const Placing at(place...);                                                               \
    simdgroup_matrix<R, 8> d;                                                                 \
    metal::simdgroup_load(d, (space R*)from, at.stride, at.origin, at.transposes);            \
    return d.thread_elements();                                                               \
  }                                                                                           \
  template <class R, class E, class... T>                                                     \
  __AM_TRANSPARENT void simdgroup_matrix_8x8_store(vec<E, 2> a, space void* to, T... place) { \
    const Placing at(place...);                                                               \
    metal::simdgroup_store(matrix_of(a), (space E*)to, at.stride, at.origin, at.transposes);  \
  }
__AM_AIR_TRANSFERS(device)
__AM_AIR_TRANSFERS(threadgroup)

}  // namespace __am::air
