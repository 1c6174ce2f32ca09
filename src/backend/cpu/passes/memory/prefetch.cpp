#include "backend/cpu/passes/memory/prefetch.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "backend/cpu/lower/memory/routines.h"
#include "ir/intrinsics.h"
#include "ir/kernel.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;
using llvm::Type;

/// More lines than a core can have under way would only stall the computation.
constexpr std::size_t kMaxLines = 16;
constexpr std::size_t kLeastOperations = 24;
constexpr int kLeastProducts = 4;
/// Far enough to hide the latency of memory, and near enough to stay in the first-level cache.
constexpr std::size_t kLinesAhead = 32;
/// More would push what is in use out of that cache.
constexpr std::size_t kMaxLinesBeside = 64;
/// Each takes registers, and a store in every iteration.
constexpr std::size_t kMaxStreams = 16;
/// A loop with less arithmetic has nothing to overlap, and prefetches would only slow its reads.
constexpr std::size_t kOperationsPerLine = 2;
/// In bytes. What is prefetched for a longer one may be evicted before its use.
constexpr std::uint64_t kLongestRow = 64 << 10;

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

std::size_t lines_of(const Streams& streams) {
  std::size_t lines = 0;
  for (const auto& accesses : make_second_range(streams)) {
    lines += accesses.size();
  }
  return lines;
}

/// Without those on addresses, and shuffles that only join, part or fill registers.
std::size_t operations_in(const BasicBlock& block) {
  return count_if(block, [](const Instruction& instruction) {
    if (const auto* shuffle = dyn_cast<ShuffleVectorInst>(&instruction)) {
      return !shuffle->changesLength() && !shuffle->isZeroEltSplat();
    }
    const Type* type = instruction.getType();
    return (type->isVectorTy() || type->isFloatingPointTy()) &&
           isa<BinaryOperator, CallInst>(instruction);
  });
}

bool has_barrier(const BasicBlock* block) {
  return any_of(*block, [](const Instruction& instruction) {
    return ir::intrinsic_of(&instruction) == ir::Intrinsic::Barrier;
  });
}

/// An address or a count in the frame, which outlasts a threadgroup. What it holds at first can
/// only make a prefetch useless.
class Slot {
 public:
  explicit Slot(SimdGroup& group)
      : frame_(group.function->getArg(SimdGroup::kFrame)), offset_(group.allocate(sizeof(void*))) {}

  Value* load(IRBuilderBase& builder) const {
    return builder.CreateLoad(builder.getInt64Ty(), place(builder));
  }

  void store(IRBuilderBase& builder, Value* address) const {
    builder.CreateStore(builder.CreateBitOrPointerCast(address, builder.getInt64Ty()),
                        place(builder));
  }

  /// Stores the address, and returns its distance from the last one.
  Value* advance(IRBuilderBase& builder, Value* address) const {
    Value* number = builder.CreateBitOrPointerCast(address, builder.getInt64Ty());
    Value* step = builder.CreateSub(number, load(builder));
    store(builder, number);
    return step;
  }

 private:
  Value* place(IRBuilderBase& builder) const {
    return builder.CreateInBoundsPtrAdd(frame_, builder.getInt64(offset_));
  }

  Value* frame_;
  std::uint64_t offset_;
};

/// Prefetches where the streams will be next, an equal share at the start of each of the blocks.
void prefetch_in(ArrayRef<BasicBlock*> blocks, const Streams& streams, SimdGroup& group) {
  const std::size_t lines = lines_of(streams);
  if (lines > kMaxLines * blocks.size()) {
    return;
  }
  std::size_t line = 0;
  for (const auto& [key, accesses] : streams) {
    IRBuilder<> builder(accesses.front().first);
    Value* step = Slot(group).advance(builder, key.second);
    const Slot expected(group);
    expected.store(builder, builder.CreatePtrAdd(key.second, step));

    const BasicBlock* holder = nullptr;
    Value* next = nullptr;
    for (const auto& [access, offset] : accesses) {
      if (BasicBlock* block = blocks[line++ * blocks.size() / lines]; block != holder) {
        holder = block;
        builder.SetInsertPoint(block->getFirstInsertionPt());
        next = builder.CreateIntToPtr(expected.load(builder), builder.getPtrTy());
      }
      emit_prefetch(builder, builder.CreatePtrAdd(next, builder.getInt64(offset)));
    }
  }
}

/// Has each access of the stream prefetch what lies this many bytes further on.
void prefetch_beside(const Streams::value_type& stream, Value* distance) {
  IRBuilder<> builder(stream.second.front().first);
  Value* next = builder.CreatePtrAdd(stream.first.second, distance);
  for (const auto& [access, offset] : stream.second) {
    builder.SetInsertPoint(access);
    emit_prefetch(builder, builder.CreatePtrAdd(next, builder.getInt64(offset)), Cache::First);
  }
}

