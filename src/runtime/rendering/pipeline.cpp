#include "runtime/rendering/pipeline.h"

#include <mutex>

#include "ir/stage.h"
#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/textures/native.h"

namespace anymetal {
namespace runtime {
namespace {

constexpr std::size_t kMostSpecializations = 8;

struct Registry {
  Mutex mutex;
  std::map<std::uint64_t, std::weak_ptr<RenderPipelineState>> living;
  std::uint64_t last_id = 0;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

std::uint64_t new_id() {
  const std::lock_guard lock(registry().mutex);
  return ++registry().last_id;
}

std::string name_of(const RenderPipelineDescriptor& descriptor) {
  return descriptor.label.empty() ? "render pipeline"
                                  : fmt::format("render pipeline '{}'", descriptor.label);
}

void check_functions(const DeviceState& device, const RenderPipelineDescriptor& descriptor) {
  const auto check = [&](const Kernel& function, std::string_view role, auto suits) {
    if (function && state_of(function).device().get() != &device) {
      fail<BindingError>("{}: '{}' belongs to another device", name_of(descriptor),
                         function.name());
    }
    if (function && !suits(function.signature().stage)) {
      fail<BindingError>("{}: '{}' is not a {}", name_of(descriptor), function.name(), role);
    }
  };
  if (descriptor.tile ? descriptor.vertex || descriptor.fragment : !descriptor.vertex) {
    fail<BindingError>("{}: it needs a vertex function, or else a tile function alone",
                       name_of(descriptor));
  }
  check(descriptor.vertex, "vertex function", [](Stage stage) { return stage == Stage::Vertex; });
  check(descriptor.fragment, "fragment function",
        [](Stage stage) { return stage == Stage::Fragment; });
  check(descriptor.tile, "kernel or a fragment function",
        [](Stage stage) { return stage != Stage::Vertex; });
}

render::PipelineParts parts_of(const DeviceState& device,
                               const RenderPipelineDescriptor& descriptor) {
  check_renders(device.info);
  check_functions(device, descriptor);
  render::PipelineParts parts = {.name = name_of(descriptor),
                                 .is_tile = static_cast<bool>(descriptor.tile),
                                 .attributes = descriptor.attributes,
                                 .layouts = descriptor.layouts,
                                 .colors = descriptor.colors,
                                 .depth = descriptor.depth,
                                 .stencil = descriptor.stencil,
                                 .samples = descriptor.samples,
                                 .alpha_to_coverage = descriptor.alpha_to_coverage,
                                 .alpha_to_one = descriptor.alpha_to_one,
                                 .rasterizes = descriptor.rasterizes || descriptor.tile};
  if (descriptor.vertex) {
    parts.vertex = state_of(descriptor.vertex).full_signature();
  }
  if (const Kernel& function = descriptor.tile ? descriptor.tile : descriptor.fragment) {
    parts.fragment = state_of(function).full_signature();
    parts.facts = ir::facts_of(state_of(function).specialization().program.kernel);
  }
  return parts;
}

}  // namespace

RenderPipelineState::RenderPipelineState(std::shared_ptr<DeviceState> device,
                                         RenderPipelineDescriptor descriptor)
    : device(std::move(device)),
      descriptor(std::move(descriptor)),
      pipeline(parts_of(*this->device, this->descriptor)),
      id(new_id()) {}

RenderPipelineState::~RenderPipelineState() {
  const std::lock_guard lock(registry().mutex);
  registry().living.erase(id);
}

void check_renders(const DeviceInfo& device) {
  if (device.simd_width != ir::kLanes) {
    fail("a render pass needs SIMD groups of {} lanes, and this device has {}", ir::kLanes,
         device.simd_width);
  }
}

RenderPipeline pipeline_with_id(std::uint64_t id) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().living.find(id);
  return Access::make<RenderPipeline>(found != registry().living.end() ? found->second.lock()
                                                                       : nullptr);
}

std::shared_ptr<KernelState> RenderPipelineState::driver(render::Linked kind,
                                                         const render::Target& target,
                                                         Known known) {
  const bool is_vertex = kind == render::Linked::Vertices;
  std::unique_lock lock(mutex_);
  auto& built = drivers_[{kind, is_vertex ? render::Target() : target}];
  if (device->info.finds_hazards ||
      (built.size() >= kMostSpecializations && !built.contains(known))) {
    known.clear();
  }
  if (const auto found = built.find(known); found != built.end()) {
    return found->second;
  }
  lock.unlock();
  std::shared_ptr<KernelState> kernel =
      linked_driver(Access::make<Device>(device), render::driver_for(kind, pipeline, target),
                    is_vertex ? descriptor.vertex : pixel_function(), known);
  lock.lock();
  return built.emplace(std::move(known), std::move(kernel)).first->second;
}

const backend::NativeRenderPipeline& RenderPipelineState::native(backend::Topology topology) {
  const auto program_of = [](const Kernel& function) {
    return function ? &state_of(function).specialization().program : nullptr;
  };
  const std::lock_guard lock(mutex_);
  std::unique_ptr<backend::NativeRenderPipeline>& built = native_[topology];
  if (built == nullptr) {
    built = graphics_of(*device)->render_pipeline(
        {descriptor, program_of(descriptor.vertex), program_of(pixel_function()), topology});
  }
  return *built;
}

}  // namespace runtime

RenderPipeline Device::render_pipeline(const RenderPipelineDescriptor& descriptor) const {
  const Busy busy;
  return runtime::Access::make<RenderPipeline>(
      std::make_shared<runtime::RenderPipelineState>(runtime::Access::shared(*this), descriptor));
}

const RenderPipelineDescriptor& RenderPipeline::descriptor() const {
  return runtime::state_of(*this).descriptor;
}

std::uint64_t RenderPipeline::id() const {
  const auto& state = runtime::Access::shared(*this);
  const std::lock_guard lock(runtime::registry().mutex);
  runtime::registry().living.emplace(state->id, state);
  return state->id;
}

std::size_t RenderPipeline::imageblock_sample_length() const {
  const render::Pipeline& pipeline = runtime::state_of(*this).pipeline;
  std::size_t length = pipeline.fragment.imageblock_size;
  for (const ColorTarget& color : pipeline.colors) {
    length += pipeline.fragment.imageblock_size == 0 ? 4 * render::words_of(color.format) : 0;
  }
  return length;
}

}  // namespace anymetal
