#pragma once

#include <array>
#include <map>
#include <mutex>

#include "anymetal/render_state.h"
#include "backend/apple/metal.h"

namespace anymetal::backend::apple {

/// The objects that Metal has for what is a plain value to us. Each is made once, and kept.
class States {
 public:
  explicit States(NS::SharedPtr<MTL::Device> gpu) : gpu_(std::move(gpu)) {}

  /// Throws LimitError if Metal has room for no more samplers.
  std::uint64_t id_of(const Sampler& sampler);

  /// Null if none has that id.
  MTL::SamplerState* sampler(std::uint64_t id) const;

  /// The reference values are no part of it.
  MTL::DepthStencilState* state_for(const DepthStencil& tests);

 private:
  using Face = std::array<int, 6>;

  NS::SharedPtr<MTL::Device> gpu_;
  mutable std::mutex mutex_;
  std::map<std::uint64_t, std::uint64_t> ids_;  ///< Metal's, by `Sampler::id`.
  std::map<std::uint64_t, NS::SharedPtr<MTL::SamplerState>> samplers_;
  std::map<std::tuple<Compare, bool, Face, Face>, NS::SharedPtr<MTL::DepthStencilState>> tests_;
};

}  // namespace anymetal::backend::apple
