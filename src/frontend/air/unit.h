#pragma once

#include <memory>

#include "frontend/air/container/library.h"
#include "frontend/unit.h"

namespace anymetal::frontend {

/// A library that Apple's compiler made.
class AirUnit final : public Unit {
 public:
  explicit AirUnit(std::shared_ptr<const air::Library> library) : library_(std::move(library)) {}

  std::vector<std::string> kernel_names() const override;
  std::vector<Stage> stages() const override;

  /// Those of all kernels, each once. Two kernels may use one index for different constants.
  std::vector<FunctionConstant> function_constants() const override;

  ir::Kernel emit(std::string_view name, const ConstantValues& constants,
                  MissingConstants missing = MissingConstants::Undefined,
                  const Linkage& linkage = {}) override;

  /// A library has only visible ones, since Apple's linker has resolved the rest.
  Symbols symbols() const override;
  Object object(std::string_view name) override;

 private:
  std::shared_ptr<const air::Library> library_;
};

}  // namespace anymetal::frontend
