#include "frontend/lower/pointers/retyping.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <bit>

#include "ir/calls.h"
#include "ir/kernel.h"

namespace anymetal::frontend {
namespace {

using llvm::dyn_cast;
using llvm::Instruction;
using llvm::isa;
using llvm::Value;

// No device has addresses this high, and `sanitize` keeps these values free.
constexpr unsigned kTagShift = 58;
constexpr std::uint64_t kAddressMask = (std::uint64_t{1} << kTagShift) - 1;
constexpr std::uint64_t kLowestTag = 61;
constexpr std::array<std::uint64_t, 4> kTags = {61, 0, 62, 63};  // By space.

/// The space of a pointer's type. A tagged pointer has the type of a device pointer.
unsigned space_for(Spaces spaces) {
  if (spaces == 0) {
    return ir::kThreadSpace;
  }
  return is_mixed(spaces) ? ir::kDeviceSpace : std::countr_zero(spaces);
}

class Rewriter {
 public:
  Rewriter(llvm::Module& module, const PointerSpaces& analysis)
      : module_(module), builder_(module.getContext()), open_(analysis.held_openly()) {
    for (llvm::Function& function : module) {
      for (Instruction& instruction : llvm::instructions(function)) {
        work_.push_back(&instruction);
        note(instruction, analysis);
      }
    }
    for (llvm::Function* function : llvm::to_vector(llvm::make_pointer_range(module))) {
      if (!function->isDeclaration()) {
        retype(*function, analysis);
      }
    }
    for (Instruction* instruction : work_) {
      if (spaces_.contains(instruction)) {
        instruction->mutateType(type_for(spaces_[instruction]));
      }
    }
  }

  void run() {
    for (Instruction* instruction : work_) {
      builder_.SetInsertPoint(instruction);
      rewrite(*instruction);
    }
    for (const auto& [instruction, value] : replacements_) {
      if (value != nullptr) {
        instruction->replaceAllUsesWith(value);
      }
      instruction->eraseFromParent();
    }
    for (llvm::Function* function : llvm::make_first_range(successors_)) {
      function->eraseFromParent();
    }
  }

 private:
  llvm::PointerType* type_for(Spaces spaces) { return builder_.getPtrTy(space_for(spaces)); }

  Spaces spaces_of(const Value* pointer) const {
    return spaces_.lookup_or(pointer, isa<llvm::ConstantData>(pointer)
                                          ? 0
                                          : only(pointer->getType()->getPointerAddressSpace()));
  }

  bool was_generic(const Value* value) const {
    return spaces_.contains(value) ||
           (isa<llvm::ConstantData>(value) && is_generic(value->getType()));
  }

  void note(Instruction& instruction, const PointerSpaces& analysis) {
    if (is_generic(instruction.getType())) {
      spaces_[&instruction] = analysis.of(&instruction);
    }
    if (auto* store = dyn_cast<llvm::StoreInst>(&instruction);
        store != nullptr && is_generic(store->getValueOperand()->getType())) {
      expected_[store] = analysis.held_at(store->getPointerOperand());
    } else if (isa<llvm::ReturnInst>(instruction) &&
               is_generic(instruction.getFunction()->getReturnType())) {
      expected_[&instruction] = analysis.returned_by(*instruction.getFunction());
    } else if (auto* variable = dyn_cast<llvm::AllocaInst>(&instruction);
               variable != nullptr && is_generic(variable->getAllocatedType())) {
      variable->setAllocatedType(type_for(analysis.held_at(variable)));
    }
  }

  // What is promised of a pointer, such as that it can be read, does not hold of a tagged one.
  llvm::AttributeList without_promises(llvm::AttributeList list, const llvm::Function& function) {
    for (const llvm::Argument& parameter : function.args()) {
      if (spaces_.contains(&parameter)) {
        list = list.removeParamAttributes(module_.getContext(), parameter.getArgNo());
      }
    }
    return function.getReturnType()->isPointerTy()
               ? list.removeAttributesAtIndex(module_.getContext(),
                                              llvm::AttributeList::ReturnIndex)
               : list;
  }

