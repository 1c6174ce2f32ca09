#pragma once

#include <cstddef>
#include <functional>

namespace anymetal {

/// Calls `task` for each index below `count`, on as many threads as there are processors for, and
/// rethrows what one throws. The threads have ended when it returns.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& task);

}  // namespace anymetal
