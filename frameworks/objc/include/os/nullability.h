#pragma once

// The older spellings of nullability, which Clang predefines only for Apple's systems.
// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)

#ifdef __OBJC__
#pragma clang system_header
#include <sys/cdefs.h>

#define __nullable _Nullable
#define __null_unspecified _Null_unspecified

// The C library writes `__nonnull((1, 2))` for an attribute. The second bracket tells that from the
// qualifier, whether that stands alone or before a block's `(^name)`.
#undef __nonnull
#define __nonnull _Nonnull
#define _Nonnull(what) ANYMETAL_NONNULL_KIND(ANYMETAL_NONNULL_PROBE what, _Nonnull, )(what)
#define ANYMETAL_NONNULL_PROBE(...) , ANYMETAL_NONNULL_ATTRIBUTE
#define ANYMETAL_NONNULL_KIND(...) ANYMETAL_NONNULL_SECOND(__VA_ARGS__)
#define ANYMETAL_NONNULL_SECOND(first, second, ...) second
#define ANYMETAL_NONNULL_ATTRIBUTE(places) __attribute__((__nonnull__ places))
#endif

// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
