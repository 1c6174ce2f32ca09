// The application, with its windows and menus.
#include <fmt/format.h>

#include <charconv>
#include <cstdlib>

#include "AppKit/AppKit.hpp"
#include "screen.h"
#include "support.h"

// Runs what the main queue holds. A program that has dispatch queues has this too.
// NOLINTNEXTLINE(bugprone-reserved-identifier): libdispatch's name.
extern "C" __attribute__((weak)) void _dispatch_main_queue_callback_4CF(void* unused);

namespace NS {
namespace {

using namespace anymetal::metal_cpp;

std::uint64_t frames_to_draw() {
  constexpr std::uint64_t kByDefault = 3;
  const char* value = std::getenv("ANYMETAL_FRAMES");
  if (value == nullptr || *value == '\0') {
    return kByDefault;
  }
  const std::string_view text = value;
  std::uint64_t frames = 0;
  if (const auto [end, error] = std::from_chars(text.begin(), text.end(), frames);
      error != std::errc() || end != text.end()) {
    complain(fmt::format("ANYMETAL_FRAMES is '{}'; set it to a number of frames", text));
    std::exit(EXIT_FAILURE);
  }
  return frames;
}

/// A frame's handlers may wait for the main queue, so that is served meanwhile.
void finish_frames() {
  constexpr std::chrono::milliseconds kTurn(5);
  for (bool is_done = false; !is_done;) {
    is_done = screen::wait_for_frames(kTurn);
    if (_dispatch_main_queue_callback_4CF != nullptr) {
      _dispatch_main_queue_callback_4CF(nullptr);
    }
  }
}

}  // namespace

Menu* Menu::init(const String* title) {
  setTitle(title);
  return this;
}

Array* Menu::itemArray() const { return is_nil(this) ? nullptr : pooled(array_of(items_)); }

void Menu::addItem(const MenuItem* item) {
  if (!is_nil(this)) {
    items_.emplace_back(keep(required(item, "a menu's item")));
  }
}

MenuItem* Menu::addItem(const String* title, SEL action, const String* keyEquivalent) {
  if (is_nil(this)) {
    return nullptr;
  }
  const auto item = TransferPtr(MenuItem::alloc()->init(title, action, keyEquivalent));
  addItem(item.get());
  return item.get();
}

MenuItem* MenuItem::init(const String* title, SEL action, const String* keyEquivalent) {
  setTitle(title);
  setAction(action);
  setKeyEquivalent(keyEquivalent);
  return this;
}

View* View::init(CGRect frame) {
  setFrame(frame);
  return this;
}

void View::setFrame(CGRect frame) {
  if (is_nil(this)) {
    return;
  }
  const CGSize before = std::exchange(frame_, frame).size;
  layer_->setFrame(bounds());
  resized();
  for (const SharedPtr<View>& view : std::vector(subviews_)) {
    CGRect part = view->frame();
    const AutoresizingMaskOptions mask = view->autoresizingMask();
    part.size.width += (mask & ViewWidthSizable) != 0 ? frame.size.width - before.width : 0;
    part.size.height += (mask & ViewHeightSizable) != 0 ? frame.size.height - before.height : 0;
    view->setFrame(part);
  }
}

void View::setLayer(const CA::Layer* layer) {
  if (!is_nil(this)) {
    layer_ = keep(layer);
    layer_->setFrame(bounds());
  }
}

bool View::contains(const View* view) const {
  return this == view ||
         std::ranges::any_of(subviews_, [&](const auto& part) { return part->contains(view); });
}

Window* View::window() const {
  for (const SharedPtr<Window>& window : Application::sharedApplication()->windows_) {
    if (window->contentView() != nullptr && window->contentView()->contains(this)) {
      return window.get();
    }
  }
  return nullptr;
}

void View::addSubview(const View* view) {
  if (is_nil(this) || view == nullptr || contains(view)) {
    return;
  }
  if (view->contains(this)) {
    throw std::invalid_argument("addSubview is given a view that the receiver lies in");
  }
  subviews_.push_back(keep(view));
}

void View::refresh() {
  for (const SharedPtr<View>& view : std::vector(subviews_)) {
    if (!view->hidden()) {
      view->refresh();
    }
  }
}

Window* Window::init(CGRect contentRect, WindowStyleMask styleMask, BackingStoreType /*backing*/,
                     bool /*defer*/) {
  return initialize(this, [&] {
    frame_ = contentRect;
    styleMask_ = styleMask;
    setContentView(TransferPtr(View::alloc()->init()).get());
    Application::sharedApplication()->windows_.push_back(keep(this));
  });
}

void Window::setContentView(const View* view) {
  if (!is_nil(this)) {
    contentView_ = keep(view);
    contentView_->setFrame({{0, 0}, frame_.size});
  }
}

void Window::close() {
  Application* application = Application::sharedApplication();
  const SharedPtr<Window> self = keep(this);
  setVisible(false);
  if (std::erase(application->windows_, self) != 0 && application->windows_.empty() &&
      application->delegate_ &&
      application->delegate_->applicationShouldTerminateAfterLastWindowClosed(application)) {
    application->terminate(this);
  }
}

Application* Application::sharedApplication() {
  static auto* const application = for_ever(new Application);
  return application;
}

ApplicationDelegate* Application::delegate() const {
  return is_nil(this) ? nullptr : delegate_.get();
}

void Application::keepDelegate(std::shared_ptr<ApplicationDelegate> delegate) {
  if (!is_nil(this)) {
    delegate_ = std::move(delegate);
  }
}

Array* Application::windows() const { return is_nil(this) ? nullptr : pooled(array_of(windows_)); }

void Application::notify(const char* name, void (ApplicationDelegate::*method)(Notification*)) {
  const auto pool = TransferPtr(AutoreleasePool::alloc()->init());
  const auto notification = TransferPtr(new Notification);
  notification->name_ = string_of(fmt::format("NSApplication{}Notification", name));
  notification->object_ = keep(this);
  if (const std::shared_ptr<ApplicationDelegate> delegate = delegate_) {
    ((*delegate).*method)(notification.get());
  }
}

void Application::finishLaunching() {
  if (!is_nil(this) && !std::exchange(has_launched_, true)) {
    notify("WillFinishLaunching", &ApplicationDelegate::applicationWillFinishLaunching);
    notify("DidFinishLaunching", &ApplicationDelegate::applicationDidFinishLaunching);
  }
}

void Application::run() {
  if (is_nil(this)) {
    return;
  }
  const std::uint64_t frames = frames_to_draw();
  is_stopped_ = false;
  finishLaunching();
  finish_frames();
  for (std::uint64_t frame = 0; frame < frames && !is_stopped_; ++frame) {
    const auto pool = TransferPtr(AutoreleasePool::alloc()->init());
    for (const SharedPtr<Window>& window : std::vector(windows_)) {
      if (const SharedPtr<View> view = keep(window->contentView());
          view && window->visible() && !view->hidden()) {
        view->refresh();
      }
    }
    finish_frames();
  }
  if (!is_stopped_) {
    terminate(this);
  }
}

void Application::stop(const Object* /*sender*/) {
  if (!is_nil(this)) {
    is_stopped_ = true;
  }
}

// A frame's own handler may call this, and that frame cannot be shown before the handler returns.
void Application::terminate(const Object* /*sender*/) {
  if (is_nil(this)) {
    return;
  }
  if (Thread::isOnMainThread()) {
    finish_frames();
  }
  notify("WillTerminate", &ApplicationDelegate::applicationWillTerminate);
  std::exit(screen::has_lost_frames() ? EXIT_FAILURE : EXIT_SUCCESS);
}

RunningApplication* RunningApplication::currentApplication() {
  static auto* const application = for_ever(new RunningApplication);
  return application;
}

String* RunningApplication::localizedName() const {
  return is_nil(this) ? nullptr : ProcessInfo::processInfo()->processName();
}

}  // namespace NS
