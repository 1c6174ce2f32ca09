#pragma once

#include <objc/objc.h>

#include "runtime/sends/signature.h"

namespace anymetal::objc {

/// A method that hands its arguments to the receiver's `forwardInvocation:`.
IMP forwarder(Signature& signature);

}  // namespace anymetal::objc
