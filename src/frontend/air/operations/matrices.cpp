#include "frontend/air/operations/matrices.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

namespace anymetal::frontend::air {
namespace {

using llvm::dyn_cast;
using llvm::Instruction;
using llvm::Value;

constexpr int kCells = 64;
constexpr int kOwnCells = 2;

bool is_wide(const llvm::Type* type) {
  const auto* vector = dyn_cast<llvm::FixedVectorType>(type);
  return vector != nullptr && vector->getNumElements() == kCells;
}

llvm::Type* narrowed(llvm::Type* type) {
  return is_wide(type) ? llvm::FixedVectorType::get(type->getScalarType(), kOwnCells) : type;
}

bool involves_matrix(const Instruction& instruction) {
  return is_wide(instruction.getType()) ||
         llvm::any_of(instruction.operands(), [](const Value* v) { return is_wide(v->getType()); });
}

// Each instruction is made again on narrow values, and its users get that widened. So one that has
// no narrow form, such as a `ret`, stays as it is.
class Narrower {
 public:
  explicit Narrower(llvm::Function& function) : builder_(function.getContext()) {
    llvm::EliminateUnreachableBlocks(function);
    std::vector<Instruction*> pending;
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
      llvm::copy_if(llvm::make_pointer_range(*block), std::back_inserter(pending),
                    [](const Instruction* instruction) { return involves_matrix(*instruction); });
    }
    std::ranges::for_each(pending, [&](Instruction* instruction) { replace(*instruction); });
    for (llvm::PHINode* phi : phis_) {
      for (llvm::Use& incoming : phi->incoming_values()) {
        builder_.SetInsertPoint(phi->getIncomingBlock(incoming)->getTerminator());
        phi->setIncomingValueForBlock(phi->getIncomingBlock(incoming), narrow(incoming));
      }
    }
    for (const auto& [wide, narrow] : narrow_forms_) {
      if (auto* instruction = dyn_cast<Instruction>(wide); instruction && wide->use_empty()) {
        instruction->eraseFromParent();
      }
    }
  }

 private:
  Value* narrow(Value* value) {
    if (!is_wide(value->getType())) {
      return value;
    }
    Value* known = narrow_forms_.lookup(value);
    return known != nullptr ? known : builder_.CreateShuffleVector(value, llvm::ArrayRef{0, 1});
  }

  Value* widen(Value* value) {
    llvm::SmallVector<int, kCells> mask(kCells, llvm::PoisonMaskElem);
    mask[0] = 0;
    mask[1] = 1;
    Value* wide = builder_.CreateShuffleVector(value, mask);
    narrow_forms_[wide] = value;
    return wide;
  }

  void replace(Instruction& instruction) {
    builder_.SetInsertPoint(&instruction);
    Value* result = remake(instruction);
    if (result == nullptr) {
      return;
    }
    if (is_wide(instruction.getType())) {
      if (llvm::isa<llvm::PHINode>(instruction)) {
        builder_.SetInsertPoint(instruction.getParent()->getFirstInsertionPt());
      }
      result = widen(result);
    }
    instruction.replaceAllUsesWith(result);
    instruction.eraseFromParent();
  }

  // Null if the instruction has no narrow form.
  Value* remake(Instruction& instruction) {
    if (auto* shuffle = dyn_cast<llvm::ShuffleVectorInst>(&instruction)) {
      return remake_shuffle(*shuffle);
    }
    if (auto* call = dyn_cast<llvm::CallInst>(&instruction)) {
      return remake_call(*call);
    }
    if (llvm::isa<llvm::InsertElementInst, llvm::ExtractElementInst>(instruction)) {
      const auto* index = dyn_cast<llvm::ConstantInt>(instruction.operands().end()[-1]);
      if (index != nullptr && index->uge(kOwnCells)) {
        return is_wide(instruction.getType()) ? narrow(instruction.getOperand(0))
                                              : llvm::UndefValue::get(instruction.getType());
      }
    } else if (llvm::isa<llvm::CastInst>(instruction)) {
      if (is_wide(instruction.getType()) != is_wide(instruction.getOperand(0)->getType())) {
        return nullptr;
      }
    } else if (!llvm::isa<llvm::PHINode, llvm::LoadInst, llvm::StoreInst, llvm::SelectInst,
                          llvm::FreezeInst, llvm::UnaryOperator, llvm::BinaryOperator,
                          llvm::CmpInst>(instruction)) {
      return nullptr;
    }
    Instruction* copy = instruction.clone();
    copy->mutateType(narrowed(copy->getType()));
    if (auto* phi = dyn_cast<llvm::PHINode>(copy)) {
      phis_.push_back(phi);
    } else {
      for (llvm::Use& operand : copy->operands()) {
        operand = narrow(operand);
      }
    }
    return builder_.Insert(copy);
  }

  Value* remake_shuffle(llvm::ShuffleVectorInst& shuffle) {
    const int length =
        llvm::cast<llvm::FixedVectorType>(shuffle.getOperand(0)->getType())->getNumElements();
    llvm::SmallVector<int> mask(shuffle.getShuffleMask());
    if (is_wide(shuffle.getType())) {
      mask.truncate(kOwnCells);
    }
    for (int& element : mask) {
      if (length == kCells && element != llvm::PoisonMaskElem) {
        const int cell = element % kCells;
        element = cell < kOwnCells ? element / kCells * kOwnCells + cell : llvm::PoisonMaskElem;
      }
    }
    Value* first = narrow(shuffle.getOperand(0));
    Value* second = narrow(shuffle.getOperand(1));
    // The back ends follow a matrix from one operation to the next only if it is passed on whole.
    const bool keeps_type = narrowed(shuffle.getType()) == first->getType();
    if (keeps_type && llvm::equal(mask, llvm::ArrayRef{0, 1})) {
      return first;
    }
    if (keeps_type && llvm::equal(mask, llvm::ArrayRef{2, 3})) {
      return second;
    }
    return builder_.CreateShuffleVector(first, second, mask);
  }

  Value* remake_call(llvm::CallInst& call) {
    const llvm::Function* callee = call.getCalledFunction();
    if (callee == nullptr || !callee->isDeclaration() || !callee->getName().starts_with("air.")) {
      return nullptr;
    }
    llvm::SmallVector<Value*> operands;
    llvm::SmallVector<llvm::Type*> types;
    for (Value* operand : call.args()) {
      operands.push_back(narrow(operand));
      types.push_back(operands.back()->getType());
    }
    // One more suffix that names a type changes nothing in what the name means.
    return builder_.CreateCall(call.getModule()->getOrInsertFunction(
                                   (callee->getName() + ".v2i1").str(),
                                   llvm::FunctionType::get(narrowed(call.getType()), types, false),
                                   callee->getAttributes()),
                               operands);
  }

  llvm::IRBuilder<> builder_;
  llvm::DenseMap<Value*, Value*> narrow_forms_;
  std::vector<llvm::PHINode*> phis_;  ///< Whose incoming values are still wide.
};

}  // namespace

void narrow_matrices(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (llvm::any_of(llvm::instructions(function), involves_matrix)) {
      const Narrower narrower(function);
    }
  }
}

}  // namespace anymetal::frontend::air
