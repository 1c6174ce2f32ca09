#include "frontend/lower/interpreter.h"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/NoFolder.h>

#include <map>

#include "frontend/limits.h"
#include "ir/kernel.h"
#include "ir/passes/arithmetic.h"

namespace anymetal::frontend {
namespace {

using llvm::Constant;
using llvm::dyn_cast;

constexpr std::uint64_t kMaxObjectBytes = 1 << 20;
constexpr unsigned kMaxCallDepth = 256;
constexpr llvm::StringLiteral kDividedByZero = "am.divided_by_zero";

// Pointers have no bytes yet, so they are kept beside them, by offset.
struct Memory {
  std::vector<std::uint8_t> bytes;
  std::map<std::uint64_t, Constant*> pointers;
};

Constant* constant_from(llvm::Type* type, const Memory& memory, std::uint64_t offset,
                        const llvm::DataLayout& layout) {
  if (type->isPointerTy()) {
    const auto found = memory.pointers.find(offset);
    return found != memory.pointers.end() && found->second->getType() == type
               ? found->second
               : Constant::getNullValue(type);
  }
  std::vector<Constant*> parts;
  if (auto* record = dyn_cast<llvm::StructType>(type)) {
    for (const auto& [member, start] :
         llvm::zip(record->elements(), layout.getStructLayout(record)->getMemberOffsets())) {
      parts.push_back(constant_from(member, memory, offset + start, layout));
    }
    return llvm::ConstantStruct::get(record, parts);
  }
  if (auto* array = dyn_cast<llvm::ArrayType>(type)) {
    const std::uint64_t stride = layout.getTypeAllocSize(array->getElementType());
    for (std::uint64_t i = 0; i < array->getNumElements(); ++i) {
      parts.push_back(constant_from(array->getElementType(), memory, offset + i * stride, layout));
    }
    return llvm::ConstantArray::get(array, parts);
  }
  const unsigned size = layout.getTypeStoreSize(type);
  llvm::APInt bits(8 * size, 0);
  llvm::LoadIntFromMemory(bits, &memory.bytes[offset], size);
  Constant* integer =
      llvm::ConstantInt::get(type->getContext(), bits.trunc(layout.getTypeSizeInBits(type)));
  return llvm::ConstantFoldCastOperand(llvm::Instruction::BitCast, integer, type, layout);
}

class Interpreter {
 public:
  explicit Interpreter(llvm::Module& module) : module_(module), layout_(module.getDataLayout()) {}

  ~Interpreter() {
    for (llvm::GlobalVariable* local : locals_) {
      local->replaceAllUsesWith(Constant::getNullValue(local->getType()));
      local->eraseFromParent();
    }
  }

  Obstacle obstacle;

  void commit() {
    for (auto& [variable, memory] : written_) {
      variable->setInitializer(constant_from(variable->getValueType(), memory, 0, layout_));
      variable->setConstant(true);
      if (divides_by_zero_) {
        variable->setMetadata(kDividedByZero, llvm::MDNode::get(module_.getContext(), {}));
      }
    }
  }

  // Returns null at an obstacle, and any other constant for void.
  Constant* call(llvm::Function& function, llvm::ArrayRef<Constant*> arguments, unsigned depth) {
    if (function.isDeclaration() || depth > kMaxCallDepth) {
      return nullptr;
    }
    if (entered_.insert(&function).second) {
      for (llvm::Instruction& instruction : llvm::instructions(function)) {
        if (instruction.isIntDivRem()) {
          divisors_[&instruction] = instruction.getOperand(1);
        }
      }
      ir::define_arithmetic(function);
    }
    Values values;
    for (const auto& [parameter, value] : llvm::zip(function.args(), arguments)) {
      values[&parameter] = value;
    }
    for (llvm::BasicBlock* block = &function.getEntryBlock();;) {
      for (llvm::Instruction& instruction : *block) {
        if (llvm::isa<llvm::PHINode>(instruction) || instruction.isTerminator()) {
          continue;
        }
        Constant* result =
            ++steps_ > kMaxInitializerSteps ? nullptr : run(instruction, values, depth);
        if (result == nullptr) {
          obstacle.instruction = &instruction;
          return nullptr;
        }
        values[&instruction] = result;
      }
      if (const auto* exit = dyn_cast<llvm::ReturnInst>(block->getTerminator())) {
        return exit->getNumOperands() > 0 ? value_of(exit->getOperand(0), values) : nothing();
      }
      block = ++steps_ > kMaxInitializerSteps ? nullptr : leave(*block, values);
      if (block == nullptr) {
        return nullptr;
      }
    }
  }

 private:
  using Values = llvm::DenseMap<const llvm::Value*, Constant*>;

  struct Place {
    Memory* memory = nullptr;
    std::uint64_t offset = 0;
  };

