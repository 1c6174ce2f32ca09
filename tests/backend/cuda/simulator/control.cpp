// Branches, exits and barriers.

#include "calls.h"
#include "fault.h"
#include "statement.h"

namespace anymetal::simulator {
namespace {

void jump(Thread& thread, const Operand& label) {
  thread.next = &thread.block->program.code[label.constant];
}

void jump_by_index(Thread& thread, const Instruction& in) {
  const std::size_t index = static_cast<std::uint32_t>(thread.get(in[0]));
  if (index + 1 >= in.operands.size()) {
    fail(Status::IllegalInstruction, "the table has no target {}", index);
  }
  jump(thread, in[index + 1]);
}

// A barrier counts whole warps. `mode` says whether this one waits; the scheduler releases it.
void arrive(Warp& warp, std::uint32_t lanes, const Instruction& in) {
  const Thread& first = warp.threads[std::countr_zero(lanes)];
  warp.barrier = first.get(in[0]);
  const std::uint32_t threads = in.operands.size() > 1 ? first.get(in[1]) : 0;
  if (warp.barrier >= first.block->barriers.size() || threads % kLanes != 0) {
    fail(Status::IllegalInstruction, "there is no barrier {} for {} threads", warp.barrier,
         threads);
  }
  Barrier& barrier = first.block->barriers[warp.barrier];
  if (barrier.arrived++ != 0 && barrier.expected != threads / kLanes) {
    fail(Status::IllegalInstruction, "warps disagree on how many threads barrier {} is for",
         warp.barrier);
  }
  barrier.expected = threads / kLanes;
  for_each_lane(lanes, [&](unsigned lane) {
    Thread& thread = warp.threads[lane];
    if (static_cast<std::uint32_t>(thread.get(thread.current()[0])) != warp.barrier) {
      fail(Status::IllegalInstruction, "the lanes of a warp name different barriers");
    }
    thread.state = in.mode != 0 ? Thread::AtBarrier : Thread::Running;
  });
}

void decode_barrier(Statement& s) {
  if (s.take("warp")) {
    s.take("sync");
    s.meets_members([](Warp&, std::uint32_t, const Instruction&) {}, 1);
  } else if (const auto waits = s.take_one_of({"arrive", "sync"})) {
    s.take("cta");
    s.instruction.mode = *waits;
    s.instruction.is_aligned = s.take("aligned") || s.name == "bar";
    s.meets(arrive, s.widths.size() == 1 && *waits != 0 ? 1 : 2);
  }
}

}  // namespace

void decode_control(Statement& s) {
  if (s.name == "bra") {
    s.take("uni");
    s.runs([](Thread& thread, const Instruction& in) { jump(thread, in[0]); }, 1);
  } else if (s.name == "brx" && s.take("idx") && s.widths.size() == 2) {
    s.runs(jump_by_index, s.instruction.operands.size());
  } else if (s.name == "ret") {
    s.take("uni");
    s.runs(leave_function, 0);
  } else if (s.name == "exit") {
    s.runs([](Thread& thread, const Instruction&) { thread.state = Thread::Exited; }, 0);
  } else if (s.name == "trap") {
    s.runs([](Thread&, const Instruction&) { fail(Status::LaunchFailed, "the kernel trapped"); },
           0);
  } else if (s.name == "griddepcontrol" && s.take("wait")) {
    s.runs([](Thread& thread, const Instruction&) { thread.has_waited = true; }, 0);
  } else if (s.name == "griddepcontrol" && s.take("launch_dependents")) {
    // Kernels never overlap here.
    s.runs([](Thread&, const Instruction&) {}, 0);
  } else if (s.name == "bar" || s.name == "barrier") {
    decode_barrier(s);
  }
}

}  // namespace anymetal::simulator
