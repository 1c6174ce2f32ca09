#include "backend/sanitize/device/executor.h"

#include <fmt/format.h>
#include <llvm/Support/MathExtras.h>

#include <chrono>
#include <exception>
#include <numeric>
#include <random>

#include "backend/line_counts.h"
#include "backend/sanitize/debug/follower.h"
#include "backend/sanitize/device/accesses.h"
#include "backend/sanitize/device/cross_lane.h"
#include "backend/sanitize/device/remarks.h"

namespace anymetal::backend::sanitize {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint32_t kFuel = 1 << 14;
/// Steps after which a SIMD group lets the next one run, in case it spins until that one has.
constexpr std::uint32_t kTurn = 1 << 12;
/// A loop that searches memory for its end may never stop once reads give zeros.
constexpr std::uint64_t kMostRefusals = 1 << 24;

struct SimdGroup {
  std::uint32_t first_thread = 0;
  std::uint64_t live = 0;
  std::uint64_t ready = 0;        ///< The lanes that go on next.
  const Site* barrier = nullptr;  ///< Where it waits.
  /// Live lanes that stayed out of a barrier, and the first such barrier with one who entered.
  std::uint64_t skippers = 0;
  Actor skipped;
  std::uint32_t first_skipper = 0;
};

class Executor {
 public:
  Executor(const Submission& submission, const Launch& launch, Objects& objects)
      : submission_(submission),
        reporter_(submission.reporter),
        races_(submission.races),
        launch_(launch),
        plan_(launch.pipeline->plan),
        objects_(objects),
        tally_(plan_.marks.empty() ? nullptr : std::make_unique<Tally>(*launch.pipeline)),
        accesses_(plan_, objects, races_, reporter_, tally_.get()),
        cross_lane_(plan_, reporter_, submission.options.sanitize),
        remarks_(reporter_),
        width_(submission.options.sanitize.simd_width),
        // An odd number of cache lines spreads the same field of all frames over the cache.
        stride_(llvm::alignTo(plan_.frame_size, 128) + 64),
        frames_(stride_ * launch.grid.threadgroup.volume() / sizeof(std::uint64_t)),
        points_(launch.grid.threadgroup.volume()),
        is_shuffled_(submission.options.sanitize.schedule_seed != 0),
        random_(submission.options.sanitize.schedule_seed) {}

  bool run() {
    // A shuffled schedule walks the threadgroups with a stride that visits each once.
    const std::uint64_t count = launch_.grid.threadgroups().volume();
    std::uint64_t index = is_shuffled_ ? random_() % count : 0;
    std::uint64_t stride = is_shuffled_ ? random_() % count : 1;
    while (std::gcd(stride, count) != 1) {
      ++stride;
    }
    for (std::uint64_t i = 0; i < count && !is_stopped_; ++i) {
      run_threadgroup(index);
      index = (index + stride) % count;
    }
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    if (tally_ != nullptr) {
      line_counts::publish(tally_->lines());
    }
    return !is_stopped_;
  }

 private:
  Lanes lanes_of(std::uint32_t first_thread, std::uint64_t mask) {
    return {reinterpret_cast<std::byte*>(frames_.data()) + first_thread * stride_, stride_, mask};
  }

  const Site& site_at(std::uint32_t point) const { return plan_.sites[plan_.points[point]]; }

  void start_threads(const Shape& shape) {
    const bool is_new_size = shape.threadgroup_size != shape_.threadgroup_size;
    shape_ = shape;
    const Shape::Axes& size = shape.threadgroup_size;
    const std::uint32_t threads = size[0] * size[1] * size[2];
    for (std::uint32_t thread = 0; is_new_size && thread < threads; ++thread) {
      *lanes_of(thread, 1) = {.perform = perform_alone,
                              .executor = this,
                              .shape = &shape_,
                              .arguments = objects_.arguments(),
                              .position = position_in(size, thread),
                              .lane = thread % width_,
                              .group = thread / width_,
                              .thread = thread,
                              .fuel = kFuel};
    }
    std::fill_n(points_.begin(), threads, 0);
    groups_.clear();
    for (std::uint32_t first = 0; first < threads; first += width_) {
      const std::uint64_t all = ~std::uint64_t{0} >> (64 - std::min(width_, threads - first));
      groups_.push_back({.first_thread = first, .live = all, .ready = all});
    }
  }

