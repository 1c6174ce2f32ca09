#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include "anymetal/buffer.h"
#include "anymetal/handle.h"
#include "support/fail.h"

namespace anymetal::runtime {

/// The runtime's way into the public handles.
struct Access {
  /// Throws Error for an empty handle.
  template <typename State>
  static const std::shared_ptr<State>& shared(const Handle<State>& handle) {
    if (handle.state_ == nullptr) {
      fail("this anymetal object is empty: it was default-constructed or moved from");
    }
    return handle.state_;
  }

  /// The device without its attachments; see attachments.h.
  static std::shared_ptr<DeviceState> shared(const Device& device);

  static std::shared_ptr<DeviceState> for_handle(DeviceState& state);

  template <typename Public, typename State>
  static Public make(std::shared_ptr<State> state) {
    Public handle;
    if constexpr (std::is_same_v<Public, Device>) {
      state = for_handle(*state);
    }
    handle.state_ = std::move(state);
    return handle;
  }

  static std::size_t behind(const Buffer& buffer) { return buffer.behind_; }

  static const std::shared_ptr<const Watcher>& watcher(const Buffer& buffer) {
    return buffer.watcher_;
  }

  static Buffer watched(Buffer buffer, std::shared_ptr<const Watcher> watcher) {
    buffer.watcher_ = std::move(watcher);
    return buffer;
  }

  static Buffer make_buffer(std::shared_ptr<Allocation> allocation, std::size_t length) {
    auto buffer = make<Buffer>(std::move(allocation));
    buffer.length_ = length;
    return buffer;
  }
};

template <typename State>
State& state_of(const Handle<State>& handle) {
  return *Access::shared(handle);
}

}  // namespace anymetal::runtime
