#include "scheduler.h"

#include <algorithm>
#include <random>
#include <ranges>

#include "calls.h"
#include "fault.h"
#include "machine.h"

namespace anymetal::simulator {
namespace {

// The hardware gives out shared memory in such pieces, and checks accesses against those.
constexpr std::size_t kSharedGranule = 128;
constexpr unsigned kWarpsPerGroup = 4;

void run_alone(Thread& thread) {
  const Bits* registers = thread.registers;
  while (thread.state == Thread::Running) {
    const Instruction& in = *thread.next++;
    if (((registers[in.guard] & 1) != 0) != in.is_guard_negated) {
      in.step(thread, in);
    }
  }
}

std::uint32_t lanes_in(const Warp& warp, Thread::State state) {
  std::uint32_t lanes = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    lanes |= static_cast<std::uint32_t>(warp.threads[lane].state == state) << lane;
  }
  return lanes;
}

std::uint32_t members_for(const Thread& thread) { return thread.get(thread.current().members); }

// An aligned instruction is another one for each way to call its function: ptxas may inline it.
bool can_meet(const Thread& a, const Thread& b) {
  const Instruction& first = a.current();
  const Instruction& second = b.current();
  return b.state == Thread::Meeting && members_for(a) == members_for(b) &&
         (first.is_aligned || second.is_aligned
              ? &first == &second && a.calls == b.calls
              : first.meeting == second.meeting && first.mode == second.mode);
}

// Such as "line 40: trap;, called from line 12".
std::string whereabouts(const Program& program, const Thread& thread) {
  std::string text = quote(program, thread.current().line);
  for (const Call& call : std::views::reverse(thread.calls)) {
    text += fmt::format(", called from line {}", call.instruction->line);
  }
  return text;
}

class Scheduler {
 public:
  Scheduler(const Program& program, const Memory& memory, Launch& launch)
      : count_(launch.threads[0] * launch.threads[1] * launch.threads[2]),
        block_{.program = program, .memory = memory, .parameters = launch.parameters},
        registers_(count_ * program.registers, kUnwritten),
        local_(count_ * program.local_bytes),
        arguments_(count_ * program.argument_bytes),
        threads_(align_up(count_, kLanes)),
        random_(count_) {
    block_.shared.resize(align_up(
        kSharedStart + program.static_shared_bytes + launch.dynamic_shared_bytes, kSharedGranule));
    for (std::size_t i = 0; i < count_; ++i) {
      Thread& thread = threads_[i];
      thread.block = &block_;
      thread.registers = &registers_[i * program.registers];
      thread.local = std::span(local_).subspan(i * program.local_bytes, program.local_bytes);
      thread.arguments =
          std::span(arguments_).subspan(i * program.argument_bytes, program.argument_bytes);
      thread.registers[kZero] = 0;
      thread.registers[kLane] = i % kLanes;
      for (std::size_t axis = 0, rest = i; axis < 3; rest /= launch.threads[axis++]) {
        thread.registers[kThreadId + axis] = rest % launch.threads[axis];
        thread.registers[kBlockSize + axis] = launch.threads[axis];
        thread.registers[kGridSize + axis] = launch.blocks[axis];
      }
    }
    for (unsigned i = 0; i < threads_.size() / kLanes; ++i) {
      warps_.push_back(
          {.threads = std::span(threads_).subspan(i * kLanes).first<kLanes>(), .index = i});
      order_.push_back(&warps_.back());
    }
  }

  void run_block(const std::array<unsigned, 3>& id) {
    reset(id);
    try {
      while (take_turns()) {
      }
      check_end();
    } catch (const Fault& fault) {
      fail(fault.status, "{} (kernel {}, block ({}, {}, {}), thread {}, PTX {})", fault.what(),
           block_.program.name, id[0], id[1], id[2], culprit_ - threads_.data(),
           whereabouts(block_.program, *culprit_));
    }
  }

 private:
  void reset(const std::array<unsigned, 3>& id) {
    poison(std::span(block_.shared).subspan(kSharedStart));
    block_.barriers = {};
    block_.arrivals.clear();
    block_.writes.assign(block_.program.uses_async_proxy ? block_.shared.size() / sizeof(Chunk) : 0,
                         {});
    for (Thread& thread : std::span(threads_).first(count_)) {
      std::ranges::copy(id, thread.registers + kBlockId);
      enter_kernel(thread);
      thread.state = Thread::Running;
      thread.copies.pending.clear();
      thread.has_waited = !block_.program.may_start_early;
    }
    for (Warp& warp : warps_) {
      warp.products.pending.clear();
      warp.has_fenced_products = false;
      warp.product_count = 0;
      warp.product_digest = 0;
    }
  }

