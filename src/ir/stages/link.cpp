#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "ir/calls.h"
#include "ir/intrinsics.h"
#include "ir/module.h"
#include "ir/passes.h"
#include "ir/passes/canonicalize.h"
#include "ir/passes/inliner.h"
#include "ir/passes/late_calls.h"
#include "ir/stage.h"
#include "ir/stages/calls.h"
#include "ir/stages/hand_down.h"
#include "ir/static_memory.h"
#include "support/fail.h"

namespace anymetal::ir {
namespace {

// Of `StageContext::is_live`; stdlib/detail/stage.h asserts it.
constexpr std::uint64_t kIsLiveOffset = 16;

// The operands of `__am_stage`.
enum Operand : unsigned { kContext, kBindings, kInputs, kOutputs, kMemory };

const llvm::Value* written_by(const llvm::Instruction& instruction) {
  if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
    return store->getPointerOperand();
  }
  if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst, llvm::MemIntrinsic>(instruction)) {
    return instruction.getOperand(0);
  }
  return intrinsic_of(&instruction) == Intrinsic::MatrixStore ? instruction.getOperand(1) : nullptr;
}

bool writes_memory(const llvm::Instruction& instruction) {
  const llvm::Value* pointer = written_by(instruction);
  return pointer != nullptr && pointer->getType()->getPointerAddressSpace() != kThreadSpace;
}

bool calls(const llvm::Instruction& instruction, llvm::StringRef name) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  return call != nullptr && call->getCalledOperand()->getName() == name;
}

bool is_discard(const llvm::Instruction& instruction) { return calls(instruction, kDiscardName); }

llvm::Value* is_live_address(llvm::IRBuilder<>& builder, llvm::Function& context) {
  return builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(), builder.CreateCall(&context),
                                            kIsLiveOffset);
}

// What a helper lane gets from an atomic: whatever ends a loop that retries it.
llvm::Value* skipped_result(llvm::IRBuilder<>& builder, llvm::Instruction& instruction) {
  llvm::Value* result = llvm::Constant::getNullValue(instruction.getType());
  if (auto* exchange = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&instruction)) {
    result = builder.CreateInsertValue(result, exchange->getCompareOperand(), 0);
    result = builder.CreateInsertValue(result, builder.getTrue(), 1);
  }
  return result;
}

void guard(llvm::Instruction& instruction, llvm::Function& context) {
  llvm::IRBuilder<> builder(&instruction);
  llvm::Value* skipped = instruction.use_empty() ? nullptr : skipped_result(builder, instruction);
  llvm::Value* is_live = builder.CreateIsNotNull(
      builder.CreateLoad(builder.getInt8Ty(), is_live_address(builder, context)));
  llvm::BasicBlock* before = instruction.getParent();
  llvm::Instruction* end = llvm::SplitBlockAndInsertIfThen(is_live, &instruction, false);
  llvm::BasicBlock* after = instruction.getParent();
  instruction.moveBefore(end->getIterator());
  if (skipped != nullptr) {
    llvm::PHINode* result = llvm::PHINode::Create(instruction.getType(), 2, "", after->begin());
    instruction.replaceAllUsesWith(result);
    result->addIncoming(&instruction, end->getParent());
    result->addIncoming(skipped, before);
  }
}

// A helper lane also goes on past a failed assertion, which it cannot report.
void demote_helper_lanes(llvm::Module& module, llvm::Function& context) {
  std::vector<llvm::Instruction*> effects;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (writes_memory(instruction) || intrinsic_of(&instruction) == Intrinsic::Exit) {
        effects.push_back(&instruction);
      }
    }
  }
  for (llvm::Instruction* effect : effects) {
    guard(*effect, context);
  }
}

// Only from the entry does a return end the lane's run.
void hoist_discards(llvm::Function& entry) {
  for (llvm::Function* function : callees_first(entry)) {
    if (function == &entry || llvm::none_of(llvm::instructions(*function), is_discard)) {
      continue;
    }
    unify_returns(*function);
    for (llvm::CallInst* call : direct_calls_of(*function)) {
      inline_in_place(*call);
    }
  }
}

// A lane that helps no other leaves, since a discard often guards a read or ends a loop.
void lower_discards(llvm::Module& module, llvm::Function& context, const llvm::Module& driver) {
  llvm::Function* discard = module.getFunction(kDiscardName);
  if (discard == nullptr) {
    return;
  }
  llvm::Function& entry = *module.getFunction(kEntryName);
  hoist_discards(entry);
  const llvm::Function* asked = driver.getFunction(kHelperName);
  for (llvm::CallInst* call : direct_calls_of(*discard)) {
    llvm::IRBuilder<> builder(call);
    builder.CreateStore(builder.getInt8(0), is_live_address(builder, context));
    if (asked != nullptr && call->getFunction() == &entry) {
      llvm::Value* leaves =
          builder.CreateCall(module.getOrInsertFunction(kHelperName, asked->getFunctionType()));
      llvm::Instruction* end = llvm::SplitBlockAndInsertIfThen(leaves, call->getIterator(), true);
      llvm::IRBuilder<>(end).CreateRetVoid();
      end->eraseFromParent();
    }
    call->eraseFromParent();
  }
}

// Leaves the entry under the name of the call that it is to replace, with the context first.
void prepare(llvm::Module& module, Stage stage, const llvm::Module& driver) {
  auto* context = llvm::cast<llvm::Function>(
      module.getOrInsertFunction(kContextName, llvm::PointerType::get(module.getContext(), 0))
          .getCallee());
  if (stage == Stage::Fragment) {
    demote_helper_lanes(module, *context);
    lower_discards(module, *context, driver);
  }
  llvm::Function* entry = hand_down(*context, 0);
  entry->setName("am.stage");
  unify_returns(*entry);
}

