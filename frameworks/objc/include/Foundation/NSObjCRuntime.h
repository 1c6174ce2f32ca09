#pragma once

// The macros, types and headers that all of Foundation stands on.
// NOLINTBEGIN(modernize-use-using, bugprone-reserved-identifier, bugprone-macro-parentheses)

#include <Availability.h>
#include <Block.h>
#include <CoreFoundation/CoreFoundation.h>
#include <CoreGraphics/CGGeometry.h>
#include <TargetConditionals.h>
#include <dispatch/dispatch.h>
#include <mach/mach.h>
#include <mach/mach_time.h>
#include <objc/NSObjCRuntime.h>
#include <objc/NSObject.h>
#include <os/nullability.h>

// Programs rely on Foundation to bring these in.
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/types.h>
#include <time.h>
#include <unistd.h>

#define FOUNDATION_EXPORT ANYMETAL_OBJC_API
#define FOUNDATION_EXTERN ANYMETAL_OBJC_API
#define FOUNDATION_STATIC_INLINE static inline
#define NS_INLINE static inline

#define ANYMETAL_NAMED_ENUM(Type, name) \
  enum name : Type name;                \
  enum name : Type
#define ANYMETAL_UNNAMED_ENUM(Type) enum : Type
#define ANYMETAL_THIRD(first, second, third, ...) third
#define NS_ENUM(...) \
  ANYMETAL_THIRD(__VA_ARGS__, ANYMETAL_NAMED_ENUM, ANYMETAL_UNNAMED_ENUM, )(__VA_ARGS__)
#define NS_CLOSED_ENUM NS_ENUM
#define NS_OPTIONS(Type, name) \
  Type name;                   \
  enum : Type
#define NS_ERROR_ENUM(domain, name) NS_ENUM(NSInteger, name)

#define NS_ASSUME_NONNULL_BEGIN _Pragma("clang assume_nonnull begin")
#define NS_ASSUME_NONNULL_END _Pragma("clang assume_nonnull end")
#define NS_CONSUMED __attribute__((ns_consumed))
#define NS_DESIGNATED_INITIALIZER __attribute__((objc_designated_initializer))
#define NS_FORMAT_FUNCTION(format_index, first) \
  __attribute__((format(__NSString__, format_index, first)))
#define NS_NOESCAPE __attribute__((noescape))
#define NS_REQUIRES_NIL_TERMINATION __attribute__((sentinel(0, 1)))
#define NS_REQUIRES_SUPER __attribute__((objc_requires_super))
#define NS_RETURNS_INNER_POINTER __attribute__((objc_returns_inner_pointer))
#define NS_RETURNS_NOT_RETAINED __attribute__((ns_returns_not_retained))
#define NS_RETURNS_RETAINED __attribute__((ns_returns_retained))
#define NS_ROOT_CLASS __attribute__((objc_root_class))
#define NS_UNAVAILABLE __attribute__((unavailable))
#define NS_VALID_UNTIL_END_OF_SCOPE __attribute__((objc_precise_lifetime))

// These speak to Swift, or of other versions of macOS.
#define NS_AVAILABLE(...)
#define NS_AVAILABLE_IOS(...)
#define NS_AVAILABLE_MAC(...)
#define NS_CLASS_AVAILABLE(...)
#define NS_CLASS_AVAILABLE_IOS(...)
#define NS_CLASS_AVAILABLE_MAC(...)
#define NS_DEPRECATED(...)
#define NS_DEPRECATED_IOS(...)
#define NS_DEPRECATED_MAC(...)
#define NS_ENUM_AVAILABLE(...)
#define NS_EXTENSIBLE_STRING_ENUM
#define NS_HEADER_AUDIT_BEGIN(...) NS_ASSUME_NONNULL_BEGIN
#define NS_HEADER_AUDIT_END(...) NS_ASSUME_NONNULL_END
#define NS_REFINED_FOR_SWIFT
#define NS_STRING_ENUM
#define NS_SWIFT_NAME(...)
#define NS_SWIFT_NOTHROW
#define NS_SWIFT_SENDABLE
#define NS_SWIFT_UNAVAILABLE(...)
#define NS_TYPED_ENUM
#define NS_TYPED_EXTENSIBLE_ENUM

#ifndef MIN
#define MIN(a, b)                      \
  __extension__({                      \
    const __typeof__(a) _min_a = (a);  \
    const __typeof__(b) _min_b = (b);  \
    _min_a < _min_b ? _min_a : _min_b; \
  })
#endif
#ifndef MAX
#define MAX(a, b)                      \
  __extension__({                      \
    const __typeof__(a) _max_a = (a);  \
    const __typeof__(b) _max_b = (b);  \
    _max_a < _max_b ? _max_b : _max_a; \
  })
#endif
#ifndef ABS
#define ABS(a)                        \
  __extension__({                     \
    const __typeof__(a) _abs_a = (a); \
    _abs_a < 0 ? -_abs_a : _abs_a;    \
  })
#endif

typedef double NSTimeInterval;
static const NSInteger NSNotFound = NSIntegerMax;

typedef struct _NSRange {
  NSUInteger location;
  NSUInteger length;
} NSRange;
typedef NSRange* NSRangePointer;

NS_INLINE NSRange NSMakeRange(NSUInteger location, NSUInteger length) {
  const NSRange range = {location, length};
  return range;
}
NS_INLINE NSUInteger NSMaxRange(NSRange range) { return range.location + range.length; }
NS_INLINE BOOL NSLocationInRange(NSUInteger place, NSRange range) {
  return place >= range.location && place - range.location < range.length;
}
NS_INLINE BOOL NSEqualRanges(NSRange a, NSRange b) {
  return a.location == b.location && a.length == b.length;
}

NS_INLINE NSUInteger NSPageSize(void) { return vm_page_size; }
NS_INLINE NSUInteger NSRoundDownToMultipleOfPageSize(NSUInteger bytes) {
  return bytes - bytes % NSPageSize();
}
NS_INLINE NSUInteger NSRoundUpToMultipleOfPageSize(NSUInteger bytes) {
  return NSRoundDownToMultipleOfPageSize(bytes + NSPageSize() - 1);
}

#ifdef __OBJC__
typedef struct {
  unsigned long state;
  id __unsafe_unretained* itemsPtr;
  unsigned long* mutationsPtr;
  unsigned long extra[5];
} NSFastEnumerationState;

@protocol NSFastEnumeration
- (NSUInteger)countByEnumeratingWithState:(NSFastEnumerationState*)state
                                  objects:(id __unsafe_unretained[])buffer
                                    count:(NSUInteger)count;
@end

@protocol NSCopying
- (id)copyWithZone:(NSZone*)zone;
@end

@protocol NSMutableCopying
- (id)mutableCopyWithZone:(NSZone*)zone;
@end

@interface NSAutoreleasePool : NSObject
- (void)drain;
@end

FOUNDATION_EXPORT NSString* NSStringFromClass(Class type);
FOUNDATION_EXPORT NSString* NSStringFromProtocol(Protocol* protocol);
FOUNDATION_EXPORT NSString* NSStringFromSelector(SEL selector);
FOUNDATION_EXPORT Class NSClassFromString(NSString* name);
FOUNDATION_EXPORT Protocol* NSProtocolFromString(NSString* name);
FOUNDATION_EXPORT SEL NSSelectorFromString(NSString* name);
#endif
// NOLINTEND(modernize-use-using, bugprone-reserved-identifier, bugprone-macro-parentheses)
