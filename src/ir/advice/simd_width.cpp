#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "ir/advice/analyses.h"
#include "ir/intrinsics.h"
#include "ir/module.h"

namespace anymetal::ir::advice {
namespace {

using namespace llvm::PatternMatch;

constexpr std::string_view kKind = "hard-coded-simd-width";

// `position % 32 == 0`, which is meant to pick one lane of each SIMD group.
const llvm::Instruction* guessed_lane(const Subject& subject, const llvm::Instruction& test) {
  const auto* comparison = llvm::dyn_cast<llvm::ICmpInst>(&test);
  if (comparison == nullptr || !comparison->isEquality() || !match(test.getOperand(1), m_Zero())) {
    return nullptr;
  }
  llvm::Value* lane = test.getOperand(0);
  while (auto* cast = llvm::dyn_cast<llvm::CastInst>(lane)) {
    lane = cast->getOperand(0);
  }
  llvm::Value* position = nullptr;
  const bool is_remainder = match(lane, m_IRem(m_Value(position), m_SpecificInt(32))) ||
                            match(lane, m_And(m_Value(position), m_SpecificInt(31)));
  return is_remainder && intrinsic_of(position) != Intrinsic::SimdLane &&
                 subject.strides.of(position) == Stride{.step = 1}
             ? llvm::dyn_cast<llvm::Instruction>(lane)
             : nullptr;
}

// A counter that runs 16, 8, 4, 2, 1.
bool halves_from_16(const llvm::PHINode& counter) {
  return llvm::any_of(counter.operands(),
                      [](llvm::Value* start) { return match(start, m_SpecificInt(16)); }) &&
         llvm::any_of(counter.operands(), [&](llvm::Value* next) {
           return match(next, m_Shr(m_Specific(&counter), m_One())) ||
                  match(next, m_IDiv(m_Specific(&counter), m_SpecificInt(2)));
         });
}

bool comes_from_ladder(const llvm::Value* lane, int depth = 8) {
  if (const auto* counter = llvm::dyn_cast<llvm::PHINode>(lane)) {
    return halves_from_16(*counter);
  }
  const auto* instruction = llvm::dyn_cast<llvm::Instruction>(lane);
  return instruction != nullptr && depth > 0 &&
         llvm::any_of(instruction->operands(), [&](const llvm::Value* operand) {
           return comes_from_ladder(operand, depth - 1);
         });
}

}  // namespace

void find_hard_coded_simd_width(const Subject& subject, Notes& notes) {
  const auto has = [&](Intrinsic wanted) {
    return llvm::any_of(llvm::instructions(subject.entry),
                        [&](const llvm::Instruction& at) { return intrinsic_of(&at) == wanted; });
  };
  // Matrices exist only where the width is 32.
  if (has(Intrinsic::MatrixMultiply) ||
      !(has(Intrinsic::Reduce) || has(Intrinsic::Scan) || has(Intrinsic::Shuffle))) {
    return;
  }
  for (const llvm::Instruction& instruction : llvm::instructions(subject.entry)) {
    if (const llvm::Instruction* lane = guessed_lane(subject, instruction)) {
      notes.add(kKind, location_of(*lane),
                "takes its lane to be a position modulo 32, but some Mac GPUs have other SIMD "
                "widths; use [[thread_index_in_simdgroup]] and [[simdgroup_index_in_threadgroup]]");
    } else if (intrinsic_of(&instruction) == Intrinsic::Shuffle &&
               comes_from_ladder(instruction.getOperand(1))) {
      notes.add(kKind, location_of(instruction),
                "shuffles at distances from 16 down, which covers a SIMD group only if it has 32 "
                "lanes; start from half of [[threads_per_simdgroup]], or use simd_sum and its kin");
    }
  }
}

}  // namespace anymetal::ir::advice
