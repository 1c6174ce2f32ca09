// Parts of the language that are spelled as functions, and helpers that the front end inserts.
#pragma once

#include "vec.h"

template <class To, class From>
__AM_TRANSPARENT constexpr To as_type(From value) {
  static_assert(sizeof(To) == sizeof(From), "as_type needs two types of the same size");
  return __builtin_bit_cast(__am::plain_t<To>, value);
}

namespace metal {
using ::as_type;
}

// After a function's parameters, it says that one of them is a constant. Here none needs to be.
#define METAL_CONST_ARG(parameter)

// The front end replaces each call with a constant.
extern "C" bool __am_is_defined(constant void* function_constant);
#define is_function_constant_defined(name) __am_is_defined(&(name))

// Whether a plain `exp` means `fast::exp`. The front end defines it in each translation unit, so
// Clang emits only the chosen side of an `if` on it.
extern const bool __am_fast_functions;

// `__METAL_VERSION__`, defined in the same way.
extern const int __am_version;

namespace __am {

// Whether the standard is that recent. `T` defers the question to where a template is used.
template <int Version, class T>
constexpr bool since = __am_version >= Version;

// From Metal 4.1 on, `metal` uses this namespace. Before, a program may have these names itself.
namespace since_metal_4_1 {}

}  // namespace __am

// For a function template with a parameter T.
#define __AM_NEEDS_4_1(what) \
  __attribute__((diagnose_if((!__am::since<410, T>), what " needs -std=metal4.1", "error")))

// An overload that a Mac lacks. The front end refuses a call, except in the source of an archive.
#define __AM_NOT_IN_MSL(why) __attribute__((deprecated("not in MSL: " why)))

// The front end wraps these around operands that Metal takes and Clang refuses.
template <class T>
__AM_TRANSPARENT constexpr auto __am_widen(T value) {
  if constexpr (__is_same(T, half) || __is_same(T, bfloat)) {
    return static_cast<float>(value);
  } else {
    return value;
  }
}

template <class T>
__AM_TRANSPARENT constexpr T __am_copy(T value) {
  return value;
}
