#include "ir/stages/hand_down.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Module.h>

#include "ir/kernel.h"

namespace anymetal::ir {
namespace {

// Replaces the function with one that has a further parameter. Its callers still have to pass it.
// Only the entry gets it before others, and the entry's parameters have no attributes to move.
llvm::Argument* add_parameter(llvm::Function& function, llvm::Type* type, unsigned position) {
  llvm::SmallVector<llvm::Type*> types(function.getFunctionType()->params());
  types.insert(types.begin() + position, type);
  llvm::Function* longer =
      llvm::Function::Create(llvm::FunctionType::get(function.getReturnType(), types, false),
                             function.getLinkage(), "", function.getParent());
  longer->copyAttributesFrom(&function);
  longer->removeFnAttr(llvm::Attribute::Memory);
  longer->copyMetadata(&function, 0);
  longer->takeName(&function);
  longer->splice(longer->end(), &function);
  for (llvm::Argument& argument : function.args()) {
    const unsigned old = argument.getArgNo();
    llvm::Argument* moved = longer->getArg(old < position ? old : old + 1);
    argument.replaceAllUsesWith(moved);
    moved->takeName(&argument);
  }
  function.replaceAllUsesWith(longer);
  function.eraseFromParent();
  return longer->getArg(position);
}

void pass_on(llvm::CallInst& call, llvm::Function& callee, llvm::Value* value) {
  llvm::SmallVector<llvm::Value*> arguments(call.args());
  arguments.push_back(value);
  llvm::CallInst* longer = llvm::CallInst::Create(&callee, arguments, "", call.getIterator());
  longer->setAttributes(call.getAttributes());
  longer->removeFnAttr(llvm::Attribute::Memory);
  longer->setCallingConv(call.getCallingConv());
  longer->copyMetadata(call);
  call.replaceAllUsesWith(longer);
  call.eraseFromParent();
}

}  // namespace

llvm::SmallVector<llvm::CallInst*> direct_calls_of(llvm::Function& function) {
  llvm::SmallVector<llvm::CallInst*> calls;
  for (llvm::Use& use : function.uses()) {
    if (auto* call = llvm::dyn_cast<llvm::CallInst>(use.getUser());
        call != nullptr && call->isCallee(&use)) {
      calls.push_back(call);
    }
  }
  return calls;
}

llvm::Function* hand_down(llvm::Function& source, unsigned position) {
  llvm::Module& module = *source.getParent();
  llvm::Function* entry = module.getFunction(kEntryName);
  llvm::SetVector<llvm::Function*> reaching;
  reaching.insert(&source);
  reaching.insert(entry);
  for (std::size_t next = 0; next < reaching.size(); ++next) {
    for (llvm::CallInst* call : direct_calls_of(*reaching[next])) {
      reaching.insert(call->getFunction());
    }
  }
  llvm::MapVector<llvm::Function*, llvm::Argument*> added;
  for (llvm::Function* function : llvm::drop_begin(reaching)) {
    llvm::Argument* parameter = add_parameter(*function, source.getReturnType(),
                                              added.empty() ? position : function->arg_size());
    added[parameter->getParent()] = parameter;
  }
  for (llvm::Function* function : added.keys()) {
    for (llvm::CallInst* call : direct_calls_of(*function)) {
      pass_on(*call, *function, added.lookup(call->getFunction()));
    }
  }
  for (llvm::CallInst* call : direct_calls_of(source)) {
    call->replaceAllUsesWith(added.lookup(call->getFunction()));
    call->eraseFromParent();
  }
  source.eraseFromParent();
  return module.getFunction(kEntryName);
}

}  // namespace anymetal::ir
