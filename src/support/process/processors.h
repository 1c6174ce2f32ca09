#pragma once

#include "anymetal/export.h"

namespace anymetal {

/// How many threads of this process can run at once: the processors in its affinity mask, or its
/// container's quota, rounded up, if that is less. At least 1.
ANYMETAL_API unsigned usable_processors();

}  // namespace anymetal
