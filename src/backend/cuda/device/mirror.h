#pragma once

#include <memory>
#include <vector>

#include "backend/backend.h"
#include "backend/cuda/device/driver.h"
#include "backend/cuda/device/mappings.h"

namespace anymetal::backend::cuda {

/// A copy that kernels use in place of host memory that is not pinned. Either side may write any
/// part, and only the bytes that one changed are moved over the other's. One thread at a time.
class Mirror {
 public:
  Mirror(HostRange range, bool is_writable);
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  ~Mirror();

  HostRange range() const { return range_; }
  bool is_writable() const { return !agreed_.empty(); }

  /// Where kernels find a part of the range.
  Address address_of(HostRange part) const;

  /// Takes in what the host has changed.
  void refresh(HostRange part);

  /// Hands back what the device has changed. Returns false if that is anything and the host's
  /// memory is read-only.
  bool write_back(HostRange part);

 private:
  std::byte* copy_of(HostRange part) const;
  std::byte* agreed_on(HostRange part) { return agreed_.data() + (part.begin - range_.begin); }

  HostRange range_;
  std::unique_ptr<backend::Memory> copy_;
  bool is_spare_ = false;          ///< The copy is one of those that are kept for the next mirror.
  std::vector<std::byte> agreed_;  ///< What both sides last held; empty if only the host writes.
};

}  // namespace anymetal::backend::cuda
