#include "runtime/rules/launches.h"

#include "anymetal/validation.h"
#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/programs/kernel.h"
#include "runtime/submission/queue.h"

namespace anymetal {

void runtime::rules::check_axes(const Submission& submission, KernelState& kernel,
                                const Size& threadgroup) {
  const unsigned needed = threadgroup.z > 1 ? 3 : 2;
  const unsigned taken = kernel.threadgroup_axes();
  if (needed <= taken) {
    return;
  }
  const std::string mistake = fmt::format(
      "kernel '{}' is given threadgroups of {}x{}x{}, and takes [[threads_per_threadgroup]] with "
      "only {} of their {} axes; make it a uint{}, or use fewer axes",
      kernel.signature().name, threadgroup.x, threadgroup.y, threadgroup.z, taken, needed, needed);
  if (!submission.tolerates_launches ||
      !report_misuse(Access::make<Device>(kernel.device()), mistake)) {
    fail<BindingError>("{}", mistake);
  }
}

void tolerate_launches(const CommandBuffer& commands) {
  runtime::encoding(commands).tolerates_launches = true;
}

}  // namespace anymetal
