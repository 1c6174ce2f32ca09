#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "anymetal/signature.h"
#include "anymetal/tensor_file.h"

/// \file
/// A back end sees only the ids of textures and samplers. These give back what a launch file says
/// of them, and throw Error, with the reason, if it cannot say it.

namespace anymetal::runtime::capture {

struct SavedTexture {
  HostTensor texels;
  std::string_view format;
};

/// Gives bytes at an address of the device.
using Reader = std::function<std::string(std::uint64_t address, std::size_t length)>;

SavedTexture texture_of(std::uint64_t id, const Parameter& parameter, const Reader& read);

/// Such as "linear,repeat".
std::string sampler_of(std::uint64_t id, const Parameter& parameter, const Signature& signature);

}  // namespace anymetal::runtime::capture
