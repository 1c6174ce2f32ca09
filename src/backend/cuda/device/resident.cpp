#include "backend/cuda/device/resident.h"

#include <fmt/format.h>

#include "backend/cuda/device/copies.h"
#include "backend/cuda/device/memory.h"
#include "backend/cuda/device/merge.h"
#include "backend/cuda/device/stream.h"
#include "backend/cuda/variant.h"
#include "support/fail.h"
#include "support/rounding.h"

namespace anymetal::backend::cuda {
namespace {

// Flags and counters, which the host may poll while a kernel runs.
constexpr std::size_t kLargestOnHost = 1 << 10;
constexpr std::size_t kLargestUntracked = 128 << 10;
constexpr std::size_t kWorthAWord = std::size_t{16} << 20;

bool can_be_resident(std::size_t length) {
  static const bool is_discrete = driver().attribute(DeviceAttribute::Integrated) == 0;
  if (!is_discrete || length <= kLargestOnHost) {
    return false;
  }
  if (length <= kLargestUntracked || TrackedPages::are_available()) {
    return true;
  }
  if (static std::atomic_flag has_said; length >= kWorthAWord && !has_said.test_and_set()) {
    fmt::print(stderr,
               "anymetal: large shared buffers stay in host memory, where the GPU is slow, because "
               "this system cannot track written pages (that takes Linux 6.7 and userfaultfd); "
               "private buffers are fast\n");
  }
  return false;
}

// Runs transfers now, without waiting for any queue, as the host's own accesses would be.
void at_once(const auto& encode) {
  constexpr unsigned kIndependent = 1;
  const ContextScope scope;
  static const StreamHandle stream = [] {  // NOLINT(misc-misplaced-const)
    StreamHandle made = nullptr;
    driver().create_stream(&made, kIndependent);
    return made;
  }();
  encode(driver(), stream);
  driver().wait_for_stream(stream);
}

void expose(const std::shared_ptr<Copies>& copies) {
  Exposed& all = exposed();
  const std::scoped_lock alone(all.starting);
  if (copies->is_exposed) {
    return;
  }
  if (!copies->small && !copies->tracked) {
    if (copies->length <= kLargestUntracked + kMergeAlignment) {
      copies->small = allocate_on_host(copies->length);
    } else {
      copies->tracked.emplace(copies->length);
    }
  }
  // Work that has started will bring nothing back.
  if (copies->submissions_before != all.submissions) {
    wait_for_all_streams();
  }
  at_once([&](const Driver& api, StreamHandle stream) {
    api.copy(copies->host_address(), copies->device->address(), copies->length, stream);
  });
  if (copies->tracked) {
    copies->tracked->take_written();
  }
  const std::scoped_lock lock(all.mutex);
  all.by_contents[copies->for_program()] = copies;
  all.is_empty = false;
  copies->is_exposed = true;
}

}  // namespace

Resident::Resident(std::shared_ptr<Copies> copies, std::size_t offset, bool is_owner)
    : copies_(std::move(copies)),
      offset_(offset),
      address_(copies_->device->address() + offset),
      is_owner_(is_owner) {}

Resident::~Resident() {
  if (is_owner_) {
    recycle();
  }
}

std::unique_ptr<Resident> Resident::allocate(std::size_t length) {
  if (!can_be_resident(length)) {
    return nullptr;
  }
  auto copies = std::make_shared<Copies>();
  try {
    copies->device = cuda::allocate(length, Storage::Private);
  } catch (const LimitError&) {
    return nullptr;
  }
  copies->length = round_up(length, kMergeAlignment);
  copies->submissions_before = exposed().submissions;
  return std::unique_ptr<Resident>(new Resident(std::move(copies), 0, true));
}

std::unique_ptr<Resident> Resident::over(const void* data, std::size_t length) {
  Exposed& all = exposed();
  const auto* start = static_cast<const std::byte*>(data);
  const std::scoped_lock lock(all.mutex);
  const auto after = all.by_contents.upper_bound(start);
  if (after == all.by_contents.begin()) {
    return nullptr;
  }
  const auto& [contents, copies] = *std::prev(after);
  const std::size_t offset = start - contents;
  if (offset >= copies->length) {
    return nullptr;
  }
  if (length > copies->length - offset) {
    fail(
        "cuda cannot make a buffer over the {} bytes at {}: they start in a shared buffer, and "
        "end beyond it",
        length, data);
  }
  return std::unique_ptr<Resident>(new Resident(copies, offset, false));
}

bool Resident::release_agreed() {
  Exposed& all = exposed();
  const std::scoped_lock alone(all.starting);
  if (all.is_empty) {
    return false;
  }
  wait_for_all_streams();
  const std::scoped_lock lock(all.mutex);
  bool had_any = false;
  for (const auto& [contents, copies] : all.by_contents) {
    had_any |= std::exchange(copies->agreed, nullptr) != nullptr;
    copies->is_agreed_current = false;
  }
  return had_any;
}

std::byte* Resident::contents() const {
  if (!copies_->is_exposed) {
    expose(copies_);
  }
  return copies_->for_program() + offset_;
}

void Resident::read(std::size_t offset, std::span<std::byte> to) const {
  if (copies_->is_exposed) {
    Memory::read(offset, to);
    return;
  }
  at_once([&](const Driver& api, StreamHandle stream) {
    api.copy(reinterpret_cast<Address>(to.data()), address_ + offset, to.size(), stream);
  });
}

void Resident::write(std::size_t offset, std::span<const std::byte> from) {
  const std::shared_lock no_exposure(exposed().starting);
  if (copies_->is_exposed) {
    Memory::write(offset, from);
    return;
  }
  at_once([&](const Driver& api, StreamHandle stream) {
    api.upload(address_ + offset, from.data(), from.size(), stream);
  });
}

void Resident::clear(std::size_t length) {
  at_once([&](const Driver& api, StreamHandle stream) { api.fill(address_, 0, length, stream); });
}

void Resident::renew() { copies_->submissions_before = exposed().submissions; }

void Resident::recycle() {
  // A forked child may have inherited the lock in use.
  if (!driver().problem().empty()) {
    return;
  }
  Exposed& all = exposed();
  std::shared_ptr<Mark> last_merge;
  if (const std::scoped_lock lock(all.mutex); copies_->is_exposed.exchange(false)) {
    all.by_contents.erase(copies_->for_program());
    all.is_empty = all.by_contents.empty();
    last_merge = std::move(copies_->last_merge);
    copies_->is_agreed_current = false;
    copies_->unit = 4;
  }
  // A kernel that follows pointers has all exposed memory merged, even what it does not keep alive.
  if (last_merge != nullptr) {
    const ContextScope scope;
    driver().wait_for_event.attempt(last_merge->event.get());
  }
}

}  // namespace anymetal::backend::cuda
