#pragma once

#include <array>

#include "Metal/detail/types.hpp"

namespace MTL::detail {

/// A descriptor within another: it is made when first asked for, and copied with its owner.
template <class Class>
class Part {
 public:
  Part() = default;
  Part(const Part& other) { set(other.object_.get()); }
  Part& operator=(const Part&) = delete;

  Class* get() const {
    if (!object_) {
      object_ = NS::TransferPtr(Class::alloc()->init());
    }
    return object_.get();
  }
  /// Null if it has never been asked for, and so has its defaults.
  const Class* peek() const { return object_.get(); }
  void set(const Class* value) {
    object_ = NS::TransferPtr(value != nullptr ? value->copy() : nullptr);
  }

 private:
  mutable NS::SharedPtr<Class> object_;
};

/// One that is there from the start, so that threads may read its owner at the same time.
template <class Class>
class MadePart : public Part<Class> {
 public:
  MadePart() { this->get(); }
  void set(const Class* value) {
    Part<Class>::set(value);
    this->get();
  }
};

inline constexpr NS::UInteger kColorAttachments = 8;

/// Its methods throw std::out_of_range past the end.
template <class Element, NS::UInteger kCount>
class DescriptorArray : public NS::Object {
 public:
  Element* object(NS::UInteger index) {
    return NS::detail::send(this, [&](auto& self) { return self.elements_.at(index).get(); });
  }
  /// Keeps a copy. Null restores the defaults.
  void setObject(const Element* element, NS::UInteger index) {
    NS::detail::send(this, [&](auto& self) { self.elements_.at(index).set(element); });
  }

 private:
  friend struct NS::detail::Builder;
  std::array<Part<Element>, kCount> elements_;
};

}  // namespace MTL::detail

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define ANYMETAL_MTL_DESCRIPTOR_ARRAY(Element, count) \
  class ANYMETAL_NS_API Element##Array                \
      : public NS::Copying<Element##Array, detail::DescriptorArray<Element, count>> {};

#define ANYMETAL_MTL_PART(Class, name)                                              \
 private:                                                                           \
  detail::MadePart<Class> name##_;                                                  \
                                                                                    \
 public:                                                                            \
  Class* name() const {                                                             \
    return ::NS::detail::send(this, [](auto& self) { return self.name##_.get(); }); \
  }

// The setter keeps a copy. Null restores the defaults.
#define ANYMETAL_MTL_COPIED_PART(Class, name, setter)                       \
  ANYMETAL_MTL_PART(Class, name)                                            \
  void setter(const Class* value) {                                         \
    ::NS::detail::send(this, [&](auto& self) { self.name##_.set(value); }); \
  }
// NOLINTEND(bugprone-macro-parentheses)
