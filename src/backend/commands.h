#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>

#include "anymetal/size.h"

namespace anymetal::backend {

class Memory;
class Pipeline;
struct GraphicsWork;

/// The threads of a dispatch. Every extent is at least 1 and fits in 32 bits.
struct Grid {
  Size threads;
  Size threadgroup;  ///< Those at the far edges shrink to fit `threads`.

  Size threadgroups() const {
    const auto count = [this](int axis) {
      return (threads[axis] + threadgroup[axis] - 1) / threadgroup[axis];
    };
    return {count(0), count(1), count(2)};
  }

  /// Whether some threadgroups shrink.
  bool is_ragged() const {
    return threads.x % threadgroup.x != 0 || threads.y % threadgroup.y != 0 ||
           threads.z % threadgroup.z != 0;
  }
};

/// A range of bytes in a buffer.
struct View {
  Memory* memory = nullptr;
  std::size_t offset = 0;
  std::size_t length = 0;
  std::size_t behind = 0;  ///< Bytes before the offset that a kernel may reach too.
  bool is_writable = true;
};

/// Bytes passed by value, aligned to 32.
using InlineBytes = std::span<const std::byte>;

struct ThreadgroupLength {
  std::size_t bytes = 0;
};

/// What one kernel parameter is bound to. A View with no memory is a null pointer.
using Argument = std::variant<View, InlineBytes, ThreadgroupLength>;

struct Dispatch {
  const Pipeline* pipeline = nullptr;
  Grid grid;
  /// If set, three uint32 threadgroup counts to read when the dispatch starts, in place of
  /// `grid.threads`.
  View indirect;
  std::span<const Argument> arguments;  ///< One for each parameter of the signature.
};

struct Copy {
  View from;
  View to;
};

/// Why bytes mean nothing until they are next written.
struct Loss {
  enum class Kind {
    Discarded,
    Feedback,  ///< A pass is rendering to them.
    Undrawn,   ///< Only those to which the renderer then stores an undefined value.
  };

  Kind kind = Kind::Discarded;
  const char* cause = nullptr;
};

struct Fill {
  View to;
  std::uint8_t value = 0;
  /// Only for a device that finds hazards. With a cause, it writes nothing and notes the loss.
  Loss loss;
};

/// Brings one copy of managed memory up to date with the other.
struct Synchronize {
  View view;
  bool to_host = true;
};

/// Orders the commands before it against those after it. Without one between them commands may
/// overlap, so serial encoding puts one before each command. Submissions are ordered in any case.
struct Barrier {};

/// A blit of texels or a render pass. Only a device that implements graphics.h is given one.
struct GraphicsCommand {
  const GraphicsWork* work = nullptr;
};

using Command = std::variant<Dispatch, Copy, Fill, Synchronize, Barrier, GraphicsCommand>;

}  // namespace anymetal::backend
