#pragma once

#include "backend/cpu/bundles.h"
#include "backend/cpu/emitter.h"

namespace anymetal::backend::cpu {

/// Emits all accesses of a bundle: as vector loads or stores with shuffles where the shape of the
/// address allows, and otherwise as gathers, scatters or a loop over the lanes.
void emit_bundle(Emitter& emitter, const Bundle& bundle);

}  // namespace anymetal::backend::cpu
