#pragma once

#include "backend/apple/memory.h"
#include "backend/backend.h"

namespace anymetal::backend::apple {

/// A command queue, on which each submission is one command buffer.
std::unique_ptr<Stream> make_stream(MTL::Device& device,
                                    std::shared_ptr<const Residents> residents);

}  // namespace anymetal::backend::apple
