#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/DerivedTypes.h>

#include <optional>
#include <string>

/// \file
/// The MSL that does the work of a call of one of Apple's tensor functions.

namespace anymetal::frontend::air {

inline constexpr unsigned kMaxTensorRank = 16;

struct TensorArgument {
  llvm::Type* type;
  std::optional<std::int64_t> constant;
};

struct TensorDefinition {
  /// The positions of the arguments that the function takes; the constants are in its text.
  llvm::SmallVector<unsigned> parameters;
  std::string result_type;
  /// What follows the function's name.
  std::string text;
};

/// Nothing if an argument that must be constant is not. Throws CompileError for a function, or a
/// form of it, that is not known.
std::optional<TensorDefinition> define_tensor_call(llvm::StringRef name, llvm::Type* result,
                                                   llvm::ArrayRef<TensorArgument> arguments);

}  // namespace anymetal::frontend::air
