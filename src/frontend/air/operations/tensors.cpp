#include "frontend/air/operations/tensors.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

#include "frontend/air/operations/definitions.h"
#include "frontend/air/operations/tensor_calls.h"
#include "frontend/air/operations/tensor_names.h"
#include "frontend/msl/emit/transparent.h"
#include "ir/kernel.h"
#include "ir/passes/llvm_passes.h"
#include "ir/stages/hand_down.h"
#include "support/fail.h"
#include "support/hash.h"

namespace anymetal::frontend::air {
namespace {

using namespace llvm;

/// Apple's headers pass a descriptor through a few functions, which its compiler may have kept.
constexpr unsigned kMaxInlining = 4;
constexpr unsigned kMaxEvaluationDepth = 32;
constexpr std::uint64_t kMaxVariableBytes = 1 << 20;
/// What the library's cooperative tensors ask for, at most.
constexpr unsigned kVariableAlignment = 16;

/// Works out values that rest on constants, the width of a SIMD group and functions without
/// arguments, as the sizes of tensors do.
class Evaluator {
 public:
  std::optional<std::int64_t> integer(Value* value) {
    const auto* result = dyn_cast_or_null<ConstantInt>(evaluate(value, 0));
    return result != nullptr ? result->getValue().trySExtValue() : std::nullopt;
  }

 private:
  Constant* evaluate(Value* value, unsigned depth) {
    auto* instruction = dyn_cast_or_null<Instruction>(value);
    if (instruction == nullptr || depth == kMaxEvaluationDepth) {
      return dyn_cast_or_null<Constant>(value);
    }
    if (known_.try_emplace(value).second) {
      Constant* result = fold(*instruction, depth + 1);
      known_[value] = result;
    }
    return known_[value];
  }

  Constant* fold(Instruction& instruction, unsigned depth) {
    if (const auto* call = dyn_cast<CallInst>(&instruction)) {
      const Function* callee = call->getCalledFunction();
      if (callee == nullptr || !call->getType()->isIntegerTy()) {
        return nullptr;
      }
      if (callee->getName().starts_with("air.get_simdgroup_size")) {
        return ConstantInt::get(call->getType(), ir::kLanes);
      }
      const auto* end =
          callee->size() == 1 ? dyn_cast<ReturnInst>(callee->front().getTerminator()) : nullptr;
      return end != nullptr ? evaluate(end->getReturnValue(), depth) : nullptr;
    }
    SmallVector<Constant*> operands;
    for (Value* operand : instruction.operand_values()) {
      if (operands.emplace_back(evaluate(operand, depth)) == nullptr) {
        return nullptr;
      }
    }
    return ConstantFoldInstOperands(&instruction, operands, instruction.getDataLayout());
  }

