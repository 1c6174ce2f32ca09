#include "backend/sanitize/passes/definedness.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

namespace anymetal::backend::sanitize {
namespace {

using namespace llvm;

/// No origin means defined. An origin without bits means defined or undefined as a whole.
struct Shadow {
  Value* origin = nullptr;
  Value* bits = nullptr;
};

bool has_bits(const Value* value) {
  return value->getType()->isIntegerTy() && !value->getType()->isIntegerTy(1);
}

class Tracker {
 public:
  explicit Tracker(Lowering& lowering)
      : lowering_(lowering),
        function_(lowering.function),
        builder_(function_.getContext()),
        post_dominators_(function_) {
    for (auto [position, block] : enumerate(function_)) {
      layout_[&block] = position;
    }
  }

  void run() {
    find_doubtful();
    for (Instruction* branch : branches_) {
      builder_.SetInsertPoint(branch);
      lowering_.operate(builder_, {.op = Op::Branch}, branch->getOperand(0));
      doubt(lowering_.operands.back().instruction->getOperand(0));
    }
    for (const Transfer& result : lowering_.doubtful_results) {
      slots_[result.instruction] = result.slot;
    }
    SmallVector<Instruction*> order;
    for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function_)) {
      for (Instruction& instruction : *block) {
        if (doubtful_.contains(&instruction)) {
          order.push_back(&instruction);
        }
      }
    }
    for (Instruction* instruction : order) {
      shadows_[instruction] = compute(*instruction);
    }
    connect_phis();
    pass_to_sites();
    connect_choices();
    for (Instruction& instruction : make_early_inc_range(instructions(function_))) {
      if (lowering_.is_undefined_marker(&instruction)) {
        instruction.replaceAllUsesWith(Constant::getNullValue(instruction.getType()));
        instruction.eraseFromParent();
      }
    }
  }

 private:
  /// The branches that only choose what some phis of one block get.
  struct Choice {
    SmallVector<Instruction*, 2> branches;
    AllocaInst* origin = nullptr;  ///< Of the last undefined condition on the way here.
    Value* arrived = nullptr;      ///< Its value in the block.
  };

  void doubt(Value* value) {
    if (doubtful_.insert(value).second) {
      pending_.push_back(value);
    }
  }

  void find_doubtful() {
    for (const Transfer& result : lowering_.doubtful_results) {
      doubt(result.instruction);
    }
    for (Instruction& instruction : instructions(function_)) {
      if (lowering_.is_undefined_marker(&instruction)) {
        doubt(&instruction);
      }
    }
    while (!pending_.empty()) {
      for (User* user : pending_.pop_back_val()->users()) {
        if (isa<BranchInst, SwitchInst>(user)) {
          classify(*cast<Instruction>(user));
        } else if (!user->getType()->isVoidTy()) {
          doubt(user);
        }
      }
    }
  }

  /// Whether nothing but values depends on which of these blocks run.
  bool only_computes(ArrayRef<BasicBlock*> blocks) const {
    const auto has_effect = [&](const Instruction& instruction) {
      const Site* site = lowering_.site_of(instruction);
      return site != nullptr &&
             (site->is_atomic ||
              !is_contained({Op::Load, Op::Declare, Op::CheckFinite, Op::Count}, site->op));
    };
    for (BasicBlock* block : blocks) {
      const auto goes_back = [&](BasicBlock* next) {
        return layout_.lookup(next) <= layout_.lookup(block);
      };
      if (any_of(successors(block), goes_back) ||
          (block != blocks.front() && any_of(*block, has_effect))) {
        return false;
      }
    }
    return true;
  }

  void classify(Instruction& branch) {
    const DomTreeNode* parent = post_dominators_.getNode(branch.getParent())->getIDom();
    BasicBlock* join = parent != nullptr ? parent->getBlock() : nullptr;
    SmallSetVector<BasicBlock*, 8> region;
    region.insert(branch.getParent());
    for (std::size_t i = 0; i < region.size(); ++i) {
      for (BasicBlock* next : successors(region[i])) {
        if (next != join) {
          region.insert(next);
        }
      }
    }
    // To the user a function of ours is one operation, whatever branches it has inside.
    if (join == nullptr || (!is_in_stdlib(branch) && !only_computes(region.getArrayRef()))) {
      branches_.push_back(&branch);
      return;
    }
    choices_[join].branches.push_back(&branch);
    for (PHINode& phi : join->phis()) {
      SmallPtrSet<Value*, 4> options;
      for (auto [from, value] : zip(phi.blocks(), phi.incoming_values())) {
        if (region.contains(from)) {
          options.insert(value);
        }
      }
      if (options.size() > 1) {
        chosen_.insert(&phi);
        doubt(&phi);
      }
    }
  }

