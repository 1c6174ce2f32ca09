#pragma once

// The tile language: describe a kernel's work on tiles, get MSL. See docs/tile-language.md.

#include "anymetal/error.h"
#include "anymetal/tile/builder.h"
#include "anymetal/tile/delta_rule.h"
#include "anymetal/tile/inspect.h"
#include "anymetal/tile/program.h"
#include "anymetal/tile/tensor.h"
#include "anymetal/tile/tune.h"
#include "anymetal/tile/value.h"
