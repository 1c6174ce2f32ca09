#include "backend/sanitize/passes/resumable.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

namespace anymetal::backend::sanitize {
namespace {

using namespace llvm;

void add_latches(Lowering& lowering) {
  // How many sites suspend before each block that has been passed.
  DenseMap<BasicBlock*, unsigned> before;
  unsigned count = 0;
  for (BasicBlock& block : lowering.function) {
    before[&block] = count;
    count += count_if(block, [&](const Instruction& instruction) {
      const Site* site = lowering.site_of(instruction);
      return site != nullptr && site->suspends;
    });
    std::optional<unsigned> earliest;
    for (BasicBlock* next : successors(&block)) {
      if (const auto header = before.find(next); header != before.end()) {
        earliest = std::min(earliest.value_or(count), header->second);
      }
    }
    if (earliest) {
      IRBuilder<> builder(block.getTerminator());
      for (Instruction& located : reverse(block)) {
        if (builder.getCurrentDebugLocation()) {
          break;
        }
        builder.SetCurrentDebugLocation(located.getDebugLoc());
      }
      lowering.operate(builder, {.op = *earliest < count ? Op::Latch : Op::Poll, .suspends = true});
    }
  }
}

/// Ends a block after each site that suspends, and returns their calls in layout order.
SmallVector<Instruction*> split_at_suspensions(Lowering& lowering) {
  SmallVector<Instruction*> calls;
  for (Instruction& instruction : instructions(lowering.function)) {
    if (const Site* site = lowering.site_of(instruction); site != nullptr && site->suspends) {
      calls.push_back(&instruction);
    }
  }
  for (Instruction* call : reverse(calls)) {
    call->getParent()->splitBasicBlock(call->getNextNode());
  }
  return calls;
}

/// Keeps in the frame whatever passes from one block to another. Unoptimised code would keep those
/// values on the stack in any case.
class Spiller {
 public:
  explicit Spiller(Lowering& lowering)
      : lowering_(lowering),
        builder_(lowering.function.getContext()),
        size_(lowering.frame_prefix()) {}

  /// Returns the size of the frame.
  std::uint64_t run() {
    for (BasicBlock& block : lowering_.function) {
      for (PHINode& phi : make_early_inc_range(block.phis())) {
        spill_phi(phi);
      }
    }
    for (BasicBlock& block : lowering_.function) {
      reloaded_.clear();
      for (Instruction& user : block) {
        for (Use& operand : user.operands()) {
          auto* value = dyn_cast<Instruction>(operand);
          if (value != nullptr && value->getParent() != &block) {
            operand.set(reload(*value, user));
          }
        }
      }
    }
    return size_;
  }

 private:
  std::uint64_t allocate(llvm::Type* type) {
    const std::uint64_t size = lowering_.function.getDataLayout().getTypeAllocSize(type);
    size_ = alignTo(size_, std::min<std::uint64_t>(PowerOf2Ceil(size), 8));
    return std::exchange(size_, size_ + size);
  }

  void store(Value* value, std::uint64_t offset) {
    builder_.CreateAlignedStore(value, lowering_.frame_at(builder_, offset), Align(1));
  }

  Value* load(llvm::Type* type, std::uint64_t offset) {
    return builder_.CreateAlignedLoad(type, lowering_.frame_at(builder_, offset), Align(1));
  }

  void spill_phi(PHINode& phi) {
    const std::uint64_t offset = allocate(phi.getType());
    for (auto [from, value] : zip(phi.blocks(), phi.incoming_values())) {
      builder_.SetInsertPoint(from->getTerminator());
      store(isa<UndefValue>(value) ? Constant::getNullValue(phi.getType()) : value.get(), offset);
    }
    builder_.SetInsertPoint(phi.getParent()->getFirstInsertionPt());
    phi.replaceAllUsesWith(load(phi.getType(), offset));
    phi.eraseFromParent();
  }

  Value* reload(Instruction& value, Instruction& user) {
    const auto [home, is_new] = homes_.try_emplace(&value);
    if (is_new) {
      home->second = allocate(value.getType());
      builder_.SetInsertPoint(value.getNextNode());
      store(&value, home->second);
    }
    Value*& copy = reloaded_[&value];
    if (copy == nullptr) {
      builder_.SetInsertPoint(&user);
      copy = load(value.getType(), home->second);
    }
    return copy;
  }

  Lowering& lowering_;
  IRBuilder<> builder_;
  std::uint64_t size_;
  DenseMap<Value*, std::uint64_t> homes_;
  SmallDenseMap<Value*, Value*, 16> reloaded_;
};

void remove_dead_code(Function& function) {
  for (BasicBlock& block : reverse(function)) {
    for (Instruction& instruction : make_early_inc_range(reverse(block))) {
      if (isInstructionTriviallyDead(&instruction)) {
        instruction.eraseFromParent();
      }
    }
  }
}

/// Replaces the call and the branch after it with a return, and gives the block that follows.
BasicBlock* suspend(Lowering& lowering, Instruction& call, Op op, ConstantInt* point) {
  BasicBlock* block = call.getParent();
  BasicBlock* next = block->getSingleSuccessor();
  auto* callee = cast<Instruction>(cast<CallInst>(call).getCalledOperand());
  const DebugLoc location = call.getDebugLoc();
  block->getTerminator()->eraseFromParent();
  call.eraseFromParent();
  callee->eraseFromParent();
  IRBuilder<> builder(block);
  builder.SetCurrentDebugLocation(location);
  if (op == Op::Poll) {
    Value* at = lowering.frame_at(builder, offsetof(Frame, fuel));
    Value* fuel =
        builder.CreateSub(builder.CreateLoad(builder.getInt32Ty(), at), builder.getInt32(1));
    builder.CreateStore(fuel, at);
    BasicBlock* empty = BasicBlock::Create(block->getContext(), "", block->getParent());
    builder.CreateCondBr(builder.CreateIsNull(fuel), empty, next);
    builder.SetInsertPoint(empty);
  }
  builder.CreateRet(point);
  return next;
}

}  // namespace

void make_resumable(Lowering& lowering) {
  Function& function = lowering.function;
  Plan& plan = lowering.plan;
  remove_dead_code(function);
  add_latches(lowering);
  const SmallVector<Instruction*> calls = split_at_suspensions(lowering);
  plan.frame_size = Spiller(lowering).run();

  BasicBlock* start = &function.front();
  IRBuilder<> builder(BasicBlock::Create(function.getContext(), "resume", &function, start));
  SwitchInst* resume = builder.CreateSwitch(function.getArg(1), start, calls.size());
  plan.points = {0};
  for (Instruction* call : calls) {
    ConstantInt* point = builder.getInt32(plan.points.size());
    plan.points.push_back(lowering.calls.lookup(call));
    resume->addCase(point, suspend(lowering, *call, plan.sites[plan.points.back()].op, point));
  }
}

}  // namespace anymetal::backend::sanitize
