#include "backend/sanitize/passes/checks/overflow.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace anymetal::backend::sanitize {
namespace {

using namespace llvm;

constexpr StringLiteral kMark = "sanitize.signed";

struct Operation {
  unsigned opcode;
  Intrinsic::ID checked;
  char symbol;
};

constexpr auto kOperations =
    std::to_array<Operation>({{Instruction::Add, Intrinsic::sadd_with_overflow, '+'},
                              {Instruction::Sub, Intrinsic::ssub_with_overflow, '-'},
                              {Instruction::Mul, Intrinsic::smul_with_overflow, '*'}});

const Operation* operation_of(const Instruction& instruction) {
  const auto* found = std::ranges::find(kOperations, instruction.getOpcode(), &Operation::opcode);
  return found != kOperations.end() ? found : nullptr;
}

}  // namespace

void mark_signed_arithmetic(Lowering& lowering) {
  lowering.reserve_slots(2);
  for (Instruction& instruction : instructions(lowering.function)) {
    if (operation_of(instruction) != nullptr && instruction.hasNoSignedWrap() &&
        instruction.getType()->isIntegerTy()) {
      instruction.setMetadata(kMark, MDNode::get(instruction.getContext(), {}));
    }
  }
}

void add_overflow_checks(Lowering& lowering) {
  const auto marked =
      to_vector(make_filter_range(make_pointer_range(instructions(lowering.function)),
                                  [](const Instruction* one) { return one->hasMetadata(kMark); }));
  // From the end, so that each split moves few instructions.
  for (Instruction* instruction : reverse(marked)) {
    const Operation& operation = *operation_of(*instruction);
    Value* a = instruction->getOperand(0);
    Value* b = instruction->getOperand(1);
    IRBuilder<> builder(instruction);
    Value* wraps =
        builder.CreateExtractValue(builder.CreateBinaryIntrinsic(operation.checked, a, b), 1);
    builder.SetInsertPoint(SplitBlockAndInsertIfThen(wraps, instruction, false));
    lowering.operate(builder,
                     {.op = Op::Overflow, .code = static_cast<std::uint32_t>(operation.symbol)},
                     {a, b});
  }
}

}  // namespace anymetal::backend::sanitize
