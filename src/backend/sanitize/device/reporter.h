#pragma once

#include <llvm/ADT/DenseMap.h>

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "backend/sanitize/device/launch.h"
#include "backend/sanitize/device/objects.h"
#include "backend/sanitize/device/source_lines.h"

namespace anymetal::backend::sanitize {

/// What can be wrong. Several share a finding's kind, and differ in severity or advice.
enum class Problem : std::uint8_t {
  NoBarrier,
  WrongFence,
  AcrossThreadgroups,
  AcrossFragments,
  AcrossVertices,
  SameStatement,
  LockStep,
  MemNone,
  SameValue,
  Hazard,
  SameValueHazard,
  OutOfBounds,
  ReadOnly,
  Misaligned,
  Uninitialized,
  NeverWritten,
  Discarded,
  DiscardedMoved,
  Feedback,
  NoTexel,
  NanCoordinate,
  BrokenPromise,
  UnfencedTexel,
  InactiveLane,
  InactiveFilling,
  DivergentQuad,
  PartialMatrix,
  PartialScope,
  DivergentBarrier,
  PartialBarrier,
  NonFinite,
  Overflow,
  Component,
  Alias,
  Incoherent,
  MisalignedVariable,
  Unwritten,
  DivisionByZero,
  DivergentShuffle,
  ExchangedNan,
  Regrouped,
  Trap,
  Timeout,
};

/// One line of a report: who did what, and where.
struct Event {
  std::string what;
  Actor actor;
  bool names_thread = true;
};

/// Collects the findings of one submission.
class Reporter {
 public:
  explicit Reporter(unsigned simd_width) : simd_width_(simd_width) {}

  /// Says what runs from now on.
  void enter(const Launch& launch);
  void enter_threadgroup(std::uint64_t threadgroup) {
    threadgroup_ = threadgroup;
    invocations_.clear();
  }
  void invoke(std::uint32_t thread, const Invocation& invocation) {
    invocations_[thread] = invocation;
  }
  void take_duty(std::uint32_t thread, Duty duty) { invocations_[thread].duty = duty; }
  Duty duty_of(std::uint32_t thread) const { return invocations_.lookup(thread).duty; }

  /// A thread of the running threadgroup.
  Actor actor(const Site& site, std::uint32_t thread) const {
    return {launch_, &site, threadgroup_, thread, invocations_.lookup(thread)};
  }

  /// Counts an occurrence. If it is the first of its defect, returns true, and the caller must
  /// `add` it next. One defect has one object, and lines that differ at most in their numbers.
  bool is_first(Problem problem, const Actor& a, const Actor& b, const Object* object = nullptr);
  void add(std::string_view summary, std::span<const Event> events);
  void add(std::string_view summary, std::initializer_list<Event> events) {
    add(summary, std::span(events));
  }

  /// The origin of bytes that the site read before anything wrote them.
  std::uint32_t unwritten(const Site& site, std::uint32_t thread, const Object& object,
                          std::int64_t offset);

  /// The origin of a value that the site wanted from a lane that is not active.
  std::uint32_t inactive(const Site& site, std::uint32_t thread, std::uint32_t lane);

  /// Reports that an undefined value is put to a use, such as "is stored to buffer 'x'".
  void misuse(std::uint32_t origin, const Site& site, std::uint32_t thread, std::string_view use,
              const Object* object = nullptr);

  /// Errors first, each in the order of its first occurrence.
  std::vector<Finding> finish() const;

 private:
  struct Origin {
    Actor actor;
    const Object* object = nullptr;  ///< Null for an inactive lane.
    std::int64_t offset = 0;         ///< Or the lane.
  };
  struct Entry {
    Problem problem;
    std::uint64_t count = 0;
    Finding finding;
    std::set<std::uint32_t> repeats;  ///< The lines of its later occurrences.
  };
  using Where = std::pair<const void*, std::uint32_t>;

  std::uint32_t intern(const Origin& origin);
  std::string describe_thread(const Actor& actor) const;
  std::string describe(const Event& event, Finding& finding);
  llvm::StringRef text_of(const SanitizePipeline& pipeline, const Place& place);
  std::string likeness_of(const Actor& actor);

  unsigned simd_width_;
  const Launch* launch_ = nullptr;
  std::uint64_t threadgroup_ = 0;
  llvm::DenseMap<std::uint32_t, Invocation> invocations_;
  std::vector<Entry> entries_;
  llvm::DenseMap<std::tuple<Where, Where, std::uint64_t>, std::size_t> seen_;
  std::vector<Origin> origins_;
  llvm::DenseMap<std::tuple<const Site*, const Object*, std::int64_t>, std::uint32_t> origin_ids_;
  std::map<std::string, std::size_t> defects_;
  std::map<const frontend::Source*, SourceLines> sources_;
};

/// Such as "bytes 8 to 11 of buffer 'x'", counted from the start of the binding.
std::string describe_bytes(const Object& object, std::int64_t offset, std::uint64_t size);

}  // namespace anymetal::backend::sanitize
