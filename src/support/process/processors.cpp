#include "support/process/processors.h"

#include <llvm/Support/Threading.h>

#include <algorithm>

#include "support/process/control_groups.h"

namespace anymetal {

unsigned usable_processors() {
  const unsigned present = llvm::hardware_concurrency().compute_thread_count();
  return std::min(present, ControlGroups().processors().value_or(present));
}

}  // namespace anymetal
