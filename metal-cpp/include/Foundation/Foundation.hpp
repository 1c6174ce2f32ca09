#pragma once

// anymetal's stand-in for the part of metal-cpp's Foundation that compute programs use. These
// headers need only C++17.

// Programs rely on Apple's headers to bring these in.
#include <cassert>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <optional>

#include "Foundation/detail/collections.hpp"
#include "Foundation/detail/error.hpp"
#include "Foundation/detail/files.hpp"
#include "Foundation/detail/object.hpp"
#include "Foundation/detail/shared_ptr.hpp"
#include "Foundation/detail/string.hpp"
