// Address spaces, and the instructions that load, store and update memory.

#include <algorithm>
#include <cstring>

#include "fault.h"
#include "statement.h"

namespace anymetal::simulator {
namespace {

// Each space that has addresses of its own appears in the generic one where no process has memory,
// yet within the 57 bits that a GPU's addresses have at most.
constexpr Bits kWindows = Bits{0x15a} << 48;

// A thread that may be waiting for another gives way after this many looks at memory.
constexpr std::uint32_t kPollsPerTurn = 4;

std::byte* within(std::span<std::byte> bytes, std::size_t first, std::uint32_t address,
                  std::size_t size, const char* space) {
  if (address < first || address + size > bytes.size()) {
    fail(Status::IllegalAddress, "{} bytes at {} lie outside {} memory, which is [{}, {})", size,
         address, space, first, bytes.size());
  }
  return bytes.data() + address;
}

const Region& region_of(Block& block, Bits address, std::size_t size) {
  for (const Region& region : block.regions_seen) {
    if (region.holds(address, size)) {
      return region;
    }
  }
  const Region* region = block.memory.find(address, size);
  if (region == nullptr) {
    fail(Status::IllegalAddress, "{} bytes at {:#x} lie outside every allocation", size, address);
  }
  refuse_if_replaced(*region);
  return block.regions_seen.emplace_back(*region);
}

template <typename Element>
void load(Thread& thread, const Instruction& in) {
  const std::size_t count = in.operands.size() - 1;
  const std::byte* bytes =
      locate(thread, in.space, thread.get(in[count]), count * sizeof(Element), Access::Read);
  for (std::size_t i = 0; i < count; ++i) {
    Element value;
    std::memcpy(&value, bytes + i * sizeof value, sizeof value);
    thread.set(in[i], in.type.kind == Type::Signed ? in.type.extend(value) : value);
  }
}

template <typename Element>
void store(Thread& thread, const Instruction& in) {
  const std::size_t count = in.operands.size() - 1;
  std::byte* bytes =
      locate(thread, in.space, thread.get(in[0]), count * sizeof(Element), Access::Write);
  for (std::size_t i = 0; i < count; ++i) {
    const auto value = static_cast<Element>(thread.get(in[i + 1]));
    std::memcpy(bytes + i * sizeof value, &value, sizeof value);
  }
}

template <Step kStep>
void polling(Thread& thread, const Instruction& in) {
  kStep(thread, in);
  if (++thread.polls % kPollsPerTurn == 0) {
    thread.state = Thread::Paused;
  }
}

// The modes that follow those of Combination.
enum Update : std::uint8_t { kExchange = 6, kCompareAndSwap };

Bits float_sum(const Instruction& in, Bits a, Bits b) {
  if (in.flushes) {
    return flush(in.type, bits_of(as_float(flush(in.type, a)) + as_float(flush(in.type, b))));
  }
  return encode(in.type, decode(in.type, a) + decode(in.type, b));
}

Bits updated(const Thread& thread, const Instruction& in, Bits old) {
  const Bits value = thread.get(in[2]);
  if (in.mode == kCompareAndSwap) {
    return old == in.type.truncate(value) ? thread.get(in[3]) : old;
  }
  if (in.mode == kExchange) {
    return value;
  }
  return in.type.is_float() ? float_sum(in, old, value)
                            : combine(static_cast<Combination>(in.mode), in.type, old, value);
}

void update(Thread& thread, const Instruction& in) {
  std::byte* bytes = locate(thread, in.space, thread.get(in[1]), in.type.bytes(), Access::Write);
  Bits old = 0;
  std::memcpy(&old, bytes, in.type.bytes());
  const Bits value = updated(thread, in, old);
  std::memcpy(bytes, &value, in.type.bytes());
  thread.set(in[0], old);
}

void to_generic(Thread& thread, const Instruction& in) {
  const Bits window = window_of(in.space);
  thread.set(in[0], window + (thread.get(in[1]) & low_bits(window != 0 ? 32 : 64)));
}

void from_generic(Thread& thread, const Instruction& in) {
  thread.set(in[0], thread.get(in[1]) - window_of(in.space));
}

// One thread runs at a time, so memory is sequentially consistent whatever is asked for.
bool take_ordering(Statement& s) {
  s.take_one_of({"cta", "cluster", "gpu", "gl", "sys"});
  return s.take_one_of({"volatile", "relaxed", "acquire", "release", "acq_rel", "sc"}).has_value();
}

template <typename Element>
Step transfer(bool is_load, bool is_ordered) {
  return !is_load ? store<Element> : is_ordered ? polling<load<Element>> : load<Element>;
}

void decode_transfer(Statement& s) {
  constexpr std::array kBySize = {transfer<std::uint8_t>, transfer<std::uint16_t>,
                                  transfer<std::uint32_t>, transfer<std::uint64_t>};
  s.instruction.space = s.take_space();
  s.take("nc");
  s.take_one_of({"ca", "cg", "cs"});
  const auto vector = s.take_one_of({"v2", "v4"});
  const bool is_ordered = take_ordering(s);
  if (const unsigned size = s.instruction.type.bytes(); size != 0 && s.types.size() == 1) {
    s.runs(kBySize[std::countr_zero(size)](s.name == "ld", is_ordered),
           1 + (vector ? 2 << *vector : 1));
  }
}

void decode_update(Statement& s) {
  Instruction& in = s.instruction;
  in.space = s.take_space();
  in.flushes = !s.take("noftz") && in.space != Space::Shared;
  take_ordering(s);
  if (s.name == "red") {
    in.operands.insert(in.operands.begin(), {.slot = kSink});
  }
  const auto kind = s.take_one_of({"add", "min", "max", "and", "or", "xor", "exch", "cas"});
  if (kind && in.type.count == 1) {
    in.mode = *kind;
    s.runs(polling<update>, in.mode == kCompareAndSwap ? 4 : 3);
  }
}

}  // namespace

Bits window_of(Space space) {
  return space >= Space::Shared ? kWindows | static_cast<Bits>(space) << 32 : 0;
}

std::byte* locate(const Thread& thread, Space space, Bits address, std::size_t size,
                  Access access) {
  if ((address & (size - 1)) != 0) {
    fail(Status::MisalignedAddress, "an access of {} bytes at {:#x} is misaligned", size, address);
  }
  if (space == Space::Generic && address >= kWindows) {
    for (const Space windowed : {Space::Shared, Space::Local, Space::Parameter}) {
      space = address >> 32 == window_of(windowed) >> 32 ? windowed : space;
    }
  }
  Block& block = *thread.block;
  if (space == Space::Shared) {
    std::byte* bytes = within(block.shared, kSharedStart, address, size, "shared");
    if (access == Access::Write && !block.writes.empty()) {
      block.writes[static_cast<std::uint32_t>(address) / sizeof(Chunk)] = {&thread, ++block.time};
    }
    return bytes;
  }
  if (space == Space::Local) {
    return within(thread.local, 0, address, size, "local");
  }
  if (space == Space::Argument) {
    return within(thread.arguments, 0, address, size, "argument");
  }
  if (space != Space::Parameter && !thread.has_waited) {
    fail(Status::LaunchFailed, "{:#x} is accessed before the wait for the earlier kernel", address);
  }
  const bool is_constant =
      space == Space::Parameter || region_of(block, address, size).is_read_only();
  if (is_constant && access == Access::Write) {
    fail(Status::IllegalAddress, "the memory at {:#x} is read-only", address);
  }
  return space == Space::Parameter ? within(block.parameters, 0, address, size, "parameter")
                                   : reinterpret_cast<std::byte*>(address);
}

void decode_access(Statement& s) {
  if (s.name == "ld" || s.name == "st") {
    decode_transfer(s);
  } else if (s.name == "atom" || s.name == "red") {
    decode_update(s);
  } else if (s.name == "cvta") {
    s.instruction.space = s.take_space();
    s.runs(s.take("to") ? from_generic : to_generic, 2);
  } else if (s.name == "fence" && s.take("proxy")) {
    if (s.take("async")) {
      s.take_space();
      s.runs(
          [](Thread& thread, const Instruction&) { thread.proxy_fenced_at = ++thread.block->time; },
          0);
    }
  } else if (s.name == "fence" || s.name == "membar") {
    take_ordering(s);
    s.runs([](Thread&, const Instruction&) {}, 0);
  }
}

}  // namespace anymetal::simulator
