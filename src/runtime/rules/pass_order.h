#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "anymetal/finding.h"
#include "backend/backend.h"

namespace anymetal::runtime {
struct Use;
}

namespace anymetal::runtime::rules {

struct Pass;

/// Which of a queue's passes a Mac may run side by side, and what is wrong if it does.
///
/// A pass follows another if it waits for a fence that the other updates; if both are given a
/// tracked resource that either may write; if an event, or the host, has told of the other's end;
/// and by any chain of these. Two that are not ordered must share no byte that either writes. The
/// bytes are those that the device saw accessed, not those that were bound.
///
/// Only the thread that starts the queue's work calls it.
class PassOrder {
 public:
  explicit PassOrder(std::uint64_t queue) : queue_(queue) {}

  /// From now on, work follows the queue's steps up to this one.
  void learn(std::uint64_t tick);

  /// For each step of work, before it runs. The pass is null for work that is in none.
  std::vector<Finding> start(const std::shared_ptr<Pass>& pass, std::uint64_t tick);

  /// Calls `submit`, which runs a step of the pass on the stream, and checks what that accesses.
  std::vector<Finding> check(const std::shared_ptr<Pass>& pass, backend::Stream& stream,
                             const std::function<void()>& submit, std::span<const Use> uses) const;

 private:
  void enter(const std::shared_ptr<Pass>& pass);
  bool is_ordered(const Pass& earlier, const Pass& later) const;

  const std::uint64_t queue_;
  std::uint64_t known_ = 0;
  std::uint64_t passes_ = 0;
  std::deque<std::shared_ptr<Pass>> running_;  ///< Those that later ones need not follow.
};

}  // namespace anymetal::runtime::rules