  DenseMap<Value*, Constant*> known_;
};

void replace_call(CallInst& call, StringRef name, ArrayRef<Value*> arguments) {
  const auto types = map_to_vector(arguments, [](Value* value) { return value->getType(); });
  const FunctionCallee callee =
      call.getModule()->getOrInsertFunction(name, FunctionType::get(call.getType(), types, false));
  call.replaceAllUsesWith(IRBuilder<>(&call).CreateCall(callee, arguments));
  call.eraseFromParent();
}

/// Passes a descriptor's fields in place of its address, so that its variable can be promoted.
void pass_fields(CallInst& call, const DescriptorArgument& descriptor) {
  SmallVector<Value*> arguments(call.args());
  if (descriptor.position >= arguments.size() ||
      !arguments[descriptor.position]->getType()->isPointerTy()) {
    return;
  }
  IRBuilder<> builder(&call);
  const auto fields = map_to_vector(descriptor.fields, [&](auto field) -> Value* {
    return builder.CreateLoad(
        builder.getIntNTy(field.bits),
        builder.CreatePtrAdd(arguments[descriptor.position], builder.getInt64(field.offset)));
  });
  arguments.insert(arguments.erase(arguments.begin() + descriptor.position), fields.begin(),
                   fields.end());
  replace_call(call, call.getCalledOperand()->getName(), arguments);
}

/// Whether the call's constants are known. If so, it now goes to a function that `definitions` has.
bool redirect(CallInst& call, std::vector<Definition>& definitions) {
  Evaluator evaluator;
  const auto arguments = map_to_vector(call.args(), [&](Value* value) {
    return TensorArgument{value->getType(), evaluator.integer(value)};
  });
  const std::optional<TensorDefinition> definition =
      define_tensor_call(call.getCalledOperand()->getName(), call.getType(), arguments);
  if (!definition) {
    return false;
  }
  const std::string symbol =
      "__air_" + hash_parts({definition->result_type, definition->text}).hex().substr(0, 24);
  if (call.getModule()->getFunction(symbol) == nullptr) {
    definitions.push_back(
        {symbol,
         fmt::format("#include <detail/tensor_air.h>\nextern \"C\" __AM_TRANSPARENT {} {}{}",
                     definition->result_type, symbol, definition->text)});
  }
  SmallVector<WeakTrackingVH> unused(call.args());
  replace_call(call, symbol, map_to_vector(definition->parameters, [&](unsigned position) {
                 return call.getArgOperand(position);
               }));
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused);
  return true;
}

SetVector<Function*> callers_of(ArrayRef<CallInst*> calls) {
  SetVector<Function*> callers;
  for (CallInst* call : calls) {
    callers.insert(call->getFunction());
  }
  return callers;
}

/// Inlines the functions that make the calls, and says whether all of them are gone.
bool inline_callers(ArrayRef<CallInst*> calls) {
  for (Function* caller : callers_of(calls)) {
    if (caller->use_empty()) {
      return false;
    }
    for (CallInst* call : ir::direct_calls_of(*caller)) {
      InlineFunctionInfo info;
      if (call->getCalledFunction() != caller || call->getFunction() == caller ||
          !InlineFunction(*call, info, false, nullptr, /*InsertLifetime=*/false).isSuccess()) {
        return false;
      }
    }
    caller->deleteBody();
  }
  return true;
}

std::vector<Definition> specialize(ArrayRef<Function*> functions) {
  for (Function* function : functions) {
    if (const auto descriptor = descriptor_argument(function->getName())) {
      for (CallInst* call : ir::direct_calls_of(*function)) {
        pass_fields(*call, *descriptor);
      }
    }
  }
  std::vector<Definition> definitions;
  const auto unresolved = [&] {
    SmallVector<CallInst*> rest;
    for (Function* function : functions) {
      copy_if(ir::direct_calls_of(*function), std::back_inserter(rest),
              [&](CallInst* call) { return !redirect(*call, definitions); });
    }
    return rest;
  };
  SmallVector<CallInst*> rest = unresolved();
  for (unsigned round = 0; !rest.empty(); ++round) {
    // Promoting variables and inlining take turns.
    const std::string name = rest.front()->getCalledOperand()->getName().str();
    if (round % 2 == 0) {
      for (Function* caller : callers_of(rest)) {
        ir::run_llvm(*caller, "sroa<preserve-cfg>");
      }
    } else if (round > 2 * kMaxInlining || !inline_callers(rest)) {
      fail<CompileError>("'{}' needs a descriptor and a scope that are constant", name);
    }
    rest = unresolved();
  }
  return definitions;
}

void size_variables(Module& module) {
  for (Function& function : module) {
    SmallVector<AllocaInst*> variables;
    for (Instruction& instruction : instructions(function)) {
      auto* variable = dyn_cast<AllocaInst>(&instruction);
      if (variable != nullptr && !variable->isStaticAlloca()) {
        variables.push_back(variable);
      }
    }
    for (AllocaInst* variable : variables) {
      Value* size = variable->getArraySize();
      const std::uint64_t count = Evaluator().integer(size).value_or(-1);
      if (count > kMaxVariableBytes) {
        fail<CompileError>("a variable of '{}' has no constant size of at most {} bytes",
                           function.getName().str(), kMaxVariableBytes);
      }
      variable->setAllocatedType(ArrayType::get(variable->getAllocatedType(), count));
      variable->setOperand(0, ConstantInt::get(size->getType(), 1));
      variable->setAlignment(std::max(variable->getAlign(), Align(kVariableAlignment)));
      variable->moveBefore(function.getEntryBlock().begin());
      RecursivelyDeleteTriviallyDeadInstructions(size);
    }
  }
}

}  // namespace

void define_tensor_calls(Module& module, Reporter& reporter) {
  SmallVector<Function*> functions;
  for (Function& function : module) {
    if (function.isDeclaration() && !function.use_empty() &&
        is_tensor_function(function.getName())) {
      functions.push_back(&function);
    }
  }
  if (functions.empty()) {
    return;
  }
  try {
    const auto failures = link_definitions(module, specialize(functions));
    if (!failures.empty()) {
      fail<CompileError>("a tensor operation is not supported: {}", failures.front().second);
    }
    size_variables(module);
    inline_transparent_functions(module);
  } catch (const CompileError& error) {
    reporter.report(Problem::Unsupported, {}, error.what());
  }
}

}  // namespace anymetal::frontend::air
