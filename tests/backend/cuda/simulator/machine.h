#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "program.h"

/// \file
/// The state of a running block.

namespace anymetal::simulator {

inline constexpr unsigned kLanes = 32;
inline constexpr std::uint32_t kAllLanes = 0xffffffff;

/// What a register holds before it is written. Floats of every width read it as NaN.
inline constexpr Bits kUnwritten = 0x7ff5'7ff5'7ff5'7ff5;

/// The unit in which asynchronous operations move shared memory.
using Chunk = std::array<std::byte, 16>;

/// Asynchronous operations in flight, which complete a group at a time, oldest first.
template <typename Operation>
struct Groups {
  Operation& start() { return pending.emplace_back(committed, Operation{}).second; }
  void commit() { ++committed; }

  /// Completes all committed groups but the newest `kept`.
  void wait(std::size_t kept, const auto& complete) {
    for (; !pending.empty() && pending.front().first + kept < committed; pending.pop_front()) {
      complete(pending.front().second);
    }
  }

  std::deque<std::pair<std::size_t, Operation>> pending;
  std::size_t committed = 0;
};

/// A `cp.async`.
struct Copy {
  std::uint32_t address;
  std::uint32_t size;
  Chunk bytes;
};

/// An `mbarrier`.
struct Arrival {
  std::uint32_t phase = 0;
  std::optional<std::size_t> expected_bytes;
  std::vector<Copy> copies;
};

/// One warp's part of a `wgmma`.
struct Product {
  std::uint32_t serial;
  std::uint32_t line;
  std::vector<std::pair<std::uint32_t, Chunk>> inputs;  // Shared memory as it was at the start.
  std::vector<std::array<float, kLanes>> results;       // By register, then lane.
};

/// A call that has not returned, and the caller's frame.
struct Call {
  bool operator==(const Call&) const = default;

  const Instruction* instruction;
  Bits frame;
  std::size_t frame_end;
};

struct Block;

struct Thread {
  enum State : std::uint8_t { Running, Paused, Meeting, AtBarrier, Exited };

  Bits get(const Operand& operand) const { return registers[operand.slot] + operand.constant; }
  void set(const Operand& operand, Bits value) const { registers[operand.slot] = value; }

  /// The instruction that the thread is running or waiting in.
  const Instruction& current() const { return next[-1]; }

  Bits* registers = nullptr;
  const Instruction* next = nullptr;
  State state = Exited;
  Block* block = nullptr;
  std::span<std::byte> local;  // Up to the end of the running function's frame.
  std::span<std::byte> arguments;
  std::vector<Call> calls;
  Groups<Copy> copies;
  std::uint32_t polls = 0;
  bool has_waited = false;  // For the kernel before.
  std::uint64_t proxy_fenced_at = 0;
};

struct Warp {
  std::span<Thread, kLanes> threads;
  unsigned index = 0;
  unsigned barrier = 0;  // Where its threads are, if they are at one.
  Groups<Product> products;
  bool has_fenced_products = false;
  std::uint32_t product_count = 0;
  std::uint64_t product_digest = 0;  // Of which products it has started, and on what.
};

struct Barrier {
  unsigned arrived = 0;   // In warps.
  unsigned expected = 0;  // Zero for all that have not exited.
};

struct Block {
  /// The last ordinary write to a chunk of shared memory.
  struct Write {
    const Thread* thread = nullptr;
    std::uint64_t time = 0;
  };

  const Program& program;
  const Memory& memory;
  std::span<std::byte> parameters;
  std::vector<std::byte> shared;
  std::vector<Write> writes;  // Empty unless the program uses the async proxy.
  std::uint64_t time = 0;
  std::vector<Region> regions_seen;
  std::array<Barrier, 16> barriers;
  std::map<std::uint32_t, Arrival> arrivals;
};

enum class Access : std::uint8_t { Read, Write };

/// Where an access lands. Throws if it is out of range or not aligned to its size.
std::byte* locate(const Thread& thread, Space space, Bits address, std::size_t size, Access access);

/// The generic address of the start of a space.
Bits window_of(Space space);

template <typename Visit>
void for_each_lane(std::uint32_t lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) {
    visit(static_cast<unsigned>(std::countr_zero(lanes)));
  }
}

}  // namespace anymetal::simulator
