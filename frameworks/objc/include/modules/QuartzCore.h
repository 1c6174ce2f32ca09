@import Metal;
#include <QuartzCore/QuartzCore.h>
