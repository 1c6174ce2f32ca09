#pragma once

#include "Metal/detail/drawable.hpp"
#include "Metal/detail/encoders.hpp"
#include "Metal/detail/events.hpp"
#include "Metal/detail/logs.hpp"
#include "Metal/detail/passes.hpp"
#include "Metal/detail/render_encoder.hpp"
#include "Metal/detail/types.hpp"

namespace MTL {

enum CommandBufferStatus : NS::UInteger {
  CommandBufferStatusNotEnqueued = 0,
  CommandBufferStatusEnqueued = 1,
  CommandBufferStatusCommitted = 2,
  CommandBufferStatusScheduled = 3,
  CommandBufferStatusCompleted = 4,
  CommandBufferStatusError = 5,
};

enum CommandBufferError : NS::UInteger {
  CommandBufferErrorNone = 0,
  CommandBufferErrorInternal = 1,
  CommandBufferErrorTimeout = 2,
  CommandBufferErrorPageFault = 3,
  CommandBufferErrorAccessRevoked = 4,
  CommandBufferErrorBlacklisted = 4,
  CommandBufferErrorNotPermitted = 7,
  CommandBufferErrorOutOfMemory = 8,
  CommandBufferErrorInvalidResource = 9,
  CommandBufferErrorMemoryless = 10,
  CommandBufferErrorDeviceRemoved = 11,
  CommandBufferErrorStackOverflow = 12,
};

using CommandBufferErrorOption = NS::UInteger;
enum : NS::UInteger {
  CommandBufferErrorOptionNone = 0,
  CommandBufferErrorOptionEncoderExecutionStatus = 1,
};

inline NS::String* const CommandBufferErrorDomain = MTLSTR("MTLCommandBufferErrorDomain");

class CommandBuffer;
class CommandQueue;
using HandlerFunction = std::function<void(CommandBuffer*)>;
#ifdef __BLOCKS__
using CommandBufferHandler = void (^)(CommandBuffer*);
#endif

class ANYMETAL_NS_API CommandBufferDescriptor : public NS::Copying<CommandBufferDescriptor> {
 public:
  ANYMETAL_NS_PROPERTY(bool, retainedReferences, setRetainedReferences, true)
  ANYMETAL_NS_PROPERTY(CommandBufferErrorOption, errorOptions, setErrorOptions, 0)
  ANYMETAL_NS_OBJECT_PROPERTY(LogState, logState, setLogState)
};

class ANYMETAL_NS_API CommandQueueDescriptor : public NS::Copying<CommandQueueDescriptor> {
 public:
  ANYMETAL_NS_PROPERTY(NS::UInteger, maxCommandBufferCount, setMaxCommandBufferCount, 64)
  ANYMETAL_NS_OBJECT_PROPERTY(LogState, logState, setLogState)
};

class ANYMETAL_NS_API CommandBuffer : public NS::Referencing<CommandBuffer, detail::Labelled> {
 public:
  CommandQueue* commandQueue() const;
  bool retainedReferences() const;
  CommandBufferErrorOption errorOptions() const;

  ComputeCommandEncoder* computeCommandEncoder(DispatchType type = DispatchTypeSerial);
  ComputeCommandEncoder* computeCommandEncoder(const ComputePassDescriptor* descriptor);
  BlitCommandEncoder* blitCommandEncoder(const BlitPassDescriptor* descriptor = nullptr);
  RenderCommandEncoder* renderCommandEncoder(const RenderPassDescriptor* descriptor);
  ParallelRenderCommandEncoder* parallelRenderCommandEncoder(
      const RenderPassDescriptor* descriptor);
  /// When the command buffer has ended. Times are not waited for.
  void presentDrawable(const Drawable* drawable);
  void presentDrawableAtTime(const Drawable* drawable, CFTimeInterval /*time*/) {
    presentDrawable(drawable);
  }
  void presentDrawableAfterMinimumDuration(const Drawable* drawable, CFTimeInterval /*duration*/) {
    presentDrawable(drawable);
  }
  void encodeWait(const Event* event, std::uint64_t value);
  void encodeSignalEvent(const Event* event, std::uint64_t value);
  void useResidencySet(const ResidencySet* set) { useResidencySets(&set, 1); }
  void useResidencySets(const ResidencySet* const sets[], NS::UInteger count);
  void pushDebugGroup(const NS::String* /*name*/) {}
  void popDebugGroup() {}

  /// A command buffer is scheduled once it is committed and no event holds it back.
  void addScheduledHandler(const HandlerFunction& handler);
  void addCompletedHandler(const HandlerFunction& handler);
#ifdef __BLOCKS__
  void addScheduledHandler(void (^block)(CommandBuffer*)) {
    addScheduledHandler(detail::hold(block));
  }
  void addCompletedHandler(void (^block)(CommandBuffer*)) {
    addCompletedHandler(detail::hold(block));
  }
#endif

  void enqueue();
  void commit();
  void waitUntilScheduled();
  void waitUntilCompleted();

  CommandBufferStatus status() const;
  NS::Error* error() const;
  /// The faults and warnings of its kernels; null until it has ended.
  LogContainer* logs() const;

  /// Seconds on a steady clock; 0 until the command buffer has ended.
  CFTimeInterval GPUStartTime() const;
  CFTimeInterval GPUEndTime() const;
  CFTimeInterval kernelStartTime() const { return GPUStartTime(); }
  CFTimeInterval kernelEndTime() const { return GPUEndTime(); }
};

/// Every command buffer keeps its memory alive, even one made with unretained references.
class ANYMETAL_NS_API CommandQueue : public NS::Referencing<CommandQueue, detail::Labelled> {
 public:
  CommandBuffer* commandBuffer(const CommandBufferDescriptor* descriptor = nullptr);
  CommandBuffer* commandBufferWithUnretainedReferences();
  void insertDebugCaptureBoundary() {}

  void addResidencySet(const ResidencySet* set) { addResidencySets(&set, 1); }
  void addResidencySets(const ResidencySet* const sets[], NS::UInteger count);
  void removeResidencySet(const ResidencySet* set) { removeResidencySets(&set, 1); }
  void removeResidencySets(const ResidencySet* const sets[], NS::UInteger count);
};

}  // namespace MTL
