#pragma once

#include "backend/backend.h"
#include "backend/host/codegen.h"

namespace anymetal::backend::cpu {

/// Vectorises kernels for a processor. Its code is a `Needs` (launch.h) and then an object file.
class CpuCompiler final : public Compiler {
 public:
  explicit CpuCompiler(host::Processor processor) : processor_(std::move(processor)) {}

  std::string target() const override;
  Variant variant_for(const Grid& grid) const override;
  Variant variant_for_arguments(const Signature& signature,
                                std::span<const Argument> arguments) const override;
  std::string compile(const Program& program, Variant variant) const override;

 private:
  host::Processor processor_;
};

}  // namespace anymetal::backend::cpu
