#pragma once

#include <memory>

#include "anymetal/device.h"
#include "runtime/submission/recording.h"

namespace anymetal::runtime {

/// Puts the renderer's own commands into a recording.
class PassEncoder {
 public:
  /// Passes run one after another, so those of one recording share these.
  enum class Scratch { Tiles, Vertices, Corners, Shapes, Surfaces, Edges, Masks };

  PassEncoder(Device device, Recording& recording)
      : device(std::move(device)), recording(recording) {}

  /// With unspecified contents.
  Buffer scratch(Scratch kind, std::size_t length) const;

  void dispatch(const std::shared_ptr<KernelState>& kernel, const Size& groups,
                const Size& threadgroup, Arguments arguments) const;
  void clear(const Buffer& buffer) const;
  void barrier() const { recording.needs_barrier = true; }

  const Device device;
  Recording& recording;
};

}  // namespace anymetal::runtime
