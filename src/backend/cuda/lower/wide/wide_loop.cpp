#include "backend/cuda/lower/wide/wide_loop.h"

#include <fmt/ranges.h>
#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "backend/cuda/lower/kernel_entry.h"
#include "backend/cuda/lower/warp.h"
#include "backend/cuda/lower/wide/mapped_operand.h"
#include "backend/cuda/variant.h"

namespace anymetal::backend::cuda {
namespace {

namespace id = llvm::Intrinsic;
using ir::ProductOffer;
using llvm::Value;

constexpr unsigned kSide = ProductOffer::kBlockSide;

constexpr unsigned kMostStages = 8;
constexpr unsigned kBarrierBytes = 8;
// An `mbarrier` for each stage, and room to align the stages at run time.
constexpr unsigned kBytesBesideStages = kMostStages * kBarrierBytes + StagedOperand::kAlignment;

unsigned stage_bytes(const ProductOffer& offer) {
  return StagedOperand::left_of(offer).bytes() + StagedOperand::right_of(offer).bytes();
}

// Small tiles make do with three, since the blocks that then share a multiprocessor hide each
// other's waits.
unsigned least_stages(const ProductOffer& offer) {
  constexpr unsigned kMostBytesOfSmall = 32 * 1024;
  return stage_bytes(offer) <= kMostBytesOfSmall ? 3 : 4;
}

// Whether a thread may have written memory, or waited for another's writes, before the call.
bool follows_writes(const llvm::CallInst& call) {
  const auto counts = [](const llvm::Instruction& instruction) {
    if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
      return !llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(store->getPointerOperand()));
    }
    if (const auto* set = llvm::dyn_cast<llvm::MemIntrinsic>(&instruction)) {
      return !llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(set->getDest()));
    }
    return instruction.mayWriteToMemory() && !llvm::isAssumeLikeIntrinsic(&instruction);
  };
  const llvm::BasicBlock* own = call.getParent();
  return std::any_of(own->begin(), call.getIterator(), counts) ||
         llvm::any_of(llvm::predecessors(own), [&](const llvm::BasicBlock* previous) {
           return llvm::any_of(
               llvm::inverse_depth_first(previous),
               [&](const llvm::BasicBlock* one) { return llvm::any_of(*one, counts); });
         });
}

class Product {
 public:
  Product(const ProductOffer& offer, llvm::GlobalVariable& staging, bool is_alone)
      : offer_(offer),
        left_(StagedOperand::left_of(offer)),
        right_(StagedOperand::right_of(offer)),
        builder_(&offer.call()),
        staging_(&staging),
        follows_writes_(follows_writes(offer.call())),
        is_alone_(is_alone && !follows_writes_) {
    Value* behind = builder_.CreatePtrAdd(&staging, constant(kMostStages * kBarrierBytes));
    Value* padding = builder_.CreateAnd(
        builder_.CreateNeg(builder_.CreatePtrToInt(behind, builder_.getInt32Ty())),
        StagedOperand::kAlignment - 1);
    stages_ = builder_.CreatePtrAdd(behind, padding);
    // The shuffle tells the assembler that descriptors can live in the warp's own registers.
    Value* warp = builder_.CreateUDiv(own_thread(builder_), constant(kWarpSize));
    warp_ = shuffle(builder_, warp, constant(0));
    first_warp_ = builder_.CreateAnd(warp_, ~(wgmma::kWarps - 1));
  }

  // The copy engine brings the steps that it can, and the threads bring what is left.
  void emit(std::vector<MapRecipe>& recipes) {
    // The stages may still be in use by an earlier product, and the kernel may have written the
    // operands.
    if (follows_writes_) {
      builder_.CreateIntrinsic(id::nvvm_fence_proxy_async, {});
      builder_.CreateIntrinsic(id::nvvm_bar_warp_sync, {constant(kAllLanes)});
      barrier();
    }
    Value* done = constant(0);
    if (const auto indices = add_recipes(recipes)) {
      const MappedOperand left(builder_, left_, indices->first);
      const MappedOperand right(builder_, right_, indices->second);
      Value* safe = builder_.CreateSelect(
          builder_.CreateAnd(left.may_overhang(), right.may_overhang()), steps(),
          builder_.CreateUDiv(depth(), constant(StagedOperand::kDepth)));
      done = builder_.CreateSelect(builder_.CreateAnd(left.is_found(), right.is_found()), safe,
                                   constant(0));
      only_if(builder_.CreateIsNotNull(done), [&] { run_on_engine(left, right, done); });
    }
    only_if(builder_.CreateICmpULT(done, steps()), [&] { run_on_threads(done); });
  }

