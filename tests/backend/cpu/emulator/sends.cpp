// Runs the Objective-C runtime's AArch64 sends on its own cache, and prints what goes wrong.
#include <array>
#include <cstdio>
#include <vector>

#include "runtime/sends/cache.h"

struct Type {
  const void* isa = nullptr;
  const Type* superclass = nullptr;
  void* method = nullptr;
};

struct Object {
  const Type* isa;
};

struct Super {
  const Object* receiver;
  const Type* type;
};

struct Target {
  void* code;
  const Object* receiver;
};

/// Too large for registers, so it comes back through x8.
struct Received {
  const void* self;
  SEL selector;
  std::array<long, 7> words;
  std::array<double, 9> reals;
  int owner;

  bool operator==(const Received&) const = default;
};

// The last word and the last real travel on the stack.
template <int kOwner>
Received method(const void* self, SEL selector, long a, long b, long c, long d, long e, long f,
                long g, double p, double q, double r, double s, double t, double u, double v,
                double w, double x) {
  return {self, selector, {a, b, c, d, e, f, g}, {p, q, r, s, t, u, v, w, x}, kOwner};
}

using Method = decltype(method<0>);
extern "C" Method objc_msgSend, objc_msgSendSuper, objc_msgSendSuper2;

namespace {

std::size_t misses = 0;
int failures = 0;

void expect(bool holds, const char* what) {
  if (!holds) {
    std::printf("wrong: %s\n", what);
    ++failures;
  }
}

Received call(Method* function, const void* first, SEL selector) {
  return function(first, selector, 1, 2, 3, 4, 5, 6, 7, .1, .2, .3, .4, .5, .6, .7, .8, .9);
}

}  // namespace

extern "C" Target anymetal_objc_miss(const Object* receiver, SEL selector, const Type* start) {
  using namespace anymetal::objc;
  ++misses;
  const Type* type = start != nullptr ? start : receiver->isa;
  cache::insert(lock_runtime(), type, selector, type->method);
  // A function may leave anything in these.
  asm volatile(R"(
    .irp i, 2, 3, 4, 5, 6, 7, 8
    mov x\i, #-1
    .endr
    .irp i, 0, 1, 2, 3, 4, 5, 6, 7
    movi v\i\().16b, #0xff
    .endr)" ::
                   : "x2", "x3", "x4", "x5", "x6", "x7", "x8", "v0", "v1", "v2", "v3", "v4", "v5",
                     "v6", "v7");
  return {type->method, receiver};
}

int main() {
  const Type base = {.method = reinterpret_cast<void*>(method<1>)};
  const Type derived = {.superclass = &base, .method = reinterpret_cast<void*>(method<2>)};
  const Object object = {&derived};
  const Super from_base = {&object, &base};
  const Super from_derived = {&object, &derived};

  // Enough for probes to collide and for the table to grow.
  std::vector<long> names(3000);
  for (int round = 0; round < 2; ++round) {
    for (long& name : names) {
      auto* const selector = reinterpret_cast<SEL>(&name);
      const Received inherited = call(method<1>, &object, selector);
      expect(call(objc_msgSend, &object, selector) == call(method<2>, &object, selector), "send");
      expect(call(objc_msgSendSuper2, &from_derived, selector) == inherited, "super, going up");
      expect(call(objc_msgSendSuper, &from_base, selector) == inherited, "super");
    }
    expect(misses == 2 * names.size(), "one miss for each class and selector");
  }

  using Reals = std::array<double, 4>;
  using Words = std::array<long, 2>;
  void* const send = reinterpret_cast<void*>(objc_msgSend);
  expect(reinterpret_cast<Reals (*)(void*, long, Reals)>(send)(nullptr, 1, {1, 2, 3, 4}) == Reals(),
         "reals from nil");
  expect(reinterpret_cast<Words (*)(void*, long)>(send)(nullptr, 1) == Words(), "words from nil");
  return failures != 0 ? 1 : 0;
}
