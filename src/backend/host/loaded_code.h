#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace anymetal::backend::host {

/// A function of ours that generated code calls by name.
struct Import {
  std::string_view name;
  void* address = nullptr;
};

/// Object files linked into this process. Each finds the symbols of those before it, `memcpy`,
/// `memmove`, `memset` and the few rounding and conversion routines that LLVM calls on older
/// processors without being told.
class LoadedCode {
 public:
  explicit LoadedCode(std::span<const std::string> objects, std::span<const Import> imports = {});
  LoadedCode(const LoadedCode&) = delete;
  LoadedCode& operator=(const LoadedCode&) = delete;
  virtual ~LoadedCode();

  /// The address of an exported symbol; null if there is none.
  virtual void* find(std::string_view name) const;

  /// Whether the address is in these objects' instructions. Safe in a signal handler.
  bool contains(std::uintptr_t address) const;

 protected:
  /// Where each object's instructions lie.
  std::vector<std::span<std::byte>> instructions() const;

 private:
  struct Object;
  std::vector<std::unique_ptr<Object>> objects_;
};

}  // namespace anymetal::backend::host
