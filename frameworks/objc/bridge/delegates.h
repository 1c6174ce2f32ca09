#pragma once

#include <memory>

#include "MetalKit/MetalKit.hpp"
#include "bridge/bridge.h"

/// \file
/// Objective-C's delegates as C++ ones, which refer to them weakly.

namespace anymetal::objc {

class WeakDelegate {
 public:
  explicit WeakDelegate(const NS::Object* object);
  WeakDelegate(const WeakDelegate&) = delete;
  WeakDelegate& operator=(const WeakDelegate&) = delete;
  virtual ~WeakDelegate();

  /// Nil once it has gone. It lasts until the pool drains.
  id object() const;

 private:
  mutable id reference_ = nullptr;
};

/// Null for nil.
std::shared_ptr<NS::ApplicationDelegate> application_delegate(const NS::Object* object);
std::shared_ptr<MTK::ViewDelegate> view_delegate(const NS::Object* object);

/// Null for a delegate that is written in C++.
template <class Delegate>
NS::Object* object_behind(const Delegate* delegate) {
  const auto* weak = dynamic_cast<const WeakDelegate*>(delegate);
  return weak != nullptr ? to_pooled_object(weak->object()) : nullptr;
}

}  // namespace anymetal::objc
