#include "runtime/classes.h"

#include <unordered_set>

#include "runtime/copied_list.h"
#include "runtime/protocols.h"
#include "runtime/selectors.h"
#include "runtime/sends/cache.h"

namespace anymetal::objc {
namespace {

struct Classes {
  std::unordered_map<std::string_view, Class> by_name;
  std::unordered_set<const void*> all;  ///< Metaclasses too.
  std::vector<Class> native;
};

// The cache has the class of each word under this selector.
constexpr SEL kClassKey = nullptr;  // NOLINT(misc-misplaced-const)

Class native_class_of(const NS::Object* object) {
  Class best = &NSNativeObject_class;
  for (Class type : lasting<Classes>().native) {
    if (is_subclass(type, best) && type->state->accepts(object)) {
      best = type;
    }
  }
  return best;
}

void store_method(const Lock& lock, Class type, const objc_method& method) {
  SEL selector = intern(lock, method.name);
  type->state->methods[selector] = {sel_getName(selector), method.types, method.code};
}

}  // namespace

Builtin::Builtin(const Definition& definition) {
  const Lock lock = lock_runtime();
  Class type = definition.type;
  Class metaclass = definition.metaclass;
  type->isa = metaclass;
  type->superclass = definition.superclass;
  metaclass->isa = definition.superclass != nullptr ? &NSObject_metaclass : metaclass;
  set_up(lock, type, definition.name, definition.kind, definition.instance_size);
  publish(lock, type);
  type->state->is_initialized = true;
  type->state->is_extensible = definition.is_extensible;
  if (definition.accepts != nullptr) {
    type->state->accepts = definition.accepts;
    lasting<Classes>().native.push_back(type);
  }
  for (const char* name : definition.protocols) {
    type->state->protocols.push_back(protocol_named(lock, name));
  }
  for (const objc_method& method : definition.methods) {
    store_method(lock, type, method);
  }
  for (const objc_method& method : definition.class_methods) {
    store_method(lock, metaclass, method);
  }
  // A superclass may be defined after its subclass, and only then says what its metaclass is.
  for (const auto& [name, other] : lasting<Classes>().by_name) {
    other->isa->superclass = other->superclass != nullptr ? other->superclass->isa : other;
  }
}

void set_up(const Lock& /*lock*/, Class type, std::string_view name, Kind kind, std::size_t size) {
  type->state = new ClassState{.name = std::string(name), .kind = kind, .instance_size = size};
  type->isa->state = new ClassState{.name = std::string(name),
                                    .kind = Kind::Immortal,
                                    .described = type,
                                    .instance_size = sizeof(objc_class)};
  lasting<Classes>().all.insert({type, type->isa});
}

Kind kind_under(Class superclass) {
  return superclass == nullptr || superclass->state->is_extensible ? Kind::Instance
                                                                   : superclass->state->kind;
}

bool publish(const Lock& /*lock*/, Class type) {
  type->state->is_registered = true;
  return lasting<Classes>().by_name.emplace(type->state->name, type).second;
}

Class class_named(const Lock& /*lock*/, std::string_view name) {
  const auto& by_name = lasting<Classes>().by_name;
  const auto found = by_name.find(name);
  return found != by_name.end() ? found->second : nullptr;
}

void set_method(const Lock& lock, Class type, const objc_method& method) {
  store_method(lock, type, method);
  method_changed(lock, intern(lock, method.name));
}

void method_changed(const Lock& lock, SEL selector) {
  cache::refresh(lock, selector, [&](const void* word) {
    const bool is_class = lasting<Classes>().all.contains(word);
    void* type = is_class ? const_cast<void*>(word) : cache::find(word, kClassKey);
    return reinterpret_cast<void*>(find_method(lock, static_cast<Class>(type), selector)->code);
  });
}

objc_method* find_method(const Lock& /*lock*/, Class type, SEL selector) {
  for (; type != nullptr; type = type->superclass) {
    if (const auto found = type->state->methods.find(selector);
        found != type->state->methods.end()) {
      return &found->second;
    }
  }
  return nullptr;
}

Class class_of(id object) {
  Class word = object->isa;
  if (void* known = cache::find(word, kClassKey)) {
    return static_cast<Class>(known);
  }
  const Lock lock = lock_runtime();
  Class type = lasting<Classes>().all.contains(word)
                   ? word
                   : native_class_of(reinterpret_cast<const NS::Object*>(object));
  cache::insert(lock, word, kClassKey, type);
  return type;
}

bool is_subclass(Class type, Class ancestor) {
  while (type != nullptr && type != ancestor) {
    type = type->superclass;
  }
  return type != nullptr;
}

}  // namespace anymetal::objc

int objc_getClassList(Class* classes, int capacity) {
  using namespace anymetal::objc;
  const Lock lock = lock_runtime();
  int count = 0;
  for (const auto& [name, type] : lasting<Classes>().by_name) {
    if (classes != nullptr && count < capacity) {
      classes[count] = type;
    }
    ++count;
  }
  return count;
}

Class* objc_copyClassList(unsigned* count) {
  using namespace anymetal::objc;
  const Lock lock = lock_runtime();
  return copied_list<Class>(lasting<Classes>().by_name, count,
                            [](const auto& entry) { return entry.second; });
}

// Only its name is freed. The cache knows its address, which no other class may get.
void objc_disposeClassPair(Class type) {
  using namespace anymetal::objc;
  const Lock lock = lock_runtime();
  if (type != nullptr && class_named(lock, type->state->name) == type) {
    lasting<Classes>().by_name.erase(type->state->name);
  }
}
