#include "backend/cpu/lower/widen.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include "backend/cpu/lower/calls.h"
#include "backend/cpu/lower/linearize.h"
#include "backend/cpu/lowering.h"
#include "backend/cpu/passes/memory/stray_stores.h"
#include "ir/intrinsics.h"
#include "ir/kernel.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;
using llvm::Type;

std::uint64_t reserve(std::uint64_t& total, std::uint64_t bytes) {
  const std::uint64_t offset =
      alignTo(total, std::min<std::uint64_t>(std::bit_ceil(bytes), kCacheLine));
  total = offset + bytes;
  return offset;
}

BasicBlock* add_prologue(Function& function) {
  BasicBlock* prologue = BasicBlock::Create(function.getContext(), "prologue", &function);
  IRBuilder<>(prologue).CreateUnreachable();
  return prologue;
}

/// Offsets in the frame.
using Places = DenseMap<const Value*, std::uint64_t>;

/// No function is recursive, so each variable has one place. They come first in the frame.
Places place_variables(ArrayRef<Function*> functions, SimdGroup& group) {
  Places places;
  for (const Function* function : functions) {
    for (const Instruction& instruction : instructions(*function)) {
      if (const auto* variable = dyn_cast<AllocaInst>(&instruction)) {
        places[variable] = group.allocate(*variable->getAllocationSize(variable->getDataLayout()));
      }
    }
  }
  return places;
}

/// Gives the emitter what the kernel takes from outside: arguments, memory and thread inputs.
class Binder {
 public:
  Binder(Emitter& emitter, const Places& variables)
      : emitter_(emitter), builder_(emitter.builder()), variables_(variables) {}

  void bind(llvm::Argument& parameter) {
    const std::size_t offset = parameter.getArgNo() * sizeof(std::uint64_t);
    const bool is_shared = parameter.getType()->getPointerAddressSpace() == ir::kThreadgroupSpace;
    Value* value = read(is_shared ? builder_.getInt64Ty() : parameter.getType(),
                        SimdGroup::kArguments, offset);
    emitter_.define_scalar(
        &parameter, is_shared ? builder_.CreatePtrAdd(argument(SimdGroup::kShared), value) : value);
  }

  void bind(const Value& variable, unsigned base, std::uint64_t offset) {
    emitter_.define_scalar(&variable, address(base, offset));
  }

  void bind(Instruction& instruction) {
    if (isa<AllocaInst>(instruction)) {
      bind(instruction, SimdGroup::kFrame, variables_.at(&instruction));
    } else if (const std::optional<ir::Intrinsic> intrinsic = ir::intrinsic_of(&instruction)) {
      if (Value* value = input(cast<CallInst>(instruction), *intrinsic)) {
        emitter_.define_scalar(&instruction, value);
      }
    }
  }

 private:
  Value* input(const CallInst& call, ir::Intrinsic intrinsic) {
    const auto extent = [&](std::size_t field) {
      return read(call.getType(), SimdGroup::kLaunch,
                  field + ir::immediate(call, 0) * sizeof(std::uint32_t));
    };
    switch (intrinsic) {
      case ir::Intrinsic::ThreadgroupPosition:
        return argument(SimdGroup::kX + ir::immediate(call, 0));
      case ir::Intrinsic::SimdGroup:
        return argument(SimdGroup::kIndex);
      case ir::Intrinsic::GridSize:
        return extent(offsetof(Launch, grid));
      case ir::Intrinsic::DispatchThreadgroupSize:
        return extent(offsetof(Launch, threadgroup));
      case ir::Intrinsic::ThreadgroupCount:
        return extent(offsetof(Launch, threadgroups));
      default:
        return nullptr;
    }
  }

  Value* argument(unsigned index) const {
    return builder_.GetInsertBlock()->getParent()->getArg(index);
  }

  Value* address(unsigned base, std::uint64_t offset) {
    return builder_.CreateInBoundsPtrAdd(argument(base), builder_.getInt64(offset));
  }