 private:
  // The indices of the two operands' maps, if the kernel has room for them.
  std::optional<std::pair<unsigned, unsigned>> add_recipes(std::vector<MapRecipe>& recipes) const {
    const auto left = MappedOperand::recipe_for(left_);
    const auto right = MappedOperand::recipe_for(right_);
    if (!left || !right) {
      return std::nullopt;
    }
    if (recipes.empty()) {
      recipes = {*left, *right};
    }
    const auto index = [&](const MapRecipe& one) -> unsigned {
      return llvm::find(recipes, one) - recipes.begin();
    };
    const std::pair indices(index(*left), index(*right));
    return std::max(indices.first, indices.second) < recipes.size() ? std::optional(indices)
                                                                    : std::nullopt;
  }

  // One thread starts the copies, into each stage as soon as all have finished with it.
  void run_on_engine(const MappedOperand& left, const MappedOperand& right, Value* count) {
    llvm::Type* none = builder_.getVoidTy();
    const auto arrival = [&](Value* stage) {
      return builder_.CreateAdd(shared_address(builder_, staging_, 0),
                                builder_.CreateMul(stage, constant(kBarrierBytes)));
    };
    const auto for_each_arrival = [&](llvm::StringRef text) {
      only_if(builder_.CreateICmpULT(own_thread(builder_), constant(kMostStages)), [&] {
        inline_ptx(builder_, none, text, {arrival(own_thread(builder_))});
        builder_.CreateIntrinsic(id::nvvm_fence_proxy_async_shared_cta, {});
      });
    };
    const auto start = [&](Value* step, Value* stage) {
      const auto [left_stage, right_stage] = parts_of(stage);
      inline_ptx(builder_, none, "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;",
                 {arrival(stage), constant(stage_bytes(offer_))});
      left.copy(builder_, step, left_stage, arrival(stage));
      right.copy(builder_, step, right_stage, arrival(stage));
    };

    Value* stages = engine_stages();
    Value* ahead = builder_.CreateNUWSub(stages, constant(1));
    Value* at_first = builder_.CreateBinaryIntrinsic(id::umin, ahead, count);
    for_each_arrival("mbarrier.init.shared::cta.b64 [$0], 1;");
    builder_.CreateIntrinsic(id::nvvm_bar_warp_sync, {constant(kAllLanes)});
    on_one_thread(builder_.getTrue(),
                  [&] { repeat(at_first, [&](Value* step) { start(step, step); }); });
    barrier();

    llvm::Type* word = builder_.getInt32Ty();
    const auto variable = [&](Value* initial) {
      llvm::BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
      Value* place = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(word);
      builder_.CreateStore(initial, place);
      return place;
    };
    Value* stage_place = variable(constant(0));
    Value* previous_place = variable(ahead);
    Value* phase_place = variable(constant(0));
    repeat(count, [&](Value* step) {
      Value* stage = builder_.CreateLoad(word, stage_place);
      Value* phase = builder_.CreateLoad(word, phase_place);
      spin([&] {
        return inline_ptx(builder_, builder_.getInt1Ty(),
                          "mbarrier.try_wait.parity.shared::cta.b64 $0, [$1], $2;",
                          {arrival(stage), phase});
      });
      clear_strays(left, right, step, stage);
      multiply(stage);
      wait_for_earlier_steps();
      barrier();
      Value* later = builder_.CreateNUWAdd(step, ahead);
      on_one_thread(builder_.CreateICmpULT(later, count),
                    [&] { start(later, builder_.CreateLoad(word, previous_place)); });
      Value* wraps = builder_.CreateICmpEQ(stage, ahead);
      builder_.CreateStore(stage, previous_place);
      builder_.CreateStore(
          builder_.CreateSelect(wraps, constant(0), builder_.CreateNUWAdd(stage, constant(1))),
          stage_place);
      builder_.CreateStore(builder_.CreateXor(phase, builder_.CreateZExt(wraps, word)),
                           phase_place);
    });
    wait_for_sums();
    if (!is_alone_) {
      for_each_arrival("mbarrier.inval.shared::cta.b64 [$0];");
    }
  }

