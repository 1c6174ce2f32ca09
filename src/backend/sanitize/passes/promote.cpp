#include "backend/sanitize/passes/promote.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

namespace anymetal::backend::sanitize {
namespace {

using namespace llvm;

constexpr std::size_t kMostCells = 64;

/// One variable on its way into registers.
class Promotion {
 public:
  Promotion(Lowering& lowering, AllocaInst& variable, SmallVector<Cell> cells)
      : lowering_(lowering),
        layout_(variable.getDataLayout()),
        variable_(variable),
        cells_(std::move(cells)),
        builder_(variable.getContext()) {}

  /// Whether every use is a plain access to whole cells.
  bool is_possible() { return collect(variable_, 0); }

  /// Replaces the variable with one for each cell.
  void rewrite(SmallVectorImpl<AllocaInst*>& promotable) {
    builder_.SetInsertPoint(&variable_);
    for (const Cell& cell : cells_) {
      slots_.push_back(builder_.CreateAlloca(cell.type));
    }
    append_range(promotable, slots_);
    if (!has_scope_) {
      declare();
    }
    for (const Access& access : accesses_) {
      builder_.SetInsertPoint(access.user);
      rewrite(access);
      access.user->eraseFromParent();
    }
    for (Instruction* address : reverse(addresses_)) {
      address->eraseFromParent();
    }
    variable_.eraseFromParent();
  }

 private:
  struct Access {
    Instruction* user;
    unsigned operand = 0;
    SmallVector<unsigned, 4> cells;
  };

  unsigned first_cell_from(std::uint64_t offset) const {
    return partition_point(cells_, [&](const Cell& cell) { return cell.offset < offset; }) -
           cells_.begin();
  }

  bool match(Access& access, std::uint64_t offset, llvm::Type* type) const {
    for (const Leaf& leaf : leaves_of(type, layout_)) {
      const unsigned index = first_cell_from(offset + leaf.offset);
      if (index == cells_.size() || cells_[index].offset != offset + leaf.offset ||
          cells_[index].size != leaf.size) {
        return false;
      }
      access.cells.push_back(index);
    }
    return true;
  }

  bool match(Access& access, std::uint64_t offset, std::uint64_t length) const {
    for (unsigned i = first_cell_from(offset); length > 0; ++i) {
      if (i == cells_.size() || cells_[i].offset != offset || cells_[i].size > length) {
        return false;
      }
      access.cells.push_back(i);
      offset += cells_[i].size;
      length -= cells_[i].size;
    }
    return true;
  }

  /// The alignment that a copy between a variable and other memory needs there. If it fills all of
  /// the variable, the source has it as an access of the variable's type.
  Align alignment_beside(const AllocaInst* variable, const MemTransferInst& copy,
                         unsigned operand) const {
    const Align stated = copy.getParamAlign(operand).valueOrOne();
    const auto* length = dyn_cast<ConstantInt>(copy.getLength());
    const bool is_whole = variable != nullptr && length != nullptr &&
                          length->equalsInt(layout_.getTypeAllocSize(variable->getAllocatedType()));
    if (!is_whole || variable->getAlign() > length->getZExtValue()) {
      return stated;
    }
    // Clang hides it in thread and constant arrays too, but a struct may be aligned beyond its
    // need.
    const Value* other = copy.getArgOperand(operand);
    const auto* record = dyn_cast<StructType>(variable->getAllocatedType());
    const bool is_vector = record != nullptr && record->hasName() &&
                           record->getName().rtrim(".0123456789") == "struct.__am::vec";
    return hides_alignment(other) ||
                   (is_vector && isa<AllocaInst, GlobalVariable>(getUnderlyingObject(other)))
               ? std::max(stated, variable->getAlign())
               : stated;
  }

  Align alignment_of(const Access& access) const {
    if (const auto* copy = dyn_cast<MemTransferInst>(access.user)) {
      return alignment_beside(dyn_cast<AllocaInst>(copy->getArgOperand(1 - access.operand)), *copy,
                              access.operand);
    }
    return isa<LoadInst, StoreInst>(access.user) ? getLoadStoreAlignment(access.user) : Align();
  }

  bool accept(Access& access, std::uint64_t offset) {
    if (!isAligned(alignment_of(access), offset)) {
      return false;
    }
    if (auto* load = dyn_cast<LoadInst>(access.user)) {
      return !load->isAtomic() && match(access, offset, load->getType());
    }
    if (auto* store = dyn_cast<StoreInst>(access.user)) {
      return !store->isAtomic() && access.operand == StoreInst::getPointerOperandIndex() &&
             match(access, offset, store->getValueOperand()->getType());
    }
    if (auto* block = dyn_cast<MemIntrinsic>(access.user)) {
      const auto* length = dyn_cast<ConstantInt>(block->getLength());
      const bool is_plain = isa<MemTransferInst>(block) ? copies_.insert(block).second
                                                        : isa<ConstantInt>(block->getOperand(1));
      return length != nullptr && is_plain && match(access, offset, length->getZExtValue());
    }
    has_scope_ |= starts_scope(*access.user);
    return access.user->isLifetimeStartOrEnd();
  }

