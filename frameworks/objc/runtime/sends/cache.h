#pragma once

#include <objc/objc.h>

#include <functional>

#include "runtime/lock.h"

/// \file
/// One table for all classes, from an object's first word and a selector to the method's code. That
/// word is the class of an Objective-C object and the vtable of a C++ one. Readers take no lock.

namespace anymetal::objc::cache {

/// Null if it is not there.
void* find(const void* word, SEL selector);

void insert(const Lock& lock, const void* word, SEL selector, void* value);

/// Replaces each value under this selector by what `lookup` gives for its word.
void refresh(const Lock& lock, SEL selector, const std::function<void*(const void*)>& lookup);

}  // namespace anymetal::objc::cache
