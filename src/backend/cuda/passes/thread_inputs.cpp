#include "backend/cuda/passes/thread_inputs.h"

#include <llvm/IR/ConstantRange.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <array>
#include <cstddef>

#include "backend/cuda/lower/kernel_entry.h"

namespace anymetal::backend::cuda {
namespace {

using ir::Intrinsic;
using Axes = std::array<llvm::Value*, 3>;

void bound(llvm::CallInst& call, std::uint64_t limit) {
  call.addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, limit)});
}

// Emits the inputs of one thread.
class Inputs {
 public:
  Inputs(llvm::Function& entry, const Promises& promises)
      : builder_(&*entry.getEntryBlock().getFirstNonPHIOrDbgOrAlloca()), promises_(promises) {}

  llvm::IRBuilder<>& builder() { return builder_; }

  llvm::Value* lane() { return bounded(Intrinsic::SimdLane, kWarpSize); }

  llvm::Value* group() {
    const std::uint64_t threads =
        promises_.threadgroup ? promises_.threadgroup->volume() : kMostThreads;
    return bounded(Intrinsic::SimdGroup, threads / kWarpSize);
  }

  llvm::Value* index() { return join(group(), lane()); }

  llvm::Value* requested_size(int axis) {
    return promises_.threadgroup ? constant((*promises_.threadgroup)[axis])
                                 : on_axis(Intrinsic::DispatchThreadgroupSize, axis);
  }

  llvm::Value* size(int axis) {
    llvm::Value* requested = requested_size(axis);
    if (!promises_.is_ragged || requested == constant(1)) {
      return requested;
    }
    llvm::Value* start =
        builder_.CreateNUWMul(on_axis(Intrinsic::ThreadgroupPosition, axis), requested);
    return builder_.CreateBinaryIntrinsic(
        llvm::Intrinsic::umin, builder_.CreateNUWSub(on_axis(Intrinsic::GridSize, axis), start),
        requested);
  }

  // Only a threadgroup that shrinks in x or y, or has no known size, divides at run time.
  Axes position() {
    const std::optional<Size>& known = promises_.threadgroup;
    if (known && (!promises_.is_ragged || known->x == known->volume())) {
      return position_in(*known);
    }
    const Axes sizes = {size(0), size(1), size(2)};
    const Size usual = known.value_or(Size{kMostThreads, 1, 1});
    const auto is = [&](int axis) {
      return builder_.CreateICmpEQ(sizes[axis], constant(usual[axis]));
    };
    llvm::Value* is_unusual = builder_.CreateNot(builder_.CreateAnd(is(known ? 0 : 2), is(1)));
    Axes position = position_in(usual);

    llvm::BasicBlock* before = builder_.GetInsertBlock();
    llvm::Instruction* rest = &*builder_.GetInsertPoint();
    builder_.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(is_unusual, rest, false));
    llvm::BasicBlock* dividing = builder_.GetInsertBlock();
    const Axes divided = split(index(), sizes[0], sizes[1]);
    builder_.SetInsertPoint(rest);
    for (int axis = 0; axis < 3; ++axis) {
      llvm::PHINode* either = builder_.CreatePHI(builder_.getInt32Ty(), 2);
      either->addIncoming(position[axis], before);
      either->addIncoming(divided[axis], dividing);
      position[axis] = either;
    }
    return position;
  }

 private:
  llvm::Value* constant(std::uint64_t value) { return builder_.getInt32(value); }

  llvm::Value* on_axis(Intrinsic input, int axis) {
    return ir::call(builder_, input, builder_.getInt32Ty(), {constant(axis)});
  }

  llvm::Value* bounded(Intrinsic input, std::uint64_t limit) {
    llvm::CallInst* call = ir::call(builder_, input, builder_.getInt32Ty());
    bound(*call, limit);
    return call;
  }

  llvm::Value* join(llvm::Value* warps, llvm::Value* lane) {
    return builder_.CreateOr(builder_.CreateNUWMul(warps, constant(kWarpSize)), lane);
  }

  Axes split(llvm::Value* index, llvm::Value* width, llvm::Value* height) {
    llvm::Value* row = builder_.CreateUDiv(index, width);
    return {builder_.CreateURem(index, width), builder_.CreateURem(row, height),
            builder_.CreateUDiv(row, height)};
  }

  Axes position_in(const Size& size) {
    if (size.x == size.volume()) {
      return {index(), constant(0), constant(0)};
    }
    if (size.x % kWarpSize != 0) {
      return split(index(), constant(size.x), constant(size.y));
    }
    Axes position = split(group(), constant(size.x / kWarpSize), constant(size.y));
    position[0] = join(position[0], lane());
    return position;
  }

  llvm::IRBuilder<> builder_;
  const Promises& promises_;
};

