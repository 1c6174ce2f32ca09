#include "runtime/memory/host_copy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/observing/activity.h"
#include "runtime/observing/trace.h"
#include "support/process/interruption.h"
#include "support/process/mutex.h"

namespace anymetal::runtime {
namespace {

// A device's memory is read back in pieces of this length.
constexpr std::size_t kPiece = std::size_t{8} << 20;

template <typename Element>
bool differs(const std::byte* before, const std::byte* after, std::size_t at) {
  Element a;
  Element b;
  std::memcpy(&a, before + at, sizeof a);
  std::memcpy(&b, after + at, sizeof b);
  return a != b;
}

// Most stretches of this length have changed either wholly or not at all.
constexpr std::size_t kStretch = 256;

template <typename Element>
bool has_wholly_changed(const std::byte* before, const std::byte* after) {
  // Of the elements' own width, and with no early exit, so that the loop becomes vector code.
  Element same = 0;
  for (std::size_t at = 0; at < kStretch; at += sizeof(Element)) {
    same |= differs<Element>(before, after, at) ? 0 : static_cast<Element>(-1);
  }
  return same == 0;
}

template <typename Element>
void write_changed(std::byte* to, const std::byte* before, const std::byte* after,
                   std::size_t length) {
  if (std::memcmp(before, after, length) == 0) {
    return;
  }
  for (std::size_t begin = 0; begin < length; begin += kStretch) {
    const std::size_t size = std::min(kStretch, length - begin);
    if (size == kStretch && has_wholly_changed<Element>(before + begin, after + begin)) {
      std::memcpy(to + begin, after + begin, kStretch);
    } else if (std::memcmp(before + begin, after + begin, size) != 0) {
      for (std::size_t at = begin; at < begin + size; at += sizeof(Element)) {
        // A choice of address is faster than a branch that the data decides.
        Element unchanged;
        std::memcpy(differs<Element>(before, after, at) ? static_cast<void*>(to + at) : &unchanged,
                    after + at, sizeof(Element));
      }
    }
  }
}

void write_changes(std::span<std::byte> to, const std::byte* before, const std::byte* after,
                   std::size_t element_size) {
  constexpr std::array kBySize = {write_changed<std::uint8_t>, write_changed<std::uint16_t>,
                                  write_changed<std::uint32_t>, write_changed<std::uint64_t>};
  kBySize[std::countr_zero(element_size | to.size() | 8)](to.data(), before, after, to.size());
}

struct Turns {
  Mutex mutex;
  Condition ended;
  std::vector<const HostTurn*> all;
  unsigned generation = fork_generation();
};

Turns& turns() {
  static auto* const instance = new Turns;
  return *instance;
}

bool conflict(const HostTurn::Range& a, const HostTurn::Range& b) {
  return (a.is_written || b.is_written) && (a.is_copied || b.is_copied) &&
         a.bytes.data() < b.bytes.data() + b.bytes.size() &&
         b.bytes.data() < a.bytes.data() + a.bytes.size();
}

}  // namespace

HostCopy::HostCopy(const Device& device, std::span<std::byte> host, bool may_change)
    : host_(host.data()) {
  if (may_change) {
    const std::span<std::byte> original = original_.emplace(host.size()).bytes();
    std::copy(host.begin(), host.end(), original.begin());
    host = original;
  }
  if (!device.info().unified_memory || !device.info().wraps_host_memory) {
    buffer_ =
        device.buffer(host, device.info().unified_memory ? Storage::Shared : Storage::Private);
    return;
  }
  // As lent memory, it is out of reach of other kernels, and has this one's stores checked.
  buffer_ = wrap_unified(device, lent_.emplace(host.size()).bytes());
  upload(transfer_queue(device), host, buffer_);
}

void HostCopy::write_back(std::span<std::byte> part, std::size_t element_size,
                          bool is_expected) const {
  const std::size_t offset = part.data() - host_;
  const Buffer view = buffer_.view(offset, part.size());
  const std::byte* before = original_->bytes().data() + offset;
  if (view.storage() == Storage::Shared) {
    const bool is_traced = is_expected && !part.empty() && trace::is_on();
    const double start = is_traced ? now() : 0;
    write_changes(part, before, view.contents().data(), element_size);
    if (is_traced) {
      trace::copied(start, part, view, true);
    }
    return;
  }
  std::vector<std::byte> after(std::min(part.size(), kPiece));
  for (std::size_t done = 0; done < part.size(); done += kPiece) {
    const std::size_t length = std::min(kPiece, part.size() - done);
    view.view(done).read(std::span(after).first(length));
    write_changes(part.subspan(done, length), before + done, after.data(), element_size);
  }
}

HostTurn::HostTurn(std::vector<Range> ranges) : ranges_(std::move(ranges)) {
  Turns& state = turns();
  Condition::Lock lock(state.mutex);
  const auto is_free = [&] {
    if (std::exchange(state.generation, fork_generation()) != fork_generation()) {
      state.all.clear();
    }
    return std::ranges::none_of(state.all,
                                [this](const HostTurn* other) { return must_wait_for(*other); });
  };
  if (!state.ended.wait_interruptibly(lock, is_free)) {
    fail_as_interrupted("the wait for an array that another thread has lent to a kernel");
  }
  state.all.push_back(this);
}

HostTurn::~HostTurn() {
  const Condition::Lock lock(turns().mutex);
  std::erase(turns().all, this);
  turns().ended.notify_all();
}

bool HostTurn::must_wait_for(const HostTurn& other) const {
  return other.thread_ != thread_ &&
         std::ranges::find_first_of(ranges_, other.ranges_, conflict) != ranges_.end();
}

}  // namespace anymetal::runtime
