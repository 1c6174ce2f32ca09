#include "backend/cuda/device/coherence.h"

#include <algorithm>

#include "anymetal/error.h"
#include "backend/cuda/device/copies.h"
#include "backend/cuda/device/memory.h"
#include "backend/cuda/device/merge.h"
#include "backend/cuda/device/pipeline.h"
#include "backend/cuda/device/resident.h"
#include "support/rounding.h"

namespace anymetal::backend::cuda {
namespace {

/// In order, with those joined that overlap or lie within `gap` of each other.
std::vector<HostRange> joined(std::vector<HostRange> ranges, std::size_t gap) {
  std::ranges::sort(ranges, {}, &HostRange::begin);
  std::vector<HostRange> result;
  for (const HostRange& range : ranges) {
    if (!result.empty() && range.begin <= result.back().end + gap) {
      result.back().end = std::max(result.back().end, range.end);
    } else if (range.length() > 0) {
      result.push_back(range);
    }
  }
  return result;
}

/// A merge changes nothing where the copies agree, so it may cover more than was written.
void add_merges(std::vector<Merge>& merges, Merge whole, std::vector<HostRange> ranges) {
  constexpr std::size_t kCheaperThanAnother = 64 << 10;
  for (const HostRange& range : joined(std::move(ranges), kCheaperThanAnother)) {
    const std::size_t start = range.begin / kMergeAlignment * kMergeAlignment;
    const std::size_t end = std::min(round_up(range.end, kMergeAlignment), whole.length);
    merges.push_back({whole.from + start, whole.agreed != 0 ? whole.agreed + start : 0,
                      whole.to + start, end - start, whole.unit});
  }
}

std::vector<HostRange> written_by_host(Copies& copies) {
  if (!copies.tracked) {
    return {{0, copies.length}};
  }
  std::vector<HostRange> written = copies.tracked->take_written();
  const auto start = reinterpret_cast<std::uintptr_t>(copies.for_program());
  for (HostRange& range : written) {
    range = {range.begin - start, range.end - start};
  }
  return written;
}

void start_agreed(Copies& copies, StreamHandle stream) {
  if (copies.agreed == nullptr) {
    try {
      copies.agreed = allocate_on_device(copies.length);
    } catch (const LimitError&) {
      copies.agreed = allocate_on_host(copies.length);
    }
  }
  driver().copy(copies.agreed->address(), copies.device->address(), copies.length, stream);
  copies.is_agreed_current = true;
}

}  // namespace

Coherence::Coherence(std::span<const Command> commands, StreamHandle stream)
    : no_exposure_(exposed().starting), stream_(stream) {
  Exposed& all = exposed();
  ++all.submissions;
  if (all.is_empty) {
    return;
  }
  const std::scoped_lock lock(all.mutex);
  for (const Command& command : commands) {
    if (const auto* dispatch = std::get_if<Dispatch>(&command)) {
      add(*dispatch);
    } else if (const auto* copy = std::get_if<Copy>(&command)) {
      add(copy->from);
      add(copy->to, &Writes::by_blits);
    } else if (const auto* fill = std::get_if<Fill>(&command)) {
      add(fill->to, &Writes::by_blits);
    }
  }
  if (follows_pointers_) {
    for (const auto& [contents, copies] : all.by_contents) {
      Writes& writes = reached_[copies];
      if (unit_through_pointers_ != 0) {
        writes.by_kernels = {{0, copies->length}};
        copies->unit = std::min(copies->unit, unit_through_pointers_);
      }
    }
  }

  // What can fail comes first, since a scan tells of each write only once.
  std::vector<Copies*> merged;
  for (const auto& [copies, writes] : reached_) {
    wait_for_other_streams(*copies);
    if (!copies->is_agreed_current && !(writes.by_kernels.empty() && writes.by_blits.empty())) {
      start_agreed(*copies, stream_);
      merged.push_back(copies.get());
    }
  }
  std::vector<Merge> merges;
  for (const auto& [copies, writes] : reached_) {
    if (std::vector<HostRange> written = written_by_host(*copies); !written.empty()) {
      const Address agreed = copies->is_agreed_current ? copies->agreed->address() : 0;
      add_merges(merges,
                 {copies->host_address(), agreed, copies->device->address(), copies->length, 1},
                 std::move(written));
      merged.push_back(copies.get());
    }
  }
  encode_merges(merges, stream_);
  mark(merged);
}

void Coherence::add(const Dispatch& dispatch) {
  const Pipeline& pipeline = pipeline_of(dispatch);
  const DeviceWrites& writes = pipeline.writes();
  add(dispatch.indirect);
  for (std::size_t i = 0; i < dispatch.arguments.size(); ++i) {
    if (const auto* view = std::get_if<View>(&dispatch.arguments[i])) {
      const bool is_written = writes.is_anywhere || (i < 64 && (writes.parameters >> i & 1) != 0);
      add(*view, is_written ? &Writes::by_kernels : nullptr, writes.unit);
    }
  }
  follows_pointers_ |= pipeline.follows_pointers();
  if (pipeline.follows_pointers() && writes.is_anywhere) {
    unit_through_pointers_ =
        unit_through_pointers_ == 0 ? writes.unit : std::min(unit_through_pointers_, writes.unit);
  }
}

void Coherence::add(const View& view, std::vector<HostRange> Writes::* list, std::uint64_t unit) {
  const auto* resident = dynamic_cast<const Resident*>(view.memory);
  if (resident == nullptr || !resident->copies()->is_exposed) {
    return;
  }
  Writes& writes = reached_[resident->copies()];
  if (list != nullptr) {
    const std::size_t start = resident->offset() + view.offset;
    const std::size_t behind = list == &Writes::by_kernels ? view.behind : 0;
    (writes.*list).push_back({start - behind, start + view.length});
    resident->copies()->unit = std::min(resident->copies()->unit, unit);
  }
}

void Coherence::finish(bool is_whole) {
  if (reached_.empty()) {
    return;
  }
  const std::scoped_lock lock(exposed().mutex);
  std::vector<Copies*> merged;
  std::vector<Merge> merges;
  for (auto& [copies, writes] : reached_) {
    if (!copies->is_exposed || (writes.by_kernels.empty() && writes.by_blits.empty())) {
      continue;
    }
    wait_for_other_streams(*copies);
    const Merge whole{copies->device->address(), copies->agreed->address(), copies->host_address(),
                      copies->length, is_whole ? copies->unit : 1};
    for (const HostRange& range : joined(writes.by_blits, 0)) {
      if (is_whole) {
        driver().copy(whole.to + range.begin, whole.from + range.begin, range.length(), stream_);
        driver().copy(whole.agreed + range.begin, whole.from + range.begin, range.length(),
                      stream_);
      } else {
        writes.by_kernels.push_back(range);
      }
    }
    add_merges(merges, whole, writes.by_kernels);
    merged.push_back(copies.get());
  }
  encode_merges(merges, stream_);
  mark(merged);
}

void Coherence::wait_for_other_streams(const Copies& copies) const {
  if (copies.last_merge != nullptr && copies.last_merge->stream != stream_) {
    driver().order_after_event(stream_, copies.last_merge->event.get(), 0);
  }
}

void Coherence::mark(const std::vector<Copies*>& merged) const {
  constexpr unsigned kUntimed = 2;
  if (merged.empty()) {
    return;
  }
  const auto here = std::make_shared<Mark>();
  here->stream = stream_;
  driver().create_event(here->event.out(), kUntimed);
  driver().record_event(here->event.get(), stream_);
  for (Copies* copies : merged) {
    copies->last_merge = here;
  }
}

}  // namespace anymetal::backend::cuda
