#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "objects.h"

namespace anymetal::metal_cpp {

/// The objects that a command buffer needs alive and not purgeable. Only a device that validates
/// keeps these: our own command buffers hold their memory whatever the program does.
class Needs : public std::enable_shared_from_this<Needs> {
 public:
  /// `retains` says whether a Mac's command buffer would keep the objects alive itself.
  explicit Needs(bool retains) : retains_(retains) {}

  /// Ignores null.
  void add(const NS::Object* object);

  /// Just before the commit. Returns the mistakes that it makes real.
  std::vector<std::string> commit(const CommandBuffer& commands);

  /// The command buffer is gone, or will not run.
  void abandon();

 private:
  friend struct Ledger;

  const bool retains_;
  // The ledger's mutex guards these.
  std::vector<const NS::Object*> objects_;
  std::string lost_;  ///< The first of them that was deallocated before the commit.
  std::function<bool()> is_in_flight_;
  bool is_abandoned_ = false;
};

}  // namespace anymetal::metal_cpp
