#include "backend/cuda/device/driver.h"

#include <dlfcn.h>
#include <pthread.h>

#include "backend/cuda/device/errors.h"
#include "support/fail.h"

namespace anymetal::backend::cuda {
namespace {

constexpr const char* kLibrary = "libcuda.so.1";
constexpr Result kNoDevice = 100;
constexpr unsigned kOldestCapability = 70;
constexpr int kOldestVersion = 11080;  // The first to read PTX 7.8.

std::string text_of(const Driver& driver, Result result) {
  const char* text = nullptr;
  return driver.error_text.attempt(result, &text) == kSuccess ? text
                                                              : fmt::format("error {}", result);
}

}  // namespace

Finding finding_for(Result result, const char* function) {
  return explain(result, function, text_of(driver(), result));
}

void raise(Result result, const char* function) {
  std::rethrow_exception(error_for(result, function, text_of(driver(), result)));
}

Driver::Driver() : library_(dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL)) { problem_ = start(); }

Symbol Driver::find_if_present(const char* name) {
  return {library_ != nullptr ? dlsym(library_, name) : nullptr, name};
}

Symbol Driver::find(const char* name) {
  const Symbol symbol = find_if_present(name);
  if (symbol.address == nullptr && problem_.empty()) {
    problem_ = fmt::format("the NVIDIA driver lacks {}; install release 520 or later", name);
  }
  return symbol;
}

std::string Driver::start() {
  if (library_ == nullptr) {
    return fmt::format("no NVIDIA driver is installed ({} was not found)", kLibrary);
  }
  if (!problem_.empty()) {
    return problem_;
  }
  Result result = initialise.attempt(0);
  if (result == kSuccess) {
    // A stand-in for the driver may have one GPU, and no way to count.
    count_devices.attempt(&count_);
  }
  if (result == kNoDevice || (result == kSuccess && count_ == 0)) {
    return "the NVIDIA driver sees no GPU";
  }
  if (result != kSuccess) {
    return fmt::format("the NVIDIA driver did not start: {}", text_of(*this, result));
  }
  if (release() < kOldestVersion) {
    return fmt::format("the NVIDIA driver is for CUDA {}.{}; install release 520 or later",
                       release() / 1000, release() % 1000 / 10);
  }
  for (int device = 0; device < count_; ++device) {
    if (why_unsupported(device).empty()) {
      first_supported_ = device;
      return {};
    }
  }
  return why_unsupported(0);
}

std::string Driver::why_unsupported(int device) const {
  if (device >= count_) {
    return fmt::format("the NVIDIA driver sees {} GPU{}, numbered from 0", count_,
                       count_ == 1 ? "" : "s");
  }
  if (capability_of(device) < kOldestCapability) {
    return fmt::format("the GPU is sm_{}; the oldest supported is sm_{}", capability_of(device),
                       kOldestCapability);
  }
  return {};
}

int Driver::choose(std::optional<int> wanted) const {
  if (const int chosen = chosen_; chosen != kUnsettled && wanted.value_or(chosen) == chosen) {
    return chosen;
  }
  int device = wanted.value_or(first_supported_);
  if (int current = 0;
      !wanted && current_device.attempt(&current) == kSuccess && why_unsupported(current).empty()) {
    device = current;
  }
  if (const std::string reason = why_unsupported(device); !reason.empty()) {
    fail("device 'cuda:{}' is not available: {}", device, reason);
  }
  int chosen = kUnsettled;
  if (!chosen_.compare_exchange_strong(chosen, device) && wanted.value_or(chosen) != chosen) {
    fail(
        "device 'cuda:{0}' is not available: a process uses one GPU, and this one has opened "
        "'cuda:{1}'; open 'cuda:{0}' first, or set ANYMETAL_DEVICE=cuda:{0}",
        device, chosen);
  }
  return chosen_;
}

int Driver::device() const { return chosen_ != kUnsettled ? chosen_.load() : first_supported_; }

const Driver& Driver::get() {
  // Never destroyed: buffers in static objects are released after it would be.
  static Driver* const instance = new Driver;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
    if (instance->problem_.empty()) {
      instance->problem_ =
          "NVIDIA's driver was started before this process was forked, and cannot be used in the "
          "child; start the child with spawn";
    }
  });
  return *instance;
}

int Driver::attribute(DeviceAttribute which) const {
  int value = 0;
  device_attribute.attempt(&value, which, device());
  return value;
}

int Driver::release() const {
  int value = 0;
  version.attempt(&value);
  return value;
}

unsigned Driver::capability_of(int device) const {
  int major = 0;
  int minor = 0;
  device_attribute.attempt(&major, DeviceAttribute::MajorVersion, device);
  device_attribute.attempt(&minor, DeviceAttribute::MinorVersion, device);
  return 10 * major + minor;
}

unsigned Driver::capability() const { return capability_of(device()); }

ContextHandle Driver::context() const {
  static auto* const primary = [this] {
    ContextHandle handle = nullptr;
    retain_context(&handle, choose(std::nullopt));
    return handle;
  }();
  return primary;
}

ContextScope::ContextScope() noexcept {
  try {
    const Driver& api = driver();
    ContextHandle current = nullptr;
    api.current_context.attempt(&current);
    pushed_ = current != api.context() && api.push_context.attempt(api.context()) == kSuccess;
  } catch (const std::exception&) {
    // Ignored: without a context the caller's next call fails, and reports it.
  }
}

ContextScope::~ContextScope() {
  if (pushed_) {
    ContextHandle popped = nullptr;
    driver().pop_context.attempt(&popped);
  }
}

}  // namespace anymetal::backend::cuda
