#include "backend/cpu/passes/memory/confine_stores.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <map>

#include "backend/cpu/passes/pieces.h"
#include "backend/host/bounds.h"
#include "ir/kernel.h"
#include "support/fail.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;

/// In a function with more writes than this, equal ones share a check, which they call. Each check
/// in place costs the code generator three blocks.
constexpr std::size_t kMostChecksInPlace = 48;

class Confiner {
 public:
  /// If a `window` is given, all writes use it.
  explicit Confiner(Function& function, Value* window = nullptr)
      : function_(function),
        layout_(function.getDataLayout()),
        builder_(function.getContext()),
        given_(window) {}

  void run() {
    SmallVector<Use*> addresses;
    for (Instruction& instruction : instructions(function_)) {
      if (Use* address = written_by(instruction, ir::kDeviceSpace)) {
        addresses.push_back(address);
      }
    }
    for (Use* address : addresses) {
      Instruction& write = *cast<Instruction>(address->getUser());
      if (addresses.size() > kMostChecksInPlace && can_share(write)) {
        share(write, *address);
      } else {
        confine(write, *address);
      }
    }
  }

 private:
  static bool can_share(const Instruction& write) {
    const auto* call = dyn_cast<IntrinsicInst>(&write);
    return call != nullptr ? call->getIntrinsicID() == Intrinsic::masked_store
                           : isa<StoreInst>(write);
  }

  static auto inputs_of(Instruction& write) {
    auto* call = dyn_cast<CallInst>(&write);
    return call != nullptr ? call->args() : write.operands();
  }

  void share(Instruction& write, Value* address) {
    const std::uint64_t size = layout_.getTypeStoreSize(write.getOperand(0)->getType());
    SmallVector<Value*> arguments{window_for(address, size)};
    builder_.SetInsertPoint(&write);
    for (Value* input : inputs_of(write)) {
      arguments.push_back(as_argument(builder_, input));
    }
    const auto known =
        find_if(shared_, [&](const auto& entry) { return entry.first->isSameOperationAs(&write); });
    builder_.CreateCall(known != shared_.end() ? known->second : outline(write, arguments),
                        arguments);
    write.eraseFromParent();
  }

  /// A function of a window and the write's inputs.
  Function* outline(const Instruction& write, ArrayRef<Value*> arguments) {
    Function* checked =
        Function::Create(type_of(builder_.getVoidTy(), arguments), GlobalValue::InternalLinkage,
                         "checked_store", function_.getParent());
    for (const Attribute& attribute : function_.getAttributes().getFnAttrs()) {
      if (attribute.isStringAttribute()) {
        checked->addFnAttr(attribute);
      }
    }
    checked->setDoesNotThrow();
    IRBuilder<> body(BasicBlock::Create(function_.getContext(), "", checked));
    Instruction* copy = write.clone();
    for (Use& input : inputs_of(*copy)) {
      input = body.CreateBitCast(checked->getArg(input.getOperandNo() + 1), input->getType());
    }
    body.Insert(copy);
    body.CreateRetVoid();
    Confiner(*checked, checked->getArg(0)).run();
    shared_.emplace_back(copy, checked);
    return checked;
  }

  void confine(Instruction& write, Use& address) {
    builder_.SetInsertPoint(&write);
    if (auto* block = dyn_cast<MemIntrinsic>(&write)) {
      Value* length = block->getLength();
      Value* clipped = call(host::kClipSymbol, builder_.getInt64Ty(),
                            {address, builder_.CreateZExt(length, builder_.getInt64Ty())});
      block->setLength(builder_.CreateTrunc(clipped, length->getType()));
    } else if (auto* masked = dyn_cast<IntrinsicInst>(&write)) {
      ensure(is_contained({Intrinsic::masked_store, Intrinsic::masked_scatter},
                          masked->getIntrinsicID()),
             "an intrinsic writes device memory in a way that cannot be confined");
      divert(write, address, masked->getArgOperand(0),
             masked->getArgOperand(masked->arg_size() - 1));
    } else {
      Value* value = write.getOperand(isa<StoreInst>(write) ? 0 : 1);
      const std::uint64_t size = layout_.getTypeStoreSize(value->getType());
      if (write.isAtomic() || (write.isVolatile() && size <= host::kLargestAdmitted)) {
        redirect(write, address, size);
      } else {
        divert(write, address, value, nullptr);
      }
    }
  }

  /// Outside the window, the instruction itself runs on the address that the routine gives it.
  void redirect(Instruction& write, Use& address, std::uint64_t size) {
    Value* window = window_for(address, size);
    BasicBlock* before = write.getParent();
    Instruction* outside =
        SplitBlockAndInsertIfThen(misses(window, address), write.getIterator(), false, rarely());
    builder_.SetInsertPoint(outside);
    Value* admitted =
        call(host::kAdmitSymbol, address->getType(), {window, address, builder_.getInt64(size)});
    builder_.SetInsertPoint(&write);
    PHINode* chosen = builder_.CreatePHI(address->getType(), 2);
    chosen->addIncoming(address, before);
    chosen->addIncoming(admitted, outside->getParent());
    address.set(chosen);
  }