  Value* origin_of(Value* value) {
    Value* origin = shadows_.lookup(value).origin;
    return origin != nullptr ? origin : builder_.getInt32(0);
  }

  Value* spread(Value* origin, llvm::Type* type) {
    return origin != nullptr ? builder_.CreateSExt(builder_.CreateIsNotNull(origin), type)
                             : Constant::getNullValue(type);
  }

  Value* bits_of(Value* value) {
    const Shadow shadow = shadows_.lookup(value);
    return shadow.bits != nullptr ? shadow.bits : spread(shadow.origin, value->getType());
  }

  Value* either(Value* first, Value* second) {
    if (first == nullptr || second == nullptr || first == second) {
      return first != nullptr ? first : second;
    }
    return builder_.CreateSelect(builder_.CreateIsNotNull(first), first, second);
  }

  Value* any_origin(Instruction& instruction) {
    Value* origin = nullptr;
    for (Value* operand : instruction.operands()) {
      origin = either(origin, shadows_.lookup(operand).origin);
    }
    return origin;
  }

  /// Adds the undefinedness of something that the whole value depends on.
  Shadow overlay(Shadow shadow, Value* origin) {
    if (origin != nullptr && shadow.bits != nullptr) {
      shadow.bits = builder_.CreateOr(shadow.bits, spread(origin, shadow.bits->getType()));
    }
    return {either(origin, shadow.origin), shadow.bits};
  }

  /// The shadow of an operation that may drop its operands' undefined bits.
  Shadow masked(Instruction& instruction, Value* bits) {
    Value* origin = builder_.CreateSelect(builder_.CreateIsNotNull(bits), any_origin(instruction),
                                          builder_.getInt32(0));
    return {origin, has_bits(&instruction) ? bits : nullptr};
  }

  Shadow compute_phi(PHINode& phi) {
    BasicBlock* block = phi.getParent();
    builder_.SetInsertPoint(&phi);
    Shadow shadow{builder_.CreatePHI(builder_.getInt32Ty(), phi.getNumIncomingValues())};
    if (has_bits(&phi)) {
      shadow.bits = builder_.CreatePHI(phi.getType(), phi.getNumIncomingValues());
    }
    phis_.emplace_back(&phi, shadow);
    if (!chosen_.contains(&phi)) {
      return shadow;
    }
    Choice& choice = choices_[block];
    if (choice.origin == nullptr) {
      builder_.SetInsertPoint(function_.front().begin());
      choice.origin = builder_.CreateAlloca(builder_.getInt32Ty());
      builder_.CreateStore(builder_.getInt32(0), choice.origin);
      builder_.SetInsertPoint(block->getFirstInsertionPt());
      choice.arrived = builder_.CreateLoad(builder_.getInt32Ty(), choice.origin);
      builder_.CreateStore(builder_.getInt32(0), choice.origin);
    }
    builder_.SetInsertPoint(cast<Instruction>(choice.arrived)->getNextNode());
    return overlay(shadow, choice.arrived);
  }

  Shadow compute_integer(Instruction& instruction) {
    Value* a = instruction.getOperand(0);
    Value* b = instruction.getOperand(instruction.getNumOperands() - 1);
    switch (const unsigned opcode = instruction.getOpcode()) {
      case Instruction::And:
      case Instruction::Or: {
        // A defined 0 decides an and, and a defined 1 an or.
        Value* bits_a = bits_of(a);
        Value* bits_b = bits_of(b);
        const auto open = [&](Value* value, Value* bits) {
          return builder_.CreateOr(opcode == Instruction::Or ? builder_.CreateNot(value) : value,
                                   bits);
        };
        Value* open_a = open(a, bits_a);
        Value* undecided = builder_.CreateAnd(open_a, open(b, bits_b));
        return masked(instruction,
                      builder_.CreateAnd(undecided, builder_.CreateOr(bits_a, bits_b)));
      }
      case Instruction::Xor: {
        Value* bits_a = bits_of(a);
        return masked(instruction, builder_.CreateOr(bits_a, bits_of(b)));
      }
      case Instruction::Shl:
      case Instruction::LShr:
      case Instruction::AShr: {
        Value* bits =
            builder_.CreateBinOp(cast<BinaryOperator>(instruction).getOpcode(), bits_of(a), b);
        return masked(instruction, overlay({nullptr, bits}, shadows_.lookup(b).origin).bits);
      }
      case Instruction::Trunc:
        return masked(instruction, builder_.CreateTrunc(bits_of(a), instruction.getType()));
      case Instruction::ZExt:
      case Instruction::SExt:
        return {origin_of(a), builder_.CreateCast(cast<CastInst>(instruction).getOpcode(),
                                                  bits_of(a), instruction.getType())};
      default:
        return {any_origin(instruction)};
    }
  }