/// The same, but after the block's own accesses. The processor has only so many lines under way,
/// and those would wait behind a long row of prefetches. A stream that stays in place has none.
void prefetch_after(const Streams::value_type& stream, Value* distance) {
  Instruction* end = stream.second.front().first->getParent()->getTerminator();
  IRBuilder<> builder(end);
  builder.SetInsertPoint(
      SplitBlockAndInsertIfThen(builder.CreateIsNotNull(distance), end->getIterator(), false));
  Value* next = builder.CreatePtrAdd(stream.first.second, distance);
  for (const auto& [access, offset] : stream.second) {
    emit_prefetch(builder, builder.CreatePtrAdd(next, builder.getInt64(offset)), Cache::First);
  }
}

/// An innermost loop without barriers.
struct Sweep {
  BasicBlock* preheader = nullptr;
  BasicBlock* header = nullptr;
  /// The only way out, if it follows all the streams. Notes are then taken there, and else in every
  /// iteration.
  BasicBlock* exit = nullptr;
  Streams streams;
  std::size_t operations = 0;

  Instruction* place_of_notes(Instruction* otherwise) const {
    return exit != nullptr ? exit->getTerminator() : otherwise;
  }
};

/// Whether some value steps from one iteration to the next, in some lanes at least. A loop that
/// only follows its data has no rows.
bool counts(const Loop& loop) {
  SmallSetVector<const Value*, 16> carried;
  carried.insert_range(make_pointer_range(loop.getHeader()->phis()));
  for (std::size_t i = 0; i < carried.size(); ++i) {
    const auto* value = dyn_cast<Instruction>(carried[i]);
    if (value == nullptr || !loop.contains(value)) {
      continue;
    }
    if (is_contained({Instruction::Add, Instruction::Sub}, value->getOpcode()) ||
        isa<GetElementPtrInst>(value)) {
      return true;
    }
    if (isa<PHINode, SelectInst>(value)) {
      carried.insert_range(value->operand_values());
    }
  }
  return false;
}

std::vector<Sweep> sweeps_of(Function& function, const Target& target) {
  // A narrower access would ask for each line many times.
  const unsigned least = std::min<unsigned>(target.register_bytes, kCacheLine / 2);
  const DominatorTree dominators(function);
  const LoopInfo loops(dominators);
  std::vector<Sweep> sweeps;
  for (const Loop* loop : loops.getLoopsInPreorder()) {
    if (!loop->isInnermost() || loop->getLoopPreheader() == nullptr ||
        any_of(loop->blocks(), has_barrier) || !counts(*loop)) {
      continue;
    }
    Sweep& sweep = sweeps.emplace_back();
    sweep.preheader = loop->getLoopPreheader();
    sweep.header = loop->getHeader();
    for (BasicBlock* block : loop->blocks()) {
      for (Instruction& instruction : *block) {
        if (isa<LoadInst, StoreInst>(instruction) &&
            function.getDataLayout().getTypeStoreSize(getLoadStoreType(&instruction)) >= least) {
          add_if_streaming(instruction, sweep.streams);
        }
      }
      sweep.operations += operations_in(*block);
    }
    BasicBlock* exit = loop->getExitBlock();
    const auto comes_before = [&](const auto& stream) {
      return dominators.dominates(stream.first.first, exit);
    };
    if (exit != nullptr && !has_barrier(exit) && all_of(sweep.streams, comes_before)) {
      sweep.exit = exit;
    }
  }
  return sweeps;
}

/// The number of iterations that it made when it last ran, as known in its preheader.
Value* last_count(const Sweep& sweep, SimdGroup& group) {
  const Slot slot(group);
  IRBuilder<> builder(sweep.header, sweep.header->getFirstNonPHIIt());
  PHINode* before = builder.CreatePHI(builder.getInt64Ty(), 2);
  Value* count = builder.CreateAdd(before, builder.getInt64(1));
  for (BasicBlock* from : predecessors(sweep.header)) {
    before->addIncoming(from == sweep.preheader ? builder.getInt64(0) : count, from);
  }
  builder.SetInsertPoint(sweep.place_of_notes(&*builder.GetInsertPoint()));
  slot.store(builder, count);
  builder.SetInsertPoint(sweep.preheader->getTerminator());
  return slot.load(builder);
}

/// The step between a stream's last two rows, or zero if they are long or far apart.
Value* row_distance(IRBuilderBase& builder, Value* step, Value* count, std::size_t lines) {
  Value* size = builder.CreateBinaryIntrinsic(Intrinsic::abs, step, builder.getFalse());
  Value* is_near = builder.CreateICmpULE(size, builder.getInt64(kLongestRow));
  Value* is_short =
      builder.CreateICmpULE(count, builder.getInt64(kLongestRow / kCacheLine / lines));
  return builder.CreateSelect(builder.CreateAnd(is_near, is_short), step, builder.getInt64(0));
}

