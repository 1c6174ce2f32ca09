// What a send does when the cache lacks it.
#include "runtime/send.h"

#include <fmt/format.h>

#include <condition_variable>
#include <memory>
#include <utility>

#include "Foundation/detail/zombies.hpp"
#include "runtime/exceptions.h"
#include "runtime/instances.h"
#include "runtime/sends/cache.h"
#include "runtime/sends/invocation.h"

namespace anymetal::objc {
namespace {

// Sends `+initialize` once. Other threads wait for it; false on the thread that is running it.
bool initialize(Class type) {
  const bool is_ready = type->superclass == nullptr || initialize(type->superclass);
  ClassState& state = *type->state;
  auto& finished = lasting<std::condition_variable>();
  Lock lock = lock_runtime();
  if (state.initializer == std::this_thread::get_id()) {
    return false;
  }
  finished.wait(lock, [&] { return state.initializer == std::thread::id(); });
  if (std::exchange(state.is_initialized, true)) {
    return is_ready;
  }
  SEL name = intern(lock, "initialize");
  if (const objc_method* method = find_method(lock, type->isa, name)) {
    const auto finish = [&](ClassState* running) {
      lock.lock();
      running->initializer = {};
      finished.notify_all();
    };
    state.initializer = std::this_thread::get_id();
    const std::unique_ptr<ClassState, decltype(finish)> running(&state, finish);
    const auto run = reinterpret_cast<void (*)(Class, SEL)>(method->code);
    lock.unlock();
    run(type, name);
  }
  return is_ready;
}

objc_method* locked_find(Class type, SEL selector) {
  return find_method(lock_runtime(), type, selector);
}

}  // namespace

objc_method* resolve_method(Class type, SEL name) {
  if (objc_method* method = locked_find(type, name)) {
    return method;
  }
  Class described = type->state->described;
  if (described == nullptr && locked_find(type->isa, selector<"resolveInstanceMethod:">())) {
    send<"resolveInstanceMethod:", BOOL>(type, name);
  } else if (described != nullptr && locked_find(type, selector<"resolveClassMethod:">())) {
    send<"resolveClassMethod:", BOOL>(described, name);
  }
  return locked_find(type, name);
}

void raise_unrecognized(id receiver, SEL name) {
  Class type = class_of(receiver);
  const bool is_class = class_isMetaClass(type);
  const std::string reason = fmt::format(
      "{}[{} {}]: unrecognized selector sent to {} {}", is_class ? '+' : '-', class_getName(type),
      sel_getName(name), is_class ? "class" : "instance", fmt::ptr(receiver));
  // A Mac may well have it, so no `@catch` gets to hide that we do not.
  if ((is_class ? type->state->described : type)->state->kind == Kind::Native) {
    fmt::print(stderr, "anymetal: {}\n", reason);
  }
  raise("NSInvalidArgumentException", reason);
}

Target anymetal_objc_miss(id receiver, SEL name, Class start) {
  instance::require_alive(receiver, name);
  Class own = class_of(receiver);
  if (own == &NSNativeObject_class) {
    NS::detail::require_alive(reinterpret_cast<const NS::Object*>(receiver));
  }
  Class type = start != nullptr ? start : own;
  const bool may_cache = initialize(class_isMetaClass(own) ? own->state->described : own);
  if (resolve_method(type, name) != nullptr) {
    const Lock lock = lock_runtime();
    IMP code = find_method(lock, type, name)->code;
    if (may_cache) {
      cache::insert(lock, start != nullptr ? start : receiver->isa, name,
                    reinterpret_cast<void*>(code));
    }
    return {code, receiver};
  }
  if (locked_find(own, selector<"forwardingTargetForSelector:">()) != nullptr) {
    id other = send<"forwardingTargetForSelector:">(receiver, name);
    if (other != nullptr && other != receiver) {
      return anymetal_objc_miss(other, name, nullptr);
    }
  }
  if (locked_find(own, selector<"methodSignatureForSelector:">()) != nullptr) {
    if (auto* signature = send<"methodSignatureForSelector:", Signature*>(receiver, name)) {
      return {forwarder(*signature), receiver};
    }
  }
  if (locked_find(own, selector<"doesNotRecognizeSelector:">()) != nullptr) {
    send<"doesNotRecognizeSelector:", void>(receiver, name);
  }
  raise_unrecognized(receiver, name);
}

}  // namespace anymetal::objc
