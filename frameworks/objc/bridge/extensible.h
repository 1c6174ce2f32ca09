#pragma once

#include "bridge/bridge.h"

/// \file
/// Classes of the table that programs may subclass. An object of such a subclass is an ordinary
/// instance, which holds a C++ object as its *core*. The inherited methods work on that.

ANYMETAL_DECLARE_CLASS(NSExtensibleObject);

namespace anymetal::objc {

struct Extended {
  Class isa;
  NS::Object* core;
};

/// An instance of the subclass, which takes over the core's reference.
id extend(Class type, NS::Object* core);

/// The instance that has this core, or else the object itself. It lasts until the pool drains.
NS::Object* owner_of(NS::Object* core);

template <class Native>
Native* core(id self) {
  return kind_of(self) == Kind::Instance
             ? static_cast<Native*>(reinterpret_cast<Extended*>(self)->core)
             : receiver<Native>(self);
}

template <class Native>
struct ExtensibleLifetime : Lifetime<Native> {
  static id allocate(Class self, SEL /*selector*/, void* /*zone*/) {
    return self->state->kind == Kind::Instance ? extend(self, Native::alloc())
                                               : as_id(Native::alloc());
  }

  static id initialize(id self, SEL /*selector*/) {
    core<Native>(self)->init();
    return self;
  }
};

}  // namespace anymetal::objc
