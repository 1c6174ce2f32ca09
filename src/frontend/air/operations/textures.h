#pragma once

#include <llvm/IR/Module.h>

#include <optional>
#include <string>

#include "frontend/lower/reporter.h"

/// \file
/// In AIR a texture is a device pointer and a sampler a constant one. Neither is ever followed, so
/// here each holds the id itself.

namespace anymetal::frontend::air {

/// The MSL expression, of the operands `x0`, `x1` and so on, for an operation on a texture, such as
/// "sample_texture_2d". None if it is no such operation, or has other operands than are known.
std::optional<std::string> texture_expression(llvm::StringRef operation, bool is_unsigned,
                                              const llvm::FunctionType& type);

/// Replaces the address of each `constexpr` sampler with its state.
void adopt_samplers(llvm::Module& module, Reporter& reporter);

}  // namespace anymetal::frontend::air
