#include "frontend/lower/calls/function_pointers.h"

#include <fmt/format.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <map>

#include "frontend/lower/calls/link.h"
#include "frontend/lower/failure.h"
#include "ir/module.h"
#include "support/function_table.h"

namespace anymetal::frontend {
namespace {

using llvm::dyn_cast;
using llvm::isa;

// Past this many copies, calls are left to the switch.
constexpr std::size_t kMostCopies = 1024;

llvm::SmallVector<llvm::CallInst*> all_calls(llvm::Function& function) {
  llvm::SmallVector<llvm::CallInst*> calls;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (auto* call = dyn_cast<llvm::CallInst>(&instruction)) {
      calls.push_back(call);
    }
  }
  return calls;
}

// After `auto f = function;`, calls of `f` are direct if nothing else can write to it.
void resolve_aliases(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* store = dyn_cast<llvm::StoreInst>(&instruction);
    if (store == nullptr || !isa<llvm::Function>(store->getValueOperand()) ||
        !isa<llvm::AllocaInst>(store->getPointerOperand())) {
      continue;
    }
    llvm::Value* callee = store->getValueOperand();
    llvm::Value* variable = store->getPointerOperand();
    if (llvm::all_of(variable->users(), [&](const llvm::User* user) {
          return user == store ||
                 (isa<llvm::LoadInst>(user) && user->getType() == callee->getType());
        })) {
      for (llvm::User* user : variable->users()) {
        if (user != store) {
          user->replaceAllUsesWith(callee);
        }
      }
      store->setOperand(0, llvm::Constant::getNullValue(callee->getType()));
    }
  }
}

void copy_for_function_arguments(llvm::Module& module) {
  std::vector<llvm::Function*> pending(llvm::pointer_iterator(module.begin()),
                                       llvm::pointer_iterator(module.end()));
  std::map<std::vector<llvm::Value*>, llvm::Function*> copies;
  while (!pending.empty()) {
    llvm::Function* caller = pending.back();
    pending.pop_back();
    resolve_aliases(*caller);
    for (llvm::CallInst* call : all_calls(*caller)) {
      llvm::Function* callee = call->getCalledFunction();
      if (callee == nullptr || callee->isDeclaration() || copies.size() == kMostCopies ||
          llvm::none_of(call->args(), llvm::IsaPred<llvm::Function>)) {
        continue;
      }
      std::vector<llvm::Value*> key;
      for (llvm::Use& argument : call->args()) {
        key.push_back(dyn_cast<llvm::Function>(argument));
        if (key.back() != nullptr) {
          argument.set(llvm::Constant::getNullValue(argument->getType()));
        }
      }
      key.push_back(callee);
      llvm::Function*& copy = copies[key];
      if (copy == nullptr) {
        llvm::ValueToValueMapTy values;
        pending.push_back(copy = llvm::CloneFunction(callee, values));
        for (auto [parameter, function] : llvm::zip(copy->args(), key)) {
          if (function != nullptr) {
            parameter.replaceAllUsesWith(function);
          }
        }
      }
      call->setCalledFunction(copy);
    }
  }
}

bool is_address(const llvm::Use& use) {
  const auto* call = dyn_cast<llvm::CallBase>(use.getUser());
  return call == nullptr || !call->isCallee(&use);
}

void fail_for(llvm::IRBuilder<>& builder, llvm::Value* number, const SourceLocation& place) {
  const auto text = [&](std::string_view message) {
    return failure_text(builder, place, message, "bad-call");
  };
  llvm::Value* reason = text("a call through a pointer to no function of that type in this kernel");
  for (const auto& [value, message] :
       {std::pair{std::uint64_t{0},
                  "a call through a null function pointer or an empty entry of a table"},
        {kPastTheTable, "a call through an index past the end of a visible_function_table"}}) {
    llvm::Value* applies = builder.CreateICmpEQ(number, builder.getInt64(value));
    reason = builder.CreateSelect(applies, text(message), reason);
  }
  emit_failure(builder, place, reason);
}

using Numbers = llvm::MapVector<llvm::Function*, std::uint64_t>;

void make_switch(llvm::CallInst& call, const Numbers& targets) {
  llvm::BasicBlock* head = call.getParent();
  llvm::BasicBlock* rest = head->splitBasicBlock(&call, "call.end");
  head->getTerminator()->eraseFromParent();
  llvm::IRBuilder<> builder(&call);
  llvm::PHINode* result = call.use_empty() ? nullptr : builder.CreatePHI(call.getType(), 0);
  builder.SetInsertPoint(head);
  llvm::Value* number = builder.CreatePtrToInt(call.getCalledOperand(), builder.getInt64Ty());
  llvm::SwitchInst* choice = builder.CreateSwitch(number, rest);
  const auto add_block = [&](llvm::function_ref<llvm::Value*()> body) {
    auto* block = llvm::BasicBlock::Create(call.getContext(), "call", head->getParent(), rest);
    builder.SetInsertPoint(block);
    llvm::Value* value = body();
    if (result != nullptr) {
      result->addIncoming(value, block);
    }
    builder.CreateBr(rest);
    return block;
  };
  for (const auto& [target, its_number] : targets) {
    if (target->getFunctionType() == call.getFunctionType()) {
      auto* direct = llvm::cast<llvm::CallInst>(call.clone());
      direct->setCalledFunction(target);
      choice->addCase(builder.getInt64(its_number),
                      add_block([&] { return builder.Insert(direct); }));
    }
  }
  choice->setDefaultDest(add_block([&] {
    fail_for(builder, number, ir::location_of(call));
    return result != nullptr ? llvm::Constant::getNullValue(call.getType()) : nullptr;
  }));
  if (result != nullptr) {
    call.replaceAllUsesWith(result);
  }
  call.eraseFromParent();
}

}  // namespace

void lower_function_pointers(llvm::Module& module, llvm::ArrayRef<llvm::Function*> linked,
                             Reporter& reporter) {
  const auto is_pointed_to = [](llvm::Function& function) {
    function.removeDeadConstantUsers();
    return llvm::any_of(function.uses(), is_address);
  };
  if (llvm::any_of(module, is_pointed_to)) {
    copy_for_function_arguments(module);
  }
  Numbers targets;
  for (llvm::Function* function : linked) {
    targets[function] = function_number(function->getName().drop_front(kVisiblePrefix.size()));
  }
  llvm::SmallVector<llvm::CallInst*> indirect;
  for (llvm::Function& function : module) {
    if (is_pointed_to(function)) {
      targets.try_emplace(&function, 2 * (targets.size() + 1));
    }
    for (llvm::CallInst* call : all_calls(function)) {
      if (call->getCalledFunction() != nullptr || call->isInlineAsm()) {
        continue;
      }
      indirect.push_back(call);
      if (const auto* callee = dyn_cast<llvm::GlobalValue>(call->getCalledOperand())) {
        reporter.report(Problem::Invalid, ir::location_of(*call),
                        fmt::format("this call does not have the type that '{}' is defined with",
                                    spelling_of(*callee)));
      }
    }
  }
  for (llvm::CallInst* call : indirect) {
    make_switch(*call, targets);
  }
  llvm::Type* word = llvm::Type::getInt64Ty(module.getContext());
  for (const auto& [target, number] : targets) {
    target->replaceUsesWithIf(
        llvm::ConstantExpr::getIntToPtr(llvm::ConstantInt::get(word, number), target->getType()),
        is_address);
  }
}

}  // namespace anymetal::frontend
