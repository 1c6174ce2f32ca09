#pragma once

#include <memory>

#include "frontend/unit.h"

namespace anymetal::frontend {

/// A parsed MSL file.
class MslUnit final : public Unit {
 public:
  /// Throws CompileError, or LimitError for a source past a stated limit.
  MslUnit(const Source& source, const CompileOptions& options);
  MslUnit(const MslUnit&) = delete;
  MslUnit& operator=(const MslUnit&) = delete;
  ~MslUnit() override;

  std::vector<std::string> kernel_names() const override;
  std::vector<Stage> stages() const override;
  std::vector<FunctionConstant> function_constants() const override;
  std::vector<Finding> warnings() const override;
  std::vector<Dependency> dependencies() const override;
  ir::Kernel emit(std::string_view name, const ConstantValues& constants,
                  MissingConstants missing = MissingConstants::Undefined,
                  const Linkage& linkage = {}) override;
  Symbols symbols() const override;
  Object object(std::string_view name) override;

  /// The bitcode of these functions of the file's outermost scope, with all that they call.
  std::string emit_functions(const std::vector<std::string>& names);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace anymetal::frontend
