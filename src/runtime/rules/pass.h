#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "anymetal/handle.h"
#include "anymetal/validation.h"
#include "runtime/rules/resource.h"

/// \file
/// The passes of a command buffer, as a program in Metal's terms has encoded them on `sanitize`.

namespace anymetal::runtime::rules {

using Resources = std::set<std::shared_ptr<Resource>>;
/// Only identities.
using Fences = std::set<std::weak_ptr<FenceState>, std::owner_less<>>;

/// What the passes of one command buffer have in common.
struct Scope {
  Resources in_sets;        ///< Resident for them all.
  Resources of_some_pass;   ///< Resident for one.
  std::uint64_t known = 0;  ///< How many steps of the queue the host knew to be over at the commit.
};

struct Pass {
  /// A pass is taken to follow those that are further back in its queue than this.
  static constexpr std::size_t kMostOverlapping = 256;

  PassKind kind = PassKind::Compute;
  std::string name;  ///< Such as "compute pass 'blur'".
  std::shared_ptr<Scope> scope;
  Fences waits;
  Fences updates;
  bool follows_queue = false;
  std::map<std::shared_ptr<Resource>, bool> given;  ///< With whether it may write them.
  Resources resident;                               ///< Also for writing, but not tracked.
  Resources lacking;                                ///< Of those that indirect commands name.

  // From its start on.
  std::uint64_t queue = 0;
  std::uint64_t number = 0;     ///< In its queue, from 1.
  std::uint64_t last_tick = 0;  ///< Of its latest step, on the queue's clock.
  /// Bit `n` is for the pass `n` before it.
  std::bitset<kMostOverlapping> follows;
};

/// A recording's passes while it is encoded.
struct Passes {
  std::shared_ptr<Scope> scope = std::make_shared<Scope>();
  std::shared_ptr<Pass> open;
  /// How much the recording held when that began.
  std::size_t steps = 0;
  std::size_t uses = 0;
  std::size_t fence_waits = 0;
  std::size_t fence_updates = 0;
};

}  // namespace anymetal::runtime::rules
