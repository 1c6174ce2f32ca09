// The names of matrices that a kernel shares with its host.
#pragma once

#include <simd/simd.h>
