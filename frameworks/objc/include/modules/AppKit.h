@import QuartzCore;
#include <AppKit/AppKit.h>
