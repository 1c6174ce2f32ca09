#include "backend/sanitize/debug/variables.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "backend/sanitize/passes/lowering.h"

namespace anymetal::backend::sanitize::debug {
namespace {

using namespace llvm;

void gather_fields(const DICompositeType& type, SmallVectorImpl<Metadata*>& fields) {
  for (DINode* element : type.getElements()) {
    auto* part = dyn_cast<DIDerivedType>(element);
    if (part == nullptr || part->isStaticMember()) {
      continue;
    }
    if (part->getTag() == dwarf::DW_TAG_member) {
      fields.push_back(part);
    } else if (const auto* base = dyn_cast<DICompositeType>(part->getBaseType());
               base != nullptr && part->getTag() == dwarf::DW_TAG_inheritance) {
      gather_fields(*base, fields);
    }
  }
}

/// A `float2` then prints as {x = 1, y = 2}, without the base classes that implement it.
void flatten_vectors(Module& module) {
  DebugInfoFinder finder;
  finder.processModule(module);
  for (DIType* type : finder.types()) {
    auto* record = dyn_cast<DICompositeType>(type);
    if (record == nullptr || !record->isDistinct() || record->getElements().empty() ||
        !is_in_stdlib(record) ||
        !(record->getName().starts_with("vec<") || record->getName().starts_with("packed_vec<"))) {
      continue;
    }
    SmallVector<Metadata*> fields;
    gather_fields(*record, fields);
    for (Metadata*& field : fields) {
      const auto* member = cast<DIDerivedType>(field);
      field = DIBuilder(module).createMemberType(
          record, member->getName(), nullptr, 0, member->getSizeInBits(), 0,
          member->getOffsetInBits(), DINode::FlagZero, member->getBaseType());
    }
    // `replaceElements` may only add some.
    const auto* elements = find_if(record->operands(), [&](const MDOperand& operand) {
      return operand.get() == record->getRawElements();
    });
    record->replaceOperandWith(elements - record->op_begin(),
                               MDTuple::get(module.getContext(), fields));
  }
}

/// Globals have no addresses here, so only those that are known by value keep their descriptions.
void forget_globals(Module& module) {
  for (GlobalVariable& global : module.globals()) {
    global.eraseMetadata(LLVMContext::MD_dbg);
  }
  for (DICompileUnit* unit : module.debug_compile_units()) {
    SmallVector<Metadata*> constants;
    for (DIGlobalVariableExpression* global : unit->getGlobalVariables()) {
      if (global->getExpression()->isConstant()) {
        constants.push_back(global);
      }
    }
    unit->replaceGlobalVariables(MDTuple::get(module.getContext(), constants));
    unit->replaceImportedEntities(nullptr);
  }
}

/// What the sanitizer makes of an access depends on where it can see the pointer come from, as when
/// an argument is turned off. So a pointer goes to registers as usual, and a copy is shown.
Value* shown_copy_of(Value* address) {
  auto* variable = dyn_cast<AllocaInst>(address);
  if (variable == nullptr || !variable->getAllocatedType()->isPointerTy() ||
      !isAllocaPromotable(variable)) {
    return address;
  }
  Instruction* copy = variable->clone();
  copy->insertBefore(variable->getIterator());
  for (User* user : variable->users()) {
    if (auto* store = dyn_cast<StoreInst>(user)) {
      IRBuilder<> builder(store);
      builder.CreateStore(store->getValueOperand(), copy);
    }
  }
  return copy;
}

void gather_globals(User& user, SetVector<GlobalVariable*>& globals) {
  for (Value* operand : user.operands()) {
    if (auto* global = dyn_cast<GlobalVariable>(operand)) {
      globals.insert(global);
    } else if (auto* expression = dyn_cast<ConstantExpr>(operand)) {
      gather_globals(*expression, globals);
    }
  }
}

}  // namespace

void Variables::pin(Module& module) {
  flatten_vectors(module);
  IRBuilder<> types(module.getContext());
  pin_ = module.getOrInsertFunction("debug.pin",
                                    FunctionType::get(types.getVoidTy(), types.getInt32Ty(), true));
  for (Function& function : module) {
    pin(function);
  }
  forget_globals(module);
}

void Variables::pin(Function& function) {
  DISubprogram* scope = function.getSubprogram();
  const bool is_users = scope != nullptr && !is_in_stdlib(scope);
  SetVector<GlobalVariable*> globals;
  for (Instruction& instruction : instructions(function)) {
    gather_globals(instruction, globals);
    SmallVector<DbgVariableRecord*> records;
    for (DbgVariableRecord& record : filterDbgVars(instruction.getDbgRecordRange())) {
      // Those without a type are the front end's own, which give findings their names.
      if (record.getVariable()->getType() != nullptr) {
        records.push_back(&record);
      }
    }
    for (DbgVariableRecord* record : records) {
      if (is_users && record->isDbgDeclare() && !record->isKillLocation()) {
        pin(shown_copy_of(record->getAddress()), record->getVariable(), record->getDebugLoc(),
            instruction);
      }
      record->eraseFromParent();
    }
  }
  // Threadgroup variables and constants become locals of each function that names them.
  for (GlobalVariable* global : globals) {
    SmallVector<DIGlobalVariableExpression*> descriptions;
    global->getDebugInfo(descriptions);
    const DIGlobalVariable* source =
        descriptions.empty() ? nullptr : descriptions[0]->getVariable();
    if (is_users && source != nullptr && !source->getName().empty()) {
      pin(global,
          DIBuilder(*function.getParent())
              .createAutoVariable(scope, source->getName(), source->getFile(), source->getLine(),
                                  source->getType()),
          DILocation::get(function.getContext(), scope->getLine(), 0, scope),
          *function.front().getFirstNonPHIOrDbgOrAlloca());
    }
  }
}

void Variables::pin(Value* address, DILocalVariable* variable, const DebugLoc& location,
                    Instruction& before) {
  // Ahead of its debug records, or what later becomes of them would take this location.
  BasicBlock::iterator place = before.getIterator();
  place.setHeadBit(true);
  IRBuilder<> builder(before.getParent(), place);
  builder.SetCurrentDebugLocation(location);
  builder.CreateCall(pin_, {builder.getInt32(sources_.size()), address});
  sources_.push_back(variable);
}

void Variables::unpin(Function& step) {
  for (Instruction& instruction : make_early_inc_range(instructions(step))) {
    auto* call = dyn_cast<CallInst>(&instruction);
    if (call != nullptr && call->getCalledOperand()->getName() == "debug.pin") {
      auto* holder = new FreezeInst(call->getArgOperand(1), "", call->getIterator());
      holder->setDebugLoc(call->getDebugLoc());
      holders_.emplace_back(holder,
                            sources_[cast<ConstantInt>(call->getArgOperand(0))->getZExtValue()]);
      call->eraseFromParent();
    }
  }
}

std::vector<PlacedVariable> Variables::place() {
  using namespace PatternMatch;
  std::vector<PlacedVariable> placed;
  for (const auto& [holder, source] : holders_) {
    const DILocation* location = holder->getDebugLoc().get();
    if (Pointer address = 0; match(holder->getOperand(0), m_IntToPtr(m_ConstantInt(address))) &&
                             object_of(address) < kFirstBuffer &&
                             source->isValidLocationForIntrinsic(location)) {
      placed.push_back({source, location, address});
    }
    holder->eraseFromParent();
  }
  return placed;
}

}  // namespace anymetal::backend::sanitize::debug
