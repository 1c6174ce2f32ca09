#pragma once

#include <objc/objc.h>

ANYMETAL_OBJC_API id objc_initWeak(id* reference, id object);
ANYMETAL_OBJC_API id objc_loadWeak(id* reference);
ANYMETAL_OBJC_API void objc_destroyWeak(id* reference);

namespace anymetal::objc {

/// Clears the weak references to a dying object, and releases what is associated with it.
void forget(id object);

}  // namespace anymetal::objc