  bool collect(Instruction& address, std::uint64_t offset) {
    for (Use& use : address.uses()) {
      auto* user = cast<Instruction>(use.getUser());
      if (isa<GetElementPtrInst, AddrSpaceCastInst>(user)) {
        APInt step(64, 0);
        auto* gep = dyn_cast<GetElementPtrInst>(user);
        addresses_.push_back(user);
        if ((gep != nullptr && !gep->accumulateConstantOffset(layout_, step)) ||
            !collect(*user, offset + step.getZExtValue())) {
          return false;
        }
      } else if (!accept(accesses_.emplace_back(Access{user, use.getOperandNo()}), offset)) {
        return false;
      }
    }
    return true;
  }

  void declare() {
    if (variable_.getDebugLoc()) {
      builder_.SetCurrentDebugLocation(variable_.getDebugLoc());
    }
    Value* name = builder_.getInt32(lowering_.intern(source_name(variable_)));
    for (unsigned i = 0; i < cells_.size(); ++i) {
      llvm::Type* type = cells_[i].type;
      Value* first = Constant::getNullValue(type);
      if (!cells_[i].is_padding) {
        first = builder_.CreateCall(lowering_.undefined_marker(type), name);
      }
      builder_.CreateStore(first, slots_[i]);
    }
  }

  SmallVector<Value*> read(const Access& access) {
    return map_to_vector(access.cells, [&](unsigned i) -> Value* {
      return builder_.CreateLoad(cells_[i].type, slots_[i]);
    });
  }

  void write(const Access& access, ArrayRef<Value*> values) {
    for (auto [i, value] : zip_equal(access.cells, values)) {
      builder_.CreateStore(reinterpret(builder_, value, cells_[i].type), slots_[i]);
    }
  }

  void rewrite(const Access& access) {
    if (auto* load = dyn_cast<LoadInst>(access.user)) {
      SmallVector<Value*> values = read(access);
      for (auto [value, leaf] : zip_equal(values, leaves_of(load->getType(), layout_))) {
        value = reinterpret(builder_, value, leaf.type);
      }
      replace_with_scalars(builder_, *load, values);
    } else if (auto* store = dyn_cast<StoreInst>(access.user)) {
      write(access, split(builder_, store->getValueOperand()));
    } else if (auto* fill = dyn_cast<MemSetInst>(access.user)) {
      const APInt& byte = cast<ConstantInt>(fill->getValue())->getValue();
      write(access, map_to_vector(access.cells, [&](unsigned i) -> Value* {
              return builder_.getInt(APInt::getSplat(8 * cells_[i].size, byte));
            }));
    } else if (auto* copy = dyn_cast<MemTransferInst>(access.user)) {
      rewrite_copy(access, *copy);
    } else if (starts_scope(*access.user)) {
      declare();
    }
  }

  void rewrite_copy(const Access& access, MemTransferInst& copy) {
    if (access.cells.empty()) {
      return;
    }
    const auto types = map_to_vector(access.cells, [&](unsigned i) { return cells_[i].type; });
    llvm::Type* record = StructType::get(copy.getContext(), types, /*isPacked=*/true);
    const bool is_incoming = access.operand == 0;
    Value* other = copy.getArgOperand(1 - access.operand);
    const Align alignment = alignment_beside(&variable_, copy, 1 - access.operand);
    if (is_incoming) {
      write(access, split(builder_, builder_.CreateAlignedLoad(record, other, alignment)));
    } else {
      builder_.CreateAlignedStore(join(builder_, record, read(access)), other, alignment);
    }
  }

