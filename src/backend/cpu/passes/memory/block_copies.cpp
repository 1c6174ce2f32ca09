#include "backend/cpu/passes/memory/block_copies.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "ir/kernel.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;
using llvm::Type;

constexpr std::uint64_t kMaxUnrolledWords = 64;

/// The bytes to move at a time. A CPU takes any alignment, but private arrays are interleaved in
/// units of their narrowest access, which should not straddle their elements.
unsigned word_size(const MemIntrinsic& copy) {
  const KnownBits length = computeKnownBits(copy.getLength(), copy.getDataLayout());
  Align size(1U << std::min(length.countMinTrailingZeros(), 2U));
  if (copy.getDestAddressSpace() == ir::kThreadSpace) {
    size = std::min(size, copy.getDestAlign().valueOrOne());
  }
  const auto* transfer = dyn_cast<MemTransferInst>(&copy);
  if (transfer != nullptr && transfer->getSourceAddressSpace() == ir::kThreadSpace) {
    size = std::min(size, transfer->getSourceAlign().valueOrOne());
  }
  return size.value();
}

/// Moves the words at the given byte offsets, reading all before writing any.
void move_words(IRBuilder<>& builder, MemIntrinsic& copy, unsigned size, ArrayRef<Value*> offsets) {
  Type* word = builder.getIntNTy(8 * size);
  const auto aligned = [size](MaybeAlign known) {
    return std::min(known.valueOrOne(), Align(size));
  };
  const auto values = map_to_vector(offsets, [&](Value* offset) -> Value* {
    if (auto* transfer = dyn_cast<MemTransferInst>(&copy)) {
      return builder.CreateAlignedLoad(word, builder.CreatePtrAdd(transfer->getRawSource(), offset),
                                       aligned(transfer->getSourceAlign()));
    }
    return builder.CreateMul(builder.CreateZExt(cast<MemSetInst>(copy).getValue(), word),
                             builder.getInt(APInt::getSplat(8 * size, APInt(8, 1))));
  });
  for (const auto [offset, value] : zip(offsets, values)) {
    builder.CreateAlignedStore(value, builder.CreatePtrAdd(copy.getRawDest(), offset),
                               aligned(copy.getDestAlign()));
  }
}

void expand(MemIntrinsic& copy) {
  IRBuilder<> builder(&copy);
  const unsigned size = word_size(copy);
  const auto* length = dyn_cast<ConstantInt>(copy.getLength());
  if (length != nullptr && length->getZExtValue() <= kMaxUnrolledWords * size) {
    SmallVector<Value*> offsets;
    for (std::uint64_t offset = 0; offset < length->getZExtValue(); offset += size) {
      offsets.push_back(builder.getInt64(offset));
    }
    move_words(builder, copy, size, offsets);
  } else if (!isa<MemMoveInst>(copy)) {
    Value* words = builder.CreateLShr(builder.CreateZExt(copy.getLength(), builder.getInt64Ty()),
                                      Log2_32(size));
    Instruction* nonempty =
        SplitBlockAndInsertIfThen(builder.CreateIsNotNull(words), copy.getIterator(), false);
    const auto [body, index] = SplitBlockAndInsertSimpleForLoop(words, nonempty->getIterator());
    builder.SetInsertPoint(body);
    move_words(builder, copy, size, builder.CreateShl(index, Log2_32(size)));
  } else {
    return;
  }
  copy.eraseFromParent();
}

}  // namespace

void expand_block_copies(Function& kernel) {
  std::vector<MemIntrinsic*> copies;
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    const auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction);
    if (auto* copy = dyn_cast<MemIntrinsic>(&instruction)) {
      copies.push_back(copy);
    } else if (intrinsic != nullptr && intrinsic->isAssumeLikeIntrinsic() &&
               intrinsic->use_empty()) {
      instruction.eraseFromParent();
    }
  }
  for (MemIntrinsic* copy : copies) {
    expand(*copy);
  }
}

}  // namespace anymetal::backend::cpu