void replace(llvm::ArrayRef<llvm::CallInst*> calls, const Axes& values) {
  for (llvm::CallInst* call : calls) {
    call->replaceAllUsesWith(values[ir::immediate(*call, 0)]);
  }
}

}  // namespace

void derive_positions(llvm::Function& entry, const Promises& promises) {
  const auto positions = calls_of(entry, Intrinsic::ThreadPosition);
  const auto sizes = calls_of(entry, Intrinsic::ThreadgroupSize);
  const auto requested_sizes = calls_of(entry, Intrinsic::DispatchThreadgroupSize);
  const auto lanes = calls_of(entry, Intrinsic::SimdLane);
  const auto groups = calls_of(entry, Intrinsic::SimdGroup);

  Inputs inputs(entry, promises);
  replace(sizes, {inputs.size(0), inputs.size(1), inputs.size(2)});
  replace(requested_sizes,
          {inputs.requested_size(0), inputs.requested_size(1), inputs.requested_size(2)});
  for (llvm::CallInst* call : lanes) {
    call->replaceAllUsesWith(inputs.lane());
  }
  for (llvm::CallInst* call : groups) {
    call->replaceAllUsesWith(inputs.group());
  }
  if (!positions.empty()) {
    replace(positions, inputs.position());
  }
  for (const auto* calls : {&positions, &sizes, &requested_sizes, &lanes, &groups}) {
    for (llvm::CallInst* call : *calls) {
      call->eraseFromParent();
    }
  }
  if (promises.threadgroup) {
    for (llvm::CallInst* call : calls_of(entry, Intrinsic::ThreadgroupPosition)) {
      bound(*call, kLargestLaunch[static_cast<int>(ir::immediate(*call, 0))]);
    }
  }
}

void exit_surplus_threads(llvm::Function& entry, const Promises& promises) {
  if (!promises.is_ragged) {
    return;
  }
  Inputs inputs(entry, promises);
  llvm::IRBuilder<>& builder = inputs.builder();
  llvm::Value* threads = inputs.size(0);
  for (const int axis : {1, 2}) {
    threads = builder.CreateNUWMul(threads, inputs.size(axis));
  }
  llvm::Value* is_surplus = builder.CreateICmpUGE(inputs.index(), threads);
  llvm::Instruction* end =
      llvm::SplitBlockAndInsertIfThen(is_surplus, builder.GetInsertPoint(), true);
  llvm::ReplaceInstWithInst(end, llvm::ReturnInst::Create(entry.getContext()));
}

void lower_thread_inputs(llvm::Function& kernel, const Promises& promises, LaneOrder order) {
  using Builder = llvm::IRBuilderBase;
  const auto from_header = [](Builder& builder, std::size_t field, const llvm::CallInst& call) {
    return header_field(builder, field + ir::immediate(call, 0) * sizeof(std::uint32_t));
  };
  for (const auto& [input, field] :
       {std::pair{Intrinsic::GridSize, offsetof(LaunchHeader, threads)},
        std::pair{Intrinsic::ThreadgroupCount, offsetof(LaunchHeader, threadgroups)},
        std::pair{Intrinsic::DispatchThreadgroupSize, offsetof(LaunchHeader, threadgroup)}}) {
    lower_each(kernel, input, [&](Builder& builder, llvm::CallInst& call) {
      return from_header(builder, field, call);
    });
  }
  lower_each(kernel, Intrinsic::ThreadgroupPosition, [&](Builder& builder, llvm::CallInst& call) {
    constexpr std::array kRegisters = {llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x,
                                       llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_y,
                                       llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_z};
    llvm::Value* block = builder.CreateIntrinsic(kRegisters[ir::immediate(call, 0)], {});
    if (promises.threadgroup) {
      return block;
    }
    return builder.CreateNUWAdd(
        block, from_header(builder, offsetof(LaunchHeader, first_threadgroup), call));
  });
  lower_each(kernel, Intrinsic::SimdLane, [&](Builder& builder, llvm::CallInst& /*call*/) {
    return metal_lane(builder, order, own_lane(builder));
  });
  lower_each(kernel, Intrinsic::SimdGroup, [](Builder& builder, llvm::CallInst& /*call*/) {
    return builder.CreateUDiv(own_thread(builder), builder.getInt32(kWarpSize));
  });
}

}  // namespace anymetal::backend::cuda