// Back ends know some of the library's functions by name, so both sides must share one copy.
void share_known_functions(llvm::Module& driver, llvm::Module& stage) {
  for (llvm::Function& function : stage) {
    llvm::Function* twin = driver.getFunction(function.getName());
    if (function.getName().starts_with("__am_") && twin != nullptr && !twin->isDeclaration() &&
        twin->getFunctionType() == function.getFunctionType()) {
      twin->setLinkage(llvm::GlobalValue::ExternalLinkage);
      function.deleteBody();
    }
  }
}

llvm::Value* load_binding(llvm::IRBuilder<>& builder, const llvm::CallInst& call, unsigned index,
                          llvm::Type* type) {
  const bool is_offset = type->getPointerAddressSpace() == kThreadgroupSpace;
  llvm::LoadInst* word =
      builder.CreateAlignedLoad(is_offset ? builder.getInt64Ty() : type,
                                builder.CreateConstInBoundsGEP1_32(
                                    builder.getInt64Ty(), call.getArgOperand(kBindings), index),
                                llvm::Align(sizeof(std::uint64_t)));
  word->setMetadata(llvm::LLVMContext::MD_invariant_load,
                    llvm::MDNode::get(type->getContext(), {}));
  return is_offset ? builder.CreateInBoundsPtrAdd(call.getArgOperand(kMemory), word) : word;
}

void replace_call(llvm::CallInst& call, llvm::Function& entry, const Signature& signature) {
  llvm::IRBuilder<> builder(&call);
  std::vector<llvm::Value*> arguments = {call.getArgOperand(kContext)};
  for (const auto& [index, parameter] : llvm::enumerate(signature.parameters)) {
    arguments.push_back(load_binding(builder, call, index, entry.getArg(index + 1)->getType()));
    arguments.back()->setName(parameter.name);
  }
  if (signature.stage != Stage::Kernel) {
    arguments.insert(arguments.end(), {call.getArgOperand(kInputs), call.getArgOperand(kOutputs)});
  }
  builder.CreateCall(&entry, arguments);
  call.eraseFromParent();
}

StageFacts facts_in(llvm::Function& entry) {
  StageFacts facts = {.is_unordered =
                          entry.getParent()->getNamedMetadata(kUnorderedMark) != nullptr};
  for (llvm::Function* reached : callees_first(entry)) {
    for (const llvm::Instruction& instruction : llvm::instructions(*reached)) {
      const std::optional<Intrinsic> intrinsic = intrinsic_of(&instruction);
      facts.discards |= is_discard(instruction);
      facts.writes_memory |= writes_memory(instruction);
      facts.uses_quads |= intrinsic && is_cross_lane(*intrinsic);
    }
  }
  return facts;
}

}  // namespace

unsigned words_of(const StageVariable& variable) {
  return variable.role == StageVariable::Role::ImageblockData
             ? llvm::divideCeil(variable.type.size, sizeof(std::uint32_t))
             : variable.type.length;
}

StageFacts facts_of(const Kernel& function) {
  const Module loaded = load(function);
  const StageFacts facts = facts_in(loaded.entry());
  if (!facts.uses_quads || llvm::none_of(*loaded.module, is_late)) {
    return facts;
  }
  // Whether a texture is sampled with derivatives shows once its code is specialised.
  try {
    flatten(loaded.entry(), kLanes);
  } catch (const LimitError&) {
    return facts;
  }
  return facts_in(loaded.entry());
}

Kernel link_stage(const Kernel& driver, const Kernel& function) {
  const Module whole = load(driver);
  llvm::Module& module = *whole.module;
  llvm::Function* placeholder = module.getFunction(kStageName);
  ensure(placeholder != nullptr, "a driver does not call its stage function");
  auto stage = llvm::cantFail(llvm::parseBitcodeFile({function.bitcode, ""}, *whole.context));
  if (stage->getFunction(kStageName) != nullptr) {
    require_linked(function);
  }
  prepare(*stage, function.signature.stage, module);
  share_known_functions(module, *stage);
  // Apple's modules have flags of their own, which mean nothing from here on.
  if (llvm::NamedMDNode* flags = stage->getModuleFlagsMetadata()) {
    stage->eraseNamedMetadata(flags);
  }
  ensure(!llvm::Linker::linkModules(module, std::move(stage)), "a stage function does not link");

  llvm::Function& entry = *module.getFunction("am.stage");
  for (llvm::CallInst* call : direct_calls_of(*placeholder)) {
    replace_call(*call, entry, function.signature);
  }
  for (llvm::CallInst* call : direct_calls_of(entry)) {
    inline_in_place(*call);
  }
  for (llvm::Function& other : llvm::make_early_inc_range(module)) {
    if (&other != &whole.entry() && other.use_empty()) {
      other.eraseFromParent();
    } else if (&other != &whole.entry() && !other.isDeclaration()) {
      other.setLinkage(llvm::GlobalValue::InternalLinkage);
    }
  }
  Signature signature = driver.signature;
  signature.static_threadgroup_memory = static_threadgroup_memory(module);
  verify(module, "the linking of a stage function");
  dump(module, function.signature.name, "linked");
  return {std::move(signature), to_bitcode(module)};
}

}  // namespace anymetal::ir
