#include "texture.h"

namespace MTL {
namespace {

using namespace anymetal::metal_cpp;
using anymetal::Sampler;

Sampler sampler_of(const SamplerDescriptor* given) {
  if (given == nullptr) {
    anymetal::fail("a sampler needs a descriptor, and this one is null");
  }
  const auto filter = [](SamplerMinMagFilter value) {
    return up_to<Sampler::Filter::Linear>(value, "MTLSamplerMinMagFilter");
  };
  const auto address = [](SamplerAddressMode value) {
    return up_to<Sampler::Address::ClampToBorder>(value, "MTLSamplerAddressMode");
  };
  return {
      .min_filter = filter(given->minFilter()),
      .mag_filter = filter(given->magFilter()),
      .mip_filter = up_to<Sampler::MipFilter::Linear>(given->mipFilter(), "MTLSamplerMipFilter"),
      .address = {address(given->sAddressMode()), address(given->tAddressMode()),
                  address(given->rAddressMode())},
      .border = up_to<Sampler::Border::OpaqueWhite>(given->borderColor(), "MTLSamplerBorderColor"),
      .compare = compare_of(given->compareFunction()),
      .is_normalized = given->normalizedCoordinates(),
      .min_lod = given->lodMinClamp(),
      .max_lod = given->lodMaxClamp(),
      .max_anisotropy = narrow(given->maxAnisotropy(), "maxAnisotropy")};
}

}  // namespace

SamplerState* Device::newSamplerState(const SamplerDescriptor* descriptor) {
  return validated(this, [&] {
    SamplerState* sampler = make<SamplerState>(this, sampler_of(descriptor));
    sampler->setLabel(descriptor->label());
    return sampler;
  });
}

ResourceID SamplerState::gpuResourceID() const { return {is_nil(this) ? 0 : impl(this).id}; }

}  // namespace MTL
