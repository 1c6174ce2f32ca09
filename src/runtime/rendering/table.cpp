#include "runtime/rendering/table.h"

#include <cstring>

#include "runtime/memory/allocation.h"
#include "support/rounding.h"

namespace anymetal::runtime {

std::size_t Table::append(std::span<const std::byte> bytes) {
  const std::size_t start = round_up(bytes_.size(), 32);
  bytes_.resize(start);
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  return start;
}

Buffer Table::upload(const Device& device, Recording& recording) {
  const Buffer staged = buffer_on_host(device, bytes_.size());
  Buffer table = device.info().unified_memory
                     ? staged
                     : device.uninitialized_buffer(bytes_.size(), Storage::Private);
  const std::uint64_t base = table.address();
  for (const std::size_t place : pointers_) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes_[place], sizeof word);
    word += base;
    std::memcpy(&bytes_[place], &word, sizeof word);
  }
  const backend::View from = recording.use(staged, Effect::Read);
  from.memory->write(from.offset, bytes_);
  if (table != staged) {
    recording.add(backend::Copy{from, recording.use(table, Effect::Write)});
  }
  return table;
}

}  // namespace anymetal::runtime
