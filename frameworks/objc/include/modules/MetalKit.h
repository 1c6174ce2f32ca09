@import AppKit;
#include <MetalKit/MetalKit.h>
