#include "backend/cuda/passes/matrices/matrix_layout.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>

#include "backend/cuda/passes/thread_table.h"
#include "ir/passes/llvm_passes.h"

namespace anymetal::backend::cuda {
namespace {

using ir::Intrinsic;
using Instructions = llvm::SetVector<llvm::Instruction*>;

// The matrix operations, and the instructions that only hand their results on.
Instructions in_hardware_layout(llvm::Function& function) {
  Instructions found;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (is_matrix_operation(&instruction)) {
      found.insert(&instruction);
    }
  }
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (llvm::User* user : found[next]->users()) {
      if (llvm::isa<llvm::PHINode, llvm::FPExtInst, llvm::FPTruncInst>(user)) {
        found.insert(llvm::cast<llvm::Instruction>(user));
      }
    }
  }
  return found;
}

// A use at which a matrix passes from one layout into the other.
struct Crossing {
  llvm::Use* use;
  llvm::Instruction* place;  // The whole warp passes here.
  bool into_hardware;
};

std::vector<Crossing> find_crossings(const Instructions& hardware, const ir::Shapes& shapes) {
  std::vector<Crossing> crossings;
  for (llvm::Instruction* instruction : hardware) {
    const auto* phi = llvm::dyn_cast<llvm::PHINode>(instruction);
    for (llvm::Use& use : instruction->operands()) {
      if (use->getType()->isVectorTy() && !shapes.is_uniform(use) &&
          !hardware.contains(llvm::dyn_cast<llvm::Instruction>(use))) {
        crossings.push_back(
            {&use, phi != nullptr ? phi->getIncomingBlock(use)->getTerminator() : instruction,
             true});
      }
    }
    for (llvm::Use& use : instruction->uses()) {
      if (!hardware.contains(llvm::cast<llvm::Instruction>(use.getUser()))) {
        crossings.push_back({&use, &**instruction->getInsertionPointAfterDef(), false});
      }
    }
  }
  return crossings;
}

llvm::Value* convert(const Crossing& crossing) {
  llvm::IRBuilder<> builder(crossing.place);
  llvm::Type* word = builder.getInt32Ty();
  llvm::Value* own = ir::call(builder, Intrinsic::SimdLane, word);
  llvm::Value* source = crossing.into_hardware ? metal_lane(builder, LaneOrder::Matrix, own)
                                               : hardware_lane(builder, LaneOrder::Matrix, own);
  llvm::Type* type = crossing.use->get()->getType();
  const unsigned count = type->getScalarSizeInBits() / 16;
  llvm::Value* words =
      builder.CreateBitCast(*crossing.use, llvm::FixedVectorType::get(word, count));
  for (unsigned i = 0; i < count; ++i) {
    llvm::Value* moved = ir::call(builder, Intrinsic::Shuffle, word,
                                  {builder.CreateExtractElement(words, i), source});
    words = builder.CreateInsertElement(words, moved, i);
  }
  return builder.CreateBitCast(words, type);
}

}  // namespace

LaneOrder settle_matrix_layout(llvm::Function& function, unsigned threads) {
  if (!calls_of(function, Intrinsic::OfferProduct).empty()) {
    return LaneOrder::Matrix;
  }
  if (in_hardware_layout(function).empty()) {
    return LaneOrder::Natural;
  }
  ir::run_passes(*function.getParent(), "function(loop-simplify,lcssa)");
  const Instructions hardware = in_hardware_layout(function);
  const ir::Shapes shapes = warp_shapes(function, threads);
  const llvm::LoopInfo loops{llvm::DominatorTree(function)};

  llvm::SmallPtrSet<const llvm::Loop*, 4> multiplying;
  for (const llvm::Instruction* instruction : hardware) {
    // Lanes that choose between matrices one by one can tell which cells they hold.
    const auto* phi = llvm::dyn_cast<llvm::PHINode>(instruction);
    if (!is_matrix_operation(instruction) &&
        (shapes.is_partial(instruction->getParent()) ||
         (phi != nullptr && llvm::any_of(phi->blocks(), [&](const llvm::BasicBlock* block) {
            return shapes.is_partial(block) || shapes.diverges(block);
          })))) {
      return LaneOrder::Matrix;
    }
    if (ir::intrinsic_of(instruction) == Intrinsic::MatrixMultiply) {
      multiplying.insert(loops.getLoopFor(instruction->getParent()));
    }
  }
  const std::vector<Crossing> crossings = find_crossings(hardware, shapes);
  if (llvm::any_of(crossings, [&](const Crossing& crossing) {
        return multiplying.contains(loops.getLoopFor(crossing.place->getParent()));
      })) {
    return LaneOrder::Matrix;
  }

  llvm::DenseMap<std::pair<llvm::Value*, llvm::Instruction*>, llvm::Value*> converted;
  for (const Crossing& crossing : crossings) {
    llvm::Value*& value = converted[{*crossing.use, crossing.place}];
    value = value != nullptr ? value : convert(crossing);
    crossing.use->set(value);
  }
  return LaneOrder::Natural;
}

}  // namespace anymetal::backend::cuda
