#pragma once

#include "Foundation/detail/object.hpp"

/// \file
/// The memory of an object that has been deallocated is not used again for a while, and says what
/// it was. A program that sends it anything is stopped with that, where a Mac would crash. This is
/// what the Objective-C runtime needs to do the same for the program's own classes.

namespace NS::detail {

/// Stops the program if the object has been deallocated. It may be null.
ANYMETAL_NS_API void require_alive(const Object* object);

/// `what` is what the program did, such as "is used".
[[noreturn]] ANYMETAL_NS_API void stop_on_zombie(const char* class_name, const char* what,
                                                 bool was_in_pool);

/// Frees the memory once enough other objects have died on this thread.
ANYMETAL_NS_API void bury(void* memory, void (*free)(void*));

/// Whether this thread is releasing what a pool holds.
ANYMETAL_NS_API bool is_draining();

}  // namespace NS::detail
