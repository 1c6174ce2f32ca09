#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <ctime>

#include "backend/host/guard.h"

/// \file
/// What the library, on x86-64, and the guest, on AArch64, say to each other. They share all
/// memory, and lay these types out alike.

namespace anymetal::emulator {

/// The registers in which an x86-64 function returns an integer or a real. Only the word means
/// anything for a function of the guest.
struct Result {
  std::uint64_t word = 0;
  double real = 0;
};

/// Both processors pass integers and reals in separate registers, so this suits any function that
/// takes no more than these.
struct Call {
  void* function = nullptr;
  std::array<std::uint64_t, 8> words{};
  std::array<double, 3> reals{};

  Result make() const {
    using Word = std::uint64_t;
    using Any = Result(Word, Word, Word, Word, Word, Word, Word, Word, double, double, double);
    const auto [a, b, c, d, e, f, g, h] = words;
    return reinterpret_cast<Any*>(function)(a, b, c, d, e, f, g, h, reals[0], reals[1], reals[2]);
  }
};

enum class Side : std::uint32_t { Host, Guest };

/// Joins a thread of the host to one of the guest. Only the side whose turn it is runs.
struct Channel {
  enum class Message { Call, Return, Stopped, Close };

  std::atomic<Side> turn = Side::Guest;
  Message message = Message::Return;
  Call call;
  Result result;
  backend::host::Stop stop;
  std::atomic<bool> is_stopping = false;
  pid_t guest_thread = 0;

  void send(Side to, Message what) {
    message = what;
    turn = to;
    syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, 1);
  }

  /// Whether it is this side's turn. It may return early.
  bool await(Side side, const timespec* longest = nullptr) {
    if (const Side seen = turn; seen != side) {
      syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, seen, longest);
    }
    return turn == side;
  }
};

/// Each side's functions. The guest fills in its own before its first message.
struct Directory {
  void* protection_of = nullptr;  ///< The host's int(page), as for `mprotect`.

  Channel channel;
  void* start_thread = nullptr;  ///< int(Channel*): zero, or an `errno`.
  void* admit_code = nullptr;    ///< int(begin, size): the same.
  void* memcpy = nullptr;
  void* memmove = nullptr;
  void* memset = nullptr;
};

}  // namespace anymetal::emulator
