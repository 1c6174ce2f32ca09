#pragma once

#include <llvm/IR/Function.h>

#include "backend/cuda/variant.h"

/// \file
/// A thread that moves one float leaves the memory idle: too few bytes are on their way, and blocks
/// end faster than they can be started. So one block takes several threadgroups in turn, and makes
/// the loads of them all first:
///
///     y[i] += x[i]        x0 = x[i], y0 = y[i], x1 = x[i + 256], y1 = y[i + 256], ...
///                         y[i] = y0 + x0, y[i + 256] = y1 + x1, ...
///
/// Nothing orders threads that neither wait nor meet, so no program can tell.

namespace anymetal::backend::cuda {

/// Returns how many threadgroups, at most, `LaunchHeader::merged` may then ask for.
unsigned merge_threadgroups(llvm::Function& kernel, const Promises& promises);

}  // namespace anymetal::backend::cuda
