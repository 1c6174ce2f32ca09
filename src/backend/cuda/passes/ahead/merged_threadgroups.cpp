#include "backend/cuda/passes/ahead/merged_threadgroups.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "backend/cuda/lower/kernel_entry.h"
#include "backend/cuda/passes/ahead/early_loader.h"
#include "backend/cuda/passes/ahead/forecast.h"
#include "ir/kernel.h"
#include "ir/passes/llvm_passes.h"

namespace anymetal::backend::cuda {
namespace {

using llvm::BasicBlock;
using llvm::Value;

constexpr unsigned kMostInstructions = 400;
constexpr unsigned kMostMerged = 4;
constexpr std::uint64_t kEnoughBytes = 32;  // On their way for each thread.

bool is_device_load(const llvm::Instruction& instruction) {
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
  return load != nullptr && load->getPointerAddressSpace() == ir::kDeviceSpace;
}

// Plain arithmetic, and plain accesses to buffers and parameters.
bool works_alone(const llvm::Instruction& instruction) {
  if (const Value* pointer = llvm::getLoadStorePointerOperand(&instruction)) {
    return !instruction.isAtomic() && !instruction.isVolatile() &&
           (pointer->getType()->getPointerAddressSpace() == ir::kDeviceSpace ||
            is_in_parameters(pointer));
  }
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  return llvm::isAssumeLikeIntrinsic(&instruction) ||
         (!instruction.mayReadOrWriteMemory() && !llvm::isa<llvm::AllocaInst>(instruction) &&
          (call == nullptr || !call->isConvergent()));
}

bool follows_store(llvm::Instruction& load) {
  const auto is_store = [](const llvm::Instruction& one) {
    return llvm::isa<llvm::StoreInst>(one);
  };
  return llvm::any_of(llvm::inverse_depth_first(load.getParent()), [&](BasicBlock* block) {
    return std::any_of(block->begin(),
                       block == load.getParent() ? load.getIterator() : block->end(), is_store);
  });
}

unsigned worth_merging(llvm::Function& kernel) {
  llvm::SmallVector<std::pair<const BasicBlock*, const BasicBlock*>> back_edges;
  llvm::FindFunctionBackedges(kernel, back_edges);
  if (!back_edges.empty() || kernel.getInstructionCount() > kMostInstructions ||
      !llvm::all_of(llvm::instructions(kernel), works_alone)) {
    return 1;
  }
  std::uint64_t bytes = 0;
  for (llvm::Instruction& load :
       llvm::make_filter_range(llvm::instructions(kernel), is_device_load)) {
    if (follows_store(load)) {
      return 1;
    }
    bytes += kernel.getDataLayout().getTypeStoreSize(load.getType());
  }
  return bytes * kMostMerged <= kEnoughBytes ? kMostMerged : 2 * bytes <= kEnoughBytes ? 2 : 1;
}

// Puts the kernel's body in a loop over threadgroups. Returns their number, which is a load.
llvm::Instruction* repeat_body(llvm::Function& kernel) {
  llvm::LLVMContext& context = kernel.getContext();
  BasicBlock* body = &kernel.getEntryBlock();
  BasicBlock* start = BasicBlock::Create(context, "", &kernel, body);
  BasicBlock* latch = BasicBlock::Create(context, "", &kernel);
  llvm::IRBuilder<> builder(start);
  llvm::Instruction* count = header_field(builder, offsetof(LaunchHeader, merged));
  Value* first = builder.CreateNUWMul(
      builder.CreateIntrinsic(llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x, {}), count);
  Value* left =
      builder.CreateNUWSub(header_field(builder, offsetof(LaunchHeader, threadgroups)), first);
  builder.CreateBr(body);

  builder.SetInsertPoint(body->begin());
  llvm::PHINode* turn = builder.CreatePHI(builder.getInt32Ty(), 2);
  Value* position = builder.CreateNUWAdd(first, turn);
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(kernel))) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x &&
        call->getParent() != start) {
      instruction.replaceAllUsesWith(position);
    } else if (llvm::isa<llvm::ReturnInst>(instruction)) {
      llvm::IRBuilder<>(&instruction).CreateBr(latch);
      instruction.eraseFromParent();
    }
  }
  builder.SetInsertPoint(latch);
  Value* next = builder.CreateNUWAdd(turn, builder.getInt32(1));
  turn->addIncoming(builder.getInt32(0), start);
  turn->addIncoming(next, latch);
  BasicBlock* end = BasicBlock::Create(context, "", &kernel);
  builder.CreateCondBr(builder.CreateICmpULT(
                           next, builder.CreateBinaryIntrinsic(llvm::Intrinsic::umin, count, left)),
                       body, end);
  llvm::ReturnInst::Create(context, end);
  return count;
}

// Each load of the loop becomes a queue of values that were loaded before it.
bool load_ahead(llvm::Function& kernel, unsigned rounds) {
  const llvm::DominatorTree dominators(kernel);
  const llvm::LoopInfo loops(dominators);
  if (loops.empty() || !Forecast::suits(**loops.begin())) {
    return false;
  }
  llvm::Loop& loop = **loops.begin();
  BasicBlock* header = loop.getHeader();
  BasicBlock* latch = loop.getLoopLatch();
  llvm::Instruction* start = loop.getLoopPreheader()->getTerminator();
  llvm::SmallVector<llvm::LoadInst*> loads;
  for (llvm::Instruction& load :
       llvm::make_filter_range(llvm::instructions(kernel), is_device_load)) {
    if (loop.contains(&load)) {
      loads.push_back(llvm::cast<llvm::LoadInst>(&load));
    }
  }
  Forecast forecast(loop, loops, dominators, start);
  llvm::SmallVector<EarlyLoad> early;
  for (unsigned round = 0; round < rounds; ++round) {
    for (llvm::LoadInst* load : loads) {
      const EarlyLoad& one = early.emplace_back(start, forecast.runs(load->getParent(), round),
                                                forecast.value(load->getPointerOperand(), round));
      if (one.condition == nullptr || one.pointer == nullptr) {
        return false;
      }
    }
  }
  EarlyLoader loader;
  llvm::SmallVector<Value*> values;
  for (const auto& [index, one] : llvm::enumerate(early)) {
    values.push_back(loader.load(*loads[index % loads.size()], one));
  }
  for (const auto& [index, load] : llvm::enumerate(loads)) {
    Value* behind = values[(rounds - 1) * loads.size() + index];
    for (unsigned round = rounds - 1; round-- > 0;) {
      auto* waiting = llvm::PHINode::Create(load->getType(), 2, "", header->begin());
      waiting->addIncoming(values[round * loads.size() + index], start->getParent());
      waiting->addIncoming(behind, latch);
      behind = waiting;
    }
    load->replaceAllUsesWith(behind);
  }
  return true;
}

}  // namespace

unsigned merge_threadgroups(llvm::Function& kernel, const Promises& promises) {
  const unsigned merged = promises.threadgroup ? worth_merging(kernel) : 1;
  if (merged == 1) {
    return 1;
  }
  llvm::Module& module = *kernel.getParent();
  llvm::Instruction* count = repeat_body(kernel);
  ir::run_llvm(module, "function(loop-mssa(licm<allowspeculation>))");
  const bool has_merged = load_ahead(kernel, merged);
  if (!has_merged) {
    count->replaceAllUsesWith(llvm::ConstantInt::get(count->getType(), 1));
  }
  ir::run_llvm(module, "function(adce,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)");
  return has_merged ? merged : 1;
}

}  // namespace anymetal::backend::cuda
