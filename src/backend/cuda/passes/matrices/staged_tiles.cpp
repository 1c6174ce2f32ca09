#include "backend/cuda/passes/matrices/staged_tiles.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/DomTreeUpdater.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "backend/cuda/lower/warp.h"
#include "backend/cuda/passes/ahead/forecast.h"
#include "backend/cuda/passes/matrices/tile_copies.h"
#include "backend/cuda/passes/registers.h"
#include "backend/cuda/variant.h"
#include "ir/analysis/access.h"
#include "ir/analysis/shapes.h"
#include "ir/kernel.h"
#include "ir/passes/llvm_passes.h"
#include "support/rounding.h"

namespace anymetal::backend::cuda {
namespace {

namespace id = llvm::Intrinsic;
using llvm::BasicBlock;
using llvm::GlobalVariable;
using llvm::Instruction;
using llvm::Value;

constexpr unsigned kMostStages = 3;
constexpr unsigned kStageAlignment = 128;  // Every stage meets the banks alike.
constexpr unsigned kEnoughThreads = 512;   // On a multiprocessor, if none waits for memory.

// The accesses to each threadgroup variable.
using Accesses = llvm::MapVector<GlobalVariable*, llvm::SmallVector<ir::SharedAccess, 0>>;

// Empty if some access to threadgroup memory is not to one known variable.
Accesses accesses_in(llvm::Function& function) {
  Accesses accesses;
  for (Instruction& instruction : llvm::instructions(function)) {
    for (ir::SharedAccess& access : ir::shared_accesses(instruction)) {
      if (access.pointer->getType()->getPointerAddressSpace() != ir::kThreadgroupSpace) {
        continue;
      }
      if (access.objects.size() != 1 || !llvm::isa<GlobalVariable>(access.objects[0])) {
        return {};
      }
      accesses[llvm::cast<GlobalVariable>(const_cast<Value*>(access.objects[0]))].push_back(access);
    }
  }
  return accesses;
}

std::uint64_t stage_bytes(const GlobalVariable& variable) {
  return round_up(
      variable.getDataLayout().getTypeAllocSize(variable.getValueType()).getFixedValue(),
      kStageAlignment);
}

using Blocks = llvm::SmallPtrSet<BasicBlock*, 16>;

// Stages hold the same as the one array would if every round writes the same places, nothing else
// has written any, and a barrier that all threads pass lies between a round's writes and its reads.
class Ring {
 public:
  Ring(llvm::Loop& loop, Instruction& barrier, llvm::LoopInfo& loops,
       llvm::DominatorTree& dominators, bool buffers_are_distinct)
      : loop_(loop),
        barrier_(barrier),
        loops_(loops),
        dominators_(dominators),
        writes_(loop, buffers_are_distinct),
        leading_(llvm::from_range, llvm::inverse_depth_first(loop.getHeader())),
        following_(llvm::from_range, llvm::depth_first(loop.getHeader())) {}

  llvm::ArrayRef<GlobalVariable*> variables() const { return variables_; }

  // Takes the variable if it suits.
  void consider(GlobalVariable& variable, llvm::ArrayRef<ir::SharedAccess> accesses,
                ThreadTable& table) {
    llvm::SmallVector<Instruction*> stores;
    llvm::SmallSetVector<llvm::Use*, 8> others;
    for (const ir::SharedAccess& access : accesses) {
      Instruction* instruction = access.instruction;
      const bool leads = leading_.contains(instruction->getParent());
      if (leads && (!loop_.contains(instruction) ||
                    dominators_.dominates(&barrier_, instruction) == access.writes)) {
        return;
      }
      if (leads && access.writes) {
        stores.push_back(instruction);
      } else if (following_.contains(instruction->getParent())) {
        for (llvm::Use& use : instruction->operands()) {
          if (use == access.pointer) {
            others.insert(&use);
          }
        }
      }
    }
    const llvm::SmallVector<TileCopy> copies = as_tile_copies(stores, loops_, table);
    if (!copies.empty() &&
        llvm::all_of(copies, [this](const TileCopy& one) { return can_start_early(one); })) {
      variables_.push_back(&variable);
      llvm::append_range(stores_, stores);
      for (llvm::Use* use : others) {
        others_.emplace_back(use, stage_bytes(variable));
      }
      for (const TileCopy& copy : copies) {
        copies_.emplace_back(copy, stage_bytes(variable));
      }
    }
  }

