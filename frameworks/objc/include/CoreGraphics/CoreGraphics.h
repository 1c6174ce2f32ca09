#pragma once

// Programs link CoreGraphics so that a Mac gives them its default device.
#include <CoreGraphics/CGColorSpace.h>
#include <CoreGraphics/CGGeometry.h>
