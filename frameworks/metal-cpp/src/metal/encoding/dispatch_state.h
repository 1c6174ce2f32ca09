#pragma once

#include <vector>

#include "argument_table.h"

namespace anymetal::metal_cpp {

/// The pipeline and the arguments that a compute encoder or an indirect command has been given.
class DispatchState : public ArgumentTable {
 public:
  void set_pipeline(const MTL::ComputePipelineState* pipeline) { pipeline_ = keep(pipeline); }
  const MTL::ComputePipelineState* pipeline() const { return pipeline_.get(); }

  /// Encodes a dispatch of the pipeline with these arguments. A mistake that leaves the meaning
  /// plain is reported, and the dispatch runs as it would on a Mac.
  void dispatch(CommandBuffer& commands, const MTL::ComputePipelineState* pipeline,
                const Launch& launch);

 private:
  NS::SharedPtr<MTL::ComputePipelineState> pipeline_;
  std::vector<Argument> arguments_;  // Kept for its capacity.
};

}  // namespace anymetal::metal_cpp