  // A round refills the stage that the one before it read, once the barrier shows that to be over.
  void build(unsigned stages) {
    llvm::IRBuilder<> builder(&*barrier_.getFunction()->getEntryBlock().begin());
    llvm::Type* number = builder.getInt32Ty();
    Value* current = builder.CreateAlloca(number);
    builder.CreateStore(builder.getInt32(0), current);
    // An access after two loops moves with both, of which at most one has run.
    for (const auto& [use, bytes] : others_) {
      builder.SetInsertPoint(llvm::cast<Instruction>(use->getUser()));
      Value* pointer = use->get();
      use->set(in_stage(builder, pointer, builder.CreateLoad(number, current), bytes));
    }

    const unsigned ahead = stages - 1;
    Instruction* start = loop_.getLoopPreheader()->getTerminator();
    builder.SetInsertPoint(start);
    builder.CreateStore(builder.getInt32(ahead), current);
    for (unsigned round = 0; round < ahead; ++round) {
      start_copies(*start, round, builder.getInt32(round));
    }

    builder.SetInsertPoint(&barrier_);
    builder.CreateIntrinsic(id::nvvm_cp_async_wait_group, {builder.getInt32(ahead - 1)});
    Value* last = builder.CreateLoad(number, current);
    builder.CreateStore(
        builder.CreateSelect(builder.CreateICmpEQ(last, builder.getInt32(ahead)),
                             builder.getInt32(0), builder.CreateNUWAdd(last, builder.getInt32(1))),
        current);
    start_copies(*barrier_.getNextNode(), ahead, last);
    for (Instruction* store : stores_) {
      store->eraseFromParent();
    }
    drop_barrier_before();
  }

 private:
  static Value* in_stage(llvm::IRBuilderBase& builder, Value* pointer, Value* stage,
                         std::uint64_t bytes) {
    return builder.CreatePtrAdd(pointer,
                                builder.CreateMul(stage, builder.getInt32(bytes), "", true, true));
  }

  bool runs_in_all_rounds_or_none(BasicBlock* block) const {
    const auto is_settled = [&](BasicBlock* previous) {
      auto* branch = llvm::dyn_cast<llvm::BranchInst>(previous->getTerminator());
      bool hoisted = false;
      return branch != nullptr &&
             (branch->isUnconditional() ||
              loop_.makeLoopInvariant(branch->getCondition(), hoisted)) &&
             runs_in_all_rounds_or_none(previous);
    };
    return loops_.getLoopFor(block) == &loop_ &&
           (dominators_.dominates(block, loop_.getLoopLatch()) ||
            llvm::all_of(llvm::predecessors(block), is_settled));
  }

  // What the forecasts emit here stays unused.
  bool can_start_early(const TileCopy& copy) const {
    Instruction* place = loop_.getLoopPreheader()->getTerminator();
    Forecast rounds(loop_, loops_, dominators_, place);
    Forecast values(loop_, loops_, dominators_, place);
    values.repeat_loads(writes_);
    if (!loop_.contains(copy.load) || writes_.may_reach(*copy.load) ||
        !runs_in_all_rounds_or_none(copy.store->getParent())) {
      return false;
    }
    return llvm::all_of(llvm::seq(kMostStages), [&](unsigned round) {
      return rounds.runs(loop_.getHeader(), round) != nullptr &&
             values.runs(copy.load->getParent(), round) != nullptr &&
             values.value(copy.load->getPointerOperand(), round) != nullptr &&
             values.runs(copy.store->getParent(), round) != nullptr &&
             values.value(copy.store->getPointerOperand(), round) != nullptr;
    });
  }

