#include "backend/cpu/prefetch.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>

#include "ir/kernel.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;
using llvm::Type;

/// More lines than a core can have under way would only stall the computation.
constexpr std::size_t kMaxLines = 16;
constexpr std::size_t kLeastOperations = 24;

/// The accesses to whole cache lines of buffers, by their block and base address.
using Streams =
    MapVector<std::pair<BasicBlock*, Value*>, SmallVector<std::pair<Instruction*, std::int64_t>>>;

void add_if_streaming(Instruction& access, Streams& streams) {
  const DataLayout& layout = access.getDataLayout();
  if (!isa<LoadInst, StoreInst>(access) || getLoadStoreAddressSpace(&access) != ir::kDeviceSpace ||
      !getLoadStoreType(&access)->isVectorTy()) {
    return;
  }
  APInt offset(64, 0);
  Value* base =
      getLoadStorePointerOperand(&access)->stripAndAccumulateConstantOffsets(layout, offset, true);
  auto& lines = streams[{access.getParent(), base}];
  if (lines.empty() ||
      std::abs(offset.getSExtValue() - lines.back().second) >= std::int64_t{kCacheLine}) {
    lines.emplace_back(&access, offset.getSExtValue());
  }
}

}  // namespace

void prefetch_while_computing(SimdGroup& group) {
  if (!group.suspends) {
    return;
  }
  const DominatorTree dominators(*group.function);
  const LoopInfo loops(dominators);
  Streams streams;
  BasicBlock* longest = nullptr;
  std::size_t most = kLeastOperations;
  for (BasicBlock& block : *group.function) {
    if (loops.getLoopFor(&block) != nullptr) {
      continue;
    }
    const std::size_t before = streams.size();
    std::size_t operations = 0;
    for (Instruction& instruction : block) {
      add_if_streaming(instruction, streams);
      operations +=
          instruction.getType()->isVectorTy() && isa<BinaryOperator, CallInst>(instruction) ? 1 : 0;
    }
    if (streams.size() == before && operations > most) {
      most = operations;
      longest = &block;
    }
  }
  std::size_t lines = 0;
  for (const auto& accesses : make_second_range(streams)) {
    lines += accesses.size();
  }
  if (longest == nullptr || lines > kMaxLines) {
    return;
  }
  // The frame outlasts a threadgroup. What it holds at first is as harmless to prefetch as
  // anything.
  for (const auto& [key, accesses] : streams) {
    IRBuilder<> builder(accesses.front().first);
    Type* number = builder.getInt64Ty();
    const std::array slots = {group.allocate(sizeof(void*)), group.allocate(sizeof(void*))};
    const auto slot = [&](unsigned index) {
      return builder.CreateInBoundsPtrAdd(group.function->getArg(SimdGroup::kFrame),
                                          builder.getInt64(slots[index]));
    };
    Value* current = builder.CreatePtrToInt(key.second, number);
    Value* last = builder.CreateLoad(number, slot(0));
    builder.CreateStore(current, slot(0));
    builder.CreateStore(builder.CreateSub(builder.CreateShl(current, 1), last), slot(1));

    builder.SetInsertPoint(longest->getFirstInsertionPt());
    Value* next = builder.CreateLoad(builder.getPtrTy(), slot(1));
    for (const auto& [access, offset] : accesses) {
      // Data, for reading, into the second-level cache.
      builder.CreateIntrinsic(Intrinsic::prefetch, {next->getType()},
                              {builder.CreatePtrAdd(next, builder.getInt64(offset)),
                               builder.getInt32(0), builder.getInt32(2), builder.getInt32(1)});
    }
  }
}

}  // namespace anymetal::backend::cpu