  void retype(llvm::Function& function, const PointerSpaces& analysis) {
    const auto type_of = [&](llvm::Type* type, const Value& value) {
      return is_generic(type) ? type_for(analysis.of(&value)) : type;
    };
    llvm::SmallVector<llvm::Type*> parameters;
    for (const llvm::Argument& parameter : function.args()) {
      parameters.push_back(type_of(parameter.getType(), parameter));
    }
    auto* type = llvm::FunctionType::get(type_of(function.getReturnType(), function), parameters,
                                         function.isVarArg());
    llvm::Function* next =
        type == function.getFunctionType() ? &function : ir::move_body(function, type);
    for (auto [before, after] : llvm::zip(function.args(), next->args())) {
      if (is_generic(before.getType())) {
        spaces_[&after] = analysis.of(&before);
      }
      if (next != &function) {
        before.mutateType(after.getType());
        before.replaceAllUsesWith(&after);
      }
    }
    if (next != &function) {
      next->copyMetadata(&function, 0);
      next->setAttributes(without_promises(function.getAttributes(), *next));
      successors_[&function] = next;
    }
  }

  Value* bits_of(Value* pointer) { return builder_.CreatePtrToInt(pointer, builder_.getInt64Ty()); }

  Value* with_type(Value* pointer, llvm::Type* type) {
    return pointer->getType() == type ? pointer : builder_.CreateIntToPtr(bits_of(pointer), type);
  }

  Value* tag(Value* pointer, unsigned space) {
    // A pointer just before its array may have wrapped round, and the sum brings it back.
    Value* bits = space == ir::kConstantSpace ? builder_.CreateAnd(bits_of(pointer), kAddressMask)
                                              : bits_of(pointer);
    Value* tagged = builder_.CreateAdd(bits, builder_.getInt64(kTags[space] << kTagShift));
    if (!isa<llvm::AllocaInst, llvm::GlobalVariable>(llvm::getUnderlyingObject(pointer))) {
      tagged = builder_.CreateSelect(builder_.CreateIsNull(pointer), builder_.getInt64(0), tagged);
    }
    return builder_.CreateIntToPtr(tagged, builder_.getPtrTy(ir::kDeviceSpace));
  }

  Value* untag(Value* pointer, unsigned space) {
    return space == ir::kDeviceSpace
               ? pointer
               : builder_.CreateIntToPtr(builder_.CreateAnd(bits_of(pointer), kAddressMask),
                                         builder_.getPtrTy(space));
  }

  Value* tag_of(Value* pointer) { return builder_.CreateLShr(bits_of(pointer), kTagShift); }

  Value* has_tag(Value* pointer, unsigned space) {
    return space == ir::kDeviceSpace
               ? builder_.CreateICmpULT(tag_of(pointer), builder_.getInt64(kLowestTag))
               : builder_.CreateICmpEQ(tag_of(pointer), builder_.getInt64(kTags[space]));
  }

  /// The pointer in the form of one that may lie in the `wanted` spaces.
  Value* convert(Value* pointer, Spaces wanted) {
    const Spaces given = spaces_of(pointer);
    llvm::PointerType* type = type_for(wanted);
    Value* null = llvm::ConstantPointerNull::get(type);
    if (isa<llvm::ConstantData>(pointer)) {
      return isa<llvm::UndefValue>(pointer) ? llvm::UndefValue::get(type) : null;
    }
    if (given == 0 || given == wanted) {
      return with_type(pointer, type);
    }
    if (is_mixed(wanted)) {
      return space_for(given) == ir::kDeviceSpace ? pointer : tag(pointer, space_for(given));
    }
    if (given == only(ir::kConstantSpace) && wanted == only(ir::kDeviceSpace)) {
      return builder_.CreateAddrSpaceCast(pointer, type);
    }
    if ((given & wanted) == 0) {
      return null;
    }
    Value* is_there = has_tag(pointer, space_for(wanted));
    return builder_.CreateSelect(is_there, untag(pointer, space_for(wanted)), null);
  }

