#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "backend/host/codegen.h"
#include "backend/host/loaded_code.h"

namespace anymetal::backend::host {

/// What runs a device's generated code.
class Machine {
 public:
  /// This machine. The definition is weak: the tests link one that gives an emulator of another.
  static const Machine& of(std::string_view device);

  virtual ~Machine() = default;

  virtual Processor processor() const { return Processor::current(); }

  virtual std::unique_ptr<LoadedCode> load(std::span<const std::string> objects,
                                           std::span<const Import> imports) const {
    return std::make_unique<LoadedCode>(objects, imports);
  }
};

}  // namespace anymetal::backend::host
