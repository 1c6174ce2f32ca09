#pragma once

#include "Metal/detail/commands.hpp"
#include "Metal/detail/types.hpp"

namespace MTL {

enum CaptureDestination : NS::Integer {
  CaptureDestinationDeveloperTools = 1,
  CaptureDestinationGPUTraceDocument = 2,
};

enum CaptureError : NS::Integer {
  CaptureErrorNotSupported = 1,
  CaptureErrorAlreadyCapturing = 2,
  CaptureErrorInvalidDescriptor = 3,
};

inline NS::String* const CaptureErrorDomain = MTLSTR("MTLCaptureErrorDomain");

class ANYMETAL_NS_API CaptureDescriptor : public NS::Copying<CaptureDescriptor> {
 public:
  ANYMETAL_NS_READ_ONLY_OBJECT(NS::Object, captureObject)
  /// A device, a queue or a scope.
  void setCaptureObject(const void* object) {
    NS::detail::send(this, [&](auto& self) {
      self.captureObject_ = NS::detail::keep(static_cast<const NS::Object*>(object));
    });
  }
  ANYMETAL_NS_PROPERTY(CaptureDestination, destination, setDestination,
                       CaptureDestinationDeveloperTools)
  ANYMETAL_NS_OBJECT_PROPERTY(NS::URL, outputURL, setOutputURL)
};

class ANYMETAL_NS_API CaptureScope : public NS::Referencing<CaptureScope, detail::Labelled> {
 public:
  ANYMETAL_NS_READ_ONLY_OBJECT(CommandQueue, commandQueue)
  void beginScope();
  void endScope();

 private:
  friend class CaptureManager;
};

/// With MTL_CAPTURE_ENABLED=1, a GPU trace document is a folder with a launch file for each
/// dispatch.
class ANYMETAL_NS_API CaptureManager : public NS::Referencing<CaptureManager> {
 public:
  static CaptureManager* sharedCaptureManager();

  CaptureScope* newCaptureScope(const NS::Object* deviceOrQueue);
  ANYMETAL_NS_OBJECT_PROPERTY(CaptureScope, defaultCaptureScope, setDefaultCaptureScope)
  bool supportsDestination(CaptureDestination destination);
  bool startCapture(const CaptureDescriptor* descriptor, NS::Error** error);
  void startCapture(const NS::Object* /*deviceQueueOrScope*/) { startCapture(nullptr, nullptr); }
  void stopCapture();
  bool isCapturing() const;
};

}  // namespace MTL
