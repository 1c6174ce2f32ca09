// The machine's figures, by macOS's names for them.
#include "sys/sysctl.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "mach/vm_page_size.h"
#include "support.h"
#include "support/posed_chip.h"
#include "support/process/control_groups.h"
#include "support/process/processors.h"

namespace {

using Figure = std::variant<std::int32_t, std::int64_t, std::string>;
using Figures = std::map<std::string, Figure, std::less<>>;

std::string machine() {
  utsname names{};
  uname(&names);
  return std::string_view(names.machine) == "aarch64" ? "arm64" : names.machine;
}

Figures all_figures() {
  const std::uint64_t memory = std::uint64_t{1} * sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const std::uint64_t limit = anymetal::ControlGroups().memory().value_or(memory);
  const anymetal::PosedChip& chip = anymetal::posed_chip();
  Figures figures = {
      {"hw.memsize", static_cast<std::int64_t>(std::min(memory, limit))},
      {"hw.pagesize", std::int64_t{vm_page_size}},
      {"hw.machine", machine()},
      {"hw.optional.arm64", std::int32_t{machine() == "arm64"}},
      {"hw.nperflevels", 1},
      {"machdep.cpu.brand_string", fmt::format("{} (anymetal)", chip.name)},
      {"kern.osproductversion", chip.macos_version()},
      {"iogpu.rsrc_limit", 0},
      {"iogpu.wired_limit_mb", 0},
      {"sysctl.proc_translated", 0},
  };
  // Each processor counts as a core of the fastest kind.
  const auto processors = static_cast<std::int32_t>(anymetal::usable_processors());
  for (const char* name :
       {"hw.ncpu", "hw.activecpu", "hw.logicalcpu", "hw.logicalcpu_max", "hw.physicalcpu",
        "hw.physicalcpu_max", "hw.perflevel0.logicalcpu", "hw.perflevel0.logicalcpu_max",
        "hw.perflevel0.physicalcpu", "hw.perflevel0.physicalcpu_max", "machdep.cpu.core_count",
        "machdep.cpu.thread_count"}) {
    figures.emplace(name, processors);
  }
  for (const auto& [name, key] : {std::pair{"hw.cachelinesize", _SC_LEVEL1_DCACHE_LINESIZE},
                                  {"hw.l1dcachesize", _SC_LEVEL1_DCACHE_SIZE},
                                  {"hw.l1icachesize", _SC_LEVEL1_ICACHE_SIZE},
                                  {"hw.l2cachesize", _SC_LEVEL2_CACHE_SIZE}}) {
    if (const std::int64_t bytes = sysconf(key); bytes > 0) {
      figures.emplace(name, bytes);
    }
  }
  return figures;
}

int refuse(int error) {
  errno = error;
  return -1;
}

int answer(const void* bytes, size_t size, void* value, size_t* length) {
  if (length == nullptr || (value != nullptr && *length < size)) {
    return refuse(ENOMEM);
  }
  if (value != nullptr) {
    std::memcpy(value, bytes, size);
  }
  *length = size;
  return 0;
}

int answer(const std::string& text, void* value, size_t* length) {
  return answer(text.c_str(), text.size() + 1, value, length);
}

int answer(std::int32_t number, void* value, size_t* length) {
  return answer(&number, sizeof number, value, length);
}

/// A program may ask for a wide figure in an `int`.
int answer(std::int64_t number, void* value, size_t* length) {
  if (value != nullptr && length != nullptr && *length == sizeof(std::int32_t)) {
    return number <= INT32_MAX ? answer(static_cast<std::int32_t>(number), value, length)
                               : refuse(ERANGE);
  }
  return answer(&number, sizeof number, value, length);
}

}  // namespace

int sysctlbyname(const char* name, void* value, size_t* length, void* new_value,
                 size_t /*new_length*/) {
  if (new_value != nullptr) {
    return refuse(EPERM);
  }
  try {
    static const Figures& figures = *new Figures(all_figures());
    const auto found = figures.find(name);
    if (found == figures.end()) {
      return refuse(ENOENT);
    }
    return std::visit([&](const auto& figure) { return answer(figure, value, length); },
                      found->second);
  } catch (const anymetal::Error& failure) {
    anymetal::metal_cpp::complain(failure.what());
    return refuse(EINVAL);
  }
}

int sysctl(int* numbers, unsigned count, void* value, size_t* length, void* new_value,
           size_t new_length) {
  for (const auto& [number, name] : {std::pair{HW_MACHINE, "hw.machine"},
                                     {HW_NCPU, "hw.ncpu"},
                                     {HW_PAGESIZE, "hw.pagesize"},
                                     {HW_CACHELINE, "hw.cachelinesize"},
                                     {HW_MEMSIZE, "hw.memsize"},
                                     {HW_AVAILCPU, "hw.activecpu"}}) {
    if (count == 2 && numbers[0] == CTL_HW && numbers[1] == number) {
      return sysctlbyname(name, value, length, new_value, new_length);
    }
  }
  return refuse(ENOENT);
}
