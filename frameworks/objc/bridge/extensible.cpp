#include "bridge/extensible.h"

#include <unordered_map>

#include "runtime/instances.h"

ANYMETAL_DEFINE_CLASS(NSExtensibleObject);

namespace anymetal::objc {
namespace {

struct Owners : std::unordered_map<const NS::Object*, id> {};

/// NSObject's method for an instance, and NSNativeObject's for a C++ object.
template <class Result, class... Arguments>
Result either(id self, SEL selector, Arguments... arguments) {
  Class type = kind_of(self) == Kind::Instance ? &NSObject_class : &NSNativeObject_class;
  using Function = Result (*)(id, SEL, Arguments...);
  return reinterpret_cast<Function>(class_getMethodImplementation(type, selector))(self, selector,
                                                                                   arguments...);
}

void dispose(id self, SEL /*selector*/) {
  const auto core = NS::TransferPtr(reinterpret_cast<Extended*>(self)->core);
  {
    const Lock lock = lock_runtime();
    lasting<Owners>().erase(core.get());
  }
  object_dispose(self);
}

const Builtin extensible_class({
    ANYMETAL_CLASS(NSExtensibleObject, NSNativeObject),
    .kind = Kind::Native,
    .methods =
        {
            {"retain", "@@:", code(either<id>)},
            {"release", "v@:", code(either<void>)},
            {"autorelease", "@@:", code(either<id>)},
            {"retainCount", "Q@:", code(either<NS::UInteger>)},
            {"hash", "Q@:", code(either<NS::UInteger>)},
            {"isEqual:", "B@:@", code(either<bool, id>)},
            {"description", "@@:", code(either<id>)},
            {"dealloc", "v@:", code(dispose)},
        },
});

}  // namespace

id extend(Class type, NS::Object* core) {
  id self = class_createInstance(type, 0);
  if (self == nullptr) {
    core->release();
    return nullptr;
  }
  reinterpret_cast<Extended*>(self)->core = core;
  const Lock lock = lock_runtime();
  lasting<Owners>()[core] = self;
  return self;
}

NS::Object* owner_of(NS::Object* core) {
  Lock lock = lock_runtime();
  const auto found = lasting<Owners>().find(core);
  if (found == lasting<Owners>().end() || !instance::try_retain(found->second)) {
    return core;
  }
  id owner = found->second;
  lock.unlock();
  return (new Box(owner))->autorelease();
}

}  // namespace anymetal::objc