  void run_threadgroup(std::uint64_t index) {
    index_ = index;
    start_threads(launch_.shape_of(index));
    objects_.forget_threadgroup_memory();
    reporter_.enter_threadgroup(index);
    remarks_.begin_threadgroup();
    races_.begin_threadgroup(index, groups_.size());
    while (!is_stopped_ && release_barrier()) {
      for (std::size_t next = 0; !is_stopped_ && !runnable_.empty();) {
        next = (is_shuffled_ ? random_() : next) % runnable_.size();
        SimdGroup& group = *runnable_[next];
        take_turn(group, is_shuffled_ ? 1 + (random_() % kTurn >> random_() % 16) : kTurn);
        if (group.live == 0 || group.barrier != nullptr) {
          runnable_.erase(runnable_.begin() + next);
        } else {
          ++next;
        }
      }
    }
    for (const SimdGroup& group : groups_) {
      if (group.skippers != 0 && !is_stopped_ &&
          reporter_.is_first(Problem::PartialBarrier, group.skipped, group.skipped)) {
        reporter_.add("only part of a SIMD group enters a threadgroup_barrier; the rest ends later",
                      {{"entered by", group.skipped},
                       {"not entered by", {&launch_, nullptr, index, group.first_skipper}}});
      }
    }
  }

  /// Lets all live SIMD groups go on, once each waits at a barrier or at the start.
  bool release_barrier() {
    std::optional<Actor> first;
    unsigned flags = 0;
    for (SimdGroup& group : groups_) {
      if (group.live != 0) {
        runnable_.push_back(&group);
      }
      if (group.barrier != nullptr) {
        const Actor actor = reporter_.actor(*std::exchange(group.barrier, nullptr),
                                            group.first_thread + std::countr_zero(group.ready));
        first = first.value_or(actor);
        flags |= actor.site->code;
        if (actor.site != first->site) {
          report_divergence(*first, actor);
        }
      }
    }
    if (first) {
      races_.barrier(flags);
    }
    return !runnable_.empty();
  }

  void report_divergence(const Actor& a, const Actor& b) {
    if (reporter_.is_first(Problem::DivergentBarrier, a, b)) {
      reporter_.add("live threads wait at different barriers",
                    {{"one is entered by", a},
                     {a.site == b.site ? "it is skipped, and entered later, by"
                                       : "another is entered instead by",
                      b}});
    }
  }

  /// Lanes that stay out of a barrier have not ended, so whether they are at fault is known only
  /// when they reach another barrier, or their end.
  void arrive(SimdGroup& group, const Site& site) {
    const auto thread_of = [&](std::uint64_t mask) {
      return group.first_thread + std::countr_zero(mask);
    };
    group.barrier = &site;
    if (const std::uint64_t late = group.skippers & group.ready; late != 0) {
      report_divergence(group.skipped, reporter_.actor(site, thread_of(late)));
      group.skippers = 0;
    } else if (const std::uint64_t others = group.live & ~group.ready; others != 0) {
      if (group.skippers == 0) {
        group.skipped = reporter_.actor(site, thread_of(group.ready));
        group.first_skipper = thread_of(others);
      }
      group.skippers |= others;
    }
  }

  /// Runs the group until it ends, waits at a barrier or has had its steps.
  void take_turn(SimdGroup& group, std::uint32_t steps) {
    const Step step = debug::step_of(launch_);
    std::uint32_t* points = &points_[group.first_thread];
    for (; steps > 0 && group.barrier == nullptr && !is_stopped_; --steps) {
      for (Frame& frame : lanes_of(group.first_thread, group.ready)) {
        points[frame.lane] = step(&frame, points[frame.lane]);
      }
      std::uint32_t earliest = kEnded;
      for (std::uint64_t rest = group.live; rest != 0; rest &= rest - 1) {
        const unsigned lane = std::countr_zero(rest);
        const std::uint64_t bit = std::uint64_t{1} << lane;
        if (points[lane] == kEnded) {
          group.live &= ~bit;
        } else if (points[lane] <= earliest) {
          group.ready = points[lane] == earliest ? group.ready | bit : bit;
          earliest = points[lane];
        }
      }
      if (group.live != 0) {
        perform(group, site_at(earliest));
        if (tally_ != nullptr) {
          tally_->settle(site_at(earliest));
        }
      }
      if (++steps_ % 256 == 0) {
        poll();
      }
      if (group.live == 0) {
        return;
      }
    }
  }

