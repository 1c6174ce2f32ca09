@import Metal;
#include <MetalPerformanceShaders/MetalPerformanceShaders.h>
