#include "backend/apple/states.h"

#include <algorithm>
#include <limits>

#include "support/fail.h"

namespace anymetal::backend::apple {
namespace {

NS::SharedPtr<MTL::SamplerDescriptor> describe(const Sampler& sampler) {
  const auto address = [&](int axis) {
    return static_cast<MTL::SamplerAddressMode>(sampler.address[axis]);
  };
  const auto lod = [](float level) {
    return std::clamp(level, 0.0F, std::numeric_limits<float>::max());
  };
  auto result = create<MTL::SamplerDescriptor>();
  result->setMinFilter(static_cast<MTL::SamplerMinMagFilter>(sampler.min_filter));
  result->setMagFilter(static_cast<MTL::SamplerMinMagFilter>(sampler.mag_filter));
  result->setMipFilter(static_cast<MTL::SamplerMipFilter>(sampler.mip_filter));
  result->setSAddressMode(address(0));
  result->setTAddressMode(address(1));
  result->setRAddressMode(address(2));
  result->setBorderColor(static_cast<MTL::SamplerBorderColor>(sampler.border));
  result->setCompareFunction(static_cast<MTL::CompareFunction>(sampler.compare));
  result->setNormalizedCoordinates(sampler.is_normalized);
  result->setLodMinClamp(lod(sampler.min_lod));
  result->setLodMaxClamp(lod(sampler.max_lod));
  result->setMaxAnisotropy(sampler.max_anisotropy);
  result->setSupportArgumentBuffers(true);
  return result;
}

NS::SharedPtr<MTL::StencilDescriptor> describe(const Stencil& face) {
  auto result = create<MTL::StencilDescriptor>();
  result->setStencilCompareFunction(static_cast<MTL::CompareFunction>(face.compare));
  result->setStencilFailureOperation(static_cast<MTL::StencilOperation>(face.on_stencil_failure));
  result->setDepthFailureOperation(static_cast<MTL::StencilOperation>(face.on_depth_failure));
  result->setDepthStencilPassOperation(static_cast<MTL::StencilOperation>(face.on_pass));
  result->setReadMask(face.read_mask);
  result->setWriteMask(face.write_mask);
  return result;
}

}  // namespace

std::uint64_t States::id_of(const Sampler& sampler) {
  const std::uint64_t key = sampler.id();
  const std::scoped_lock lock(mutex_);
  if (const auto found = ids_.find(key); found != ids_.end()) {
    return found->second;
  }
  const auto pool = scoped_pool();
  const auto state = NS::TransferPtr(gpu_->newSamplerState(describe(sampler).get()));
  if (!state) {
    fail<LimitError>("Metal cannot make another sampler, after {} different ones", ids_.size());
  }
  const std::uint64_t id = state->gpuResourceID()._impl;
  samplers_.emplace(id, state);
  return ids_[key] = id;
}

MTL::SamplerState* States::sampler(std::uint64_t id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = samplers_.find(id);
  return found != samplers_.end() ? found->second.get() : nullptr;
}

MTL::DepthStencilState* States::state_for(const DepthStencil& tests) {
  const auto key_of = [](const Stencil& face) {
    return Face{static_cast<int>(face.compare),
                static_cast<int>(face.on_stencil_failure),
                static_cast<int>(face.on_depth_failure),
                static_cast<int>(face.on_pass),
                face.read_mask,
                face.write_mask};
  };
  const std::scoped_lock lock(mutex_);
  NS::SharedPtr<MTL::DepthStencilState>& state =
      tests_[{tests.compare, tests.writes_depth, key_of(tests.front), key_of(tests.back)}];
  if (!state) {
    const auto descriptor = create<MTL::DepthStencilDescriptor>();
    descriptor->setDepthCompareFunction(static_cast<MTL::CompareFunction>(tests.compare));
    descriptor->setDepthWriteEnabled(tests.writes_depth);
    // Any face that is set asks for a stencil attachment.
    if (key_of(tests.front) != key_of({}) || key_of(tests.back) != key_of({})) {
      descriptor->setFrontFaceStencil(describe(tests.front).get());
      descriptor->setBackFaceStencil(describe(tests.back).get());
    }
    state = NS::TransferPtr(gpu_->newDepthStencilState(descriptor.get()));
  }
  return state.get();
}

}  // namespace anymetal::backend::apple