  void perform(SimdGroup& group, const Site& site) {
    const Lanes lanes = lanes_of(group.first_thread, group.ready);
    if (site.op == Op::Barrier || site.op == Op::SimdBarrier || site.op == Op::Fence ||
        site.op == Op::Invoke) {
      for (const Frame& frame : lanes) {
        remarks_.fence(frame.thread);
      }
    }
    switch (site.op) {
      case Op::Load:
        for (Frame& frame : lanes) {
          accesses_.load(site, frame);
        }
        return;
      case Op::Store:
      case Op::Update:
      case Op::CompareExchange:
        races_.begin_writes();
        for (Frame& frame : lanes) {
          site.op == Op::Store ? accesses_.store(site, frame) : accesses_.atomic(site, frame);
        }
        return;
      case Op::Copy:
      case Op::Fill:
        return accesses_.copy(site, lanes);
      case Op::MatrixLoad:
        return accesses_.load_matrix(site, lanes);
      case Op::MatrixStore:
        return accesses_.store_matrix(site, lanes);
      case Op::MatrixMultiply:
        return cross_lane_.multiply(site, lanes);
      case Op::Ballot:
        return cross_lane_.ballot(site, lanes);
      case Op::Shuffle:
        return cross_lane_.shuffle(site, lanes);
      case Op::Reduce:
        return cross_lane_.reduce(site, lanes);
      case Op::Scan:
        return cross_lane_.scan(site, lanes);
      case Op::Uniform:
        return cross_lane_.check_uniform(site, lanes);
      case Op::Count:
        return tally_->enter(site, lanes);
      case Op::Barrier:
        return arrive(group, site);
      case Op::SimdBarrier:
        return races_.simd_barrier((*lanes).group, site.code);
      case Op::Fence:
        return races_.order((*lanes).group,
                            {static_cast<std::uint32_t>((*lanes).slots()[0].value)});
      case Op::Invoke:
        races_.begin_writes();
        for (Frame& frame : lanes) {
          const auto word = [&](int i) {
            return static_cast<std::uint32_t>(frame.slots()[i].value);
          };
          const Invocation invocation = {Invocation::Kind{word(0)}, word(1), word(2), word(3)};
          races_.invoke(frame.thread, invocation);
          reporter_.invoke(frame.thread, invocation);
        }
        return;
      case Op::Poll:
        for (Frame& frame : lanes) {
          frame.fuel = kFuel;
        }
        return poll();
      default:
        return;
    }
  }

  /// Called by compiled code, through which no exception may pass.
  static void perform_alone(Frame* frame, std::uint32_t site) noexcept {
    auto& executor = *static_cast<Executor*>(frame->executor);
    try {
      executor.perform(executor.plan_.sites[site], *frame);
    } catch (...) {
      executor.failure_ = std::current_exception();
      executor.is_stopped_ = true;
    }
  }

  void perform(const Site& site, Frame& frame) {
    switch (site.op) {
      case Op::Load:
        return accesses_.load(site, frame);
      case Op::Store:
        return accesses_.store(site, frame);
      case Op::Update:
      case Op::CompareExchange:
        return accesses_.atomic(site, frame);
      case Op::Copy:
      case Op::Fill:
        return accesses_.copy(site, lanes_of(frame.thread, 1));
      case Op::Declare:
        return accesses_.declare(frame);
      case Op::TakeDuty:
        return reporter_.take_duty(frame.thread,
                                   Duty{static_cast<std::uint32_t>(frame.slots()[0].value)});
      case Op::Remark:
        return remarks_.hear(site, frame.thread,
                             Remark{static_cast<std::uint8_t>(frame.slots()[0].value)},
                             frame.slots()[1].value);
      case Op::Branch:
        if (const Slot condition = operand(frame.slots()[0], *plan_.pieces_of(site));
            condition.origin != 0) {
          reporter_.misuse(condition.origin, site, frame.thread, "decides a branch");
        }
        return;
      case Op::CheckFinite:
        return cross_lane_.check_finite(site, frame);
      case Op::Regroup:
        return cross_lane_.check_sum(site, frame);
      case Op::Overflow:
        return report_overflow(site, frame);
      case Op::PartialScope:
        return report(Problem::PartialScope, "a matmul2d needs threads that its threadgroup lacks",
                      reporter_.actor(site, frame.thread));
      default:
        return report(Problem::Trap, "a thread traps", reporter_.actor(site, frame.thread));
    }
  }