  void convert_operand(Instruction& user, unsigned index, Spaces wanted) {
    user.setOperand(index, convert(user.getOperand(index), wanted));
  }

  // It stays until the end, for its users to learn its spaces from.
  void replace(Instruction& instruction, Value* value) {
    replacements_.emplace_back(&instruction, value);
  }

  void rewrite(Instruction& instruction) {
    if (const auto expected = expected_.find(&instruction); expected != expected_.end()) {
      convert_operand(instruction, 0, expected->second);
    }
    if (auto* call = dyn_cast<llvm::CallInst>(&instruction)) {
      rewrite_call(*call);
    } else if (isa<llvm::LoadInst, llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction)) {
      rewrite_access(instruction, {0});
    } else if (isa<llvm::StoreInst>(instruction)) {
      rewrite_access(instruction, {llvm::StoreInst::getPointerOperandIndex()});
    } else if (auto* part = dyn_cast<llvm::ExtractValueInst>(&instruction);
               part != nullptr && was_generic(part)) {
      Value* member = builder_.CreateExtractValue(part->getAggregateOperand(), part->getIndices());
      replace(instruction, with_type(member, instruction.getType()));
    } else if (llvm::any_of(instruction.operands(), [&](Value* v) { return was_generic(v); }) ||
               (isa<llvm::AddrSpaceCastInst>(instruction) && was_generic(&instruction))) {
      rewrite_computation(instruction);
    }
  }

  void rewrite_computation(Instruction& instruction) {
    Value* first = instruction.getOperand(0);
    if (isa<llvm::AddrSpaceCastInst>(instruction)) {
      replace(instruction, convert(first, spaces_of(&instruction)));
    } else if (isa<llvm::ICmpInst>(instruction)) {
      const Spaces both = spaces_of(first) | spaces_of(instruction.getOperand(1));
      convert_operand(instruction, 0, both);
      convert_operand(instruction, 1, both);
    } else if (isa<llvm::PtrToIntInst>(instruction)) {
      convert_operand(instruction, 0, open_);
    } else if (auto* insertion = dyn_cast<llvm::InsertValueInst>(&instruction)) {
      llvm::Type* member =
          llvm::ExtractValueInst::getIndexedType(first->getType(), insertion->getIndices());
      instruction.setOperand(1, with_type(convert(instruction.getOperand(1), open_), member));
    } else if (auto* phi = dyn_cast<llvm::PHINode>(&instruction)) {
      for (llvm::BasicBlock* from :
           llvm::SmallSetVector<llvm::BasicBlock*, 4>(llvm::from_range, phi->blocks())) {
        builder_.SetInsertPoint(from->getTerminator());
        phi->setIncomingValueForBlock(from,
                                      convert(phi->getIncomingValueForBlock(from), spaces_of(phi)));
      }
    } else if (was_generic(&instruction)) {
      for (const llvm::Use& operand : instruction.operands()) {
        if (operand->getType()->isPointerTy()) {
          convert_operand(instruction, operand.getOperandNo(), spaces_of(&instruction));
        }
      }
      if (is_mixed(spaces_of(&instruction))) {
        instruction.dropPoisonGeneratingFlags();
      }
    }
  }

  void rewrite_call(llvm::CallInst& call) {
    llvm::Function* callee = call.getCalledFunction();
    if (const std::optional<unsigned> space = space_asked_by(callee->getName())) {
      replace(call, builder_.CreateIsNotNull(convert(call.getArgOperand(0), only(*space))));
      return;
    }
    if (isa<llvm::MemIntrinsic>(call)) {
      rewrite_access(call,
                     llvm::ArrayRef({0U, 1U}).take_front(isa<llvm::MemSetInst>(call) ? 1 : 2));
      return;
    }
    if (llvm::Function* next = successors_.lookup(callee)) {
      call.setCalledFunction(callee = next);
      call.setAttributes(without_promises(call.getAttributes(), *next));
    }
    for (const llvm::Argument& parameter : callee->args()) {
      const unsigned index = parameter.getArgNo();
      if (spaces_.contains(&parameter)) {
        convert_operand(call, index, spaces_of(&parameter));
      } else if (is_generic(parameter.getType())) {
        call.setArgOperand(index,
                           with_type(convert(call.getArgOperand(index), only(ir::kThreadSpace)),
                                     parameter.getType()));
      }
    }
  }

