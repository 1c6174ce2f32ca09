// Vectors and packed vectors: their layout, constructors and names.
#pragma once

#include "vec_base.h"

namespace metal {
template <class T>
struct uniform;
}

namespace __am {

template <class T, int N>
struct components : vec_base {
  T x, y, z, w, __rest[N - 4];
};
template <class T>
struct components<T, 1> : vec_base {
  T x;
};
template <class T>
struct components<T, 2> : vec_base {
  T x, y;
};
template <class T>
struct components<T, 3> : vec_base {
  T x, y, z;
};
template <class T>
struct components<T, 4> : vec_base {
  T x, y, z, w;
};

// Whether the type turns into any vector without a cast.
template <class S>
constexpr bool splats = __is_arithmetic(S) || (__is_enum(S) && !__is_scoped_enum(S));
template <class S>
constexpr bool splats<metal::uniform<S>> = splats<S>;

// Whether a constructor takes the type as one component of type T.
template <class S, class T>
constexpr bool is_component = !is_vector<S> && (splats<S> || __is_convertible(S, T));

// Copies scalars and vectors into consecutive components.
template <int At, class V, class Head, class... Tail>
__AM_TRANSPARENT constexpr void fill(V& to, Head head, Tail... tail) {
  if constexpr (is_vector<Head>) {
#define __AM_STEP_FILL(e, _) to[next++] = convert<element_t<V>>(head.e)
    int next = At;
    __AM_EACH(length<Head>, __AM_STEP_FILL, );
  } else {
    to[At] = convert<element_t<V>>(head);
  }
  if constexpr (sizeof...(Tail) > 0) {
    fill<At + length<Head>>(to, tail...);
  }
}

#define __AM_CAST(From, value) static_cast<T>(static_cast<bridge_t<T, From>>(value))
#define __AM_STEP_SPLAT(e, value) this->e = value
#define __AM_STEP_CONVERT(e, from) this->e = __AM_CAST(element_t<V>, from.e)
#define __AM_STEP_LIST(e, list) (this->e = next < list.__size ? list.__data[next] : T(0), ++next)

// `Twin` is the type that converts to this one without a cast: packed to unpacked, and back.
#define __AM_CONSTRUCTORS(name, Twin)                                                           \
  name() = default;                                                                             \
                                                                                                \
  template <class S, when<splats<S>> = 0>                                                       \
  __AM_TRANSPARENT constexpr name(S scalar) : components<T, N>{} {                              \
    T value = __AM_CAST(S, scalar);                                                             \
    __AM_EACH(N, __AM_STEP_SPLAT, value);                                                       \
  }                                                                                             \
  template <class S, when<!splats<S> && is_component<S, T> && __is_class(S)> = 0, class = void> \
  __AM_TRANSPARENT constexpr explicit name(S scalar) : name(static_cast<T>(scalar)) {}          \
                                                                                                \
  /* A longer vector of the same type loses its last components. */                             \
  template <                                                                                    \
      class V,                                                                                  \
      when<is_vector<V> && (length<V> == N || (length<V> > N && __is_same(element_t<V>, T))) && \
           !__is_same(V, name) && !__is_same(V, Twin<T, N>)> = 0,                               \
      int = 0>                                                                                  \
  __AM_TRANSPARENT constexpr explicit name(V other) : components<T, N>{} {                      \
    __AM_EACH(N, __AM_STEP_CONVERT, other);                                                     \
  }                                                                                             \
  template <class V, when<__is_same(plain_t<V>, Twin<T, N>) ||                                  \
                          (__is_same(plain_t<V>, name) && __is_volatile(V))> = 0>               \
  __AM_TRANSPARENT constexpr name(const V& other) : components<T, N>{} {                        \
    __AM_EACH(N, __AM_STEP_COPY, (*this), other);                                               \
  }                                                                                             \
                                                                                                \
  template <class... S, when<(N > 1) && sizeof...(S) == N && (is_component<S, T> && ...)> = 0>  \
  __AM_TRANSPARENT constexpr name(S... scalars)                                                 \
      : components<T, N>{{}, __AM_CAST(S, scalars)...} {}                                       \
  template <class... P,                                                                         \
            when<(sizeof...(P) > 1) && sizeof...(P) < N && (length<P> + ... + 0) == N> = 0,     \
            class = void>                                                                       \
  __AM_TRANSPARENT constexpr name(P... parts) : components<T, N>{} {                            \
    fill<0>(*this, parts...);                                                                   \
  }                                                                                             \
                                                                                                \
  /* Braces leave missing components zero, where parentheses would repeat a single one. */      \
  __AM_TRANSPARENT constexpr name(std::initializer_list<T> list) : components<T, N>{} {         \
    size_t next = 0;                                                                            \
    __AM_EACH(N, __AM_STEP_LIST, list);                                                         \
  }                                                                                             \
                                                                                                \
  template <class V, when<__is_volatile(V)> = 0>                                                \
  __AM_TRANSPARENT void operator=(this V& self, name value) {                                   \
    __AM_EACH(N, __AM_STEP_COPY, self, value);                                                  \
  }

template <class T, int N, class Bound>
struct alignas(sizeof(T) * (N == 3 ? 4 : N)) vec : components<T, N> {
  static_assert(__is_arithmetic(T), "the components of a vector must be scalars");
  __AM_CONSTRUCTORS(vec, packed_vec)
};

template <class T, int N, class Bound>
struct packed_vec : components<T, N> {
  __AM_CONSTRUCTORS(packed_vec, vec)
};

}  // namespace __am

namespace metal {
// N is deduced from the bound of an array, because only that fits a parameter of any integer type.
template <class T, int N>
using vec = __am::vec<T, +N, char[N]>;
template <class T, int N>
using packed_vec = __am::packed_vec<T, +N, char[N]>;
}  // namespace metal

#define __AM_VECTOR_NAMES(prefix, Template, T)      \
  __AM_GLOBAL_TYPE(prefix##2, __am::Template<T, 2>) \
  __AM_GLOBAL_TYPE(prefix##3, __am::Template<T, 3>) \
  __AM_GLOBAL_TYPE(prefix##4, __am::Template<T, 4>)
#define __AM_VECTORS(T) __AM_VECTOR_NAMES(T, vec, T) __AM_VECTOR_NAMES(packed_##T, packed_vec, T)

__AM_VECTOR_NAMES(bool, vec, bool)
__AM_VECTORS(char)
__AM_VECTORS(uchar)
__AM_VECTORS(short)
__AM_VECTORS(ushort)
__AM_VECTORS(int)
__AM_VECTORS(uint)
__AM_VECTORS(long)
__AM_VECTORS(ulong)
__AM_VECTORS(half)
__AM_VECTORS(bfloat)
__AM_VECTORS(float)