  Instruction* branch(Value* condition, Instruction& place) {
    llvm::DomTreeUpdater updater(dominators_, llvm::DomTreeUpdater::UpdateStrategy::Eager);
    return llvm::SplitBlockAndInsertIfThen(condition, &place, false, nullptr, &updater, &loops_);
  }

  // Commits one group, which is empty if the round does not take place.
  void start_copies(Instruction& place, unsigned round, Value* stage) {
    Instruction& end =
        *branch(Forecast(loop_, loops_, dominators_, &place).runs(loop_.getHeader(), round), place);
    Forecast forecast(loop_, loops_, dominators_, &end);
    forecast.repeat_loads(writes_);
    llvm::IRBuilder<> builder(&end);
    llvm::SmallVector<std::pair<Value*, Instruction*>> guarded;
    for (const auto& [copy, bytes] : copies_) {
      Value* is_read = forecast.runs(copy.load->getParent(), round);
      Value* from = forecast.value(copy.load->getPointerOperand(), round);
      Value* to = forecast.value(copy.store->getPointerOperand(), round);
      Value* is_written = forecast.runs(copy.store->getParent(), round);
      const id::ID kind = copy.bytes == 16  ? id::nvvm_cp_async_cg_shared_global_16_s
                          : copy.bytes == 8 ? id::nvvm_cp_async_ca_shared_global_8_s
                                            : id::nvvm_cp_async_ca_shared_global_4_s;
      guarded.emplace_back(
          is_written,
          builder.CreateIntrinsic(
              kind,
              {in_stage(builder, to, stage, bytes),
               builder.CreateSelect(is_read, from, llvm::Constant::getNullValue(from->getType())),
               builder.CreateSelect(is_read, builder.getInt32(copy.bytes), builder.getInt32(0))}));
    }
    for (const auto& [condition, copy] : guarded) {
      copy->moveBefore(branch(condition, end)->getIterator());
    }
    builder.SetInsertPoint(&place);
    builder.CreateIntrinsic(id::nvvm_cp_async_commit_group, {});
  }

  // With the stores gone, the barrier that came before them may have no access left to order. If it
  // ended the round, it still has to come before what follows the loop.
  void drop_barrier_before() {
    Instruction* found = nullptr;
    Blocks seen;
    llvm::SmallVector<Instruction*> ends = {&barrier_};
    while (!ends.empty()) {
      Instruction* end = ends.pop_back_val();
      Instruction* at = end->getPrevNode();
      for (; at != nullptr && ir::intrinsic_of(at) != ir::Intrinsic::Barrier;
           at = at->getPrevNode()) {
        if (needs_order(*at)) {
          return;
        }
      }
      if (at != nullptr) {
        if (at == &barrier_ || !dominators_.dominates(at->getParent(), loop_.getLoopLatch()) ||
            loops_.getLoopFor(at->getParent()) != &loop_) {
          return;
        }
        found = at;
        continue;
      }
      for (BasicBlock* previous : llvm::predecessors(end->getParent())) {
        if (loop_.contains(previous) && seen.insert(previous).second) {
          ends.push_back(previous->getTerminator());
        }
      }
    }
    if (dominators_.dominates(found, &barrier_)) {
      found->eraseFromParent();
    } else {
      found->moveBefore(loop_.getExitBlock()->getFirstInsertionPt());
    }
  }

  bool needs_order(Instruction& instruction) const {
    auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    if (load != nullptr && load->getPointerAddressSpace() == ir::kDeviceSpace) {
      return writes_.may_reach(*load);
    }
    return llvm::isa<llvm::FenceInst>(instruction) || !ir::shared_accesses(instruction).empty();
  }

