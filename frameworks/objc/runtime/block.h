#pragma once

#include <Block.h>

#include <utility>

/// \file
/// Calling and keeping a program's blocks from C++ that is compiled without `-fblocks`.

namespace anymetal::objc {

/// The start of every block.
struct BlockHeader {
  Class isa;
  int flags;
  int count;  ///< Of references to a block on the heap. Clang leaves it zero.
  void (*invoke)();
  const struct BlockDescriptor* descriptor;
};

template <class Signature>
class Block;

/// Holds a copy of a block, or nil.
template <class Result, class... Arguments>
class Block<Result(Arguments...)> {
 public:
  Block() = default;
  explicit Block(const void* block) : block_(_Block_copy(block)) {}
  Block(const Block& other) : Block(other.block_) {}
  Block(Block&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  Block& operator=(Block other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~Block() { _Block_release(block_); }

  explicit operator bool() const { return block_ != nullptr; }
  const void* get() const { return block_; }
  Result operator()(Arguments... arguments) const { return call(block_, arguments...); }

  static Result call(const void* block, Arguments... arguments) {
    using Function = Result (*)(const void*, Arguments...);
    return reinterpret_cast<Function>(static_cast<const BlockHeader*>(block)->invoke)(block,
                                                                                      arguments...);
  }

 private:
  void* block_ = nullptr;
};

/// Calls a block without copying it.
template <class Signature, class... Arguments>
auto call_block(const void* block, Arguments... arguments) {
  return Block<Signature>::call(block, arguments...);
}

/// False once the last reference has gone.
bool try_retain_block(id block);

}  // namespace anymetal::objc