  // The name of an intrinsic spells the types of its pointers.
  void redeclare(llvm::MemIntrinsic& call) {
    llvm::SmallVector<llvm::Type*> types = {call.getRawDest()->getType()};
    if (isa<llvm::MemTransferInst>(call)) {
      types.push_back(call.getArgOperand(1)->getType());
    }
    types.push_back(call.getLength()->getType());
    call.setCalledFunction(
        llvm::Intrinsic::getOrInsertDeclaration(&module_, call.getIntrinsicID(), types));
  }

  /// `addresses` are the numbers of the operands that it reads or writes through.
  void rewrite_access(Instruction& access, llvm::ArrayRef<unsigned> addresses) {
    if (addresses.empty()) {
      if (auto* call = dyn_cast<llvm::MemIntrinsic>(&access)) {
        redeclare(*call);
      }
      return;
    }
    builder_.SetInsertPoint(&access);
    Value* pointer = access.getOperand(addresses.front());
    Spaces spaces = spaces_of(pointer);
    if (!is_mixed(spaces)) {
      if (was_generic(pointer)) {
        convert_operand(access, addresses.front(), spaces);
      }
      rewrite_access(access, addresses.drop_front());
      return;
    }
    const bool reads = isa<llvm::LoadInst>(access) ||
                       (isa<llvm::MemTransferInst>(access) && addresses.front() == 1);
    spaces &= reads ? ~0U : ~only(ir::kConstantSpace);

    llvm::BasicBlock* head = access.getParent();
    llvm::BasicBlock* rest = head->splitBasicBlock(&access, "generic.end");
    head->getTerminator()->eraseFromParent();
    builder_.SetInsertPoint(head);
    llvm::SwitchInst* choice = builder_.CreateSwitch(tag_of(pointer), rest);
    llvm::SmallVector<Instruction*> copies;
    // Device memory is the default if it can be, since it has many tags on `sanitize`.
    for (const unsigned space :
         {ir::kDeviceSpace, ir::kThreadSpace, ir::kThreadgroupSpace, ir::kConstantSpace}) {
      if ((spaces & only(space)) == 0) {
        continue;
      }
      auto* block =
          llvm::BasicBlock::Create(head->getContext(), "generic", head->getParent(), rest);
      copies.empty() ? choice->setDefaultDest(block)
                     : choice->addCase(builder_.getInt64(kTags[space]), block);
      builder_.SetInsertPoint(block);
      Value* address = untag(pointer, space);
      copies.push_back(builder_.Insert(access.clone()));
      copies.back()->setOperand(addresses.front(), address);
      builder_.CreateBr(rest);
    }
    Value* result = nullptr;
    if (!access.getType()->isVoidTy()) {
      builder_.SetInsertPoint(&access);
      llvm::PHINode* phi = builder_.CreatePHI(access.getType(), copies.size());
      llvm::for_each(copies, [&](Instruction* copy) { phi->addIncoming(copy, copy->getParent()); });
      result = phi;
    }
    replace(access, result);
    for (Instruction* copy : copies) {
      rewrite_access(*copy, addresses.drop_front());
    }
  }

  llvm::Module& module_;
  llvm::IRBuilder<> builder_;
  Spaces open_;
  std::vector<Instruction*> work_;
  std::vector<std::pair<Instruction*, llvm::WeakTrackingVH>> replacements_;
  llvm::DenseMap<const Value*, Spaces> spaces_;          ///< Of the values that were generic.
  llvm::DenseMap<const Instruction*, Spaces> expected_;  ///< Of what is stored or returned.
  llvm::MapVector<llvm::Function*, llvm::Function*> successors_;
};

}  // namespace

void retype_pointers(llvm::Module& module, const PointerSpaces& spaces) {
  Rewriter(module, spaces).run();
}

}  // namespace anymetal::frontend
