// What a cached Objective-C send costs, beside a C++ virtual call, in one run.
#import <Foundation/Foundation.h>

#include <algorithm>
#include <chrono>

@interface Counter : NSObject
@end

@implementation Counter
- (long)next:(long)value {
  return value + 1;
}
@end

struct CppCounter {
  virtual ~CppCounter() = default;
  __attribute__((noinline)) virtual long next(long value) { return value + 1; }
};

/// Nanoseconds for one call. The compiler may not know what the object is.
template <class Object, class Call>
static double time_of(Object object, Call call) {
  constexpr int kCalls = 2'000'000;
  long value = 0;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kCalls; ++i) {
    __asm__ volatile("" : "+r"(object), "+r"(value));
    value = call(object, value);
  }
  const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
  return taken.count() / kCalls;
}

int main() {
  CppCounter cpp;
  Counter* counter = [Counter new];
  NSData* data = [[NSData alloc] initWithBytes:"x" length:1];
  double call = INFINITY;
  double send = INFINITY;
  double bridged = INFINITY;
  for (int round = 0; round < 50; ++round) {
    call = std::min(call, time_of(&cpp, [](CppCounter* c, long n) { return c->next(n); }));
    send = std::min(send, time_of(counter, [](Counter* c, long n) { return [c next:n]; }));
    bridged = std::min(bridged, time_of(data, [](NSData* d, long n) { return n + d.length; }));
  }
  std::printf("C++ virtual call            %5.2f ns\n", call);
  std::printf("send to a program's class   %5.2f ns  %.1fx\n", send, send / call);
  std::printf("send to one of our classes  %5.2f ns  %.1fx\n", bridged, bridged / call);
}