  Lowering& lowering_;
  const DataLayout& layout_;
  AllocaInst& variable_;
  SmallVector<Cell> cells_;
  IRBuilder<> builder_;
  SmallVector<Access> accesses_;
  SmallVector<Instruction*> addresses_;
  SmallPtrSet<Instruction*, 8>
      copies_;  ///< One that is met twice goes from the variable to itself.
  SmallVector<AllocaInst*> slots_;
  bool has_scope_ = false;
};

/// Only a load that lies inside a constant may be folded.
Constant* fold_load(LoadInst& load, const DataLayout& layout) {
  APInt offset(64, 0);
  auto* global = dyn_cast<GlobalVariable>(
      load.getPointerOperand()->stripAndAccumulateConstantOffsets(layout, offset, true));
  if (global == nullptr || !global->isConstant() || !global->hasInitializer() ||
      offset.isNegative() || !isAligned(load.getAlign(), offset.getZExtValue()) ||
      offset.getZExtValue() + layout.getTypeStoreSize(load.getType()) >
          layout.getTypeAllocSize(global->getValueType())) {
    return nullptr;
  }
  return ConstantFoldLoadFromConst(global->getInitializer(), load.getType(), offset, layout);
}

/// A simpler value for the instruction. Floating point is left to the processor, which flushes.
Value* simpler(Instruction& instruction, const DataLayout& layout) {
  if (auto* load = dyn_cast<LoadInst>(&instruction)) {
    return fold_load(*load, layout);
  }
  if (auto* phi = dyn_cast<PHINode>(&instruction)) {
    return phi->hasConstantValue();
  }
  if (auto* select = dyn_cast<SelectInst>(&instruction)) {
    const auto* condition = dyn_cast<ConstantInt>(select->getCondition());
    return condition != nullptr ? select->getOperand(condition->isOne() ? 1 : 2) : nullptr;
  }
  if (isa<ExtractValueInst, ExtractElementInst>(instruction)) {
    return simplifyInstruction(&instruction, layout);
  }
  const auto is_number = [](const Value* operand) {
    const auto* real = dyn_cast<ConstantFP>(operand);
    return isa<ConstantInt>(operand) || (real != nullptr && !real->getValue().isDenormal());
  };
  if (isa<BinaryOperator, CastInst, CmpInst, FreezeInst>(instruction) &&
      !(isa<BinaryOperator>(instruction) && instruction.getType()->isFloatingPointTy()) &&
      all_of(instruction.operands(), is_number)) {
    return ConstantFoldInstruction(&instruction, layout);
  }
  return nullptr;
}

/// Removes what no access, branch or cross-lane operation depends on. Unused loads stay: they can
/// be wrong all the same.
void sweep(Function& function) {
  DenseSet<Instruction*> live;
  SmallVector<Instruction*> pending;
  for (Instruction& instruction : instructions(function)) {
    if (isa<LoadInst>(instruction) || !wouldInstructionBeTriviallyDead(&instruction)) {
      live.insert(&instruction);
      pending.push_back(&instruction);
    }
  }
  while (!pending.empty()) {
    for (Value* operand : pending.pop_back_val()->operands()) {
      if (auto* source = dyn_cast<Instruction>(operand); source && live.insert(source).second) {
        pending.push_back(source);
      }
    }
  }
  SmallVector<Instruction*> dead;
  for (Instruction& instruction : instructions(function)) {
    if (!live.contains(&instruction)) {
      instruction.dropAllReferences();
      dead.push_back(&instruction);
    }
  }
  for (Instruction* instruction : dead) {
    instruction->eraseFromParent();
  }
}

void fold(Function& function) {
  const DataLayout& layout = function.getDataLayout();
  for (BasicBlock& block : function) {
    for (Instruction& instruction : make_early_inc_range(block)) {
      if (Value* value = simpler(instruction, layout); value && value != &instruction) {
        instruction.replaceAllUsesWith(value);
        instruction.eraseFromParent();
      }
    }
    ConstantFoldTerminator(&block);
  }
  EliminateUnreachableBlocks(function);
  // Only neighbours merge, since the layout says when lanes rejoin.
  for (BasicBlock& block : make_early_inc_range(function)) {
    if (block.getPrevNode() != nullptr && block.getSinglePredecessor() == block.getPrevNode()) {
      MergeBlockIntoPredecessor(&block);
    }
  }
  sweep(function);
}

bool promote_once(Lowering& lowering, const Cells& cells) {
  Function& function = lowering.function;
  const auto variables =
      map_to_vector(make_filter_range(instructions(function), IsaPred<AllocaInst>),
                    [](Instruction& instruction) { return cast<AllocaInst>(&instruction); });
  SmallVector<AllocaInst*> promotable;
  for (AllocaInst* variable : variables) {
    llvm::Type* type = variable->getAllocatedType();
    if (variable->isArrayAllocation() ||
        function.getDataLayout().getTypeAllocSize(type) > 8 * kMostCells) {
      continue;
    }
    if (SmallVector<Cell> parts = cells.of(type); parts.size() <= kMostCells) {
      Promotion promotion(lowering, *variable, std::move(parts));
      if (promotion.is_possible()) {
        promotion.rewrite(promotable);
      }
    }
  }
  if (promotable.empty()) {
    return false;
  }
  DominatorTree dominators(function);
  PromoteMemToReg(promotable, dominators);
  return true;
}

}  // namespace

void promote_variables(Lowering& lowering, const Cells& cells) {
  // A variable whose address was held in another becomes promotable in the next round.
  EliminateUnreachableBlocks(lowering.function);
  while (promote_once(lowering, cells)) {
    fold(lowering.function);
  }
}

}  // namespace anymetal::backend::sanitize
