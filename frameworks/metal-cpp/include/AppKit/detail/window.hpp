#pragma once

#include "QuartzCore/QuartzCore.hpp"

namespace NS {

using WindowStyleMask = NS::UInteger;
enum : NS::UInteger {
  WindowStyleMaskBorderless = 0,
  WindowStyleMaskTitled = 1,
  WindowStyleMaskClosable = 2,
  WindowStyleMaskMiniaturizable = 4,
  WindowStyleMaskResizable = 8,
  WindowStyleMaskUtilityWindow = 16,
  WindowStyleMaskUnifiedTitleAndToolbar = 1 << 12,
  WindowStyleMaskFullScreen = 1 << 14,
  WindowStyleMaskFullSizeContentView = 1 << 15,
};

using AutoresizingMaskOptions = NS::UInteger;
enum : NS::UInteger { ViewNotSizable = 0, ViewWidthSizable = 2, ViewHeightSizable = 16 };

enum BackingStoreType : NS::UInteger {
  BackingStoreRetained = 0,
  BackingStoreNonretained = 1,
  BackingStoreBuffered = 2,
};

class Window;

class ANYMETAL_NS_API View : public Allocating<View> {
 public:
  View* init(CGRect frame = {});

  ANYMETAL_NS_READ_ONLY(CGRect, frame)
  void setFrame(CGRect frame);
  CGRect bounds() const { return {{0, 0}, frame().size}; }
  /// Null until it is in one.
  Window* window() const;
  void addSubview(const View* view);
  ANYMETAL_NS_READ_ONLY_OBJECT(CA::Layer, layer)
  void setLayer(const CA::Layer* layer);
  ANYMETAL_NS_PROPERTY(bool, wantsLayer, setWantsLayer, false)
  ANYMETAL_NS_PROPERTY(bool, needsDisplay, setNeedsDisplay, true)
  ANYMETAL_MTL_FLAG(hidden, Hidden, false)
  ANYMETAL_NS_PROPERTY(AutoresizingMaskOptions, autoresizingMask, setAutoresizingMask, 0)

 protected:
  /// The turn that a screen would give it at each refresh.
  virtual void refresh();
  virtual void resized() {}

 private:
  friend class Application;
  bool contains(const View* view) const;

  std::vector<SharedPtr<View>> subviews_;
};

/// A point is a pixel. The application keeps each window until it is closed.
class ANYMETAL_NS_API Window : public Allocating<Window> {
 public:
  Window* init(CGRect contentRect = {}, WindowStyleMask styleMask = 0,
               BackingStoreType backing = BackingStoreBuffered, bool defer = false);

  ANYMETAL_NS_READ_ONLY(CGRect, frame)
  ANYMETAL_NS_READ_ONLY_OBJECT(View, contentView)
  /// The view gets the window's size.
  void setContentView(const View* view);
  ANYMETAL_NS_OBJECT_PROPERTY(String, title, setTitle)
  ANYMETAL_NS_PROPERTY(WindowStyleMask, styleMask, setStyleMask, 0)
  CGFloat backingScaleFactor() const { return detail::answer(this, 1.0); }
  /// Only the views of a visible window are drawn.
  ANYMETAL_MTL_FLAG(visible, Visible, false)
  void makeKeyAndOrderFront(const Object* /*sender*/) { setVisible(true); }
  void center() {}
  void close();
};

}  // namespace NS