  static Constant* value_of(llvm::Value* value, const Values& values) {
    auto* constant = dyn_cast<Constant>(value);
    return constant != nullptr ? constant : values.lookup(value);
  }

  Constant* nothing() const { return llvm::ConstantInt::getFalse(module_.getContext()); }

  static llvm::BasicBlock* leave(llvm::BasicBlock& block, Values& values) {
    llvm::Instruction* end = block.getTerminator();
    llvm::BasicBlock* next = nullptr;
    if (end->getNumSuccessors() == 1) {
      next = end->getSuccessor(0);
    } else if (end->getNumSuccessors() > 1) {
      auto* choice =
          llvm::dyn_cast_or_null<llvm::ConstantInt>(value_of(end->getOperand(0), values));
      auto* cases = dyn_cast<llvm::SwitchInst>(end);
      if (choice != nullptr) {
        next = cases != nullptr ? cases->findCaseValue(choice)->getCaseSuccessor()
                                : end->getSuccessor(choice->isOne() ? 0 : 1);
      }
    }
    if (next != nullptr) {
      Values incoming;
      for (llvm::PHINode& phi : next->phis()) {
        incoming[&phi] = value_of(phi.getIncomingValueForBlock(&block), values);
      }
      for (const auto& [phi, value] : incoming) {
        values[phi] = value;
      }
    }
    return next;
  }

  Constant* run(llvm::Instruction& instruction, const Values& values, unsigned depth) {
    llvm::SmallVector<Constant*> operands;
    for (llvm::Value* operand : instruction.operands()) {
      operands.push_back(value_of(operand, values));
    }
    if (llvm::is_contained(operands, nullptr)) {
      return nullptr;
    }
    if (llvm::Value* divisor = divisors_.lookup(&instruction)) {
      const Constant* value = value_of(divisor, values);
      divides_by_zero_ |= value != nullptr && value->isNullValue();
    }
    llvm::Type* type = instruction.getType();
    if (const auto* local = dyn_cast<llvm::AllocaInst>(&instruction)) {
      return locals_.emplace_back(new llvm::GlobalVariable(
          module_, local->getAllocatedType(), false, llvm::GlobalValue::PrivateLinkage,
          llvm::UndefValue::get(local->getAllocatedType())));
    }
    if (llvm::isa<llvm::LoadInst>(instruction)) {
      const Place from = locate(operands[0], layout_.getTypeStoreSize(type), false);
      return from.memory ? constant_from(type, *from.memory, from.offset, layout_) : nullptr;
    }
    if (llvm::isa<llvm::StoreInst>(instruction)) {
      const Place to = locate(operands[1], layout_.getTypeStoreSize(operands[0]->getType()), true);
      return to.memory != nullptr && store(operands[0], *to.memory, to.offset) ? nothing()
                                                                               : nullptr;
    }
    if (llvm::isa<llvm::MemIntrinsic>(instruction)) {
      return transfer(operands[0], operands[1], operands[2]) ? nothing() : nullptr;
    }
    if (const auto* intrinsic = dyn_cast<llvm::IntrinsicInst>(&instruction)) {
      if (intrinsic->isAssumeLikeIntrinsic()) {
        return nothing();
      }
    } else if (const auto* site = dyn_cast<llvm::CallInst>(&instruction)) {
      llvm::Function* callee = site->getCalledFunction();
      return callee != nullptr ? call(*callee, operands, depth + 1) : nullptr;
    }

    return llvm::ConstantFoldInstOperands(&instruction, operands, layout_);
  }

  bool store(Constant* value, Memory& memory, std::uint64_t offset) {
    llvm::Type* type = value->getType();
    if (llvm::isa<llvm::UndefValue>(value) || (type->isAggregateType() && value->isNullValue())) {
      std::fill_n(&memory.bytes[offset], layout_.getTypeStoreSize(type), 0);
      return true;
    }
    if (type->isPointerTy()) {
      memory.pointers[offset] = value;
      return true;
    }
    if (type->isAggregateType()) {
      auto* record = dyn_cast<llvm::StructType>(type);
      for (unsigned i = 0; Constant* part = value->getAggregateElement(i); ++i) {
        const std::uint64_t start = record ? layout_.getStructLayout(record)->getElementOffset(i)
                                           : i * layout_.getTypeAllocSize(part->getType());
        if (!store(part, memory, offset + start)) {
          return false;
        }
      }
      return true;
    }
    llvm::Type* integer =
        llvm::IntegerType::get(type->getContext(), layout_.getTypeSizeInBits(type));
    const auto* bits = llvm::dyn_cast_or_null<llvm::ConstantInt>(
        llvm::ConstantFoldCastOperand(llvm::Instruction::BitCast, value, integer, layout_));
    if (bits != nullptr) {
      llvm::StoreIntToMemory(bits->getValue(), &memory.bytes[offset],
                             layout_.getTypeStoreSize(type));
    }
    return bits != nullptr;
  }

