#pragma once

#include <cstdint>
#include <span>

#include "anymetal/nn.h"

namespace anymetal::nn {

/// The widest head whose tiles fit in threadgroup memory.
inline constexpr int kMostHeadDim = 576;

/// Keys and values as pages.metal finds them.
struct Keys {
  Array keys;    ///< [sequences or pages, heads, tokens, dim], starting at a multiple of 16 bytes.
  Array values;  ///< Likewise, with any dim; or a view of the keys' first channels, if `is_latent`.
  bool is_latent = false;
  OptionalArray table;  ///< Each sequence's pages, if there are any.
  int first_sequence = 0;
  std::int64_t batch = 0;
  std::span<const int> lengths;  ///< One for each sequence, or one for all.

  std::int64_t page() const { return table ? keys.shape()[2] : 0; }
  std::int64_t stride() const { return table ? table->shape()[1] : keys.shape()[2]; }
};

/// Attention on keys that are known to be sound; checks the rest.
Array attend_to(const Array& q, const Keys& keys, const AttentionOptions& options);

}  // namespace anymetal::nn
