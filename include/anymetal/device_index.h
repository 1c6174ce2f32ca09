#pragma once

#include "anymetal/device.h"

namespace anymetal {

/// The 1 of `Device::open("cuda:1")`, which CUDA and DLPack also call that GPU; 0 for other kinds.
/// A process uses one GPU: the first that it opens, which plain "cuda" names from then on.
ANYMETAL_API int index_of(const Device& device);

}  // namespace anymetal
