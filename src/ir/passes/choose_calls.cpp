#include "ir/passes/choose_calls.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>

#include <map>

#include "ir/analysis/access.h"
#include "ir/calls.h"
#include "ir/intrinsics.h"
#include "ir/kernel.h"
#include "ir/passes/late_calls.h"
#include "ir/passes/llvm_passes.h"

namespace anymetal::ir {
namespace {

constexpr llvm::StringLiteral kKept = "am.kept";
constexpr llvm::StringLiteral kResult = "am.returns-in-memory";
constexpr llvm::StringLiteral kOptional = "am.optional";
/// Below this many operations, or this part of the budget, a call costs too much beside its body.
constexpr std::uint64_t kLargeFunction = 96;
constexpr std::uint64_t kPartsOfLargeFunction = 128;
/// What is left of a late function is not known yet.
constexpr std::uint64_t kLateFunction = 16;
/// The copies of one function may take this part of the budget.
constexpr std::uint64_t kPartsOfCopies = 4;

/// A kernel with matrices gets calls only beyond this many times the budget.
constexpr std::uint64_t kBudgetsOfMatrices = 2;

bool is_on_matrices(const llvm::Instruction& instruction) {
  using enum Intrinsic;
  const auto intrinsic = intrinsic_of(&instruction);
  return intrinsic == MatrixLoad || intrinsic == MatrixStore || intrinsic == MatrixMultiply;
}

bool needs_the_kernel(const llvm::Instruction& instruction) {
  using enum Intrinsic;
  const auto intrinsic = intrinsic_of(&instruction);
  return intrinsic ? !llvm::is_contained(
                         {SimdLane, SimdBarrier, LockStep, Ballot, Shuffle, Reduce, Scan, Leave},
                         *intrinsic)
                   : polls(instruction);
}

bool holds(const llvm::Type* type, bool (llvm::Type::*is_kind)() const) {
  return (type->*is_kind)() || llvm::any_of(type->subtypes(), [&](const llvm::Type* part) {
           return holds(part, is_kind);
         });
}

/// Integers beside floats are likely to be indices.
bool is_plain(const llvm::Type* type) {
  return !holds(type, &llvm::Type::isPointerTy) &&
         !(holds(type, &llvm::Type::isIntegerTy) && holds(type, &llvm::Type::isFloatingPointTy));
}

/// LLVM 22 cannot pass an empty struct or a vector of bits on a GPU.
bool can_be_passed(const llvm::Type* type) {
  return !type->isEmptyTy() && !(type->isVectorTy() && type->isIntOrIntVectorTy(1)) &&
         llvm::all_of(type->subtypes(), can_be_passed);
}

bool is_private(const llvm::Value& value) {
  return value.getType()->isPointerTy() &&
         value.getType()->getPointerAddressSpace() == kThreadSpace;
}

class Chooser {
 public:
  Chooser(llvm::Function& entry, Budget budget) : order_(callees_first(entry)), budget_(budget) {
    for (llvm::Function* function : order_) {
      survey(*function);
    }
  }

  void run() {
    facts_[order_.back()].copies = facts_[order_.back()].sites = 1;
    for (llvm::Function* function : llvm::reverse(order_)) {
      Facts& facts = facts_[function];
      if (is_late(*function)) {
        continue;  // All that it calls is small, or late too.
      }
      if (function != order_.back() && facts.can_stay &&
          can_be_passed(function->getFunctionType()) &&
          (function->hasFnAttribute(llvm::Attribute::NoInline) || gains(*function, facts))) {
        if (!function->hasFnAttribute(llvm::Attribute::NoInline)) {
          function->addFnAttr(kOptional);
        }
        keep_as_function(*function);
        facts.copies = facts.sites = 1;
      }
      for (const auto& [callee, count] : facts.calls) {
        std::uint64_t& copies = facts_[callee].copies;
        copies = llvm::SaturatingMultiplyAdd(facts.copies, count, copies);
        facts_[callee].sites = llvm::SaturatingAdd(facts_[callee].sites, facts.sites);
      }
    }
  }

 private:
  struct Facts {
    std::uint64_t size = 0;    ///< With all that it calls inlined.
    std::uint64_t copies = 0;  ///< In the kernel, if it is inlined.
    std::uint64_t sites = 0;   ///< The same, if no loop is unrolled.
    bool can_stay = true;
    llvm::SmallVector<std::pair<const llvm::Function*, std::uint64_t>> calls;
  };

  void survey(llvm::Function& function) {
    Facts& facts = facts_[&function];
    if (is_late(function)) {
      facts.size = kLateFunction;
      return;
    }
    const auto inlined = [this](const llvm::Function& callee) { return facts_[&callee].size; };
    const Sizes sizes(function, inlined);
    facts.size = sizes.total();
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      if (const llvm::Function* callee = callee_of(&instruction)) {
        facts.calls.emplace_back(callee, sizes.copies(*instruction.getParent()));
        facts.can_stay &= facts_[callee].can_stay;
      }
      has_matrices_ |= is_on_matrices(instruction);
      facts.can_stay &=
          is_on_matrices(instruction) ? budget_.has_matrix_calls : !needs_the_kernel(instruction);
    }
  }

