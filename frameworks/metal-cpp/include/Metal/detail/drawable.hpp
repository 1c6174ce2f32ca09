#pragma once

#include "Metal/detail/types.hpp"

namespace MTL {

class Drawable;
using DrawablePresentedHandlerFunction = std::function<void(Drawable*)>;

/// There is no screen: presenting saves the picture into `$ANYMETAL_FRAMES_DIR`, if that is set.
class ANYMETAL_NS_API Drawable : public NS::Referencing<Drawable> {
 public:
  /// Once the work that has been committed so far has ended. Times are not waited for.
  void present();
  void presentAtTime(CFTimeInterval /*time*/) { present(); }
  void presentAfterMinimumDuration(CFTimeInterval /*duration*/) { present(); }
  void addPresentedHandler(const detail::Handler<Drawable*>& handler);
  /// On the clock of `GPUStartTime`; 0 until then.
  CFTimeInterval presentedTime() const;
  NS::UInteger drawableID() const;
};

}  // namespace MTL
