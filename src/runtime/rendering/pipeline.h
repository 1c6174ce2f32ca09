#pragma once

#include <map>
#include <memory>
#include <utility>

#include "anymetal/render.h"
#include "backend/graphics.h"
#include "render/drivers.h"
#include "runtime/rendering/drivers.h"
#include "support/process/mutex.h"

namespace anymetal::runtime {

class RenderPipelineState {
 public:
  RenderPipelineState(std::shared_ptr<DeviceState> device, RenderPipelineDescriptor descriptor);

  RenderPipelineState(const RenderPipelineState&) = delete;
  RenderPipelineState& operator=(const RenderPipelineState&) = delete;
  ~RenderPipelineState();

  /// The fragment function or the tile function; empty if there is neither.
  const Kernel& pixel_function() const {
    return descriptor.tile ? descriptor.tile : descriptor.fragment;
  }

  /// Built at its first use. Past some sets of known resources, it takes the general one.
  std::shared_ptr<KernelState> driver(render::Linked kind, const render::Target& target,
                                      Known known);

  /// On a device that takes passes whole. It is built at its first use too.
  const backend::NativeRenderPipeline& native(backend::Topology topology);

  const std::shared_ptr<DeviceState> device;
  const RenderPipelineDescriptor descriptor;
  const render::Pipeline pipeline;
  const std::uint64_t id;

 private:
  Mutex mutex_;
  std::map<std::pair<render::Linked, render::Target>, std::map<Known, std::shared_ptr<KernelState>>>
      drivers_;
  std::map<backend::Topology, std::unique_ptr<backend::NativeRenderPipeline>> native_;
};

/// Throws Error if the device cannot run a render pass.
void check_renders(const DeviceInfo& device);

/// Empty if no living pipeline has it.
RenderPipeline pipeline_with_id(std::uint64_t id);

}  // namespace anymetal::runtime
