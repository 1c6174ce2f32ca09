#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "backend/sanitize/device/history.h"
#include "backend/sanitize/device/messages.h"
#include "backend/sanitize/device/reporter.h"

namespace anymetal::backend::sanitize {

/// An access that lies within its object.
struct Access {
  const Object& object;
  const Site& site;
  std::byte* data;
  std::uint64_t size;
  std::uint32_t thread;
};

/// Finds races and hazards from happens-before.
///
/// Threadgroups run one at a time on one clock, which ticks at every barrier and every write. So no
/// vector clocks are needed: the time of an earlier access tells its command and threadgroup, and
/// comparing it with the time of the latest barrier tells whether that barrier came between.
class Races {
 public:
  Races(Reporter& reporter, unsigned simd_width);

  /// Everything so far precedes everything that follows.
  void order_all();

  /// The launch must stay alive until `order_all`.
  void begin_command(const Launch& launch);
  void begin_threadgroup(std::uint64_t index, std::size_t groups);

  /// Metal orders a vertex after no other, nor a fragment outside a raster order group.
  void invoke(std::uint32_t thread, const Invocation& invocation);

  void barrier(unsigned flags);
  void simd_barrier(unsigned group, unsigned flags);

  /// A fence, or either side of an atomic operation.
  void order(unsigned group, Ordering ordering);

  /// Call before the lanes of a SIMD group write together.
  void begin_writes() { tick(); }

  void read(const Access& access);

  /// `keeps_value` says that the memory holds these bytes already.
  void write(const Access& access, bool keeps_value);

 private:
  /// When the latest barrier was that fenced each memory, and the latest that fenced none.
  struct Fences {
    std::array<std::uint32_t, 2> memory{};
    std::array<std::uint32_t, 2> released{};  ///< For a later barrier that only acquires.
    std::uint32_t none = 0;

    void note(unsigned flags, std::uint32_t time);
  };

  struct Epoch {
    std::uint32_t start = 0;
    const Launch* launch = nullptr;
    std::uint64_t threadgroup = 0;
  };

  /// One granule of an access.
  struct Visit {
    const Access& access;
    History::Line& line;
    std::size_t index;
    std::byte* data;
    Record record;
    bool writes;

    Record at(Plane plane) const {
      return line.planes[plane] != nullptr ? line.planes[plane][index] : Record();
    }
  };

  std::uint32_t tick();
  template <typename F>
  void each_granule(const Access& access, bool writes, F visit);
  bool precedes(Record earlier, const Access& access) const;
  bool is_in_scope(Record earlier, unsigned group) const;
  bool is_of_other_invocation(Record earlier, const Access& access) const;
  const Epoch& epoch_of(Record record) const;
  Invocation invocation_of(Record record) const;
  std::optional<Problem> conflict(Record earlier, const Visit& visit, Plane plane) const;
  void check(const Visit& visit, Plane plane);
  void check_alias(const Visit& visit, Record write);
  void remember(const Visit& visit, Plane latest, Plane rival);
  void write_granule(const Visit& visit, bool keeps_value);
  std::uint32_t* repeats(const Visit& visit, Record first, bool create);
  void report(Problem problem, const Visit& visit, Plane plane);

  Reporter& reporter_;
  unsigned lane_bits_;
  History history_;
  std::array<Messages, 2> messages_;  ///< For device and threadgroup memory.
  std::vector<Epoch> epochs_;
  /// For each thread, when each of its invocations began.
  std::vector<std::vector<std::pair<std::uint32_t, Invocation>>> invocations_;
  std::uint32_t invocation_start_ = 0;  ///< Of the running vertices or unordered fragments, if any.
  bool is_at_vertices_ = false;
  const Launch* launch_ = nullptr;
  std::uint32_t now_ = 1;
  std::uint32_t command_start_ = 1;
  std::uint32_t threadgroup_start_ = 1;
  std::uint32_t last_barrier_ = 0;
  /// For device and threadgroup memory, the time before which nothing can conflict.
  std::array<std::uint32_t, 2> floor_{1, 1};
  Fences fences_;
  std::vector<Fences> simd_fences_;
  std::vector<Ordering> operations_;  ///< The atomic one that each SIMD group is at.
  /// For a line and a SIMD group, when it last wrote to each byte the value that another had.
  std::map<std::pair<std::uintptr_t, unsigned>, std::array<std::uint32_t, History::kLineSize>>
      repeats_;
};

}  // namespace anymetal::backend::sanitize
