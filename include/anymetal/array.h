#pragma once

#include "anymetal/anymetal.h"
#include "anymetal/array/array.h"
#include "anymetal/array/batch.h"
#include "anymetal/array/functions.h"
#include "anymetal/array/operator.h"
