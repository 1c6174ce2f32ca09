#include <fmt/format.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>

#include "ir/advice/analyses.h"
#include "ir/intrinsics.h"
#include "ir/module.h"

namespace anymetal::ir::advice {
namespace {

constexpr std::int64_t kCacheLine = 128;

// A stride that is given at run time may well be 1. It is not if consecutive elements go to
// something else: to y, or to the turns of a loop.
bool has_other_unit_term(const Subject& subject, const llvm::Value* value, int depth = 10) {
  const auto* term = llvm::dyn_cast<llvm::Instruction>(value);
  if (term == nullptr || depth == 0) {
    return false;
  }
  if (intrinsic_of(term) == Intrinsic::ThreadPosition || llvm::isa<llvm::PHINode>(term)) {
    return subject.strides.of(term).is_zero() && term->getType()->isIntegerTy() &&
           (intrinsic_of(term) || subject.loops.isLoopHeader(term->getParent()));
  }
  return (term->getOpcode() == llvm::Instruction::Add ||
          llvm::isa<llvm::CastInst, llvm::GetElementPtrInst>(term)) &&
         llvm::any_of(term->operands(), [&](const llvm::Value* operand) {
           return has_other_unit_term(subject, operand, depth - 1);
         });
}

}  // namespace

void find_uncoalesced_accesses(const Subject& subject, Notes& notes) {
  for (const llvm::Instruction& access : llvm::instructions(subject.entry)) {
    const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&access);
    if (pointer == nullptr || pointer->getType()->getPointerAddressSpace() != kDeviceSpace) {
      continue;
    }
    const Stride stride = subject.strides.of(pointer);
    const bool is_far = stride.step >= kCacheLine || stride.step <= -kCacheLine;
    if (!is_far &&
        !(stride.kind == Stride::Kind::Runtime && has_other_unit_term(subject, pointer))) {
      continue;
    }
    const auto* buffer = llvm::dyn_cast<llvm::Argument>(llvm::getUnderlyingObject(pointer));
    notes.add(
        "uncoalesced-access", location_of(access),
        fmt::format("{} {} with neighbouring lanes {} apart, so each takes a cache line of its "
                    "own; give neighbouring lanes neighbouring elements, if need be through "
                    "threadgroup memory",
                    llvm::isa<llvm::LoadInst>(access) ? "reads" : "writes",
                    buffer != nullptr
                        ? "'" + subject.signature.parameters[buffer->getArgNo()].name + "'"
                        : "device memory",
                    is_far ? fmt::format("{} bytes", stride.step) : "a whole row"));
  }
}

}  // namespace anymetal::ir::advice