  /// Outside the window, the routine stores in the instruction's place.
  void divert(Instruction& write, Value* address, Value* value, Value* mask) {
    const std::uint64_t count =
        mask != nullptr ? cast<FixedVectorType>(mask->getType())->getNumElements() : 1;
    const std::uint64_t size = layout_.getTypeStoreSize(value->getType()) / count;
    const bool scatters = address->getType()->isVectorTy();
    Value* window = window_for(address, scatters ? size : count * size);
    Value* missed = misses(window, address);
    if (scatters) {
      missed = builder_.CreateOrReduce(builder_.CreateLogicalAnd(mask, missed));
    }
    Instruction* outside = nullptr;
    Instruction* inside = nullptr;
    // The address of a store with no active lane may be poison.
    SplitBlockAndInsertIfThenElse(builder_.CreateFreeze(missed), write.getIterator(), &outside,
                                  &inside, rarely());
    write.moveBefore(inside->getIterator());
    builder_.SetInsertPoint(outside);
    Value* bytes = ConstantPointerNull::get(builder_.getPtrTy());
    if (mask != nullptr) {
      bytes = spill(builder_.CreateZExt(mask, mask->getType()->getWithNewBitWidth(8)), 1);
    }
    call(scatters ? host::kScatterSymbol : host::kStoreSymbol, builder_.getVoidTy(),
         {window, scatters ? spill(address, 0) : address, spill(value, 2), bytes,
          builder_.getInt64(count), builder_.getInt64(size)});
  }

  Value* window_for(const Value* address, std::uint64_t size) {
    if (given_ != nullptr) {
      return given_;
    }
    while (const auto* step = dyn_cast<GEPOperator>(address)) {
      address = step->getPointerOperand();
    }
    Value*& window = windows_[{address, size}];
    if (window == nullptr) {
      IRBuilder<> prologue(&*function_.getEntryBlock().begin());
      llvm::Type* type = FixedVectorType::get(prologue.getInt64Ty(), 2);
      window = prologue.CreateAlloca(type);
      prologue.CreateStore(Constant::getNullValue(type), window);
    }
    return window;
  }

  Value* misses(Value* window, Value* address) {
    const auto field = [&](std::size_t offset) {
      Value* value = builder_.CreateLoad(
          builder_.getInt64Ty(), builder_.CreateConstGEP1_64(builder_.getInt8Ty(), window, offset));
      const auto* vector = dyn_cast<VectorType>(address->getType());
      return vector != nullptr ? builder_.CreateVectorSplat(vector->getElementCount(), value)
                               : value;
    };
    Value* first = field(offsetof(host::Window, first));
    Value* distance = builder_.CreateSub(builder_.CreatePtrToInt(address, first->getType()), first);
    return builder_.CreateICmpUGE(distance, field(offsetof(host::Window, count)));
  }

  /// Values that one call needs at once must have different slots.
  Value* spill(Value* value, unsigned slot) {
    Value*& place = spills_[{value->getType(), slot}];
    if (place == nullptr) {
      place = IRBuilder<>(&*function_.getEntryBlock().begin()).CreateAlloca(value->getType());
    }
    builder_.CreateStore(value, place);
    return place;
  }

  static FunctionType* type_of(llvm::Type* result, ArrayRef<Value*> arguments) {
    const auto types = map_to_vector(arguments, [](Value* value) { return value->getType(); });
    return FunctionType::get(result, types, false);
  }

  Value* call(StringRef symbol, llvm::Type* result, ArrayRef<Value*> arguments) {
    return builder_.CreateCall(
        function_.getParent()->getOrInsertFunction(symbol, type_of(result, arguments)), arguments);
  }

  MDNode* rarely() const { return MDBuilder(function_.getContext()).createUnlikelyBranchWeights(); }

  Function& function_;
  const DataLayout& layout_;
  IRBuilder<> builder_;
  Value* given_;
  std::vector<std::pair<const Instruction*, Function*>> shared_;
  std::map<std::pair<const Value*, std::uint64_t>, Value*> windows_;
  std::map<std::pair<llvm::Type*, unsigned>, Value*> spills_;
};

}  // namespace

Use* written_by(Instruction& instruction, unsigned space) {
  const auto is_in_space = [space](const Value* value) {
    return value->getType()->isPtrOrPtrVectorTy() &&
           value->getType()->getPointerAddressSpace() == space;
  };
  Use* address = nullptr;
  if (isa<StoreInst>(instruction)) {
    address = &instruction.getOperandUse(StoreInst::getPointerOperandIndex());
  } else if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) {
    address = &instruction.getOperandUse(0);
  } else if (const auto* masked = dyn_cast<IntrinsicInst>(&instruction);
             masked != nullptr && is_contained({Intrinsic::masked_store, Intrinsic::masked_scatter},
                                               masked->getIntrinsicID())) {
    address = &instruction.getOperandUse(1);  // The values may be pointers too.
  } else if (auto* call = dyn_cast<IntrinsicInst>(&instruction);
             call != nullptr && call->mayWriteToMemory()) {
    const auto found = find_if(call->args(), [&](const Use& argument) {
      return is_in_space(argument) && !call->onlyReadsMemory(argument.getOperandNo());
    });
    address = found != call->arg_end() ? found : nullptr;
  }
  return address != nullptr && is_in_space(*address) ? address : nullptr;
}

void confine_stores(Module& module) {
  for (Function* function : to_vector(make_pointer_range(module))) {
    if (!function->isDeclaration()) {
      Confiner(*function).run();
    }
  }
}

}  // namespace anymetal::backend::cpu
