#pragma once

#include <list>
#include <map>
#include <mutex>

#include "backend/apple/metal.h"
#include "backend/backend.h"

namespace anymetal::backend::apple {

struct MetalFunction {
  NS::SharedPtr<MTL::Function> function;
  Signature signature;
  /// Whether its arguments can lead to buffers or textures that are not bound.
  bool may_follow_addresses = false;
};

struct MetalPipeline final : Pipeline {
  std::uint32_t max_threads_per_threadgroup() const override {
    return state->maxTotalThreadsPerThreadgroup();
  }

  NS::SharedPtr<MTL::ComputePipelineState> state;
  MetalFunction kernel;
};

/// Builds pipelines with Metal's own compiler, which takes a whole source at a time.
class PipelineBuilder {
 public:
  explicit PipelineBuilder(NS::SharedPtr<MTL::Device> device) : device_(std::move(device)) {}

  /// `text` is the program's source with its includes pasted in. Throws CompileError.
  std::unique_ptr<MetalPipeline> build(const Program& program, const std::string& text);

  /// The same for a function of any stage. Call it within an autorelease pool.
  MetalFunction function_of(const Program& program, const std::string& text);

 private:
  NS::SharedPtr<MTL::Library> library_for(const std::string& text, const CompileOptions& options);
  NS::SharedPtr<MTL::Library> library_for(
      const std::shared_ptr<const frontend::air::Library>& file);

  NS::SharedPtr<MTL::Device> device_;
  std::mutex mutex_;
  std::list<std::pair<std::string, NS::SharedPtr<MTL::Library>>> recent_;  // Newest first.
  std::map<std::weak_ptr<const frontend::air::Library>, NS::SharedPtr<MTL::Library>,
           std::owner_less<>>
      loaded_;
};

}  // namespace anymetal::backend::apple
