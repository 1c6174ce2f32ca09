// Atomic operations with any order, on plain values in any address space and under any standard.
// Each is a relaxed operation between two calls of `__am_order`.
#pragma once

#include "memory_order.h"
#include "remarks.h"

namespace __am::atomics {

using namespace ordering;

// The bits of a value, which Clang's builtins want for float.
template <class T>
using bits_t =
    metal::conditional_t<sizeof(T) == 1, uchar, metal::conditional_t<sizeof(T) == 4, uint, ulong>>;

#define __AM_OBJECT(U) ((typename placed_like<T, U>::type*)object)

// No operation on threadgroup memory reaches further than that.
template <class T>
__AM_TRANSPARENT constexpr uint ordering_of(memory_order order, mem_flags flags,
                                            thread_scope scope) {
  constexpr bool kIsLocal =
      __is_same(typename placed_like<__remove_cv(T), int>::type, threadgroup int);
  const uint reach = reach_of(scope);
  return of(order, flags, kIsLocal && reach >= kThreadgroup ? kThreadgroup : reach);
}

// A relaxed operation that all who share its memory may meet needs nothing.
template <class T>
__AM_TRANSPARENT void mark(uint ordering, Bits side) {
  constexpr uint kPlain =
      ordering_of<T>(metal::memory_order_relaxed, mem_flags::mem_none, metal::thread_scope_device);
  if (ordering != kPlain) {
    __am_order(ordering | side);
  }
}

// The part of an order that applies where an operation only reads.
template <class T>
__AM_TRANSPARENT constexpr uint reading(memory_order order, mem_flags flags, thread_scope scope) {
  return (ordering_of<T>(order, flags, scope) & ~(kReleases | kAcquires)) |
         acquires(order) * kAcquiresUnwritten;
}

template <class T>
__AM_TRANSPARENT plain_t<T> load(T* object, memory_order order, mem_flags flags,
                                 thread_scope scope) {
  const uint ordering = reading<T>(order, flags, scope);
  mark<T>(ordering, kBefore);
  const auto bits = __atomic_load_n(__AM_OBJECT(bits_t<T>), __ATOMIC_RELAXED);
  mark<T>(ordering, kAfter);
  return __builtin_bit_cast(plain_t<T>, bits);
}

template <class T>
__AM_TRANSPARENT void store(T* object, plain_t<T> value, memory_order order, mem_flags flags,
                            thread_scope scope) {
  const uint ordering = ordering_of<T>(order, flags, scope) & ~kAcquires;
  mark<T>(ordering, kBefore);
  __atomic_store_n(__AM_OBJECT(bits_t<T>), __builtin_bit_cast(bits_t<T>, value), __ATOMIC_RELAXED);
  mark<T>(ordering, kAfter);
}

template <class T>
__AM_TRANSPARENT bool compare_exchange(T* object, thread plain_t<T>* expected, plain_t<T> desired,
                                       memory_order success, memory_order failure, mem_flags flags,
                                       thread_scope scope) {
  const uint ordering = ordering_of<T>(success, flags, scope) | reading<T>(failure, flags, scope);
  mark<T>(ordering, kBefore);
  const bool is_equal = __atomic_compare_exchange_n(
      __AM_OBJECT(bits_t<T>), (thread bits_t<T>*)expected, __builtin_bit_cast(bits_t<T>, desired),
      false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  mark<T>(ordering, kAfter);
  if constexpr (__is_same(plain_t<T>, float)) {
    const bool is_nan = __builtin_bit_cast(uint, *expected) << 1 > 0xff000000;
    __am_remark(is_equal && is_nan ? kExchangesNan : kNoRemark, 0);
  }
  return is_equal;
}

// An operation that gives the old value, and works on the object as a `Value`.
#define __AM_UPDATE(name, builtin, Value)                                                  \
  template <class T>                                                                       \
  __AM_TRANSPARENT plain_t<T> name(T* object, plain_t<T> operand, memory_order order,      \
                                   mem_flags flags, thread_scope scope) {                  \
    const uint ordering = ordering_of<T>(order, flags, scope);                             \
    mark<T>(ordering, kBefore);                                                            \
    const auto old =                                                                       \
        builtin(__AM_OBJECT(Value), __builtin_bit_cast(Value, operand), __ATOMIC_RELAXED); \
    mark<T>(ordering, kAfter);                                                             \
    return __builtin_bit_cast(plain_t<T>, old);                                            \
  }
__AM_UPDATE(exchange, __atomic_exchange_n, bits_t<T>)
__AM_UPDATE(fetch_add, __atomic_fetch_add, plain_t<T>)
__AM_UPDATE(fetch_sub, __atomic_fetch_sub, plain_t<T>)
__AM_UPDATE(fetch_and, __atomic_fetch_and, plain_t<T>)
__AM_UPDATE(fetch_or, __atomic_fetch_or, plain_t<T>)
__AM_UPDATE(fetch_xor, __atomic_fetch_xor, plain_t<T>)
__AM_UPDATE(fetch_min, __atomic_fetch_min, plain_t<T>)
__AM_UPDATE(fetch_max, __atomic_fetch_max, plain_t<T>)

}  // namespace __am::atomics
