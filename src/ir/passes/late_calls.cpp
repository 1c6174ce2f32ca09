#include "ir/passes/late_calls.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Constants.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <map>

#include "ir/calls.h"
#include "ir/convergence.h"
#include "ir/passes/canonicalize.h"
#include "ir/passes/llvm_passes.h"

namespace anymetal::ir {
namespace {

constexpr llvm::StringLiteral kLateSection = "am.late";
constexpr llvm::StringLiteral kCopy = "am.late-copy";
constexpr llvm::StringLiteral kTraits = "am.traits";
constexpr llvm::StringLiteral kTraitsOf = "__am_traits_of";

llvm::SmallVector<llvm::CallInst*> late_calls_in(llvm::Function& function) {
  llvm::SmallVector<llvm::CallInst*> calls = calls_in(function);
  llvm::erase_if(calls, [](const llvm::CallInst* call) { return !is_late(*callee_of(call)); });
  return calls;
}

llvm::ConstantInt* as_selector(llvm::Value* argument) {
  const bool selects = argument->getType()->isIntegerTy(64) || argument->getType()->isIntegerTy(1);
  return selects ? llvm::dyn_cast<llvm::ConstantInt>(argument) : nullptr;
}

/// The traits that the call asks for, if all textures that can reach it have the same.
llvm::ConstantInt* known_traits(const llvm::CallInst& call) {
  if (!call.getCalledFunction()->getName().starts_with(kTraitsOf)) {
    return nullptr;
  }
  llvm::SmallSetVector<const llvm::Value*, 4> ids(llvm::from_range, call.args());
  llvm::SmallPtrSet<const llvm::MDNode*, 2> notes;
  for (std::size_t next = 0; next < ids.size(); ++next) {
    const auto* source = llvm::dyn_cast<llvm::Instruction>(ids[next]);
    if (llvm::isa_and_nonnull<llvm::PHINode, llvm::CastInst, llvm::SelectInst>(source)) {
      ids.insert_range(
          llvm::drop_begin(source->operand_values(), llvm::isa<llvm::SelectInst>(source) ? 1 : 0));
    } else {
      notes.insert(source != nullptr ? source->getMetadata(kTraits) : nullptr);
    }
  }
  const llvm::MDNode* note = notes.size() == 1 ? *notes.begin() : nullptr;
  return note != nullptr ? llvm::mdconst::extract<llvm::ConstantInt>(note->getOperand(0)) : nullptr;
}

/// Writes out the constants that reach late calls through variables. They are found in a copy,
/// since `sanitize` needs the variables.
void expose_constants(llvm::Function& function) {
  constexpr std::string_view kResolve = "sroa<preserve-cfg>,instsimplify";
  const llvm::SmallVector<llvm::CallInst*> calls = late_calls_in(function);
  if (calls.empty()) {
    return;
  }
  llvm::ValueToValueMapTy twins;
  llvm::Function* copy = llvm::CloneFunction(&function, twins);
  run_llvm(*copy, kResolve);
  for (llvm::CallInst* call : late_calls_in(*copy)) {
    if (llvm::ConstantInt* traits = known_traits(*call)) {
      call->replaceAllUsesWith(traits);
    }
  }
  for (llvm::CallInst* call : calls) {
    llvm::Value* twin = twins.lookup(call);
    if (llvm::isa_and_nonnull<llvm::ConstantInt>(twin)) {
      call->replaceAllUsesWith(twin);
      call->eraseFromParent();
    } else if (auto* resolved = llvm::dyn_cast_or_null<llvm::CallInst>(twin)) {
      for (const llvm::Use& argument : resolved->args()) {
        if (llvm::ConstantInt* selector = as_selector(argument)) {
          call->setArgOperand(argument.getOperandNo(), selector);
        }
      }
    }
  }
  copy->eraseFromParent();
}

void simplify(llvm::Function& copy, std::string_view first_passes) {
  run_llvm(copy, std::string(first_passes) + ",simplifycfg,adce");
  close_loops(copy);
  unify_returns(copy);
}

class Specializer {
 public:
  void redirect_calls(llvm::Function& function) {
    for (llvm::CallInst* call : late_calls_in(function)) {
      Selectors selectors;
      llvm::append_range(selectors, llvm::map_range(call->args(), as_selector));
      llvm::Function*& copy = copies_[{call->getCalledFunction(), selectors}];
      if (copy == nullptr) {
        copy = copy_for(*call->getCalledFunction(), selectors);
        redirect_calls(*copy);
      }
      call->setCalledFunction(copy);
    }
  }

 private:
  /// For each parameter, its constant or null.
  using Selectors = std::vector<llvm::ConstantInt*>;

  llvm::Function* copy_for(llvm::Function& late, const Selectors& selectors) {
    if (promoted_.insert(&late).second) {
      open_gates(late);  // No loop of a late function has a cross-lane operation.
      run_llvm(late, "sroa<preserve-cfg>,simplifycfg");
    }
    llvm::Function* copy = llvm::Function::Create(late.getFunctionType(), late.getLinkage(),
                                                  late.getName(), late.getParent());
    copy->setAttributes(late.getAttributes());
    copy->addFnAttr(kCopy);
    llvm::ValueToValueMapTy values;
    for (auto [from, to, selector] : llvm::zip(late.args(), copy->args(), selectors)) {
      values[&from] = selector != nullptr ? static_cast<llvm::Value*>(selector) : &to;
    }
    llvm::SmallVector<llvm::ReturnInst*> returns;
    llvm::CloneAndPruneFunctionInto(copy, &late, values, /*ModuleLevelChanges=*/false, returns);
    // Some constants show only once a branch that led to a phi has gone.
    simplify(*copy, "sccp");
    return copy;
  }

  std::map<std::pair<const llvm::Function*, Selectors>, llvm::Function*> copies_;
  llvm::SmallPtrSet<const llvm::Function*, 16> promoted_;
};

}  // namespace

bool is_late(const llvm::Function& function) { return function.getSection() == kLateSection; }

void note_traits(llvm::LoadInst& load, std::uint64_t traits) {
  llvm::LLVMContext& context = load.getContext();
  llvm::Constant* word = llvm::ConstantInt::get(llvm::Type::getInt64Ty(context), traits);
  load.setMetadata(kTraits, llvm::MDNode::get(context, llvm::ConstantAsMetadata::get(word)));
}

void tidy_late_copy(llvm::Function& function) {
  if (function.hasFnAttribute(kCopy)) {
    simplify(function, "sroa<preserve-cfg>,sccp,early-cse");
  }
}

bool specialize_late_calls(llvm::Function& entry) {
  std::vector<llvm::Function*> callers = callees_first(entry);
  if (std::erase_if(callers, [](const llvm::Function* one) { return is_late(*one); }) == 0) {
    return false;
  }
  Specializer specializer;
  for (llvm::Function* caller : callers) {
    expose_constants(*caller);
    specializer.redirect_calls(*caller);
  }
  return true;
}

}  // namespace anymetal::ir
