#pragma once

#include <objc/objc.h>

#include <cstdint>

/// \file
/// Counts of the objects that `class_createInstance` makes.

namespace anymetal::objc::instance {

/// Stops the program if it is sending this to an object that has been deallocated.
void require_alive(id object, SEL selector);

void retain(id object);
/// Sends `dealloc` after the last.
void release(id object);
/// False once the last reference has gone.
bool try_retain(id object);
std::uintptr_t count(id object);

}  // namespace anymetal::objc::instance