  // Returns whether anything happened.
  bool take_turns() {
    std::ranges::shuffle(order_, random_);
    bool has_moved = false;
    for (Warp* warp : order_) {
      while (advance(*warp)) {
        has_moved = true;
      }
      for (Thread& thread : warp->threads) {
        thread.state = thread.state == Thread::Paused ? Thread::Running : thread.state;
      }
    }
    return has_moved;
  }

  bool advance(Warp& warp) {
    bool has_moved = false;
    const unsigned scramble = random_() % kLanes;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      if (Thread& thread = warp.threads[lane ^ scramble]; thread.state == Thread::Running) {
        culprit_ = &thread;
        run_alone(thread);
        has_moved = true;
      }
    }
    if (has_moved) {
      hold_meetings(warp);
      release_barriers();
    }
    return has_moved;
  }

  // Lanes that have exited are not waited for.
  void hold_meetings(Warp& warp) {
    const std::uint32_t exited = lanes_in(warp, Thread::Exited);
    for (std::uint32_t waiting = lanes_in(warp, Thread::Meeting); waiting != 0;) {
      const unsigned first = std::countr_zero(waiting);
      const Thread& thread = *(culprit_ = &warp.threads[first]);
      const std::uint32_t members = members_for(thread) & ~exited;
      if ((members >> first & 1) == 0) {
        fail(Status::IllegalInstruction, "the mask {:#010x} leaves out its own lane", members);
      }
      std::uint32_t arrived = 0;
      for_each_lane(members, [&](unsigned lane) {
        arrived |= static_cast<std::uint32_t>(can_meet(thread, warp.threads[lane])) << lane;
      });
      waiting &= ~arrived;
      if (arrived == members) {
        for_each_lane(members, [&](unsigned lane) { warp.threads[lane].state = Thread::Running; });
        thread.current().meeting(warp, members, thread.current());
      }
    }
  }

  void release_barriers() {
    for (unsigned id = 0; id < block_.barriers.size(); ++id) {
      Barrier& barrier = block_.barriers[id];
      if (barrier.arrived == 0 ||
          barrier.arrived < (barrier.expected != 0 ? barrier.expected : live_warps())) {
        continue;
      }
      barrier = {};
      for (Warp& warp : warps_) {
        for_each_lane(warp.barrier == id ? lanes_in(warp, Thread::AtBarrier) : 0,
                      [&](unsigned lane) { warp.threads[lane].state = Thread::Running; });
      }
    }
  }

  unsigned live_warps() const {
    return std::ranges::count_if(warps_, [](const Warp& warp) {
      return std::ranges::any_of(warp.threads,
                                 [](const Thread& one) { return one.state != Thread::Exited; });
    });
  }

  void check_end() {
    for (const Warp& warp : warps_) {
      if (const std::uint32_t stuck = lanes_in(warp, Thread::Meeting); stuck != 0) {
        const Thread& thread = *(culprit_ = &warp.threads[std::countr_zero(stuck)]);
        const Thread& absent = *std::ranges::find_if(warp.threads, [&](const Thread& other) {
          return other.state != Thread::Exited &&
                 (members_for(thread) >> other.registers[kLane] & 1) != 0 &&
                 !can_meet(thread, other);
        });
        fail(Status::LaunchFailed, "deadlock: lane {} never arrives, for it waits at line {}",
             absent.registers[kLane], absent.current().line);
      }
    }
    for (const Warp& warp : warps_) {
      if (const std::uint32_t stuck = lanes_in(warp, Thread::AtBarrier); stuck != 0) {
        culprit_ = &warp.threads[std::countr_zero(stuck)];
        fail(Status::LaunchFailed, "deadlock: only {} warps reach barrier {}",
             block_.barriers[warp.barrier].arrived, warp.barrier);
      }
    }
    for (const Warp& warp : warps_) {
      const std::size_t last = warp.index | (kWarpsPerGroup - 1);
      if (last < warps_.size() ? warp.product_count != warps_[last].product_count ||
                                     warp.product_digest != warps_[last].product_digest
                               : warp.product_count != 0) {
        culprit_ = warp.threads.data();
        fail(Status::LaunchFailed, "the four warps of a warpgroup did not run the same wgmma");
      }
    }
  }

  std::size_t count_;
  Block block_;
  std::vector<Bits> registers_;
  std::vector<std::byte> local_;
  std::vector<std::byte> arguments_;
  std::vector<Thread> threads_;  // Those that fill up the last warp have always exited.
  std::deque<Warp> warps_;
  std::vector<Warp*> order_;
  std::minstd_rand random_;
  const Thread* culprit_ = nullptr;
};

}  // namespace

void run(const Program& program, const Memory& memory, Launch launch) {
  Scheduler scheduler(program, memory, launch);
  for (unsigned z = 0; z < launch.blocks[2]; ++z) {
    for (unsigned y = 0; y < launch.blocks[1]; ++y) {
      for (unsigned x = 0; x < launch.blocks[0]; ++x) {
        scheduler.run_block({x, y, z});
      }
    }
  }
}

}  // namespace anymetal::simulator
