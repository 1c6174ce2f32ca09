// The functions of <objc/runtime.h> that ask about classes, methods and ivars, or change them.
#include <fmt/format.h>

#include <cstdlib>
#include <cstring>
#include <utility>

#include "runtime/copied_list.h"
#include "runtime/exceptions.h"
#include "runtime/send.h"
#include "runtime/sends/signature.h"

using namespace anymetal::objc;

namespace {

const char* lasting_copy(const Lock& lock, const char* text) {
  return sel_getName(intern(lock, text != nullptr ? text : ""));
}

const std::vector<std::string>& types_of(Method method) {
  return Signature::of(method != nullptr ? method->types : "").types();
}

char* copy_type(Method method, std::size_t index) {
  const std::vector<std::string>& types = types_of(method);
  return index < types.size() ? strdup(types[index].c_str()) : nullptr;
}

IMP put_method(Class type, SEL selector, IMP code, const char* types, bool replaces) {
  const Lock lock = lock_runtime();
  const auto own = type->state->methods.find(selector);
  IMP old = own != type->state->methods.end() ? own->second.code : nullptr;
  if (old == nullptr || replaces) {
    set_method(lock, type, {sel_getName(selector), lasting_copy(lock, types), code});
  }
  return old;
}

}  // namespace

Class object_getClass(id object) { return object != nullptr ? class_of(object) : nullptr; }

const char* object_getClassName(id object) { return class_getName(object_getClass(object)); }

BOOL object_isClass(id object) { return class_isMetaClass(object_getClass(object)); }

Class object_setClass(id object, Class type) {
  if (object != nullptr &&
      (kind_of(object) != Kind::Instance || type->state->kind != Kind::Instance)) {
    raise("NSInvalidArgumentException",
          fmt::format("anymetal cannot change a {} into a {}", object_getClassName(object),
                      class_getName(type)));
  }
  return object != nullptr ? std::exchange(object->isa, type) : nullptr;
}

Class objc_getClass(const char* name) {
  return name != nullptr ? class_named(lock_runtime(), name) : nullptr;
}

Class objc_lookUpClass(const char* name) { return objc_getClass(name); }

Class objc_getRequiredClass(const char* name) {
  Class type = objc_getClass(name);
  if (type == nullptr) {
    fmt::print(stderr, "anymetal: there is no class named {}\n", name != nullptr ? name : "nil");
    std::abort();
  }
  return type;
}

Class objc_getMetaClass(const char* name) { return object_getClass(as_id(objc_getClass(name))); }

Class objc_allocateClassPair(Class superclass, const char* name, std::size_t extra) {
  const Lock lock = lock_runtime();
  if (name == nullptr || class_named(lock, name) != nullptr) {
    return nullptr;
  }
  const auto allocate = [&] { return new objc_class[2 + extra / sizeof(objc_class)]{}; };
  Class type = allocate();
  Class metaclass = type->isa = allocate();
  const bool is_root = superclass == nullptr;
  type->superclass = superclass;
  metaclass->superclass = is_root ? type : superclass->isa;
  metaclass->isa = is_root ? metaclass : superclass->isa->isa;
  set_up(lock, type, name, kind_under(superclass),
         is_root ? sizeof(objc_object) : superclass->state->instance_size);
  return type;
}

void objc_registerClassPair(Class type) { publish(lock_runtime(), type); }

const char* class_getName(Class type) {
  return type != nullptr ? type->state->name.c_str() : "nil";
}

Class class_getSuperclass(Class type) { return type != nullptr ? type->superclass : nullptr; }

BOOL class_isMetaClass(Class type) { return type != nullptr && type->state->described != nullptr; }

std::size_t class_getInstanceSize(Class type) {
  return type != nullptr ? type->state->instance_size : 0;
}

BOOL class_respondsToSelector(Class type, SEL selector) {
  return class_getInstanceMethod(type, selector) != nullptr;
}

Method class_getInstanceMethod(Class type, SEL selector) {
  return type != nullptr && selector != nullptr ? resolve_method(type, selector) : nullptr;
}

