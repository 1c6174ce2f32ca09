#pragma once

#include "AppKit/detail/menu.hpp"
#include "AppKit/detail/window.hpp"

namespace NS {

enum ApplicationActivationPolicy : NS::Integer {
  ApplicationActivationPolicyRegular = 0,
  ApplicationActivationPolicyAccessory = 1,
  ApplicationActivationPolicyProhibited = 2,
};

/// The same, as metal-cpp spells it.
enum ActivationPolicy {
  ActivationPolicyRegular,
  ActivationPolicyAccessory,
  ActivationPolicyProhibited
};

class Application;

class ANYMETAL_NS_API Notification : public Referencing<Notification> {
 public:
  ANYMETAL_NS_READ_ONLY_OBJECT(String, name)
  ANYMETAL_NS_READ_ONLY_OBJECT(Object, object)

 private:
  friend class Application;
};

class ANYMETAL_NS_API ApplicationDelegate {
 public:
  virtual ~ApplicationDelegate() = default;
  virtual void applicationWillFinishLaunching(Notification* /*notification*/) {}
  virtual void applicationDidFinishLaunching(Notification* /*notification*/) {}
  virtual void applicationWillTerminate(Notification* /*notification*/) {}
  virtual bool applicationShouldTerminateAfterLastWindowClosed(Application* /*sender*/) {
    return false;
  }
};

namespace detail {

/// A pointer that does not own the program's delegate.
template <class Delegate>
std::shared_ptr<Delegate> borrow(const Delegate* delegate) {
  return {std::shared_ptr<void>(), const_cast<Delegate*>(delegate)};
}

}  // namespace detail

class ANYMETAL_NS_API Application : public Referencing<Application> {
 public:
  static Application* sharedApplication();

  ApplicationDelegate* delegate() const;
  void setDelegate(const ApplicationDelegate* delegate) { keepDelegate(detail::borrow(delegate)); }
  /// For Objective-C, whose delegates need an adapter.
  void keepDelegate(std::shared_ptr<ApplicationDelegate> delegate);
  ANYMETAL_NS_OBJECT_PROPERTY(Menu, mainMenu, setMainMenu)
  Array* windows() const;
  bool setActivationPolicy(Integer /*policy*/) { return detail::answer(this, true); }
  void activateIgnoringOtherApps(bool /*ignores*/) {}

  void finishLaunching();
  /// Launches, refreshes the views `$ANYMETAL_FRAMES` times, and terminates. Returns after `stop`.
  void run();
  void stop(const Object* sender);
  /// Exits once the presented frames are saved: with 1 if any of them failed.
  void terminate(const Object* sender);

 private:
  friend class View;
  friend class Window;
  void notify(const char* name, void (ApplicationDelegate::*method)(Notification*));

  std::shared_ptr<ApplicationDelegate> delegate_;
  std::vector<SharedPtr<Window>> windows_;
  bool has_launched_ = false;
  std::atomic<bool> is_stopped_{false};
};

class ANYMETAL_NS_API RunningApplication : public Referencing<RunningApplication> {
 public:
  static RunningApplication* currentApplication();
  String* localizedName() const;
};

}  // namespace NS
