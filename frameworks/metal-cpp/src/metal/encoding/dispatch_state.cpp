#include "dispatch_state.h"

#include "support/fail.h"

namespace anymetal::metal_cpp {

void DispatchState::dispatch(CommandBuffer& commands, const MTL::ComputePipelineState* pipeline,
                             const Launch& launch) {
  if (pipeline == nullptr) {
    fail<BindingError>("a dispatch needs a pipeline; call setComputePipelineState first");
  }
  const Kernel& kernel = impl(pipeline).kernel;
  if (launch.threadgroup.volume() == 0 &&
      (launch.groups == Size(0, 0, 0) || launch.grid == Size(0, 0, 0))) {
    tolerate(kernel.device(), "a dispatch has no threadgroups, and no threads in a threadgroup");
    return;
  }
  if (const std::size_t limit = pipeline->maxTotalThreadsPerThreadgroup();
      launch.threadgroup.volume() > limit) {
    fail<LimitError>("kernel '{}' is given {} threads per threadgroup, and its pipeline allows {}",
                     kernel.name(), launch.threadgroup.volume(), limit);
  }
  if (const Size required = size_of(pipeline->requiredThreadsPerThreadgroup());
      required.x != 0 && required != launch.threadgroup) {
    fail<LimitError>(
        "the pipeline of kernel '{}' requires threadgroups of {}x{}x{}, and is given others",
        kernel.name(), required.x, required.y, required.z);
  }
  if (impl(pipeline).has_whole_simdgroups &&
      launch.threadgroup.volume() % pipeline->threadExecutionWidth() != 0) {
    tolerate(
        kernel.device(),
        fmt::format("kernel '{}' is given {} threads per threadgroup, and its pipeline's "
                    "descriptor promised a multiple of {}",
                    kernel.name(), launch.threadgroup.volume(), pipeline->threadExecutionWidth()));
  }
  // Metal checks only the parameters that a kernel touches, and MLX leaves anything in the others.
  // Finding them takes a run of the optimiser, so it waits until a check has failed.
  std::atomic<bool>& skips_unused = impl(pipeline).skips_unused;
  if (!skips_unused) {
    try {
      gather(kernel, false, arguments_);
      commands.dispatch(kernel, launch, arguments_);
      arguments_.clear();
      return;
    } catch (const BindingError&) {
      skips_unused = true;
    }
  }
  gather(kernel, true, arguments_);
  const Call call = {kernel, arguments_};
  encode_with_mended_sizes(commands, {&call, 1},
                           [&] { commands.dispatch(kernel, launch, arguments_); });
  arguments_.clear();
}

}  // namespace anymetal::metal_cpp
