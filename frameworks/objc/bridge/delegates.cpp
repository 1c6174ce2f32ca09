#include "bridge/delegates.h"

#include "runtime/side_table.h"

namespace anymetal::objc {
namespace {

/// Gives zero for a method that the delegate lacks.
template <SelectorName Name, class Result = void, class... Arguments>
Result tell(const WeakDelegate& delegate, Arguments... arguments) {
  id object = delegate.object();
  if (object == nullptr || !send<"respondsToSelector:", BOOL>(object, selector<Name>())) {
    return Result();
  }
  try {
    return send<Name, Result>(object, arguments...);
  } catch (const std::exception&) {
    pass_on();
  }
}

struct ApplicationDelegate final : NS::ApplicationDelegate, WeakDelegate {
  using WeakDelegate::WeakDelegate;

  void applicationWillFinishLaunching(NS::Notification* notification) override {
    tell<"applicationWillFinishLaunching:">(*this, notification);
  }
  void applicationDidFinishLaunching(NS::Notification* notification) override {
    tell<"applicationDidFinishLaunching:">(*this, notification);
  }
  void applicationWillTerminate(NS::Notification* notification) override {
    tell<"applicationWillTerminate:">(*this, notification);
  }
  bool applicationShouldTerminateAfterLastWindowClosed(NS::Application* sender) override {
    return tell<"applicationShouldTerminateAfterLastWindowClosed:", BOOL>(*this, sender);
  }
};

struct ViewDelegate final : MTK::ViewDelegate, WeakDelegate {
  using WeakDelegate::WeakDelegate;

  void drawInMTKView(MTK::View* view) override { tell<"drawInMTKView:">(*this, view); }
  void drawableSizeWillChange(MTK::View* view, CGSize size) override {
    tell<"mtkView:drawableSizeWillChange:">(*this, view, size);
  }
};

}  // namespace

WeakDelegate::WeakDelegate(const NS::Object* object) { objc_initWeak(&reference_, to_id(object)); }

WeakDelegate::~WeakDelegate() { objc_destroyWeak(&reference_); }

id WeakDelegate::object() const { return objc_loadWeak(&reference_); }

std::shared_ptr<NS::ApplicationDelegate> application_delegate(const NS::Object* object) {
  return object != nullptr ? std::make_shared<ApplicationDelegate>(object) : nullptr;
}

std::shared_ptr<MTK::ViewDelegate> view_delegate(const NS::Object* object) {
  return object != nullptr ? std::make_shared<ViewDelegate>(object) : nullptr;
}

}  // namespace anymetal::objc
