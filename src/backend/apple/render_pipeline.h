#pragma once

#include "backend/apple/pipeline.h"
#include "backend/graphics.h"

namespace anymetal::backend::apple {

struct MetalRenderPipeline final : NativeRenderPipeline {
  /// A function that the pipeline lacks is empty. Throws CompileError.
  MetalRenderPipeline(MTL::Device& gpu, const RenderPrograms& programs, MetalFunction vertex,
                      MetalFunction pixel);

  MetalFunction vertex;
  MetalFunction pixel;
  NS::SharedPtr<MTL::RenderPipelineState> state;
};

}  // namespace anymetal::backend::apple
