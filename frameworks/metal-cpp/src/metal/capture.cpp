#include "anymetal/capture.h"

#include <cstdlib>
#include <mutex>

#include "objects.h"
#include "support/fail.h"

namespace MTL {

using namespace anymetal::metal_cpp;

namespace {

/// The capture of the one manager.
struct Capture {
  std::mutex mutex;
  bool is_started = false;
  bool is_recording = false;
  std::filesystem::path folder;
  NS::SharedPtr<NS::Object> object;

  void record() {
    const auto* scope = dynamic_cast<const CaptureScope*>(object.get());
    const auto* queue =
        scope != nullptr ? scope->commandQueue() : dynamic_cast<const CommandQueue*>(object.get());
    anymetal::begin_capture(folder, queue != nullptr ? impl(queue).held : anymetal::Queue());
    is_recording = true;
  }

  void stop() {
    if (std::exchange(is_recording, false)) {
      anymetal::end_capture();
    }
    is_started = false;
    object.reset();
  }
};

Capture& current() {
  static auto* const capture = new Capture;
  return *capture;
}

}  // namespace

void CaptureScope::beginScope() {
  Capture& capture = current();
  const std::scoped_lock lock(capture.mutex);
  if (!is_nil(this) && capture.object.get() == this && !capture.is_recording) {
    or_error(nullptr, [&] {
      capture.record();
      return true;
    });
  }
}

void CaptureScope::endScope() {
  Capture& capture = current();
  const std::scoped_lock lock(capture.mutex);
  if (!is_nil(this) && capture.object.get() == this && capture.is_recording) {
    capture.stop();
  }
}

CaptureManager* CaptureManager::sharedCaptureManager() {
  static auto* const manager = for_ever(new CaptureManager);
  return manager;
}

CaptureScope* CaptureManager::newCaptureScope(const NS::Object* deviceOrQueue) {
  if (is_nil(this)) {
    return nullptr;
  }
  const auto* queue = dynamic_cast<const CommandQueue*>(deviceOrQueue);
  const Device* device =
      queue != nullptr ? queue->device() : dynamic_cast<const Device*>(deviceOrQueue);
  CaptureScope* scope = Builder::of_device(new CaptureScope, device);
  scope->commandQueue_ = keep(queue);
  return scope;
}

bool CaptureManager::supportsDestination(CaptureDestination destination) {
  const char* enabled = std::getenv("MTL_CAPTURE_ENABLED");
  return !is_nil(this) && destination == CaptureDestinationGPUTraceDocument && enabled != nullptr &&
         std::string_view(enabled) == "1";
}

bool CaptureManager::startCapture(const CaptureDescriptor* descriptor, NS::Error** error) {
  const auto refuse = [&](CaptureError code, const char* reason) {
    return or_error(error, CaptureErrorDomain, code,
                    [&]() -> bool { anymetal::fail("{}", reason); });
  };
  if (is_nil(this)) {
    return false;
  }
  if (descriptor == nullptr || !supportsDestination(descriptor->destination())) {
    return refuse(CaptureErrorNotSupported,
                  "a capture needs MTL_CAPTURE_ENABLED=1 and a GPU trace document as its "
                  "destination; or use `anymetal capture -- PROGRAM`");
  }
  Capture& capture = current();
  const std::scoped_lock lock(capture.mutex);
  if (capture.is_started) {
    return refuse(CaptureErrorAlreadyCapturing, "a capture is under way; stop it first");
  }
  const NS::Object* object = descriptor->captureObject();
  const std::string folder = path_of(descriptor->outputURL());
  if (object == nullptr || folder.empty()) {
    return refuse(CaptureErrorInvalidDescriptor,
                  "a capture needs a captureObject and an outputURL");
  }
  capture.is_started = or_error(error, CaptureErrorDomain, CaptureErrorInvalidDescriptor, [&] {
    if (std::error_code ignored; std::filesystem::exists(folder, ignored)) {
      anymetal::fail("cannot capture into {}: it exists; remove it, or give another URL", folder);
    }
    capture.folder = folder;
    capture.object = keep(object);
    if (dynamic_cast<const CaptureScope*>(object) == nullptr) {
      capture.record();
    }
    return true;
  });
  if (!capture.is_started) {
    capture.stop();
  }
  return capture.is_started;
}

void CaptureManager::stopCapture() {
  const std::scoped_lock lock(current().mutex);
  if (!is_nil(this)) {
    current().stop();
  }
}

bool CaptureManager::isCapturing() const {
  const std::scoped_lock lock(current().mutex);
  return !is_nil(this) && current().is_started;
}

}  // namespace MTL
