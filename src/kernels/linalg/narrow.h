#pragma once

#include "kernels/linalg/factorizations.h"
#include "kernels/linalg/linalg.h"

/// \file
/// Factorisations of matrices with few columns on vector lanes. Each encodes its operation if that
/// is the faster way, and says whether it has.

namespace anymetal::kernels::linalg {

bool factor_narrow(const Encoder& encoder, const Lu& lu);
bool factor_narrow(const Encoder& encoder, const Qr& qr);

}  // namespace anymetal::kernels::linalg
