#pragma once

#include <memory>
#include <typeindex>

#include "anymetal/device.h"
#include "support/process/mutex.h"

/// \file
/// What the layers above keep for each device, such as its kernels. Those refer to the device, so
/// it has two kinds of owner. Kernels, buffers, queues and unfinished work keep only the device
/// alive. `Device` handles keep its attachments too, which therefore hold no such handle.

namespace anymetal::runtime {

class Attachment {
 public:
  explicit Attachment(const Device& device);
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  virtual ~Attachment() = default;

  Device device() const;

  /// Whether the device had lost all its handles before, and with them an earlier attachment.
  bool may_be_successor() const;

 private:
  DeviceState& state_;
};

/// A device's link to what its handles share.
class Attachments {
 public:
  using Make = std::unique_ptr<Attachment> (*)(const Device&);

  /// The same device, as a handle holds it.
  std::shared_ptr<DeviceState> for_handle(DeviceState& device);

  bool were_dropped();

  static Attachment& find(const Device& device, std::type_index type, Make make);

 private:
  struct Shared;

  Mutex mutex_;
  std::weak_ptr<Shared> shared_;
  std::uint64_t generations_ = 0;
};

/// The device's one `T`, made at its first use. It lasts while any handle of the device does.
template <typename T>
T& attached(const Device& device) {
  return static_cast<T&>(
      Attachments::find(device, typeid(T), [](const Device& owner) -> std::unique_ptr<Attachment> {
        return std::make_unique<T>(owner);
      }));
}

}  // namespace anymetal::runtime
