#pragma once

#include <memory>
#include <vector>

#include "backend/host/loaded_code.h"
#include "emulator.h"

namespace anymetal::emulator {

/// AArch64 objects, linked as they would be on such a machine, whose functions this one can call.
class EmulatedCode final : public backend::host::LoadedCode {
 public:
  EmulatedCode(Emulator& emulator, std::span<const std::string> objects,
               std::span<const backend::host::Import> imports);
  ~EmulatedCode() override;

  /// The function takes up to eight integers or pointers, and returns one or nothing.
  void* find(std::string_view name) const override;

 private:
  struct Gate;

  Emulator& emulator_;
  mutable std::vector<std::unique_ptr<Gate>> gates_;
};

}  // namespace anymetal::emulator
