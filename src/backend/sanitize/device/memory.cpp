#include <cstring>
#include <mutex>

#include "backend/sanitize/device/objects.h"
#include "support/fail.h"

namespace anymetal::backend::sanitize {
namespace {

/// The buffers of the process by number. Numbers are reused as late as can be, so that a pointer to
/// a released buffer finds nothing.
class Registry {
 public:
  static Registry& instance() {
    static auto* const registry = new Registry;  // Buffers may outlive static objects.
    return *registry;
  }

  std::uint32_t add(const SanitizeMemory& memory) {
    const std::scoped_lock lock(mutex_);
    // The last number is left to pointers just below null.
    constexpr std::uint32_t kCount = kObjectCount - 1 - kFirstBuffer;
    if (live_.size() == kCount || memory.length() >= kFarAway) {
      fail<LimitError>("the sanitize device holds at most {} buffers, each under {} bytes", kCount,
                       kFarAway);
    }
    while (true) {
      const std::uint32_t id = kFirstBuffer + std::exchange(next_, (next_ + 1) % kCount);
      if (live_.try_emplace(id, Entry{&memory}).second) {
        return id;
      }
    }
  }

  void remove(std::uint32_t id) {
    const std::scoped_lock lock(mutex_);
    live_.erase(id);
  }

  void set_name(std::uint32_t id, std::string name) {
    const std::scoped_lock lock(mutex_);
    live_.at(id).name = std::move(name);
  }

  /// The buffer, as a kernel that has only its address sees it.
  Object find(std::uint32_t id) {
    const std::scoped_lock lock(mutex_);
    const auto entry = live_.find(id);
    if (entry == live_.end()) {
      return {.id = id, .name = "a pointer that belongs to no live buffer or variable"};
    }
    const auto& [memory, name] = entry->second;
    return {
        .data = memory->data(),
        .end = static_cast<std::int64_t>(memory->length()),
        .id = id,
        .is_watched = true,
        .is_found_by_address = true,
        .unwritten = memory->expects_writes() ? memory : nullptr,
        .written = memory->written(),
        .name = name.empty() ? fmt::format("the buffer at address {:#x}", pointer_to(id)) : name,
        .memory = memory};
  }

 private:
  struct Entry {
    const SanitizeMemory* memory = nullptr;
    std::string name;
  };

  Mutex mutex_;
  std::unordered_map<std::uint32_t, Entry> live_;
  std::uint32_t next_ = 0;
};

}  // namespace

Object find_buffer(std::uint32_t id) { return Registry::instance().find(id); }

SanitizeMemory::SanitizeMemory(std::size_t length, Storage storage)
    : block_(length),
      data_(block_.data()),
      length_(length),
      written_(length),
      is_private_(storage == Storage::Private),
      id_(Registry::instance().add(*this)) {}

SanitizeMemory::SanitizeMemory(void* borrowed, std::size_t length)
    : data_(static_cast<std::byte*>(borrowed)),
      length_(length),
      written_(0),
      id_(Registry::instance().add(*this)) {}

SanitizeMemory::~SanitizeMemory() { Registry::instance().remove(id_); }

std::byte* SanitizeMemory::contents() const {
  if (is_private_) {
    return nullptr;
  }
  written_.complete();
  return data_;
}

void SanitizeMemory::read(std::size_t offset, std::span<std::byte> to) const {
  std::memmove(to.data(), data_ + offset, to.size());
}

void SanitizeMemory::set_writer(std::string binding) const {
  const std::scoped_lock lock(mutex_);
  writer_ = std::move(binding);
}

std::string SanitizeMemory::gap_in(std::size_t offset, std::size_t length,
                                   std::size_t shortest) const {
  const auto gap = written_.gap(offset, length, shortest);
  const std::scoped_lock lock(mutex_);
  return gap ? fmt::format("bytes {} to {} of {}", gap->first - offset, gap->second - offset - 1,
                           writer_)
             : "";
}

void SanitizeMemory::write(std::size_t offset, std::span<const std::byte> from) {
  std::memmove(data_ + offset, from.data(), from.size());
  note_write(data_ + offset, from.size());
}

void SanitizeMemory::set_name(std::string name) {
  Registry::instance().set_name(id_, std::move(name));
}

void SanitizeMemory::expect_write(std::size_t offset, std::size_t length, std::string name) {
  lose({data_ + offset, data_ + offset + length, std::move(name)});
}

std::string SanitizeMemory::discarded_in(std::size_t offset, std::size_t length) const {
  const std::optional<Unwritten> part = unwritten_in(data_ + offset, length);
  return part && part->is_discarded() ? part->name : "";
}

void SanitizeMemory::lose(Unwritten part) const {
  note_write(part.begin, part.end - part.begin);
  const std::scoped_lock lock(mutex_);
  const std::size_t bits = part.loss == Loss::Kind::Undrawn ? part.end - part.begin : 0;
  unwritten_.push_back({std::move(part), llvm::BitVector(bits)});
}

bool SanitizeMemory::expects_writes() const {
  const std::scoped_lock lock(mutex_);
  return !unwritten_.empty();
}

void SanitizeMemory::note_write(const std::byte* first, std::size_t length) const {
  written_.add(first - data_, length);
  const std::scoped_lock lock(mutex_);
  for (auto part = unwritten_.begin(); part != unwritten_.end();) {
    const auto [from, to] = part->among(first, length);
    if (to - from < part->undrawn.size()) {
      part->undrawn.reset(from, to);
    } else if (from < to) {
      part = unwritten_.erase(part);
      continue;
    }
    ++part;
  }
}

bool SanitizeMemory::note_undrawn(const std::byte* first, std::size_t length) const {
  const std::scoped_lock lock(mutex_);
  for (Part& part : unwritten_) {
    if (const auto [from, to] = part.among(first, length); from < to && !part.undrawn.empty()) {
      part.undrawn.set(from, to);
      return true;
    }
  }
  return false;
}

std::optional<SanitizeMemory::Unwritten> SanitizeMemory::unwritten_in(const std::byte* first,
                                                                      std::size_t length) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(unwritten_, [&](const Part& part) {
    const auto [from, to] = part.among(first, length);
    return from < to && (part.undrawn.empty() || part.undrawn.find_first_in(from, to) >= 0);
  });
  if (found == unwritten_.end()) {
    return std::nullopt;
  }
  return static_cast<const Unwritten&>(*found);
}

}  // namespace anymetal::backend::sanitize
