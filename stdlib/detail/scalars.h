// Scalar types, and the few templates that the other type headers are built from.
#pragma once

#define METAL_FUNC inline __attribute__((__always_inline__))

// The front end inlines such a function, so its instructions take the caller's source location and
// with it the caller's math mode.
#define __AM_TRANSPARENT inline __attribute__((__always_inline__, __nodebug__))

// Such a function is copied for the constants that reach its `ulong` and `bool` parameters, before
// anything counts its size: see src/ir/passes/late_calls.h.
#define __AM_LATE inline __attribute__((section("am.late")))

// A name that is visible both at program scope and in `metal`.
#define __AM_GLOBAL_TYPE(name, ...) \
  typedef __VA_ARGS__ name;         \
  namespace metal {                 \
  using ::name;                     \
  }

__AM_GLOBAL_TYPE(uchar, unsigned char)
__AM_GLOBAL_TYPE(ushort, unsigned short)
__AM_GLOBAL_TYPE(uint, unsigned int)
__AM_GLOBAL_TYPE(ulong, unsigned long)
__AM_GLOBAL_TYPE(half, _Float16)
__AM_GLOBAL_TYPE(bfloat, __bf16)
__AM_GLOBAL_TYPE(int8_t, signed char)
__AM_GLOBAL_TYPE(int16_t, short)
__AM_GLOBAL_TYPE(int32_t, int)
__AM_GLOBAL_TYPE(int64_t, long)
__AM_GLOBAL_TYPE(uint8_t, uchar)
__AM_GLOBAL_TYPE(uint16_t, ushort)
__AM_GLOBAL_TYPE(uint32_t, uint)
__AM_GLOBAL_TYPE(uint64_t, ulong)
__AM_GLOBAL_TYPE(size_t, ulong)
__AM_GLOBAL_TYPE(ptrdiff_t, long)
__AM_GLOBAL_TYPE(intptr_t, long)
__AM_GLOBAL_TYPE(uintptr_t, ulong)
__AM_GLOBAL_TYPE(nullptr_t, decltype(nullptr))

#define NULL __null

// Clang builds braced lists as this class, which it looks up by name.
namespace std {
template <class T>
struct initializer_list {
  const T* __data;
  size_t __size;

  __AM_TRANSPARENT constexpr initializer_list() : __data(nullptr), __size(0) {}
  __AM_TRANSPARENT constexpr size_t size() const { return __size; }
  __AM_TRANSPARENT constexpr const T* begin() const { return __data; }
  __AM_TRANSPARENT constexpr const T* end() const { return __data + __size; }
};
}  // namespace std

namespace metal {
using std::initializer_list;

template <bool Condition, class T = void>
struct enable_if {};
template <class T>
struct enable_if<true, T> {
  using type = T;
};
template <bool Condition, class T = void>
using enable_if_t = typename enable_if<Condition, T>::type;

template <bool Condition, class T, class F>
struct conditional {
  using type = F;
};
template <class T, class F>
struct conditional<true, T, F> {
  using type = T;
};
template <bool Condition, class T, class F>
using conditional_t = typename conditional<Condition, T, F>::type;
}  // namespace metal

namespace __am {

// A template parameter `when<c> = 0` keeps an overload only if c holds.
template <bool Condition>
using when = metal::enable_if_t<Condition, int>;

template <class T>
struct without_space {
  using type = T;
};
template <class T>
struct without_space<threadgroup_imageblock T> {
  using type = T;
};
template <class T>
struct without_space<device T> {
  using type = T;
};
template <class T>
struct without_space<threadgroup T> {
  using type = T;
};
template <class T>
struct without_space<constant T> {
  using type = T;
};
// `constant` includes `const`, which deduction from a `const T&` has already taken off.
template <class T>
struct without_space<__attribute__((address_space(2))) T> {
  using type = T;
};

// The type without reference, address space, const and volatile.
template <class T>
using plain_t = __remove_cv(typename without_space<__remove_reference_t(T)>::type);

// `U` in the address space of `T`, and const if that is.
template <class T, class U>
struct placed_like {
  using type = metal::conditional_t<__is_const(T), const U, U>;
};
template <class T, class U>
struct placed_like<threadgroup_imageblock T, U> {
  using type = threadgroup_imageblock typename placed_like<T, U>::type;
};
template <class T, class U>
struct placed_like<device T, U> {
  using type = device typename placed_like<T, U>::type;
};
template <class T, class U>
struct placed_like<threadgroup T, U> {
  using type = threadgroup typename placed_like<T, U>::type;
};
template <class T, class U>
struct placed_like<constant T, U> {
  using type = constant U;
};

// Clang has no conversion between half and bfloat, so it goes through float.
template <class To, class From>
using bridge_t = metal::conditional_t<(__is_same(To, half) && __is_same(From, bfloat)) ||
                                          (__is_same(To, bfloat) && __is_same(From, half)),
                                      float, From>;

template <class To, class From>
__AM_TRANSPARENT constexpr To convert(From value) {
  return static_cast<To>(static_cast<bridge_t<To, From>>(value));
}

}  // namespace __am
