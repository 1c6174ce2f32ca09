#pragma once

// There are no colour spaces, so one is always null. Apple's metal-cpp needs the type.
typedef struct CGColorSpace* CGColorSpaceRef;  // NOLINT(modernize-use-using): this is C.
