#pragma once

#include <atomic>
#include <deque>
#include <initializer_list>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "Foundation/detail/object.hpp"
#include "runtime/abi.h"
#include "runtime/lock.h"

/// \file
/// The classes of the process: those of loaded images, those made at run time, and our own.

namespace anymetal::objc {

/// How the objects of a class are laid out and counted. A subclass inherits it.
enum class Kind {
  Instance,  ///< Objective-C's layout, after a count of references.
  Native,    ///< An `NS::Object`.
  Block,
  Immortal,  ///< Classes, protocols and string literals.
};

/// What the runtime knows of a class or a metaclass. Its tables need the runtime's lock.
struct ClassState {
  std::string name;
  Kind kind = Kind::Instance;
  Class described = nullptr;  ///< Of a metaclass, its class.
  std::size_t instance_size = 0;
  std::unordered_map<SEL, objc_method> methods;
  std::vector<abi::Protocol*> protocols;
  std::deque<objc_ivar> ivars;
  IMP construct = nullptr;  ///< Clang's code for the ivars that this class adds.
  IMP destruct = nullptr;
  bool (*accepts)(const NS::Object*) = nullptr;  ///< Whether a C++ object is of this class.
  bool is_extensible = false;  ///< Whether its subclasses are of `Kind::Instance` all the same.
  bool is_registered = false;
  bool is_initialized = false;
  std::thread::id initializer;  ///< The thread that is running `+initialize`.
};

struct Definition {
  Class type;
  Class metaclass;
  Class superclass;
  const char* name;
  Kind kind = Kind::Instance;
  std::size_t instance_size = sizeof(objc_object);
  bool is_extensible = false;
  bool (*accepts)(const NS::Object*) = nullptr;
  std::initializer_list<const char*> protocols;
  std::initializer_list<objc_method> methods;
  std::initializer_list<objc_method> class_methods;
};

/// A static one adds a class of our own. Their order does not matter.
struct Builtin {
  explicit Builtin(const Definition& definition);
};

/// For a method of a `Definition`.
template <class Function>
IMP code(Function function) {
  return reinterpret_cast<IMP>(+function);
}

/// Gives the class and its metaclass their state.
void set_up(const Lock& lock, Class type, std::string_view name, Kind kind, std::size_t size);
/// That of a program's class under this one, which may be null.
Kind kind_under(Class superclass);
/// Lets `objc_getClass` find the class. False if the name is taken.
bool publish(const Lock& lock, Class type);
Class class_named(const Lock& lock, std::string_view name);

/// Adds or replaces a method, for sends that are cached too.
void set_method(const Lock& lock, Class type, const objc_method& method);
/// Has cached sends of the selector see a change to a method.
void method_changed(const Lock& lock, SEL selector);
/// Also from superclasses.
objc_method* find_method(const Lock& lock, Class type, SEL selector);

/// Of an object that is not nil.
Class class_of(id object);
inline Kind kind_of(id object) { return class_of(object)->state->kind; }
bool is_subclass(Class type, Class ancestor);

inline id as_id(const void* object) { return static_cast<id>(const_cast<void*>(object)); }

}  // namespace anymetal::objc

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
/// Declares `name_class` and `name_metaclass`, under the symbols that Clang refers to.
#define ANYMETAL_DECLARE_CLASS(name)                                        \
  ANYMETAL_OBJC_API objc_class name##_class __asm__("OBJC_CLASS_$_" #name); \
  ANYMETAL_OBJC_API objc_class name##_metaclass __asm__("OBJC_METACLASS_$_" #name)

/// Also under GNUstep's symbol, which Rust's objc2 refers to.
#define ANYMETAL_DEFINE_CLASS(name)                                                              \
  ANYMETAL_DECLARE_CLASS(name);                                                                  \
  objc_class name##_class;                                                                       \
  ANYMETAL_OBJC_API objc_class _OBJC_CLASS_##name __attribute__((alias("OBJC_CLASS_$_" #name))); \
  objc_class name##_metaclass

/// The first four fields of a `Definition`.
#define ANYMETAL_CLASS(class_name, parent)                           \
  .type = &class_name##_class, .metaclass = &class_name##_metaclass, \
  .superclass = &parent##_class, .name = #class_name
// NOLINTEND(bugprone-macro-parentheses)

ANYMETAL_DECLARE_CLASS(NSObject);
/// The class of a C++ object that has no other, and the root of those that have.
ANYMETAL_DECLARE_CLASS(NSNativeObject);
