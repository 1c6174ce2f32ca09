#pragma once

#include <llvm/IR/ConstantRange.h>
#include <llvm/Support/KnownBits.h>

#include <unordered_map>

#include "backend/cpu/schedule.h"
#include "backend/cpu/shape.h"

namespace anymetal::backend::cpu {

/// The shape of every value of a canonical, scalarised kernel, and the schedule that follows from
/// the shapes of its branch conditions. Each depends on the other, so they are found together.
class Analysis {
 public:
  /// `may_wrap` allows shapes that are not exact.
  Analysis(llvm::Function& kernel, bool may_wrap);

  const BlockOrder& order() const { return order_; }
  const Schedule& schedule() const { return schedule_; }
  bool may_wrap() const { return may_wrap_; }

  const Shape& shape(const llvm::Value* value) const { return facts(value).shape; }

  /// Bounds an integer in all lanes, active or not.
  const llvm::ConstantRange& range(const llvm::Value* value) const { return facts(value).range; }

 private:
  struct Facts {
    Shape shape;
    llvm::ConstantRange range;
  };

  const Facts& facts(const llvm::Value* value) const;
  bool visit(llvm::Instruction& instruction);
  Facts infer_phi(const llvm::PHINode& phi) const;
  llvm::ConstantRange infer_range(const llvm::Instruction& instruction) const;
  void add_known_bits(const llvm::Instruction& instruction, Facts& facts);

  BlockOrder order_;
  Schedule schedule_;
  bool may_wrap_;
  mutable std::unordered_map<const llvm::Value*, Facts> facts_;
  llvm::DenseMap<const llvm::Value*, llvm::KnownBits> known_bits_;
};

/// The width in which shapes of the type are reckoned; 64 for types that have no offsets.
unsigned shape_bits(const llvm::Type* type);

/// The shape of an instruction other than a phi, from those of its operands and its own range.
Shape infer_shape(llvm::Instruction& instruction, const llvm::ConstantRange& range,
                  const Analysis& analysis);

}  // namespace anymetal::backend::cpu
