#pragma once

#include "kernels/gemm/gemm.h"
#include "kernels/gemm/gemm_programs.h"
#include "kernels/gemm/lanes_plan.h"

namespace anymetal::kernels {

/// Encodes one dispatch of gemm_lanes.metal or gemm_dots.metal. All three matrices have floats, and
/// `gemm.c` has a whole batch for each of the plan's splits.
void multiply_in_lanes(const Encoder& encoder, const Gemm& gemm, const Finish& finish,
                       const LanesPlan& plan);

}  // namespace anymetal::kernels
