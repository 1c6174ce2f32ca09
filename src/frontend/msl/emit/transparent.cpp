#include "frontend/msl/emit/transparent.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/Transforms/Scalar/InferAddressSpaces.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "frontend/lower/neutral_ir.h"
#include "frontend/msl/emit/contraction.h"
#include "ir/kernel.h"
#include "ir/marks.h"
#include "ir/passes/arithmetic.h"

namespace anymetal::frontend {
namespace {

bool is_transparent(const llvm::Function* function) {
  return function != nullptr && !function->isDeclaration() &&
         function->getSubprogram() == nullptr &&
         function->hasFnAttribute(llvm::Attribute::AlwaysInline);
}

bool casts_address_spaces(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function), [](const llvm::Instruction& instruction) {
    return llvm::isa<llvm::AddrSpaceCastInst>(instruction) ||
           llvm::any_of(instruction.operands(), llvm::IsaPred<llvm::AddrSpaceCastOperator>);
  });
}

void leave_marks(llvm::Function& transparent) {
  const bool is_subscript = transparent.getName().starts_with("_ZNH4__am8vec_baseix");
  llvm::MDNode* empty = llvm::MDNode::get(transparent.getContext(), {});
  for (llvm::Instruction& instruction : llvm::instructions(transparent)) {
    if (instruction.isIntDivRem()) {
      instruction.setMetadata(ir::kGuardedMark, empty);
    } else if (is_subscript && llvm::isa<llvm::GetElementPtrInst>(instruction)) {
      instruction.setMetadata(ir::kComponentMark, empty);
    }
  }
}

class Inliner {
 public:
  Inliner() {
    analyses_.registerPass([] { return llvm::PassInstrumentationAnalysis(); });
    analyses_.registerPass([] { return llvm::AssumptionAnalysis(); });
    analyses_.registerPass([] { return llvm::DominatorTreeAnalysis(); });
    analyses_.registerPass([] { return llvm::TargetIRAnalysis(); });
  }

  // Callees come first and lose their temporaries once, not at every use.
  void expand(llvm::Function& function) {
    if (!started_.insert(&function).second) {
      return;
    }
    // Inlining folds constants, and would make poison of a vector divided by a literal zero.
    if (is_transparent(&function)) {
      leave_marks(function);
      ir::define_arithmetic(function);
    }
    contraction_.run(function, [this](llvm::Function& callee) { expand(callee); });
    std::vector<llvm::CallInst*> calls;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      if (call != nullptr && is_transparent(call->getCalledFunction())) {
        calls.push_back(call);
      }
    }
    // Inlining moves the rest of the block, which is short when the calls are taken from the end.
    for (llvm::CallInst* call : llvm::reverse(calls)) {
      expand(*call->getCalledFunction());
      if (finished_.contains(call->getCalledFunction())) {
        llvm::InlineFunctionInfo info;
        llvm::InlineFunction(*call, info, false, nullptr, /*InsertLifetime=*/false);
      }
    }
    if (is_transparent(&function)) {
      run(llvm::SROAPass(llvm::SROAOptions::PreserveCFG), function);
    }
    if (casts_address_spaces(function)) {
      run(llvm::InferAddressSpacesPass(ir::kThreadSpace), function);
    }
    finished_.insert(&function);
  }

 private:
  template <typename Pass>
  void run(Pass pass, llvm::Function& function) {
    pass.run(function, analyses_);
    analyses_.clear();
  }

  VectorContraction contraction_;
  llvm::FunctionAnalysisManager analyses_;
  llvm::DenseSet<const llvm::Function*> started_;
  llvm::DenseSet<const llvm::Function*> finished_;
};

// Metal may also reassociate. We never do: lanes are parallel already, so it gains little, and
// tests written on a Mac compare sums with the same expression in C++.
llvm::FastMathFlags flags_for(MathSettings settings) {
  llvm::FastMathFlags flags;
  if (settings.mode != MathMode::Safe) {
    flags.setNoSignedZeros();
    flags.setAllowReciprocal();
    flags.setApproxFunc();
  }
  flags.setAllowContract(settings.contraction == Contraction::Anywhere);
  return flags;
}

void unfuse(llvm::IntrinsicInst& fused) {
  llvm::IRBuilder<> builder(&fused);
  builder.setFastMathFlags(fused.getFastMathFlags());
  llvm::Value* product = builder.CreateFMul(fused.getArgOperand(0), fused.getArgOperand(1));
  fused.replaceAllUsesWith(builder.CreateFAdd(product, fused.getArgOperand(2)));
  fused.eraseFromParent();
}

}  // namespace

void inline_transparent_functions(llvm::Module& module) {
  Inliner inliner;
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) {
      inliner.expand(function);
    }
  }
}

void apply_math_mode(llvm::Module& module, const MathRegions& regions) {
  for (llvm::Function& function : module) {
    const llvm::DISubprogram* scope = function.getSubprogram();
    if (scope == nullptr || scope->getFilename().starts_with(ir::kStdlibDir)) {
      continue;
    }
    for (llvm::Instruction& instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      const llvm::DILocation* place = instruction.getDebugLoc().get();
      if (!takes_math_flags(instruction) || place == nullptr) {
        continue;
      }
      const MathSettings settings =
          regions.is_uniform()
              ? regions.initial()
              : regions.at(place->getFilename().str(), place->getLine(), place->getColumn());
      instruction.copyFastMathFlags(flags_for(settings));
      auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
      if (settings.contraction == Contraction::Off && call != nullptr &&
          call->getIntrinsicID() == llvm::Intrinsic::fmuladd) {
        unfuse(*call);
      }
    }
  }
}

}  // namespace anymetal::frontend
