#pragma once

#include <span>
#include <string>
#include <vector>

#include "backend/host/loaded_code.h"
#include "channel.h"
#include "support/process/fork.h"
#include "support/process/mutex.h"

namespace anymetal::emulator {

/// QEMU's emulator of an AArch64 Linux process, at work in this process's memory. It takes a
/// guest's addresses for its own, so generated code finds buffers where they are, and atomics are
/// atomic.
class Emulator {
 public:
  /// `model` is for QEMU's `-cpu`. Make one, and never destroy it.
  explicit Emulator(const std::string& model);

  /// Adds the guest's `memcpy` and the like, which are much faster to reach than the host's.
  std::vector<backend::host::Import> with_own(std::span<const backend::host::Import> imports) const;

  /// Lets the guest run these instructions.
  void admit(std::span<std::byte> code);

  /// Makes the call on this thread's twin in the guest. Call it under `run_guarded`, which stops if
  /// the twin does, and the other way round.
  std::uint64_t run(const Call& call);

 private:
  void request(const Call& call);

  unsigned generation_ = fork_generation();
  Directory directory_;
  pid_t process_;
  Mutex mutex_;  ///< Of the directory's channel.
};

}  // namespace anymetal::emulator
