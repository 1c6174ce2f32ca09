#pragma once

// The least of AppKit that a windowed Metal program needs, with no screen and no events.

#include "AppKit/detail/application.hpp"
#include "AppKit/detail/menu.hpp"
#include "AppKit/detail/window.hpp"

// Programs pace their frames with semaphores, and rely on Apple's headers to bring them in.
#if __has_include(<dispatch/dispatch.h>)
#include <dispatch/dispatch.h>
#endif