Method class_getClassMethod(Class type, SEL selector) {
  return class_getInstanceMethod(class_isMetaClass(type) ? type : object_getClass(as_id(type)),
                                 selector);
}

Method* class_copyMethodList(Class type, unsigned* count) {
  const Lock lock = lock_runtime();
  ClassState none;
  return copied_list<Method>((type != nullptr ? *type->state : none).methods, count,
                             [](auto& entry) { return &entry.second; });
}

IMP class_getMethodImplementation(Class type, SEL selector) {
  Method method = class_getInstanceMethod(type, selector);
  if (method == nullptr && type != nullptr) {
    return reinterpret_cast<IMP>(raise_unrecognized);
  }
  return method_getImplementation(method);
}

BOOL class_addMethod(Class type, SEL selector, IMP code, const char* types) {
  return type != nullptr && put_method(type, selector, code, types, false) == nullptr;
}

IMP class_replaceMethod(Class type, SEL selector, IMP code, const char* types) {
  return type != nullptr ? put_method(type, selector, code, types, true) : nullptr;
}

SEL method_getName(Method method) {
  return method != nullptr ? reinterpret_cast<SEL>(const_cast<char*>(method->name)) : nullptr;
}

IMP method_getImplementation(Method method) {
  const Lock lock = lock_runtime();
  return method != nullptr ? method->code : nullptr;
}

IMP method_setImplementation(Method method, IMP code) {
  if (method == nullptr) {
    return nullptr;
  }
  const Lock lock = lock_runtime();
  std::swap(method->code, code);
  method_changed(lock, method_getName(method));
  return code;
}

void method_exchangeImplementations(Method a, Method b) {
  if (a != nullptr && b != nullptr) {
    const Lock lock = lock_runtime();
    std::swap(a->code, b->code);
    method_changed(lock, method_getName(a));
    method_changed(lock, method_getName(b));
  }
}

const char* method_getTypeEncoding(Method method) {
  return method != nullptr ? method->types : nullptr;
}

unsigned method_getNumberOfArguments(Method method) {
  return std::max<std::size_t>(types_of(method).size(), 1) - 1;
}

char* method_copyReturnType(Method method) { return copy_type(method, 0); }

char* method_copyArgumentType(Method method, unsigned index) {
  return copy_type(method, std::size_t{index} + 1);
}

BOOL class_addIvar(Class type, const char* name, std::size_t size, std::uint8_t log2_alignment,
                   const char* types) {
  if (type == nullptr || type->state->is_registered || class_isMetaClass(type) ||
      class_getInstanceVariable(type, name) != nullptr) {
    return false;
  }
  const Lock lock = lock_runtime();
  const std::size_t alignment = std::size_t{1} << log2_alignment;
  const std::size_t offset = (type->state->instance_size + alignment - 1) / alignment * alignment;
  type->state->ivars.push_back({new std::int32_t(offset), lasting_copy(lock, name),
                                lasting_copy(lock, types), log2_alignment,
                                static_cast<std::uint32_t>(size)});
  type->state->instance_size = offset + size;
  return true;
}

Ivar class_getInstanceVariable(Class type, const char* name) {
  const Lock lock = lock_runtime();
  for (; type != nullptr && name != nullptr; type = type->superclass) {
    for (objc_ivar& ivar : type->state->ivars) {
      if (ivar.name != nullptr && std::string_view(ivar.name) == name) {
        return &ivar;
      }
    }
  }
  return nullptr;
}

Ivar* class_copyIvarList(Class type, unsigned* count) {
  const Lock lock = lock_runtime();
  ClassState none;
  return copied_list<Ivar>((type != nullptr ? *type->state : none).ivars, count,
                           [](objc_ivar& ivar) { return &ivar; });
}

const char* ivar_getName(Ivar ivar) { return ivar != nullptr ? ivar->name : nullptr; }

const char* ivar_getTypeEncoding(Ivar ivar) { return ivar != nullptr ? ivar->types : nullptr; }

std::ptrdiff_t ivar_getOffset(Ivar ivar) { return ivar != nullptr ? *ivar->offset : 0; }
