#pragma once

#include "backend/backend.h"

namespace anymetal::backend::sanitize {

/// Compiles a kernel to a serialised `Plan`.
class SanitizeCompiler final : public Compiler {
 public:
  explicit SanitizeCompiler(const SanitizeOptions& options) : options_(options) {}

  std::string target() const override;
  Variant variant_for_arguments(const Signature& signature,
                                std::span<const Argument> arguments) const override;
  std::string compile(const Program& program, Variant variant) const override;
  std::shared_ptr<ir::Compilation> begin(const Program& program, Variant variant) const override;

 private:
  SanitizeOptions options_;
};

}  // namespace anymetal::backend::sanitize
