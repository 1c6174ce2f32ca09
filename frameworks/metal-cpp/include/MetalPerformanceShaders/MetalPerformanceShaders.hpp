// The matrix and array classes of Metal Performance Shaders. What makes a Mac stop the program
// throws std::invalid_argument.
#pragma once

#include "MetalPerformanceShaders/detail/core.hpp"
#include "MetalPerformanceShaders/detail/matrix.hpp"
#include "MetalPerformanceShaders/detail/matrix_kernels.hpp"
#include "MetalPerformanceShaders/detail/ndarray.hpp"
#include "MetalPerformanceShaders/detail/random.hpp"
