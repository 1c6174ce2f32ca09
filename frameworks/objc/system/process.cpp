// What Linux says of the process and the machine, in Mach's structures.
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>
#include <string>

#include "mach-o/dyld.h"
#include "mach/mach.h"
#include "support/files/files.h"
#include "support/process/control_groups.h"

namespace {

/// A file of /proc with lines such as "VmRSS:   1024 kB".
class Figures {
 public:
  explicit Figures(const char* path) : text_("\n" + anymetal::try_read_file(path).value_or("")) {}

  bool is_empty() const { return text_.size() == 1; }

  /// In bytes; 0 where this kernel does not keep the figure.
  std::uint64_t operator[](const std::string& name) const {
    const std::size_t line = text_.find("\n" + name + ":");
    return line != std::string::npos
               ? std::strtoull(&text_[line + name.size() + 2], nullptr, 10) * 1024
               : 0;
  }

 private:
  std::string text_;
};

template <class Info>
kern_return_t answer(const Info& figures, integer_t* info, mach_msg_type_number_t* count) {
  if (info == nullptr || count == nullptr || *count < ANYMETAL_INFO_COUNT(Info)) {
    return KERN_INVALID_ARGUMENT;
  }
  *reinterpret_cast<Info*>(info) = figures;
  *count = ANYMETAL_INFO_COUNT(Info);
  return KERN_SUCCESS;
}

time_value_t time_value_of(timeval time) {
  return {static_cast<integer_t>(time.tv_sec), static_cast<integer_t>(time.tv_usec)};
}

}  // namespace

kern_return_t task_info(task_t task, task_flavor_t flavor, task_info_t info,
                        mach_msg_type_number_t* count) {
  const Figures status("/proc/self/status");
  rusage usage{};
  if (status.is_empty() || getrusage(RUSAGE_SELF, &usage) != 0) {
    return KERN_FAILURE;
  }
  const std::uint64_t size = status["VmSize"];
  const std::uint64_t resident = status["VmRSS"];
  const std::uint64_t peak = std::max(resident, status["VmHWM"]);
  const std::uint64_t of_files = status["RssFile"];
  const time_value_t user = time_value_of(usage.ru_utime);
  const time_value_t system = time_value_of(usage.ru_stime);
  switch (task == mach_task_self() ? flavor : 0) {
    case TASK_BASIC_INFO:
      return answer(task_basic_info{size, resident, user, system}, info, count);
    case MACH_TASK_BASIC_INFO:
      return answer(mach_task_basic_info{size, resident, peak, user, system}, info, count);
    case TASK_VM_INFO:
      return answer(task_vm_info{.virtual_size = size,
                                 .page_size = vm_page_size,
                                 .resident_size = resident,
                                 .resident_size_peak = peak,
                                 .internal = resident - of_files,
                                 .external = of_files,
                                 .compressed = status["VmSwap"],
                                 .phys_footprint = resident - of_files + status["VmSwap"]},
                    info, count);
    default:
      return KERN_INVALID_ARGUMENT;
  }
}

kern_return_t host_page_size(host_t /*host*/, vm_size_t* size) {
  *size = vm_page_size;
  return KERN_SUCCESS;
}

kern_return_t host_statistics64(host_t host, host_flavor_t flavor, host_info64_t info,
                                mach_msg_type_number_t* count) {
  if (host != mach_host_self() || (flavor != HOST_VM_INFO && flavor != HOST_VM_INFO64)) {
    return KERN_INVALID_ARGUMENT;
  }
  const Figures memory("/proc/meminfo");
  if (memory.is_empty()) {
    return KERN_FAILURE;
  }
  const anymetal::ControlGroups container;
  const std::uint64_t total = std::min(memory["MemTotal"], container.memory().value_or(UINT64_MAX));
  const std::uint64_t available =
      std::min({total, memory["MemAvailable"], container.free_memory().value_or(UINT64_MAX)});
  const std::uint64_t free = std::min(available, memory["MemFree"]);
  const auto pages = [](std::uint64_t bytes) {
    return static_cast<natural_t>(bytes / vm_page_size);
  };
  return answer(vm_statistics64{.free_count = pages(free),
                                .active_count = pages(total - available),
                                .inactive_count = pages(available - free),
                                .external_page_count = pages(available - free),
                                .internal_page_count = pages(total - available)},
                info, count);
}

int _NSGetExecutablePath(char* path, uint32_t* size) {
  std::error_code failed;
  const std::string own = std::filesystem::read_symlink("/proc/self/exe", failed);
  if (failed || own.size() >= *size) {
    *size = own.size() + 1;
    return -1;
  }
  std::copy_n(own.c_str(), own.size() + 1, path);
  return 0;
}
