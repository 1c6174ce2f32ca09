#pragma once

#include "Foundation/Foundation.hpp"

#ifndef __OBJC__
using SEL = struct objc_selector*;
#endif

namespace NS {

using EventModifierFlags = NS::UInteger;
enum : NS::UInteger {
  EventModifierFlagCapsLock = 1 << 16,
  EventModifierFlagShift = 1 << 17,
  EventModifierFlagControl = 1 << 18,
  EventModifierFlagOption = 1 << 19,
  EventModifierFlagCommand = 1 << 20,
  EventModifierFlagNumericPad = 1 << 21,
  EventModifierFlagHelp = 1 << 22,
  EventModifierFlagFunction = 1 << 23,
};
using KeyEquivalentModifierMask = EventModifierFlags;

using MenuItemCallback = void (*)(void* unused, SEL action, const Object* sender);

class MenuItem;

/// Nobody can choose an item, so menus only keep what they are given.
class ANYMETAL_NS_API Menu : public Allocating<Menu> {
 public:
  Menu* init(const String* title = nullptr);

  ANYMETAL_NS_OBJECT_PROPERTY(String, title, setTitle)
  Array* itemArray() const;
  void addItem(const MenuItem* item);
  MenuItem* addItem(const String* title, SEL action, const String* keyEquivalent);

 private:
  std::vector<SharedPtr<Object>> items_;
};

class ANYMETAL_NS_API MenuItem : public Allocating<MenuItem> {
 public:
  static SEL registerActionCallback(const char* /*name*/, MenuItemCallback callback) {
    return reinterpret_cast<SEL>(callback);
  }
  static MenuItem* separatorItem() { return alloc()->autorelease(); }
  MenuItem* init(const String* title = nullptr, SEL action = nullptr,
                 const String* keyEquivalent = nullptr);

  ANYMETAL_NS_OBJECT_PROPERTY(String, title, setTitle)
  ANYMETAL_NS_PROPERTY(SEL, action, setAction, nullptr)
  ANYMETAL_NS_OBJECT_PROPERTY(String, keyEquivalent, setKeyEquivalent)
  ANYMETAL_NS_PROPERTY(EventModifierFlags, keyEquivalentModifierMask, setKeyEquivalentModifierMask,
                       EventModifierFlagCommand)
  ANYMETAL_NS_OBJECT_PROPERTY(Menu, submenu, setSubmenu)
};

}  // namespace NS