  // `source` is a pointer for a copy and a byte for a fill.
  bool transfer(Constant* target, Constant* source, Constant* length) {
    const auto* count = dyn_cast<llvm::ConstantInt>(length);
    const std::uint64_t size = count != nullptr ? count->getLimitedValue() : UINT32_MAX;
    const auto* fill = dyn_cast<llvm::ConstantInt>(source);
    const Place from = fill != nullptr ? Place() : locate(source, size, false);
    const Place to = fill != nullptr || from.memory ? locate(target, size, true) : Place();
    if (to.memory == nullptr) {
      return false;
    }
    steps_ += size / 64;
    if (fill != nullptr) {
      std::fill_n(to.memory->bytes.begin() + to.offset, size, fill->getZExtValue());
      return true;
    }
    std::memmove(to.memory->bytes.data() + to.offset, from.memory->bytes.data() + from.offset,
                 size);
    for (const auto& [offset, pointer] : std::map(from.memory->pointers)) {
      if (offset - from.offset < size) {
        to.memory->pointers[offset - from.offset + to.offset] = pointer;
      }
    }
    return true;
  }

  Place locate(Constant* pointer, std::uint64_t size, bool writes) {
    llvm::APInt distance(64, 0);
    auto* variable = dyn_cast<llvm::GlobalVariable>(
        pointer->stripAndAccumulateConstantOffsets(layout_, distance, true));
    if (variable == nullptr || !variable->getValueType()->isSized()) {
      return {};
    }
    const std::uint64_t extent = layout_.getTypeAllocSize(variable->getValueType());
    const std::uint64_t offset = distance.getZExtValue();
    if (extent > kMaxObjectBytes || offset > extent || size > extent - offset) {
      return {};
    }
    const bool is_unset =
        variable->getAddressSpace() == ir::kConstantSpace && !variable->isConstant();
    auto& memories = is_unset ? written_ : scratch_;
    if (!variable->hasInitializer() || (is_unset && !writes && !written_.contains(variable))) {
      obstacle.unset = variable;
      return {};
    }
    divides_by_zero_ |= variable->hasMetadata(kDividedByZero);
    const auto [entry, is_new] = memories.try_emplace(variable);
    if (is_new) {
      steps_ += extent / 64;
      entry->second.bytes.resize(extent);
      store(variable->getInitializer(), entry->second, 0);
    }
    return {&entry->second, offset};
  }

  llvm::Module& module_;
  const llvm::DataLayout& layout_;
  std::map<llvm::GlobalVariable*, Memory> written_;  ///< What the initialiser is there to set.
  std::map<llvm::GlobalVariable*, Memory> scratch_;
  std::vector<llvm::GlobalVariable*> locals_;
  llvm::DenseSet<const llvm::Function*> entered_;
  /// Of each division, as the source has it.
  llvm::DenseMap<const llvm::Instruction*, llvm::WeakTrackingVH> divisors_;
  bool divides_by_zero_ = false;
  std::uint64_t steps_ = 0;
};

}  // namespace

std::optional<Obstacle> fold_initializer(llvm::Function& initializer) {
  Interpreter interpreter(*initializer.getParent());
  if (interpreter.call(initializer, {}, 0) == nullptr) {
    return interpreter.obstacle;
  }
  interpreter.commit();
  return std::nullopt;
}

void keep_division_by_zero(llvm::LoadInst& load) {
  const auto* variable =
      dyn_cast<llvm::GlobalVariable>(llvm::getUnderlyingObject(load.getPointerOperand()));
  llvm::Type* type = load.getType();
  if (variable == nullptr || !variable->hasMetadata(kDividedByZero) ||
      !(type->isIntegerTy() || type->isFloatingPointTy())) {
    return;
  }
  const llvm::SmallVector<llvm::Use*> uses(llvm::make_pointer_range(load.uses()));
  llvm::IRBuilder<llvm::NoFolder> builder(load.getNextNode());
  builder.SetCurrentDebugLocation(load.getDebugLoc());
  llvm::Value* zero = builder.getIntN(type->getPrimitiveSizeInBits(), 0);
  llvm::Value* bits = builder.CreateBitCast(&load, zero->getType());
  llvm::Value* same = builder.CreateXor(bits, builder.CreateUDiv(zero, zero));
  same = builder.CreateBitCast(same, type);
  for (llvm::Use* use : uses) {
    use->set(same);
  }
}

void set_bytes(llvm::GlobalVariable& variable, llvm::ArrayRef<std::uint8_t> bytes) {
  Memory memory{.bytes = bytes.vec()};
  const llvm::DataLayout& layout = variable.getDataLayout();
  memory.bytes.resize(layout.getTypeAllocSize(variable.getValueType()));
  variable.setInitializer(constant_from(variable.getValueType(), memory, 0, layout));
  variable.setConstant(true);
}

}  // namespace anymetal::frontend
