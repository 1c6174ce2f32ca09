// MPSGraph: a graph is recorded, and each run computes it with anymetal's arrays.
#pragma once

#include "MetalPerformanceShadersGraph/detail/descriptors.hpp"
#include "MetalPerformanceShadersGraph/detail/execution.hpp"
#include "MetalPerformanceShadersGraph/detail/graph.hpp"
