#include "bridge/bridge.h"

#include <cxxabi.h>
#include <fmt/format.h>

#include <exception>
#include <memory>
#include <new>
#include <stdexcept>

#include "runtime/exceptions.h"
#include "support/process/per_thread.h"

namespace anymetal::objc {
namespace {

struct Passing {
  std::exception_ptr exception;
};

}  // namespace

NS::UInteger Box::hash_value() const { return send<"hash", NS::UInteger>(object_); }

bool Box::equals(const Object& other) const {
  return object_ == to_id(&other) || send<"isEqual:", BOOL>(object_, to_id(&other));
}

NS::String* Box::describe() const {
  return dynamic_cast<NS::String*>(to_pooled_object(send<"description">(object_)));
}

NS::Object* Box::copy_object() const {
  const bool can_copy = send<"respondsToSelector:", BOOL>(object_, selector<"copyWithZone:">());
  const Box copy(can_copy ? send<"copyWithZone:">(object_, nullptr) : objc_retain(object_));
  return to_object(copy.object())->retain();
}

id to_id(const NS::Object* object) {
  if (object == nullptr) {
    return nullptr;
  }
  // Both classes are ours alone, so an address tells, where `==` would compare names.
  const std::type_info* type = &typeid(*object);
  return type == &typeid(Box)       ? static_cast<const Box*>(object)->object()
         : type == &typeid(Literal) ? static_cast<const Literal*>(object)->original
                                    : as_id(object);
}

NS::SharedPtr<NS::Object> to_object(id object) {
  if (object == nullptr) {
    return nullptr;
  }
  if (is_literal(object) || kind_of(object) == Kind::Native) {
    return NS::RetainPtr(native_receiver(object));
  }
  const bool is_block = kind_of(object) == Kind::Block;
  return NS::TransferPtr(new Box(is_block ? as_id(_Block_copy(object)) : objc_retain(object)));
}

NS::Object* to_pooled_object(void* object) {
  return to_object(as_id(object))->retain()->autorelease();
}

id lent(const NS::Object* object) {
  NS::detail::lend(object);
  return to_id(object);
}

id owned(const NS::Object* object) {
  id result = to_id(object);
  if (result != as_id(object)) {
    objc_retain(result);
    NS::detail::release(object);
  }
  return result;
}

void pass_on() {
  per_thread<Passing>().exception = std::current_exception();
  throw;
}

void raise(const std::exception& error) {
  if (std::exchange(per_thread<Passing>().exception, nullptr) == std::current_exception()) {
    throw;
  }
  raise(dynamic_cast<const std::out_of_range*>(&error)       ? "NSRangeException"
        : dynamic_cast<const std::invalid_argument*>(&error) ? "NSInvalidArgumentException"
        : dynamic_cast<const std::bad_alloc*>(&error)        ? "NSMallocException"
                                                             : "NSGenericException",
        error.what());
}

void raise_mismatch(id argument, const std::type_info& wanted, SEL selector) {
  const std::unique_ptr<char, void (*)(void*)> spelled(
      __cxxabiv1::__cxa_demangle(wanted.name(), nullptr, nullptr, nullptr), std::free);
  std::string name = spelled.get();
  std::erase(name, ':');
  raise("NSInvalidArgumentException",
        fmt::format("{} takes an object of class {}, and is given one of class {}",
                    sel_getName(selector), name, object_getClassName(argument)));
}

std::function<void()> message_of(NS::Object* target, SEL selector, NS::Object* argument) {
  return [selector, target = NS::RetainPtr(target), argument = NS::RetainPtr(argument)] {
    sender_of<void, NS::Object*>(selector)(target.get(), argument.get());
  };
}

Objects::Objects(const id* objects, std::size_t count) {
  for (id object : std::span(objects, count)) {
    pointers_.push_back(held_.emplace_back(to_object(object)).get());
  }
}

void to_ids(NS::Object** objects, std::size_t count) {
  for (NS::Object*& object : std::span(objects, count)) {
    object = reinterpret_cast<NS::Object*>(to_id(object));
  }
}

}  // namespace anymetal::objc
