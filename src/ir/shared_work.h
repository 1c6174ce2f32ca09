#pragma once

#include <map>
#include <optional>
#include <string>

#include "support/process/mutex.h"

namespace anymetal::ir {

/// For each back end, a kernel's bitcode after the passes that all its variants have in common.
class SharedWork {
 public:
  std::optional<std::string> find(const std::string& backend) const {
    const std::lock_guard lock(mutex_);
    const auto found = bitcode_.find(backend);
    return found != bitcode_.end() ? std::optional(found->second) : std::nullopt;
  }

  void keep(const std::string& backend, std::string bitcode) {
    const std::lock_guard lock(mutex_);
    bitcode_[backend] = std::move(bitcode);
  }

 private:
  mutable Mutex mutex_;
  std::map<std::string, std::string> bitcode_;
};

}  // namespace anymetal::ir
