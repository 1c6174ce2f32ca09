#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Function.h>

#include <cstdint>

namespace anymetal::ir::advice {

/// How much an integer or an address grows from one lane to the next.
struct Stride {
  enum class Kind { Constant, Runtime, Irregular };

  Kind kind = Kind::Constant;
  std::int64_t step = 0;  ///< Of a constant one.

  bool is_zero() const { return *this == Stride(); }

  friend bool operator==(const Stride&, const Stride&) = default;
};

/// An estimate, good for advice only: it ignores overflow, and takes the lanes of a SIMD group to
/// lie along x.
class LaneStrides {
 public:
  explicit LaneStrides(llvm::Function& function);

  Stride of(const llvm::Value* value) const { return strides_.lookup(value); }

 private:
  Stride derive(const llvm::Instruction& instruction) const;
  Stride product(const llvm::Value* a, const llvm::Value* b) const;

  llvm::DenseMap<const llvm::Value*, Stride> strides_;
};

}  // namespace anymetal::ir::advice