/// Whether the loop is a short run of multiply-adds, as those of `Matrices` are.
bool is_product(const Loop& loop) {
  const auto multiplies = [](const Instruction& instruction) {
    const auto* call = dyn_cast<IntrinsicInst>(&instruction);
    return call != nullptr && call->getIntrinsicID() == Intrinsic::fmuladd;
  };
  return loop.getNumBlocks() == 1 && loop.getLoopPreheader() != nullptr &&
         count_if(*loop.getHeader(), multiplies) >= kLeastProducts;
}

}  // namespace

void emit_prefetch(IRBuilderBase& builder, Value* address, Cache cache) {
  Value* locality = builder.getInt32(cache == Cache::First ? 3 : 2);
  builder.CreateIntrinsic(Intrinsic::prefetch, address->getType(),
                          {address, builder.getInt32(0), locality, builder.getInt32(1)});
}

void prefetch_next_rows(SimdGroup& group, const Target& target) {
  for (const Sweep& sweep : sweeps_of(*group.function, target)) {
    if (lines_of(sweep.streams) > kMaxLinesBeside || sweep.streams.size() > kMaxStreams) {
      continue;
    }
    const bool computes = sweep.operations >= kOperationsPerLine * lines_of(sweep.streams);
    Value* count = nullptr;
    for (const auto& stream : sweep.streams) {
      // A store gains even at no distance: it would ask for its line only once it has retired.
      if (!computes && !isa<StoreInst>(stream.second.front().first)) {
        continue;
      }
      count = count != nullptr ? count : last_count(sweep, group);
      const Slot latest(group);
      IRBuilder<> builder(sweep.preheader->getTerminator());
      Value* distance = row_distance(builder, Slot(group).advance(builder, latest.load(builder)),
                                     count, stream.second.size());
      builder.SetInsertPoint(sweep.place_of_notes(stream.second.front().first));
      latest.store(builder, stream.first.second);
      lines_of(sweep.streams) > kMaxLines ? prefetch_after(stream, distance)
                                          : prefetch_beside(stream, distance);
    }
  }
  // The few lanes of a row's last step move on as the row does.
  for (Instruction& instruction : instructions(*group.function)) {
    if (const std::optional<LaneLoads> loads = lane_loads_of(instruction)) {
      IRBuilder<> builder(&instruction);
      Value* step =
          Slot(group).advance(builder, builder.CreateLoad(builder.getInt64Ty(), loads->pointers));
      loads->ahead->set(row_distance(builder, step, builder.getInt64(1), 1));
    }
  }
}

void prefetch_next_groups(SimdGroup& group, const Target& target) {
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
    for (Instruction& instruction : block) {
      add_if_streaming(instruction, streams);
    }
    if (streams.size() == before && operations_in(block) > most) {
      most = operations_in(block);
      longest = &block;
    }
  }
  if (group.suspends && longest != nullptr) {
    prefetch_in(longest, streams, group);
    return;
  }
  if (group.stages_products || (target.follows_sweeps && !group.suspends) ||
      lines_of(streams) > kMaxLinesBeside) {
    return;
  }
  for (const auto& stream : streams) {
    IRBuilder<> builder(stream.second.front().first);
    Value* step = Slot(group).advance(builder, stream.first.second);
    // Groups that suspend have a frame each, so their step is a whole threadgroup's.
    const std::size_t steps = group.suspends ? 1 : divideCeil(kLinesAhead, stream.second.size());
    prefetch_beside(stream, builder.CreateMul(step, builder.getInt64(steps)));
  }
}

void prefetch_between_products(SimdGroup& group) {
  const DominatorTree dominators(*group.function);
  const LoopInfo loops(dominators);
  for (const Loop* loop : loops.getLoopsInPreorder()) {
    Streams streams;
    SmallVector<BasicBlock*> pauses;
    bool waits = false;
    for (BasicBlock* block : loop->blocks()) {
      const Loop* inner = loops.getLoopFor(block);
      if (inner == loop) {
        waits |= has_barrier(block);
        for (Instruction& instruction : *block) {
          if (isa<LoadInst>(instruction)) {
            add_if_streaming(instruction, streams);
          }
        }
      } else if (inner->getParentLoop() == loop && is_product(*inner) &&
                 loop->getLoopLatch() != nullptr &&
                 dominators.dominates(block, loop->getLoopLatch())) {
        pauses.push_back(inner->getLoopPreheader());
      }
    }
    if (waits && !pauses.empty()) {
      group.stages_products = true;
      prefetch_in(pauses, streams, group);
    }
  }
}

}  // namespace anymetal::backend::cpu
