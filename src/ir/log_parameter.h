#pragma once

#include <cstdint>

#include "anymetal/signature.h"

namespace anymetal::ir {

/// The index of the last parameter of a kernel that logs or asserts. Back ends treat it as any
/// other buffer; the runtime binds it, and users never see it.
inline constexpr std::uint32_t kLogBufferIndex = UINT32_MAX;

/// Whether the signature ends in that parameter.
inline bool has_log_buffer(const Signature& signature) {
  return !signature.parameters.empty() && signature.parameters.back().index == kLogBufferIndex;
}

/// The signature as the source declares it.
inline Signature without_log_buffer(Signature signature) {
  if (has_log_buffer(signature)) {
    signature.parameters.pop_back();
  }
  return signature;
}

}  // namespace anymetal::ir
