#include "runtime/sends/cache.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <vector>

namespace anymetal::objc::cache {

// The assembly in send_*.cpp repeats `home` and `find`, so it knows this layout.
struct alignas(32) Entry {
  std::atomic<const void*> word;  ///< Written last.
  SEL selector = nullptr;
  std::atomic<void*> value;
};

// Probes do not wrap around: they run on into these, of which the last stays empty.
constexpr std::size_t kSpare = 64;
constexpr std::size_t kFirstSize = 1024;
static constinit Entry first_table[kFirstSize + kSpare];

// A reader loads the mask first, and a larger table is stored first, so no probe starts outside.
extern "C" {
constinit std::atomic<Entry*> anymetal_objc_cache = first_table;
constinit std::atomic<std::uintptr_t> anymetal_objc_cache_mask = (kFirstSize - 1) * sizeof(Entry);
}

namespace {

std::size_t used = 0;

std::size_t home(const void* word, SEL selector, std::uintptr_t mask) {
  const auto mixed =
      reinterpret_cast<std::uintptr_t>(word) ^ reinterpret_cast<std::uintptr_t>(selector);
  return ((mixed << 2) & mask) / sizeof(Entry);
}

std::span<Entry> table() {
  return {anymetal_objc_cache.load(), anymetal_objc_cache_mask / sizeof(Entry) + 1 + kSpare};
}

std::uintptr_t mask_of(std::span<Entry> entries) {
  return (entries.size() - kSpare - 1) * sizeof(Entry);
}

bool place(std::span<Entry> entries, const void* word, SEL selector, void* value) {
  for (std::size_t i = home(word, selector, mask_of(entries)); i + 1 < entries.size(); ++i) {
    if (entries[i].word == nullptr) {
      entries[i].selector = selector;
      entries[i].value = value;
      entries[i].word = word;
      return true;
    }
  }
  return false;
}

// Readers may still be in the old table, so it is kept.
void grow() {
  auto& all = lasting<std::vector<std::vector<Entry>>>();
  const auto fits = [&](const Entry& entry) {
    return entry.word == nullptr || place(all.back(), entry.word, entry.selector, entry.value);
  };
  std::size_t size = table().size() - kSpare;
  do {
    size *= 2;
    all.emplace_back(size + kSpare);
  } while (!std::ranges::all_of(table(), fits));
  anymetal_objc_cache = all.back().data();
  anymetal_objc_cache_mask = mask_of(all.back());
}

}  // namespace

void* find(const void* word, SEL selector) {
  const std::size_t first = home(word, selector, anymetal_objc_cache_mask);
  for (const Entry* entry = anymetal_objc_cache + first;; ++entry) {
    const void* found = entry->word;
    if (found == nullptr) {
      return nullptr;
    }
    if (found == word && entry->selector == selector) {
      return entry->value;
    }
  }
}

void insert(const Lock& /*lock*/, const void* word, SEL selector, void* value) {
  if (find(word, selector) != nullptr) {
    return;
  }
  ++used;
  while (4 * used > table().size() || !place(table(), word, selector, value)) {
    grow();
  }
}

void refresh(const Lock& /*lock*/, SEL selector, const std::function<void*(const void*)>& lookup) {
  for (Entry& entry : table()) {
    if (entry.word != nullptr && entry.selector == selector) {
      entry.value = lookup(entry.word);
    }
  }
}

}  // namespace anymetal::objc::cache