  llvm::Loop& loop_;
  Instruction& barrier_;
  llvm::LoopInfo& loops_;
  llvm::DominatorTree& dominators_;
  EarlierWrites writes_;
  Blocks leading_;    // The loop, and what can come before it.
  Blocks following_;  // The loop, and what can come after it.
  llvm::SmallVector<GlobalVariable*> variables_;
  llvm::SmallVector<std::pair<TileCopy, std::uint64_t>> copies_;  // With the length of a stage.
  llvm::SmallVector<Instruction*> stores_;
  llvm::SmallVector<std::pair<llvm::Use*, std::uint64_t>> others_;  // The pointers of the rest.
};

// As many as leave room for the threads that would otherwise run at once, or for enough of them.
unsigned stages_for(const llvm::Module& module, const Target& target, unsigned threads,
                    unsigned registers, std::uint64_t staged_bytes) {
  std::uint64_t fixed_bytes = kSharedMemoryOfBlock;
  for (const GlobalVariable& variable : module.globals()) {
    fixed_bytes += variable.getAddressSpace() == ir::kThreadgroupSpace ? stage_bytes(variable) : 0;
  }
  const unsigned blocks = std::max(std::min(kRegisters / registers, kEnoughThreads) / threads, 1U);
  unsigned stages = kMostStages;
  while (stages > 1 &&
         (fixed_bytes + (stages - 1) * staged_bytes) * blocks > target.shared_memory()) {
    --stages;
  }
  return stages;
}

void enlarge(GlobalVariable& variable, unsigned stages) {
  auto* type = llvm::ArrayType::get(llvm::Type::getInt8Ty(variable.getContext()),
                                    stages * stage_bytes(variable));
  variable.setAlignment(variable.getDataLayout().getPreferredAlign(&variable));
  variable.replaceInitializer(llvm::UndefValue::get(type));
}

}  // namespace

void stage_tiles(llvm::Function& function, const Target& target, const Signature& signature,
                 const Promises& promises) {
  if (!target.has_ampere_features() || !promises.threadgroup || promises.is_ragged ||
      !has_plain_parameters(signature, promises) ||
      !calls_of(function, ir::Intrinsic::OfferProduct).empty() ||
      calls_of(function, ir::Intrinsic::Barrier).empty()) {
    return;
  }
  llvm::Module& module = *function.getParent();
  ir::run_passes(module, "function(sroa<preserve-cfg>,loop-simplify)");
  llvm::DominatorTree dominators(function);
  llvm::LoopInfo loops(dominators);
  const ir::Shapes shapes(function, {.lanes = ir::Execution::Lanes::Threadgroup});
  const Accesses accesses = accesses_in(function);
  ThreadTable table(promises.threadgroup->volume());

  llvm::SmallMapVector<llvm::Loop*, std::unique_ptr<Ring>, 2> rings;
  llvm::SmallSetVector<GlobalVariable*, 4> staged;
  unsigned registers = 0;
  for (llvm::CallInst* barrier : calls_of(function, ir::Intrinsic::Barrier)) {
    BasicBlock* block = barrier->getParent();
    llvm::Loop* loop = loops.getLoopFor(block);
    if (loop == nullptr || !loop->isOutermost() || !Forecast::suits(*loop) ||
        rings.contains(loop) || !dominators.dominates(block, loop->getLoopLatch()) ||
        shapes.is_partial(block)) {
      continue;
    }
    auto ring = std::make_unique<Ring>(*loop, *barrier, loops, dominators, promises.is_distinct);
    for (const auto& [variable, uses] : accesses) {
      ring->consider(*variable, uses, table);
    }
    if (!ring->variables().empty()) {
      staged.insert_range(ring->variables());
      registers = std::max(registers, registers_in(*loop));
      rings[loop] = std::move(ring);
    }
  }

  std::uint64_t staged_bytes = 0;
  for (const GlobalVariable* variable : staged) {
    staged_bytes += stage_bytes(*variable);
  }
  const unsigned stages =
      rings.empty() ? 1 : stages_for(module, target, table.threads(), registers, staged_bytes);
  if (stages > 1) {
    for (const auto& [loop, ring] : rings) {
      ring->build(stages);
    }
    for (GlobalVariable* variable : staged) {
      enlarge(*variable, stages);
    }
    ir::run_passes(module, "function(mem2reg,instsimplify,simplifycfg,early-cse)");
  }
  ir::run_llvm(module, "function(adce)");
}

}  // namespace anymetal::backend::cuda
