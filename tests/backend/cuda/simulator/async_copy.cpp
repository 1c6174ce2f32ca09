// cp.async, at its slowest: the destination is spoilt at once, and the bytes land only at the wait
// that covers them.

#include <cstring>

#include "fault.h"
#include "statement.h"

namespace anymetal::simulator {
namespace {

// The operands are the destination, the source, the size and perhaps how much of it is read.
void start(Thread& thread, const Instruction& in) {
  Copy& copy = thread.copies.start();
  copy.address = thread.get(in[0]);
  copy.size = in[2].constant;
  const Bits source = thread.get(in[1]);
  const std::uint32_t read = thread.get(in.operands.back());
  if (read > copy.size) {
    fail(Status::IllegalInstruction, "a copy of {} bytes cannot read {}", copy.size, read);
  }
  if (source % copy.size != 0) {
    fail(Status::MisalignedAddress, "a copy of {} bytes from {:#x} is misaligned", copy.size,
         source);
  }
  if (read != 0) {
    locate(thread, Space::Global, source + read - 1, 1, Access::Read);
    std::memcpy(copy.bytes.data(), locate(thread, Space::Global, source, 1, Access::Read), read);
  }
  poison({locate(thread, Space::Shared, copy.address, copy.size, Access::Write), copy.size});
}

void wait(Thread& thread, std::size_t kept) {
  thread.copies.wait(kept, [&](const Copy& copy) {
    std::memcpy(locate(thread, Space::Shared, copy.address, copy.size, Access::Write),
                copy.bytes.data(), copy.size);
  });
}

void wait_for_all(Thread& thread, const Instruction& /*in*/) {
  thread.copies.commit();
  wait(thread, 0);
}

}  // namespace

void decode_copy(Statement& s) {
  if (s.name != "cp" || !s.take("async")) {
    return;
  }
  if (s.take("commit_group")) {
    s.runs([](Thread& thread, const Instruction&) { thread.copies.commit(); }, 0);
  } else if (s.take("wait_group")) {
    s.runs([](Thread& thread, const Instruction& in) { wait(thread, in[0].constant); }, 1);
  } else if (s.take("wait_all")) {
    s.runs(wait_for_all, 0);
  } else if (s.take("global") && s.take_space() == Space::Shared && s.widths.size() >= 3) {
    s.take_one_of({"L2::64B", "L2::128B", "L2::256B"});
    const Bits size = s.instruction[2].constant;
    if (size == 16 ? s.take_one_of({"ca", "cg"}).has_value()
                   : (size == 4 || size == 8) && s.take("ca")) {
      s.runs(start, s.widths.size() == 3 ? 3 : 4);
    }
  }
}

}  // namespace anymetal::simulator
