#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/export.h"

namespace anymetal {

/// What one source line of one kernel has cost. An access is one by all active lanes of a SIMD
/// group, as the source has it: nothing is optimised away.
struct LineCost {
  std::string kernel;
  std::string file;
  std::uint32_t line = 0;
  std::string text;

  std::uint64_t executions = 0;  ///< By SIMD groups. 0 if nothing reached the line.
  std::uint64_t lanes = 0;       ///< The active ones, summed over the executions.
  std::uint64_t device_accesses = 0;
  std::uint64_t device_bytes = 0;
  std::uint64_t cache_lines = 0;  ///< Of 128 bytes, summed over the accesses to buffers.
  std::uint64_t threadgroup_accesses = 0;
  std::uint64_t threadgroup_bytes = 0;
  std::uint64_t bank_conflicts = 0;  ///< Needless passes over 32 banks of 4 bytes.

  /// A figure to rank lines by, not a time: each execution and each trip to memory counts once.
  std::uint64_t cost() const {
    return executions + cache_lines + threadgroup_accesses + bank_conflicts;
  }
};

/// Counts the dispatches that any thread encodes for a `sanitize` device, and that run, between its
/// construction and `stop` or its destruction.
class ANYMETAL_API LineProfile {
 public:
  LineProfile();
  LineProfile(const LineProfile&) = delete;
  LineProfile& operator=(const LineProfile&) = delete;
  ~LineProfile();

  void stop();

  /// Every line that has code, of each kernel that ran, sorted by kernel, file and line.
  std::vector<LineCost> lines() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Sorts the lines, and adds up those that are the same line of the same kernel.
ANYMETAL_API std::vector<LineCost> merge_lines(std::span<const LineCost> lines);

/// Line coverage as an lcov tracefile. A line's count is of the threads that ran it, in all
/// kernels.
ANYMETAL_API std::string to_lcov(std::span<const LineCost> lines);

/// A table of the lines that cost most.
ANYMETAL_API std::string line_table(std::span<const LineCost> lines, std::size_t most = 20);

/// An array of objects with the fields of LineCost, and `cost`.
ANYMETAL_API std::string to_json(std::span<const LineCost> lines);

/// The reverse. Throws Error for any other text.
ANYMETAL_API std::vector<LineCost> lines_from_json(std::string_view text);

}  // namespace anymetal