  bool gains(llvm::Function& function, const Facts& facts) {
    // Matrices that pass through memory are taken apart and put together again.
    if (has_matrices_ && facts_[order_.back()].size <= kBudgetsOfMatrices * budget_.operations) {
      return false;
    }
    // The loop around a single call is better left a loop than its matrices left in memory.
    if (has_matrices_ && budget_.has_matrix_calls && facts.sites == 1) {
      return false;
    }
    return facts.size >= std::max(kLargeFunction, budget_.operations / kPartsOfLargeFunction) &&
           llvm::SaturatingMultiply(facts.copies - 1, facts.size) >
               budget_.operations / kPartsOfCopies &&
           llvm::all_of(function.args(), [this](const llvm::Argument& argument) {
             return !is_private(argument) || is_plain_data(argument);
           });
  }

  /// What a call is lent stays in memory throughout the kernel. That is cheap for data, but
  /// hides the shapes of pointers and indices.
  bool is_plain_data(const llvm::Value& pointer) {
    const llvm::Value* object = llvm::getUnderlyingObject(&pointer, 0);
    if (const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(object)) {
      return is_plain(variable->getAllocatedType());
    }
    const auto* argument = llvm::dyn_cast<llvm::Argument>(object);
    if (argument == nullptr) {
      return true;  // As from a lambda's captures. `reconsider_call` will see how it is used.
    }
    if (const auto known = plain_.find(argument); known != plain_.end()) {
      return known->second;
    }
    const bool is_always =
        llvm::all_of(argument->getParent()->users(), [&](const llvm::User* call) {
          return is_plain_data(*call->getOperand(argument->getArgNo()));
        });
    return plain_[argument] = is_always;
  }

  std::vector<llvm::Function*> order_;
  Budget budget_;
  std::map<const llvm::Function*, Facts> facts_;
  llvm::DenseMap<const llvm::Argument*, bool> plain_;
  bool has_matrices_ = false;
};

/// The pointers and integers that a function reads from variables that it is lent, and does not
/// itself fill with integers.
llvm::SetVector<const llvm::Value*> lent_indices(const llvm::Function& function) {
  llvm::SmallPtrSet<const llvm::Value*, 4> written;
  llvm::SmallVector<std::pair<const llvm::Value*, const llvm::Value*>> reads;
  for (const llvm::Instruction& access : llvm::instructions(function)) {
    const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&access);
    if (pointer == nullptr || !is_private(*pointer) ||
        llvm::getLoadStoreType(&access)->isFPOrFPVectorTy()) {
      continue;
    }
    const llvm::Value* object = llvm::getUnderlyingObject(pointer, 0);
    if (llvm::isa<llvm::StoreInst>(access)) {
      written.insert(object);
    } else if (llvm::isa<llvm::Argument>(object)) {
      reads.emplace_back(&access, object);
    }
  }
  llvm::SetVector<const llvm::Value*> indices;
  for (const auto& [load, object] : reads) {
    if (load->getType()->isPointerTy() || !written.contains(object)) {
      indices.insert(load);
    }
  }
  return indices;
}

bool reach_an_address(llvm::SetVector<const llvm::Value*> values) {
  for (std::size_t next = 0; next < values.size(); ++next) {
    if (values[next]->getType()->isPointerTy()) {
      return true;
    }
    for (const llvm::User* user : values[next]->users()) {
      if (const auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(user)) {
        if (llvm::is_contained({kDeviceSpace, kThreadgroupSpace}, address->getAddressSpace())) {
          return true;
        }
      } else if (!llvm::isa<llvm::CmpInst>(user)) {
        values.insert(user);
      }
    }
  }
  return false;
}

}  // namespace

bool reconsider_call(llvm::Function& function) {
  if (!function.hasFnAttribute(kOptional)) {
    return false;
  }
  run_llvm(function, "sroa<preserve-cfg>");
  if (!reach_an_address(lent_indices(function))) {
    return false;
  }
  function.removeFnAttr(kKept);
  return true;
}

void choose_calls(llvm::Function& entry, Budget budget) { Chooser(entry, budget).run(); }

bool stays_a_function(const llvm::Function& function) { return function.hasFnAttribute(kKept); }

bool returns_in_memory(const llvm::Function& function) { return function.hasFnAttribute(kResult); }

void keep_as_function(llvm::Function& function) {
  if (function.hasParamAttribute(0, llvm::Attribute::StructRet)) {
    function.addFnAttr(kResult);
  }
  function.addFnAttr(kKept);
  function.removeFnAttr(llvm::Attribute::AlwaysInline);
  function.addFnAttr(llvm::Attribute::NoInline);
  // Inlining would drop these. Apple's GPUs do not hold a reference to its type's alignment.
  function.setAttributes(llvm::AttributeList::get(function.getContext(),
                                                  function.getAttributes().getFnAttrs(), {}, {}));
  for (llvm::CallInst* call : calls_of(function)) {
    call->setAttributes({});
  }
}

}  // namespace anymetal::ir