  // As many as fit, with the shared memory that the launch could spare.
  Value* engine_stages() {
    const auto own = static_cast<unsigned>(staging_->getValueType()->getArrayNumElements());
    Value* spare = builder_.CreateLoad(
        builder_.getInt32Ty(),
        builder_.CreatePtrAdd(tensor_maps(builder_),
                              builder_.getInt64(offsetof(TensorMaps, spare_bytes))));
    Value* room = builder_.CreateNUWAdd(constant(own - kBytesBesideStages), spare);
    return builder_.CreateBinaryIntrinsic(
        id::umin, builder_.CreateUDiv(room, constant(stage_bytes(offer_))), constant(kMostStages));
  }

  // Electing the thread tells the assembler that it is alone, so that it need not loop over lanes.
  void on_one_thread(Value* condition, llvm::function_ref<void()> emit_body) {
    only_if(builder_.CreateAnd(builder_.CreateIsNull(warp_), condition), [&] {
      Value* elected = builder_.CreateIntrinsic(id::nvvm_elect_sync, {constant(kAllLanes)});
      only_if(builder_.CreateExtractValue(elected, 1), emit_body);
    });
  }

  void clear_strays(const MappedOperand& left, const MappedOperand& right, Value* step,
                    Value* stage) {
    Value* in_left = left.brings_strays(builder_, step);
    Value* in_right = right.brings_strays(builder_, step);
    only_if(builder_.CreateOr(in_left, in_right), [&] {
      const auto parts = parts_of(stage);
      only_if(in_left, [&] { left_.clear_outside(builder_, step, parts.first); });
      only_if(in_right, [&] { right_.clear_outside(builder_, step, parts.second); });
      builder_.CreateIntrinsic(id::nvvm_fence_proxy_async_shared_cta, {});
      barrier();
    });
  }

  // One stage is being multiplied, the one before it may still be, and the rest are on their way.
  void run_on_threads(Value* first) {
    barrier();  // The engine's last stages may still be in use.
    const unsigned ahead = least_stages(offer_) - 2;
    const auto stage_of = [&](Value* step) {
      return builder_.CreateURem(step, constant(least_stages(offer_)));
    };
    const auto start = [&](Value* step) {
      const auto [left, right] = parts_of(stage_of(step));
      left_.copy(builder_, builder_.CreateNUWAdd(first, step), left);
      right_.copy(builder_, builder_.CreateNUWAdd(first, step), right);
      builder_.CreateIntrinsic(id::nvvm_cp_async_commit_group, {});
    };
    repeat(constant(ahead), start);
    repeat(builder_.CreateNUWSub(steps(), first), [&](Value* step) {
      builder_.CreateIntrinsic(id::nvvm_cp_async_wait_group, {constant(ahead - 1)});
      builder_.CreateIntrinsic(id::nvvm_fence_proxy_async_shared_cta, {});
      barrier();
      multiply(stage_of(step));
      start(builder_.CreateNUWAdd(step, constant(ahead)));
      wait_for_earlier_steps();
    });
    wait_for_sums();
    builder_.CreateIntrinsic(id::nvvm_cp_async_wait_group, {constant(0)});
  }

  void wait_for_earlier_steps() {
    builder_.CreateIntrinsic(id::nvvm_wgmma_wait_group_sync_aligned, {builder_.getInt64(1)});
  }

  void wait_for_sums() { update_sums("wgmma.wait_group.sync.aligned 0;", {}); }

  Value* constant(unsigned value) { return builder_.getInt32(value); }

  void barrier() { builder_.CreateIntrinsic(id::nvvm_barrier_cta_sync_aligned_all, {constant(0)}); }

  // At least one, which adds zeros if there is nothing to add.
  Value* depth() {
    return builder_.CreateBinaryIntrinsic(id::smax, offer_.left().columns, constant(1));
  }

  Value* steps() {
    return builder_.CreateUDiv(builder_.CreateNUWAdd(depth(), constant(StagedOperand::kDepth - 1)),
                               constant(StagedOperand::kDepth));
  }

