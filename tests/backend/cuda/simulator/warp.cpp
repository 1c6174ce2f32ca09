// Shuffles, votes and reductions. Lanes may meet at different copies of one of these, so each
// lane's operands are those of its own instruction.

#include "statement.h"

namespace anymetal::simulator {
namespace {

constexpr Bits kFromAbsentLane = 0xffffffff;

Bits operand(const Thread& thread, std::size_t index) {
  return thread.get(thread.current()[index]);
}

void give_all(Warp& warp, std::uint32_t lanes, Bits value) {
  for_each_lane(lanes, [&](unsigned lane) {
    const Thread& thread = warp.threads[lane];
    thread.set(thread.current()[0], value);
  });
}

enum Shuffle : std::uint8_t { kUp, kDown, kButterfly, kIndex };

// A source outside the lane's segment is the lane itself.
int source_lane(std::uint8_t kind, int lane, Bits selector, Bits bounds) {
  const int offset = static_cast<int>(selector % kLanes);
  const int segment = static_cast<int>(bounds >> 8 & (kLanes - 1));
  const int limit = (lane & segment) | (static_cast<int>(bounds % kLanes) & ~segment);
  const int source = kind == kUp          ? lane - offset
                     : kind == kDown      ? lane + offset
                     : kind == kButterfly ? lane ^ offset
                                          : (lane & segment) | (offset & ~segment);
  return (kind == kUp ? source >= limit : source <= limit) ? source : lane;
}

void shuffle(Warp& warp, std::uint32_t lanes, const Instruction& in) {
  std::array<Bits, kLanes> values;
  values.fill(kFromAbsentLane);
  for_each_lane(lanes, [&](unsigned lane) { values[lane] = operand(warp.threads[lane], 1); });
  for_each_lane(lanes, [&](unsigned lane) {
    const Thread& thread = warp.threads[lane];
    thread.set(thread.current()[0],
               values[source_lane(in.mode, lane, operand(thread, 2), operand(thread, 3))]);
  });
}

void vote(Warp& warp, std::uint32_t lanes, const Instruction& in) {
  Bits ballot = 0;
  for_each_lane(lanes,
                [&](unsigned lane) { ballot |= (operand(warp.threads[lane], 1) & 1) << lane; });
  const std::array<Bits, 4> results = {ballot == lanes, ballot != 0, ballot == 0 || ballot == lanes,
                                       ballot};
  give_all(warp, lanes, results[in.mode]);
}

void reduce(Warp& warp, std::uint32_t lanes, const Instruction& in) {
  Bits total = operand(warp.threads[std::countr_zero(lanes)], 1);
  for_each_lane(lanes & (lanes - 1), [&](unsigned lane) {
    total =
        combine(static_cast<Combination>(in.mode), in.type, total, operand(warp.threads[lane], 1));
  });
  give_all(warp, lanes, total);
}

// The last lane, since nothing may count on the first.
void elect(Warp& warp, std::uint32_t lanes, const Instruction& /*in*/) {
  const unsigned leader = std::bit_width(lanes) - 1;
  for_each_lane(lanes, [&](unsigned lane) {
    const Thread& thread = warp.threads[lane];
    thread.set(thread.current()[0], leader);
    thread.set(thread.current()[1], lane == leader);
  });
}

void decode_kind(Statement& s, Statement::Names kinds, Meeting meeting, std::size_t operands) {
  if (const auto kind = s.take_one_of(kinds); kind && s.take("sync")) {
    s.instruction.mode = *kind;
    s.meets_members(meeting, operands);
  }
}

}  // namespace

void decode_warp(Statement& s) {
  if (s.name == "shfl") {
    decode_kind(s, {"up", "down", "bfly", "idx"}, shuffle, 5);
  } else if (s.name == "vote") {
    decode_kind(s, {"all", "any", "uni", "ballot"}, vote, 3);
  } else if (s.name == "redux" && !s.instruction.type.is_float()) {
    decode_kind(s, {"add", "min", "max", "and", "or", "xor"}, reduce, 3);
  } else if (s.name == "elect" && s.take("sync")) {
    s.meets_members(elect, 3);
  }
}

}  // namespace anymetal::simulator
