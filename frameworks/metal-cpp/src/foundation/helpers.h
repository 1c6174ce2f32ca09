#pragma once

#include <stdexcept>
#include <string_view>
#include <vector>

#include "Foundation/detail/collections.hpp"
#include "Foundation/detail/error.hpp"
#include "Foundation/detail/string.hpp"
#include "foundation/zombies.h"

/// \file
/// Foundation's objects as the library's own code makes and reads them.

namespace anymetal::metal_cpp {

using NS::detail::keep;

/// Programs call methods on null, which Objective-C answers with zero.
inline bool is_nil(const void* object) { return object == nullptr; }

/// It also stops a program that uses an object which has been deallocated.
inline bool is_nil(const NS::Object* object) {
  check_count(object->retainCount(), "is used");
  return object == nullptr;
}

/// These take any bytes or units, and give them back unchanged.
NS::SharedPtr<NS::String> string_of(std::string_view text);
NS::SharedPtr<NS::String> string_of_units(std::u16string_view units);

/// Empty for null.
std::string_view text_of(const NS::String* string);
std::u16string_view units_of(const NS::String* string);

/// Throws std::invalid_argument for null.
template <class Class>
Class* required(Class* argument, std::string_view what) {
  if (argument == nullptr) {
    throw std::invalid_argument(std::string(what) + " is nil");
  }
  return argument;
}

/// Throws std::out_of_range unless the range lies within the length of `what`.
void check_range(NS::Range range, NS::UInteger length, std::string_view what);

/// Runs an initialiser's work. If that gives false or throws, the object is released.
template <class Class, class Work>
Class* initialize(Class* object, Work work) {
  if (object == nullptr) {
    return nullptr;
  }
  NS::SharedPtr<Class> owner = NS::TransferPtr(object);
  if constexpr (std::is_void_v<decltype(work())>) {
    work();
  } else if (!work()) {
    return nullptr;
  }
  owner.detach();
  return object;
}

template <class T>
NS::ComparisonResult order_of(const T& a, const T& b) {
  return a < b ? NS::OrderedAscending : b < a ? NS::OrderedDescending : NS::OrderedSame;
}

template <class Class>
Class* for_ever(Class* object) {
  NS::detail::keep_for_ever(object);
  return object;
}

template <class SharedPointers>
NS::SharedPtr<NS::Array> array_of(const SharedPointers& items) {
  std::vector<const NS::Object*> objects;
  objects.reserve(items.size());
  for (const auto& item : items) {
    objects.push_back(item.get());
  }
  return NS::TransferPtr(NS::Array::alloc()->init(objects.data(), objects.size()));
}

/// Hands an object to the autorelease pool.
template <class Class>
Class* pooled(const NS::SharedPtr<Class>& object) {
  return static_cast<Class*>(object->retain()->autorelease());
}

inline NS::String* pooled_string(std::string_view text) { return pooled(string_of(text)); }
inline NS::String* pooled_string(std::u16string_view units) {
  return pooled(string_of_units(units));
}

NS::SharedPtr<NS::Error> error_of(NS::ErrorDomain domain, NS::Integer code,
                                  std::string_view message);

/// Prints a failure that the caller gave us no way to return.
void complain(std::string_view message);

}  // namespace anymetal::metal_cpp