  void only_if(Value* condition, llvm::function_ref<void()> emit_body) {
    llvm::Instruction* rest = &*builder_.GetInsertPoint();
    builder_.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(condition, rest, false));
    emit_body();
    builder_.SetInsertPoint(rest);
  }

  void spin(llvm::function_ref<Value*()> emit_test) {
    llvm::Instruction* rest = &*builder_.GetInsertPoint();
    llvm::BasicBlock* loop = llvm::SplitBlock(rest->getParent(), rest);
    llvm::BasicBlock* after = llvm::SplitBlock(loop, rest);
    loop->getTerminator()->eraseFromParent();
    builder_.SetInsertPoint(loop);
    builder_.CreateCondBr(emit_test(), after, loop);
    builder_.SetInsertPoint(rest);
  }

  void repeat(Value* count, llvm::function_ref<void(Value*)> emit_body) {
    llvm::Instruction* rest = &*builder_.GetInsertPoint();
    const auto [body, step] = llvm::SplitBlockAndInsertSimpleForLoop(count, rest->getIterator());
    builder_.SetInsertPoint(body);
    emit_body(step);
    builder_.SetInsertPoint(rest);
  }

  std::pair<Value*, Value*> parts_of(Value* stage) {
    Value* left =
        builder_.CreatePtrAdd(stages_, builder_.CreateNUWMul(stage, constant(stage_bytes(offer_))));
    return {left, builder_.CreatePtrAdd(left, constant(left_.bytes()))};
  }

  unsigned sums_in_row() const { return offer_.layout().wide * ProductOffer::kBlockCells; }
  unsigned sums() const { return offer_.layout().high * sums_in_row(); }

  // The registers of one row of blocks. `wgmma` takes a block's four matrices column by column.
  std::string registers_of(unsigned row) const {
    llvm::SmallVector<unsigned> operands;
    for (unsigned i = 0; i < sums_in_row(); ++i) {
      operands.push_back(row * sums_in_row() + ((i & ~6U) | (i & 2) << 1 | (i & 4) >> 1));
    }
    return fmt::format("{{${}}}", fmt::join(operands, ", $"));
  }

  void multiply(Value* stage) {
    const auto [left, right] = parts_of(stage);
    const std::string opcode = wgmma::opcode(offer_.left().element, offer_.layout().wide * kSide);
    std::string text = "wgmma.fence.sync.aligned;\n";
    llvm::SmallVector<Value*> descriptors;
    for (unsigned k = 0; k < StagedOperand::kDepth; k += kSide) {
      for (unsigned row = 0; row < offer_.layout().high; ++row) {
        const std::size_t first = 2 * std::size_t{sums()} + descriptors.size();
        text += fmt::format("\t{} {}, ${}, ${}, 1, 1, 1, {:d}, {:d};\n", opcode, registers_of(row),
                            first, first + 1, !left_.runs_along_k(), !right_.runs_along_k());
        Value* run = builder_.CreateNUWAdd(first_warp_, constant(row * offer_.simdgroups()));
        descriptors.push_back(
            left_.descriptor(builder_, left, builder_.CreateNUWMul(run, constant(kSide)), k));
        descriptors.push_back(right_.descriptor(builder_, right, constant(0), k));
      }
    }
    update_sums(text + "\twgmma.commit_group.sync.aligned;", descriptors);
  }

  void update_sums(const std::string& text, llvm::ArrayRef<Value*> descriptors) {
    llvm::Type* real = builder_.getFloatTy();
    const auto place = [&](unsigned i) {
      return builder_.CreateConstGEP1_32(real, offer_.sums(), i);
    };
    llvm::SmallVector<Value*> values;
    for (unsigned i = 0; i < sums(); ++i) {
      values.push_back(builder_.CreateLoad(real, place(i)));
    }
    wgmma::update_sums(builder_, text, values, descriptors);
    for (unsigned i = 0; i < sums(); ++i) {
      builder_.CreateStore(values[i], place(i));
    }
  }

  ProductOffer offer_;
  StagedOperand left_;
  StagedOperand right_;
  llvm::IRBuilder<> builder_;
  llvm::GlobalVariable* staging_;
  bool follows_writes_;  // As it does if it is in a loop.
  bool is_alone_;        // Nothing uses the stages again.
  Value* stages_ = nullptr;
  Value* warp_ = nullptr;
  Value* first_warp_ = nullptr;  // Of the four that this one works with.
};

}  // namespace

unsigned staging_bytes(const ProductOffer& offer) {
  return least_stages(offer) * stage_bytes(offer) + kBytesBesideStages;
}

void emit_wide_loop(const ProductOffer& offer, llvm::GlobalVariable& staging, bool is_alone,
                    std::vector<MapRecipe>& recipes) {
  Product(offer, staging, is_alone).emit(recipes);
}

}  // namespace anymetal::backend::cuda
