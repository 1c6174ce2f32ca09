#pragma once

#include "backend/apple/arguments.h"
#include "backend/backend.h"

namespace anymetal::backend::apple {

/// A command queue, on which each submission is one command buffer.
std::unique_ptr<Stream> make_stream(MTL::Device& device, Objects objects);

}  // namespace anymetal::backend::apple
