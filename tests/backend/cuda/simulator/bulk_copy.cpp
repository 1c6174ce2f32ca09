// The copy engine and its mbarriers, for one arrival in a phase. A box is spoilt at once, and lands
// at the first wait for it, which no thread may begin before the box is asked for.

#include <algorithm>
#include <cstring>
#include <utility>

#include "fault.h"
#include "statement.h"
#include "tensor_map.h"

namespace anymetal::simulator {
namespace {

constexpr std::uint32_t kLineChunks = 8;
constexpr std::uint32_t kLineBytes = kLineChunks * sizeof(Chunk);

Arrival& arrival_at(const Thread& thread, const Operand& operand) {
  const auto found = thread.block->arrivals.find(thread.get(operand));
  if (found == thread.block->arrivals.end()) {
    fail(Status::LaunchFailed, "there is no mbarrier at {}", thread.get(operand));
  }
  return found->second;
}

void create(Thread& thread, const Instruction& in) {
  poison({locate(thread, Space::Shared, thread.get(in[0]), sizeof(Bits), Access::Write),
          sizeof(Bits)});
  if (thread.get(in[1]) != 1 || !thread.block->arrivals.try_emplace(thread.get(in[0])).second) {
    fail(Status::LaunchFailed, "an mbarrier is made twice, or for several arrivals");
  }
}

void destroy(Thread& thread, const Instruction& in) {
  if (arrival_at(thread, in[0]).expected_bytes) {
    fail(Status::LaunchFailed, "an mbarrier ends with copies on their way");
  }
  thread.block->arrivals.erase(thread.get(in[0]));
}

void expect(Thread& thread, const Instruction& in) {
  if (std::exchange(arrival_at(thread, in[1]).expected_bytes, thread.get(in[2]))) {
    fail(Status::LaunchFailed,
         "an mbarrier's phase begins before any thread has seen the last end");
  }
}

// The operands are the destination, the map, the column, the row and the mbarrier.
void start(Thread& thread, const Instruction& in) {
  TensorMap map{};
  std::memcpy(&map, locate(thread, Space::Generic, thread.get(in[1]), 64, Access::Read),
              sizeof map);
  const std::uint32_t first = thread.get(in[0]);
  const std::uint32_t left = thread.get(in[2]);
  const std::uint32_t top = thread.get(in[3]);
  if (first % (kLineChunks * kLineBytes) != 0) {
    fail(Status::MisalignedAddress, "a swizzled box at {} is misaligned", first);
  }
  for (std::uint32_t line = 0; line < map.box_rows; ++line) {
    for (std::uint32_t chunk = 0; chunk < kLineChunks; ++chunk) {
      Copy& copy = arrival_at(thread, in[4]).copies.emplace_back();
      copy.address = first + line * kLineBytes + (chunk ^ line % kLineChunks) * sizeof(Chunk);
      const Bits column = left + chunk * sizeof(Chunk) / 2;
      if (column < map.extents[0] && top + line < map.extents[1]) {
        const Bits source = map.address + (top + line) * map.row_bytes + 2 * column;
        std::memcpy(copy.bytes.data(),
                    locate(thread, Space::Global, source, sizeof(Chunk), Access::Read),
                    sizeof(Chunk));
      }
      poison({locate(thread, Space::Shared, copy.address, sizeof(Chunk), Access::Write),
              sizeof(Chunk)});
    }
  }
}

void wait(Thread& thread, const Instruction& in) {
  Arrival& arrival = arrival_at(thread, in[1]);
  if (arrival.phase % 2 == thread.get(in[2])) {
    if (std::exchange(arrival.expected_bytes, {}) != arrival.copies.size() * sizeof(Chunk)) {
      fail(Status::LaunchFailed, "an mbarrier waits for other bytes than are on their way");
    }
    for (const Copy& copy : std::exchange(arrival.copies, {})) {
      std::memcpy(thread.block->shared.data() + copy.address, copy.bytes.data(), sizeof(Chunk));
      thread.block->writes[copy.address / sizeof(Chunk)] = {};
    }
    ++arrival.phase;
  }
  thread.set(in[0], 1);
}

}  // namespace

void decode_bulk_copy(Statement& s) {
  if (s.name == "cp" && s.take("bulk")) {
    const Statement::Names modifiers = {
        "async", "tensor", "2d", "shared::cluster", "global", "mbarrier::complete_tx::bytes"};
    if (std::ranges::all_of(modifiers, [&](std::string_view one) { return s.take(one); })) {
      s.runs(start, 5);
    }
  } else if (s.name == "mbarrier" && s.take_space() == Space::Shared) {
    if (s.take("init")) {
      s.runs(create, 2);
    } else if (s.take("inval")) {
      s.runs(destroy, 1);
    } else if (s.take("arrive") && s.take("expect_tx")) {
      s.runs(expect, 3);
    } else if (s.take("try_wait") && s.take("parity")) {
      s.runs(wait, 3);
    }
  }
}

}  // namespace anymetal::simulator
