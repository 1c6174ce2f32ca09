#include "backend/sanitize/device/races.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "ir/intrinsics.h"
#include "support/fail.h"

namespace anymetal::backend::sanitize {
namespace {

constexpr unsigned kDeviceMemory = 0;
constexpr unsigned kThreadgroupMemory = 1;

constexpr std::array kFlags = {ir::kFenceDevice, ir::kFenceThreadgroup};

// `mem_texture` and `mem_threadgroup_imageblock`. What they fence is device memory here.
constexpr unsigned kAlsoDevice = 4 | 8;

unsigned memory_of(const Object& object) {
  return object.space == AddressSpace::Threadgroup ? kThreadgroupMemory : kDeviceMemory;
}

std::string_view explain(Problem problem, unsigned memory) {
  switch (problem) {
    case Problem::NoBarrier:
      return "two SIMD groups access {} with no barrier between them";
    case Problem::WrongFence:
      return memory == kDeviceMemory
                 ? "two SIMD groups access {}, and the barrier between them lacks mem_device"
                 : "two SIMD groups access {}, and the barrier between them lacks mem_threadgroup";
    case Problem::AcrossThreadgroups:
      return "two threadgroups access {}";
    case Problem::AcrossFragments:
      return "two fragments access {} in no order";
    case Problem::AcrossVertices:
      return "two runs of a vertex function access {} in no order";
    case Problem::SameStatement:
      return "two lanes write different values to {} at once";
    case Problem::LockStep:
      return "two lanes access {} and rely on SIMD lock step for their order";
    case Problem::MemNone:
      return "two threads access {} with only a mem_none barrier between them";
    case Problem::SameValue:
      return "two threads write the same value to {} in no order";
    case Problem::SameValueHazard:
      return "two commands write the same value to {} in no order";
    case Problem::Component:
      return "a store to one component rewrites its whole vector, and may undo another thread's "
             "write to {}";
    case Problem::Alias:
      return "a write to {} through one argument is followed by an access through another";
    case Problem::Incoherent:
      return "a threadgroup reads {}, which another has written, through a pointer that is not "
             "coherent";
    default:
      return "an earlier command also accesses {}, with no barrier between the two";
  }
}

const Site* site_of(Record record, const Launch& launch) {
  if (record.site == kUnknownRecord) {
    return nullptr;
  }
  const Plan& plan = launch.pipeline->plan;
  return &plan.sites[plan.recorded[record.site]];
}

std::string describe_access(const Site* site, bool writes, bool is_atomic) {
  // A write that changes nothing is remembered among the reads.
  const bool stores = site != nullptr && (site->op == Op::Store || site->op == Op::MatrixStore);
  return fmt::format("{}{} by", is_atomic ? "atomic " : "", writes || stores ? "write" : "read");
}

}  // namespace

void Races::Fences::note(unsigned flags, std::uint32_t time) {
  flags |= (flags & kAlsoDevice) != 0 ? ir::kFenceDevice : 0;
  for (const unsigned kind : {kDeviceMemory, kThreadgroupMemory}) {
    if ((flags & kFlags[kind]) != 0) {
      released[kind] = (flags & kOnlyAcquires) != 0 ? released[kind] : time;
      memory[kind] = (flags & kOnlyReleases) != 0 ? memory[kind] : released[kind];
    }
  }
  if (flags == 0 || (flags & (kOnlyReleases | kOnlyAcquires)) != 0) {
    none = time;
  }
}

Races::Races(Reporter& reporter, unsigned simd_width)
    : reporter_(reporter), lane_bits_(std::countr_zero(simd_width)) {}

std::uint32_t Races::tick() {
  if (now_ == std::numeric_limits<std::uint32_t>::max()) {
    fail<LimitError>(
        "{} is too long for the sanitize device, which follows {} writes and barriers "
        "of SIMD groups: make the dispatch smaller",
        launch_->name, now_);
  }
  return ++now_;
}

void Races::order_all() {
  history_.clear();
  epochs_.clear();
  invocations_.clear();
  now_ = 1;
}

void Races::begin_command(const Launch& launch) {
  launch_ = &launch;
  command_start_ = tick();
  messages_[kDeviceMemory].clear();
  begin_threadgroup(0, 1);
}

void Races::begin_threadgroup(std::uint64_t index, std::size_t groups) {
  threadgroup_start_ = floor_[kThreadgroupMemory] = tick();
  epochs_.push_back({now_, launch_, index});
  history_.drop_rivals();
  messages_[kThreadgroupMemory].clear();
  for (Messages& messages : messages_) {
    messages.begin_threadgroup(now_, groups);
  }
  repeats_.clear();
  last_barrier_ = 0;
  invocation_start_ = 0;
  fences_ = {};
  simd_fences_.assign(groups, {});
  operations_.assign(groups, {});
}

void Races::invoke(std::uint32_t thread, const Invocation& invocation) {
  invocations_.resize(std::max<std::size_t>(invocations_.size(), thread + 1));
  invocations_[thread].emplace_back(now_, invocation);
  is_at_vertices_ = invocation.kind == Invocation::Kind::Vertex;
  invocation_start_ = invocation.kind != Invocation::Kind::Fragment ? now_ : 0;
}

void Races::barrier(unsigned flags) {
  last_barrier_ = tick();
  fences_.note(flags, now_);
  for (Messages& messages : messages_) {
    messages.barrier(now_);
  }
}

void Races::order(unsigned group, Ordering ordering) {
  operations_[group] = ordering.has(Ordering::kBefore) ? ordering : Ordering();
  if (!ordering.has(Ordering::kMemories)) {
    return;
  }
  if (ordering.reach() == Ordering::kSimdGroup) {
    simd_barrier(group, ordering.bits & Ordering::kMemories);
  } else if (ordering.reach() > Ordering::kSimdGroup) {
    tick();
    for (const unsigned memory : {kDeviceMemory, kThreadgroupMemory}) {
      if (ordering.has(kFlags[memory])) {
        messages_[memory].order(group, ordering, now_);
      }
    }
  }
}

void Races::simd_barrier(unsigned group, unsigned flags) {
  simd_fences_[group].note(flags, tick());
}

/// Only for the user's memory, which a driver reaches by address. Its own is ordered by its
/// threads.
inline bool Races::is_of_other_invocation(Record earlier, const Access& access) const {
  return earlier.time < invocation_start_ && access.object.is_found_by_address;
}

/// Whether program order or a barrier puts the earlier access before this one.
inline bool Races::precedes(Record earlier, const Access& access) const {
  const unsigned memory = memory_of(access.object);
  if (earlier.time < threadgroup_start_ || is_of_other_invocation(earlier, access)) {
    return earlier.time < floor_[memory];
  }
  const unsigned group = access.thread >> lane_bits_;
  return earlier.time < fences_.memory[memory] || earlier.thread == access.thread ||
         (earlier.thread >> lane_bits_ == group &&
          earlier.time < simd_fences_[group].memory[memory]);
}

/// Whether the group's atomic operation is atomic to the thread that made the earlier access.
bool Races::is_in_scope(Record earlier, unsigned group) const {
  const std::uint32_t reach = operations_[group].reach();
  return reach == Ordering::kDevice ||
         (earlier.time >= threadgroup_start_ &&
          (reach == Ordering::kThreadgroup || earlier.thread >> lane_bits_ == group));
}

const Races::Epoch& Races::epoch_of(Record record) const {
  return *--std::ranges::upper_bound(epochs_, std::uint32_t{record.time}, {}, &Epoch::start);
}

Invocation Races::invocation_of(Record record) const {
  if (record.thread >= invocations_.size()) {
    return {};
  }
  const auto& begun = invocations_[record.thread];
  const auto next = std::ranges::upper_bound(begun, std::uint32_t{record.time}, {},
                                             [](const auto& one) { return one.first; });
  return next != begun.begin() && next[-1].first >= epoch_of(record).start ? next[-1].second
                                                                           : Invocation();
}

/// What is wrong with a pair of accesses that `precedes` does not order, if anything.
std::optional<Problem> Races::conflict(Record earlier, const Visit& visit, Plane plane) const {
  const unsigned group = visit.access.thread >> lane_bits_;
  if (earlier.is_atomic && visit.record.is_atomic && is_in_scope(earlier, group)) {
    return std::nullopt;
  }
  if (earlier.time < command_start_) {
    return Problem::Hazard;
  }
  const unsigned other = earlier.thread >> lane_bits_;
  const bool is_local = earlier.time >= threadgroup_start_;
  if (is_local && other == group && visit.writes && plane == kWrite && earlier.time == now_) {
    return Problem::SameStatement;
  }
  const std::uint32_t start = is_local ? threadgroup_start_ : epoch_of(earlier).start;
  if (messages_[memory_of(visit.access.object)].knows(group, start, other, earlier.time)) {
    const bool may_be_stale =
        !is_local && plane == kWrite && !visit.writes && visit.access.site.is_incoherent;
    return may_be_stale ? std::optional(Problem::Incoherent) : std::nullopt;
  }
  if (is_of_other_invocation(earlier, visit.access)) {
    return is_at_vertices_ ? Problem::AcrossVertices : Problem::AcrossFragments;
  }
  if (!is_local) {
    return Problem::AcrossThreadgroups;
  }
  if (earlier.time < fences_.none || (other == group && earlier.time < simd_fences_[group].none)) {
    return Problem::MemNone;
  }
  if (other == group) {
    return Problem::LockStep;
  }
  return earlier.time < last_barrier_ ? Problem::WrongFence : Problem::NoBarrier;
}

void Races::report(Problem problem, const Visit& visit, Plane plane) {
  const Access& access = visit.access;
  const Record record = visit.at(plane);
  const Epoch& epoch = record.time >= threadgroup_start_ ? epochs_.back() : epoch_of(record);
  const Actor earlier{epoch.launch, site_of(record, *epoch.launch), epoch.threadgroup,
                      record.thread, invocation_of(record)};
  const bool was_read = plane == kRead || plane == kRivalRead;
  if ((!visit.writes && access.site.vector_size != 0) ||
      (was_read && earlier.site != nullptr && earlier.site->vector_size != 0)) {
    // In lock step, one statement's store is done before the next one's load.
    if (problem == Problem::LockStep && record.time != now_) {
      return;
    }
    problem = problem == Problem::MemNone ? problem : Problem::Component;
  }
  const Actor later = reporter_.actor(access.site, access.thread);
  if (!reporter_.is_first(problem, later, earlier, &access.object)) {
    return;
  }
  const std::string bytes =
      describe_bytes(access.object, visit.data - access.object.data, 1U << visit.line.shift);
  reporter_.add(fmt::format(fmt::runtime(explain(problem, memory_of(access.object))), bytes),
                {{describe_access(later.site, visit.writes, visit.record.is_atomic), later},
                 {describe_access(earlier.site, !was_read, record.is_atomic), earlier}});
}

inline void Races::check(const Visit& visit, Plane plane) {
  if (const Record earlier = visit.at(plane); !precedes(earlier, visit.access)) {
    if (const auto problem = conflict(earlier, visit, plane)) {
      report(*problem, visit, plane);
    }
  }
}

/// For a write that precedes the access.
inline void Races::check_alias(const Visit& visit, Record write) {
  const Site& site = visit.access.site;
  const unsigned own = visit.writes ? site.writes_through : site.reads_through;
  if (own != 0 && write.time >= threadgroup_start_) {
    const Site* earlier = site_of(write, *launch_);
    if (earlier != nullptr && earlier->writes_through != 0 && earlier->writes_through != own) {
      report(Problem::Alias, visit, kWrite);
    }
  }
}

/// Keeps the access as the latest. Of those it displaces, the rival is the one that is least likely
/// to precede a later write: from another SIMD group if there is one.
[[gnu::always_inline]] inline void Races::remember(const Visit& visit, Plane latest, Plane rival) {
  Record& last = history_.plane(visit.line, latest)[visit.index];
  if (!precedes(last, visit.access)) {
    if (last.time < threadgroup_start_) {
      // An access of an earlier threadgroup conflicts with more than this one could.
      if (last.is_atomic == visit.record.is_atomic || visit.record.is_atomic) {
        return;
      }
    }
    Record& other = history_.plane(visit.line, rival)[visit.index];
    const unsigned group = visit.access.thread >> lane_bits_;
    if (last.thread >> lane_bits_ != group || other.thread >> lane_bits_ == group ||
        precedes(other, visit.access)) {
      other = last;
    }
  } else if (visit.record.is_atomic && !last.is_atomic && last.time >= threadgroup_start_) {
    history_.plane(visit.line, rival)[visit.index] = last;
  }
  last = visit.record;
}

/// Where it is noted that the accessing SIMD group repeated the write `first`. Against another
/// threadgroup's write, a repeat counts for the whole threadgroup.
std::uint32_t* Races::repeats(const Visit& visit, Record first, bool create) {
  const auto address = reinterpret_cast<std::uintptr_t>(visit.data);
  const std::pair key(address / History::kLineSize,
                      first.time < threadgroup_start_ ? ~0U : visit.access.thread >> lane_bits_);
  const auto entry = create ? repeats_.try_emplace(key).first : repeats_.find(key);
  return entry != repeats_.end() ? &entry->second[address % History::kLineSize] : nullptr;
}

template <typename F>
void Races::each_granule(const Access& access, bool writes, F visit) {
  const Record record{.time = now_,
                      .thread = access.thread,
                      .site = access.site.record,
                      .is_atomic = access.site.is_atomic};
  if (record.is_atomic) {
    const bool is_local = memory_of(access.object) == kThreadgroupMemory;
    using enum Messages::Use;
    const Messages::Use use = !writes ? Read : access.site.op == Op::Store ? Store : Update;
    for (Messages& messages : messages_) {
      messages.access(access.thread >> lane_bits_, access.data, is_local, use);
    }
  }
  for (std::byte *data = access.data, *end = data + access.size; data != end;) {
    const auto address = reinterpret_cast<std::uintptr_t>(data);
    const std::size_t offset = address % History::kLineSize;
    const std::size_t size = std::min<std::size_t>(end - data, History::kLineSize - offset);
    History::Line& line = history_.line(address, size);
    for (std::size_t i = offset >> line.shift; i < (offset + size) >> line.shift; ++i) {
      visit(Visit{access, line, i, data, record, writes});
      data += std::size_t{1} << line.shift;
    }
  }
}

void Races::read(const Access& access) {
  each_granule(access, false, [&](const Visit& visit) {
    if (const Record write = visit.at(kWrite); !precedes(write, access)) {
      // Whichever of several equal writes the read sees, it gets the same.
      const std::uint32_t* repeated = repeats(visit, write, false);
      if (repeated == nullptr || *repeated < write.time) {
        check(visit, kWrite);
      }
    } else {
      check_alias(visit, write);
    }
    if (visit.line.planes[kUpdate] != nullptr) {
      check(visit, kUpdate);
      check(visit, kRivalUpdate);
    }
    remember(visit, kRead, kRivalRead);
  });
}

inline void Races::write_granule(const Visit& visit, bool keeps_value) {
  const Record first = visit.at(kWrite);
  const std::optional<Problem> problem =
      precedes(first, visit.access) ? std::nullopt : conflict(first, visit, kWrite);
  const bool is_repeat = problem && keeps_value && !visit.record.is_atomic;
  if (problem) {
    const Problem same = problem == Problem::Hazard ? Problem::SameValueHazard : Problem::SameValue;
    report(is_repeat ? same : *problem, visit, kWrite);
  } else if (!keeps_value) {
    check_alias(visit, first);
  }
  for (const Plane plane : {kRead, kRivalRead}) {
    if (!is_repeat || visit.at(plane).time < first.time) {
      check(visit, plane);
    }
  }
  const bool is_atomic_to_all =
      visit.record.is_atomic &&
      operations_[visit.access.thread >> lane_bits_].reach() == Ordering::kDevice;
  if (visit.line.planes[kUpdate] != nullptr && !is_atomic_to_all) {
    check(visit, kUpdate);
    check(visit, kRivalUpdate);
  }
  if (visit.record.is_atomic) {
    remember(visit, kUpdate, kRivalUpdate);
    return;
  }
  if (!is_repeat) {
    history_.plane(visit.line, kWrite)[visit.index] = visit.record;
  } else if (problem != Problem::SameStatement) {
    // Like a read, a repeat conflicts only with writes that change the value.
    remember(visit, kRead, kRivalRead);
    std::fill_n(repeats(visit, first, true), std::size_t{1} << visit.line.shift, now_);
  }
}

void Races::write(const Access& access, bool keeps_value) {
  each_granule(access, true, [&](const Visit& visit) { write_granule(visit, keeps_value); });
}

}  // namespace anymetal::backend::sanitize
