#pragma once

#include <functional>
#include <memory>

#include "runtime/rendering/bound_pass.h"
#include "runtime/rendering/encoder.h"

/// \file
/// The arenas of a pass are sized on the host. So one whose draws are in the device's memory is
/// lowered only when the work before it has ended.

namespace anymetal::runtime {

bool is_late(const BoundPass& pass);

/// Encodes copies of what the host will have to read, and returns the `make_plan` of a Step.
std::function<std::shared_ptr<PlanState>()> defer(BoundPass pass, const PassEncoder& encoder);

}  // namespace anymetal::runtime
