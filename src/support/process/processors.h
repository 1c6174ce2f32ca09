#pragma once

#include "anymetal/export.h"

namespace anymetal {

/// How many threads of this process can run at once: the processors in its affinity mask, or its
/// container's quota, rounded up, if that is less. At least 1.
ANYMETAL_API unsigned usable_processors();

/// The one that this thread is on, or -1 if the system does not tell.
int current_processor();

/// If this thread is on that processor, and may use at least `fewest`, moves it to another. Linux
/// often wakes a thread beside the one that woke it, and takes milliseconds to part the two.
void leave_processor(int processor, unsigned fewest);

}  // namespace anymetal