  Value* read(Type* type, unsigned base, std::uint64_t offset) {
    LoadInst* load = builder_.CreateLoad(type, address(base, offset));
    load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(load->getContext(), {}));
    return load;
  }

  Emitter& emitter_;
  IRBuilder<>& builder_;
  const Places& variables_;
};

/// One core runs all of a threadgroup, so its memory needs no locked instructions.
void relax_threadgroup_atomics(Function& function) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    auto* update = dyn_cast<AtomicRMWInst>(&instruction);
    auto* exchange = dyn_cast<AtomicCmpXchgInst>(&instruction);
    if (update != nullptr && update->getPointerAddressSpace() == ir::kThreadgroupSpace) {
      lowerAtomicRMWInst(update);
    } else if (exchange != nullptr && exchange->getPointerAddressSpace() == ir::kThreadgroupSpace) {
      lowerAtomicCmpXchgInst(exchange);
    }
  }
}

}  // namespace

std::uint64_t SimdGroup::allocate(std::uint64_t bytes) { return reserve(needs.frame_bytes, bytes); }

FunctionType* SimdGroup::type(LLVMContext& context) {
  SmallVector<Type*> arguments(kCount, Type::getInt32Ty(context));
  std::fill_n(arguments.begin(), kShared, PointerType::get(context, 0));
  arguments[kShared] = PointerType::get(context, ir::kThreadgroupSpace);
  return FunctionType::get(Type::getInt32Ty(context), arguments, false);
}

SimdGroup widen(Lowering& lowering) {
  Module& module = lowering.module();
  SimdGroup group{.function = Function::Create(SimdGroup::type(module.getContext()),
                                               Function::InternalLinkage, "simd_group", module)};
  std::vector<std::pair<GlobalVariable*, std::uint64_t>> shared;
  for (GlobalVariable& variable : module.globals()) {
    if (variable.getAddressSpace() == ir::kThreadgroupSpace) {
      const std::uint64_t size = module.getDataLayout().getTypeAllocSize(variable.getValueType());
      shared.emplace_back(&variable, reserve(group.needs.shared_bytes, size));
      if (convertUsersOfConstantsToInstructions({&variable})) {
        lowering.invalidate();
      }
    }
  }

  const std::vector<Function*> functions = lowering.functions();
  const Places variables = place_variables(functions, group);
  const std::array<std::pair<const char*, std::uint64_t>, 2> bounds = {
      {{kVariablesBegin, 0}, {kVariablesEnd, group.needs.frame_bytes}}};
  if (module.getNamedGlobal(kVariablesEnd) != nullptr) {
    group.allocate(sizeof(std::uint64_t));  // For a store that starts at the last byte.
  }
  Emitter::Callees callees;
  for (Function* function : functions) {
    const ir::Shapes& shapes = lowering.shapes(*function);
    const bool is_entry = function == functions.back();
    if (!is_entry) {
      callees[function] = declare_wide(*function, shapes);
    }
    Function& wide = is_entry ? *group.function : *callees[function].wide;
    Emitter emitter(shapes, lowering.target(), callees, add_prologue(wide));
    Binder binder(emitter, variables);
    if (is_entry) {
      for_each(function->args(), [&](llvm::Argument& parameter) { binder.bind(parameter); });
    } else {
      bind_arguments(emitter, *function);
    }
    for (const auto& [variable, offset] : shared) {
      binder.bind(*variable, SimdGroup::kShared, offset);
    }
    for (const auto& [name, offset] : bounds) {
      if (const GlobalVariable* bound = module.getNamedGlobal(name)) {
        binder.bind(*bound, SimdGroup::kFrame, offset);
      }
    }
    for (Instruction& instruction : instructions(*function)) {
      binder.bind(instruction);
    }
    linearize(emitter, is_entry ? emitter.builder().getInt32(SimdGroup::kFinished) : nullptr);
    relax_threadgroup_atomics(wide);
    lowering.rely_on(emitter.reach());
  }
  lowering.invalidate();
  for (Function* function : reverse(functions)) {
    function->eraseFromParent();
  }
  return group;
}

}  // namespace anymetal::backend::cpu
