#include "backend/cuda/device/mappings.h"

#include <unistd.h>

#include <algorithm>
#include <limits>
#include <sstream>
#include <string>

#include "support/files/files.h"

namespace anymetal::backend::cuda {

HostRange HostRange::pages() const {
  static const std::uintptr_t page = sysconf(_SC_PAGESIZE);
  return {begin / page * page, (end + page - 1) / page * page};
}

Mappings::Mappings() {
  std::istringstream lines(read_file("/proc/self/maps"));
  HostRange range;
  char dash = 0;
  for (std::string rights; lines >> std::hex >> range.begin >> dash >> range.end >> rights;
       lines.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    if (rights.starts_with('r')) {
      readable_.push_back(
          {range, rights.starts_with("rw") ? Protection::Writable : Protection::ReadOnly});
    }
  }
}

Protection Mappings::protection_of(HostRange range) const {
  const auto first = std::ranges::upper_bound(readable_, range.begin, {},
                                              [](const Readable& one) { return one.range.end; });
  bool is_mixed = false;
  for (auto next = first; next != readable_.end() && next->range.begin <= range.begin; ++next) {
    is_mixed = is_mixed || next->protection != first->protection;
    if (range.end <= next->range.end) {
      return is_mixed ? Protection::Mixed : first->protection;
    }
    range.begin = next->range.end;
  }
  return Protection::None;
}

}  // namespace anymetal::backend::cuda
