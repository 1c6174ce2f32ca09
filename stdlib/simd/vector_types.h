// The names of vectors that a kernel shares with its host.
#pragma once

#include <simd/simd.h>
