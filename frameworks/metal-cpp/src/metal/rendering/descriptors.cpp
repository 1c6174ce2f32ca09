// The methods of rendering's descriptors that are more than a property.
#include "metal/objects.h"

namespace MTL {

using anymetal::metal_cpp::is_nil;

void VertexDescriptor::reset() {
  if (!is_nil(this)) {
    layouts_.set(nullptr);
    attributes_.set(nullptr);
  }
}

void RenderPipelineDescriptor::reset() {
  if (is_nil(this)) {
    return;
  }
  setLabel(nullptr);
  setVertexFunction(nullptr);
  setFragmentFunction(nullptr);
  setVertexLinkedFunctions(nullptr);
  setFragmentLinkedFunctions(nullptr);
  setVertexDescriptor(nullptr);
  setDepthAttachmentPixelFormat(PixelFormatInvalid);
  setStencilAttachmentPixelFormat(PixelFormatInvalid);
  setRasterSampleCount(1);
  setAlphaToCoverageEnabled(false);
  setAlphaToOneEnabled(false);
  setRasterizationEnabled(true);
  setMaxVertexAmplificationCount(1);
  setSupportIndirectCommandBuffers(false);
  setInputPrimitiveTopology(PrimitiveTopologyClassUnspecified);
  setShaderValidation(ShaderValidationDefault);
  colorAttachments_.set(nullptr);
  vertexBuffers_.set(nullptr);
  fragmentBuffers_.set(nullptr);
}

void TileRenderPipelineDescriptor::reset() {
  if (is_nil(this)) {
    return;
  }
  setLabel(nullptr);
  setTileFunction(nullptr);
  setLinkedFunctions(nullptr);
  setRasterSampleCount(1);
  setThreadgroupSizeMatchesTileSize(false);
  setMaxTotalThreadsPerThreadgroup(0);
  colorAttachments_.set(nullptr);
  tileBuffers_.set(nullptr);
}

void RenderPassDescriptor::setSamplePositions(const SamplePosition* positions, NS::UInteger count) {
  if (!is_nil(this)) {
    positions_.assign(positions, positions + (positions != nullptr ? count : 0));
  }
}

NS::UInteger RenderPassDescriptor::getSamplePositions(SamplePosition* positions,
                                                      NS::UInteger count) const {
  if (is_nil(this)) {
    return 0;
  }
  if (positions != nullptr) {
    std::copy_n(positions_.begin(), std::min(count, positions_.size()), positions);
  }
  return positions_.size();
}

}  // namespace MTL
