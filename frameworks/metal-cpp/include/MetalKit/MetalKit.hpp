#pragma once

// A view that no screen shows, and a loader of PNG files.

#include "AppKit/AppKit.hpp"
#include "MetalKit/detail/texture_loader.hpp"
#include "MetalKit/detail/view.hpp"