  Shadow compute(Instruction& instruction) {
    if (auto* phi = dyn_cast<PHINode>(&instruction)) {
      return compute_phi(*phi);
    }
    builder_.SetInsertPoint(&instruction);
    if (const auto slot = slots_.find(&instruction); slot != slots_.end()) {
      const auto field = [&](llvm::Type* type, std::size_t offset) -> Value* {
        return builder_.CreateLoad(type, lowering_.slot_at(builder_, slot->second, offset));
      };
      return {field(builder_.getInt32Ty(), offsetof(Slot, origin)),
              has_bits(&instruction) ? field(instruction.getType(), offsetof(Slot, undefined))
                                     : nullptr};
    }
    if (lowering_.is_undefined_marker(&instruction)) {
      const std::uint32_t name = cast<ConstantInt>(instruction.getOperand(0))->getZExtValue();
      return {builder_.getInt32(
          origin_of_site(lowering_.add_site(builder_, {.op = Op::Undefined, .code = name})))};
    }
    if (isa<SelectInst>(instruction) && !instruction.getOperand(0)->getType()->isVectorTy()) {
      Value* condition = instruction.getOperand(0);
      Value* a = instruction.getOperand(1);
      Value* b = instruction.getOperand(2);
      Shadow shadow{builder_.CreateSelect(condition, origin_of(a), origin_of(b))};
      if (shadows_.lookup(a).bits != nullptr || shadows_.lookup(b).bits != nullptr) {
        Value* bits_a = bits_of(a);
        shadow.bits = builder_.CreateSelect(condition, bits_a, bits_of(b));
      }
      return overlay(shadow, shadows_.lookup(condition).origin);
    }
    return instruction.getType()->isIntegerTy() ? compute_integer(instruction)
                                                : Shadow{any_origin(instruction)};
  }

  void connect_phis() {
    for (auto& [phi, shadow] : phis_) {
      for (auto [position, from] : enumerate(phi->blocks())) {
        Value* value = phi->getIncomingValue(position);
        builder_.SetInsertPoint(from->getTerminator());
        cast<PHINode>(shadow.origin)->addIncoming(origin_of(value), from);
        if (auto* bits = cast_or_null<PHINode>(shadow.bits)) {
          // A switch may lead here twice, and must then bring the same value.
          const int earlier = bits->getBasicBlockIndex(from);
          bits->addIncoming(earlier < 0 ? bits_of(value) : bits->getIncomingValue(earlier), from);
        }
      }
    }
  }

  void connect_choices() {
    SmallVector<AllocaInst*> origins;
    for (auto& [join, choice] : choices_) {
      if (choice.origin == nullptr) {
        continue;
      }
      origins.push_back(choice.origin);
      for (Instruction* branch : choice.branches) {
        builder_.SetInsertPoint(branch);
        Value* before = builder_.CreateLoad(builder_.getInt32Ty(), choice.origin);
        builder_.CreateStore(either(before, origin_of(branch->getOperand(0))), choice.origin);
      }
    }
    DominatorTree dominators(function_);
    PromoteMemToReg(origins, dominators);
  }

  void pass_to_sites() {
    for (const Transfer& operand : lowering_.operands) {
      const Shadow shadow = shadows_.lookup(operand.instruction->getOperand(0));
      if (shadow.origin == nullptr) {
        continue;
      }
      builder_.SetInsertPoint(operand.instruction);
      builder_.CreateStore(shadow.origin,
                           lowering_.slot_at(builder_, operand.slot, offsetof(Slot, origin)));
      if (shadow.bits != nullptr) {
        builder_.CreateStore(shadow.bits,
                             lowering_.slot_at(builder_, operand.slot, offsetof(Slot, undefined)));
      }
      lowering_.plan.pieces[operand.piece].tracking =
          shadow.bits != nullptr ? Tracking::Bits : Tracking::Whole;
    }
  }

  Lowering& lowering_;
  Function& function_;
  IRBuilder<> builder_;
  PostDominatorTree post_dominators_;
  DenseMap<BasicBlock*, std::size_t> layout_;
  DenseSet<Value*> doubtful_;
  SmallVector<Value*> pending_;
  SmallVector<Instruction*> branches_;  ///< Those that must not depend on an undefined value.
  MapVector<BasicBlock*, Choice> choices_;
  DenseSet<PHINode*> chosen_;
  DenseMap<Value*, unsigned> slots_;
  DenseMap<Value*, Shadow> shadows_;
  SmallVector<std::pair<PHINode*, Shadow>> phis_;
};

}  // namespace

void track_definedness(Lowering& lowering) { Tracker(lowering).run(); }

}  // namespace anymetal::backend::sanitize
