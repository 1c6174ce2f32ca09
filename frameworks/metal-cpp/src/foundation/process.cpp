#include "Foundation/detail/process.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <ctime>
#include <tuple>

#include "Foundation/detail/files.hpp"
#include "Foundation/detail/value.hpp"
#include "foundation/helpers.h"
#include "support/files/files.h"
#include "support/posed_chip.h"
#include "support/process/processors.h"

namespace NS {

using namespace anymetal::metal_cpp;

ProcessInfo::ProcessInfo() { processName_ = string_of(program_invocation_short_name); }

ProcessInfo::~ProcessInfo() = default;

ProcessInfo* ProcessInfo::processInfo() {
  static ProcessInfo* const only = for_ever(new ProcessInfo);
  return only;
}

Array* ProcessInfo::arguments() const {
  static Array* const all = [] {
    const std::string line =
        anymetal::try_read_file("/proc/self/cmdline").value_or(program_invocation_name);
    std::vector<SharedPtr<String>> words;
    for (std::size_t start = 0; start < line.size();
         start += text_of(words.back().get()).size() + 1) {
      words.push_back(string_of(line.c_str() + start));
    }
    return for_ever(array_of(words).get());
  }();
  return is_nil(this) ? nullptr : all;
}

Dictionary* ProcessInfo::environment() const {
  const auto variables = TransferPtr(is_nil(this) ? nullptr : MutableDictionary::alloc());
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const std::size_t sign = text.find('='); sign != std::string_view::npos) {
      variables->setObject(string_of(text.substr(sign + 1)).get(),
                           string_of(text.substr(0, sign)).get());
    }
  }
  return variables->copy()->autorelease();
}

int ProcessInfo::processIdentifier() const { return is_nil(this) ? 0 : getpid(); }

String* ProcessInfo::globallyUniqueString() const {
  return is_nil(this) ? nullptr
                      : pooled_string(fmt::format(
                            "{}-{}", text_of(TransferPtr(UUID::alloc())->UUIDString()), getpid()));
}

String* ProcessInfo::hostName() const {
  char name[HOST_NAME_MAX + 1] = "";
  gethostname(name, HOST_NAME_MAX);
  return is_nil(this) ? nullptr : pooled_string(name);
}

String* ProcessInfo::userName() const { return is_nil(this) ? nullptr : UserName(); }

String* ProcessInfo::fullUserName() const { return is_nil(this) ? nullptr : FullUserName(); }

OperatingSystemVersion ProcessInfo::operatingSystemVersion() const {
  if (is_nil(this)) {
    return {};
  }
  const anymetal::PosedChip& chip = anymetal::posed_chip();
  return {chip.macos_major, chip.macos_minor, 0};
}

String* ProcessInfo::operatingSystemVersionString() const {
  const OperatingSystemVersion version = operatingSystemVersion();
  return is_nil(this) ? nullptr
                      : pooled_string(fmt::format("Version {}.{} (Build anymetal)",
                                                  version.majorVersion, version.minorVersion));
}

bool ProcessInfo::isOperatingSystemAtLeastVersion(OperatingSystemVersion version) const {
  const OperatingSystemVersion ours = operatingSystemVersion();
  return !is_nil(this) &&
         std::tie(ours.majorVersion, ours.minorVersion, ours.patchVersion) >=
             std::tie(version.majorVersion, version.minorVersion, version.patchVersion);
}

UInteger ProcessInfo::processorCount() const {
  return is_nil(this) ? 0 : sysconf(_SC_NPROCESSORS_ONLN);
}

UInteger ProcessInfo::activeProcessorCount() const {
  return is_nil(this) ? 0 : anymetal::usable_processors();
}

unsigned long long ProcessInfo::physicalMemory() const {
  return is_nil(this) ? 0 : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

TimeInterval ProcessInfo::systemUptime() const {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return is_nil(this) ? 0 : now.tv_sec + 1e-9 * now.tv_nsec;
}

Object* ProcessInfo::beginActivity(ActivityOptions /*options*/, const String* reason) {
  return is_nil(this) ? nullptr : pooled_string(text_of(reason));
}

void ProcessInfo::performActivity(ActivityOptions /*options*/, const String* /*reason*/,
                                  const std::function<void()>& work) {
  if (!is_nil(this)) {
    work();
  }
}

}  // namespace NS
