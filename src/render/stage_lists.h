#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "render/pipeline.h"
#include "render/target.h"

/// \file
/// The statements that move a function's inputs and outputs, for the macros of a driver.

namespace anymetal::render {

/// The widest unsigned type, up to `uint`, whose size divides this.
std::string_view unit_of(std::size_t bytes);

std::string vertex_inputs(const Pipeline& pipeline);
std::string vertex_outputs(const Pipeline& pipeline);
std::string fragment_inputs(const Pipeline& pipeline, const Target& target);
std::string fragment_outputs(const Pipeline& pipeline, const Target& target);

/// An expression: whether a clip distance of the sample is negative.
std::string clip_test(const Pipeline& pipeline);

}  // namespace anymetal::render
