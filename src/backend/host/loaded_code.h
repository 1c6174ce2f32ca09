#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace anymetal::backend::host {

/// A function of ours that generated code calls by name.
struct Import {
  std::string_view name;
  void* address = nullptr;
};

/// An object file linked into this process. It finds `memcpy`, `memmove`, `memset` and the few
/// rounding and conversion routines that LLVM calls on older processors without being told.
class LoadedCode {
 public:
  explicit LoadedCode(std::string_view object, std::span<const Import> imports = {});
  LoadedCode(const LoadedCode&) = delete;
  LoadedCode& operator=(const LoadedCode&) = delete;
  ~LoadedCode();

  /// The address of an exported symbol; null if there is none.
  void* find(std::string_view name) const;

  /// Whether the address is in this object's instructions. Safe in a signal handler.
  bool contains(std::uintptr_t address) const { return address >= begin_ && address < end_; }

 private:
  struct State;
  std::unique_ptr<State> state_;
  std::uintptr_t begin_ = 0;
  std::uintptr_t end_ = 0;
};

}  // namespace anymetal::backend::host
