#include "support/process/processors.h"

#include <llvm/Support/Threading.h>
#include <sched.h>

#include <algorithm>
#include <utility>

#include "support/process/control_groups.h"

namespace anymetal {

unsigned usable_processors() {
  const unsigned present = llvm::hardware_concurrency().compute_thread_count();
  return std::min(present, ControlGroups().processors().value_or(present));
}

#ifdef __linux__

int current_processor() { return sched_getcpu(); }

void leave_processor(int processor, unsigned fewest) {
  cpu_set_t allowed;
  if (processor < 0 || processor != sched_getcpu() ||
      sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
      std::cmp_less(CPU_COUNT(&allowed), fewest)) {
    return;
  }
  cpu_set_t others = allowed;
  CPU_CLR(processor, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) {
    sched_setaffinity(0, sizeof allowed, &allowed);
  }
}

#else

int current_processor() { return -1; }

void leave_processor(int /*processor*/, unsigned /*fewest*/) {}

#endif

}  // namespace anymetal
