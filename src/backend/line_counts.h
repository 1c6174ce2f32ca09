#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <utility>

#include "anymetal/line_profile.h"

/// \file
/// Takes costs by line from the device that counts them to whoever in the process wants them.

namespace anymetal::backend::line_counts {

/// The counts of a LineCost, with their names.
inline constexpr auto kCounts = std::to_array<std::pair<const char*, std::uint64_t LineCost::*>>({
    {"executions", &LineCost::executions},
    {"lanes", &LineCost::lanes},
    {"device_accesses", &LineCost::device_accesses},
    {"device_bytes", &LineCost::device_bytes},
    {"cache_lines", &LineCost::cache_lines},
    {"threadgroup_accesses", &LineCost::threadgroup_accesses},
    {"threadgroup_bytes", &LineCost::threadgroup_bytes},
    {"bank_conflicts", &LineCost::bank_conflicts},
});

inline void add(LineCost& total, const LineCost& part) {
  for (const auto& [name, count] : kCounts) {
    total.*count += part.*count;
  }
}

using Listener = std::function<void(std::span<const LineCost>)>;

/// Calls the listener after each counted dispatch, one call at a time, until the result is dropped.
[[nodiscard]] std::shared_ptr<void> listen(Listener listener);

bool is_wanted();

void publish(std::span<const LineCost> lines);

}  // namespace anymetal::backend::line_counts
