#pragma once

#include <cstdint>
#include <vector>

#include "nn/kernels.h"

namespace anymetal::nn {

/// The size of a quantised weight.
constexpr int bits_of(Format format) {
  return format == Format::Int2 ? 2 : format == Format::Int4 || format == Format::Mxfp4 ? 4 : 8;
}

/// The settings of weights.metal, after `others`.
std::vector<Setting> settings_of(const Weights& weights, std::vector<Setting> others);

/// The arguments `codes`, `scales` and `biases`, after `others`.
std::vector<Argument> arguments_of(const Weights& weights, std::vector<Argument> others);

}  // namespace anymetal::nn