  void report(Problem problem, const char* message, const Actor& actor) {
    if (reporter_.is_first(problem, actor, actor)) {
      reporter_.add(message, {{"reached by", actor}});
    }
  }

  void report_overflow(const Site& site, Frame& frame) {
    const Actor actor = reporter_.actor(site, frame.thread);
    if (reporter_.is_first(Problem::Overflow, actor, actor)) {
      const unsigned bits = 8 * plan_.pieces_of(site)->size;
      const auto number = [&](int i) { return llvm::SignExtend64(frame.slots()[i].value, bits); };
      reporter_.add(fmt::format("{} {} {} overflows {}", number(0), static_cast<char>(site.code),
                                number(1), bits == 64 ? "long" : "int"),
                    {{"computed by", actor}});
    }
  }

  void poll() {
    const double limit = submission_.options.time_limit;
    if (submission_.cancelled) {
      is_stopped_ = true;
    } else if (limit > 0 && std::chrono::duration<double>(Clock::now() - start_).count() > limit) {
      stop(fmt::format("the time limit of {} s has passed", limit));
    } else if (accesses_.refused() > kMostRefusals) {
      stop(fmt::format("the run was given up after {} accesses out of bounds", kMostRefusals));
    }
  }

  /// Ends the dispatch, and reports where the threads of the running threadgroup are.
  void stop(std::string_view reason) {
    if (std::exchange(is_stopped_, true)) {
      return;
    }
    std::map<std::uint32_t, std::vector<std::uint32_t>> threads;
    for (const SimdGroup& group : groups_) {
      for (const Frame& frame : lanes_of(group.first_thread, group.live)) {
        threads[points_[frame.thread]].push_back(frame.thread);
      }
    }
    std::vector<Event> events;
    for (const auto& [point, there] : threads) {
      const Actor actor{&launch_, point != 0 ? &site_at(point) : nullptr, index_, there.front()};
      const char* state = point != 0 && actor.site->op == Op::Barrier ? "at a barrier" : "here";
      events.push_back({fmt::format("{} {} {}, the first being", there.size(),
                                    there.size() == 1 ? "thread is" : "threads are",
                                    point != 0 ? state : "yet to start"),
                        actor});
    }
    if (reporter_.is_first(Problem::Timeout, {&launch_}, {&launch_})) {
      reporter_.add(reason, events);
    }
  }

  const Submission& submission_;
  Reporter& reporter_;
  Races& races_;
  const Launch& launch_;
  const Plan& plan_;
  Objects& objects_;
  std::unique_ptr<Tally> tally_;  ///< Null unless the code counts its lines.
  Accesses accesses_;
  CrossLane cross_lane_;
  Remarks remarks_;
  std::uint32_t width_;
  std::size_t stride_;
  std::vector<std::uint64_t> frames_;
  std::vector<std::uint32_t> points_;  ///< Where each thread is suspended.
  std::uint64_t index_ = 0;            ///< Of the running threadgroup.
  Shape shape_{};
  std::vector<SimdGroup> groups_;
  std::vector<SimdGroup*> runnable_;
  bool is_shuffled_;
  std::mt19937_64 random_;
  Clock::time_point start_ = Clock::now();
  std::uint64_t steps_ = 0;
  bool is_stopped_ = false;
  std::exception_ptr failure_;
};

}  // namespace

bool execute(const Submission& submission, const Launch& launch, Objects& objects) {
  debug::follow(launch, objects);
  return Executor(submission, launch, objects).run();
}

}  // namespace anymetal::backend::sanitize
