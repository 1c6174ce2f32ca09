@import MetalPerformanceShaders;
#include <MetalPerformanceShadersGraph/MetalPerformanceShadersGraph.h>
