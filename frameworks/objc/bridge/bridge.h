#pragma once

#include <fcntl.h>

#include <concepts>
#include <functional>
#include <vector>

#include "Foundation/Foundation.hpp"
#include "Foundation/detail/file_handle.hpp"
#include "bridge/literals.h"
#include "runtime/arc.h"
#include "runtime/block.h"
#include "runtime/send.h"

/// \file
/// Passing values between Objective-C and the C++ classes. An `NS::Object` is its own `id`, so only
/// literals and objects of the program's own classes need a stand-in.

namespace anymetal::objc {

template <class T>
concept ObjectPointer = std::derived_from<std::remove_pointer_t<T>, NS::Object>;

/// What a method has in place of a C++ type.
template <class T>
using ObjCType = std::conditional_t<ObjectPointer<T>, id, T>;

id to_id(const NS::Object* object);
NS::SharedPtr<NS::Object> to_object(id object);
/// For `NS::detail::Arguments`.
NS::Object* to_pooled_object(void* object);

/// A result that the caller does not own. It lasts until the pool drains.
id lent(const NS::Object* object);
/// A result whose reference passes to the caller.
id owned(const NS::Object* object);

/// For a handler. Throws the NSException that stands for a C++ one, unless that is the program's.
[[noreturn]] void raise(const std::exception& error);
/// For a handler around the program's own code. Throws its exception on, and past `raise`.
[[noreturn]] void pass_on();
[[noreturn]] void raise_mismatch(id argument, const std::type_info& wanted, SEL selector);

inline NS::Object* native_receiver(id self) {
  return is_literal(self) ? literal_of(self) : reinterpret_cast<NS::Object*>(self);
}

template <class Native>
Native* receiver(id self) {
  return static_cast<Native*>(native_receiver(self));
}

/// Raises unless it is nil or of that class.
template <class Native>
[[gnu::noinline]] NS::SharedPtr<Native> argument(id object, SEL selector) {
  const NS::SharedPtr<NS::Object> held = to_object(object);
  auto* native = dynamic_cast<Native*>(held.get());
  if (native == nullptr && object != nullptr) {
    raise_mismatch(object, typeid(Native), selector);
  }
  return NS::RetainPtr(native);
}

/// An argument that is a C array of objects of any class.
class Objects {
 public:
  Objects(const id* objects, std::size_t count);
  NS::Object* const* get() const { return pointers_.data(); }

 private:
  std::vector<NS::SharedPtr<NS::Object>> held_;
  std::vector<NS::Object*> pointers_;
};

/// Turns what a method left in the caller's array into what the caller can use.
void to_ids(NS::Object** objects, std::size_t count);

template <class T>
ObjCType<T> to_objc(T value) {
  if constexpr (ObjectPointer<T>) {
    return to_id(value);
  } else {
    return value;
  }
}

template <class Result, class... Arguments>
struct BlockCall {
  Result operator()(Arguments... arguments) const {
    try {
      if constexpr (ObjectPointer<Result>) {
        return dynamic_cast<Result>(to_pooled_object(held(to_objc(arguments)...)));
      } else {
        return held(to_objc(arguments)...);
      }
    } catch (const std::exception&) {
      pass_on();
    }
  }

  Block<ObjCType<Result>(ObjCType<Arguments>...)> held;
};

/// A block as a C++ function, which is empty for nil.
template <class Result, class... Arguments>
[[gnu::noinline]] std::function<Result(Arguments...)> function_of(const void* block) {
  using Call = BlockCall<Result, Arguments...>;
  if (block == nullptr) {
    return {};
  }
  return Call{decltype(Call::held)(block)};
}

/// The block that `function_of` made the function of, if it did.
template <class Result, class... Arguments>
const void* block_of(const std::function<Result(Arguments...)>& function) {
  const auto* call = function.template target<BlockCall<Result, Arguments...>>();
  return call != nullptr ? call->held.get() : nullptr;
}

/// A function that sends the selector to its first argument.
template <class Result, class... Arguments>
std::function<Result(NS::Object*, Arguments...)> sender_of(SEL selector) {
  return [selector](NS::Object* object, Arguments... arguments) {
    using Function = Result (*)(id, SEL, ObjCType<Arguments>...);
    try {
      return reinterpret_cast<Function>(objc_msgSend)(to_id(object), selector,
                                                      to_objc(arguments)...);
    } catch (const std::exception&) {
      pass_on();
    }
  };
}

/// A function that keeps the target and the argument, and sends the one the other.
std::function<void()> message_of(NS::Object* target, SEL selector, NS::Object* argument);

/// Gives each class of the table the methods that its C++ class has no selector for.
template <class Native>
struct Lifetime {
  static bool accepts(const NS::Object* object) {
    return dynamic_cast<const Native*>(object) != nullptr;
  }

  static id allocate(Class self, SEL /*selector*/, void* /*zone*/) {
    if constexpr (requires {
                    { Native::alloc() } -> std::same_as<Native*>;
                  }) {
      if (self->state->accepts != nullptr) {
        return as_id(Native::alloc());
      }
    }
    return class_createInstance(self, 0);  // Which says why not.
  }

  static id initialize(id self, SEL /*selector*/) {
    if constexpr (requires(Native& object) { object.init(); }) {
      return as_id(receiver<Native>(self)->init());
    }
    return self;
  }

  static id copy(id self, SEL selector, void* /*zone*/) {
    if constexpr (requires(Native& object) { object.copy(); }) {
      return owned(receiver<Native>(self)->copy());
    }
    raise_unrecognized(self, selector);
  }

  static id mutable_copy(id self, SEL selector, void* /*zone*/) {
    if constexpr (requires(Native& object) { object.mutableCopy(); }) {
      return owned(receiver<Native>(self)->mutableCopy());
    }
    raise_unrecognized(self, selector);
  }
};

}  // namespace anymetal::objc
