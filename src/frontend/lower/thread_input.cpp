#include "frontend/lower/thread_input.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "frontend/lower/entry.h"
#include "ir/intrinsics.h"

namespace anymetal::frontend {
namespace {

using ir::Intrinsic;

class ThreadInputs {
 public:
  explicit ThreadInputs(llvm::IRBuilderBase& builder) : builder_(builder) {}

  llvm::Value* component(ThreadInput input, unsigned axis) {
    switch (input) {
      case ThreadInput::PositionInGrid: {
        llvm::Value* group = read(Intrinsic::ThreadgroupPosition, axis);
        llvm::Value* size = read(Intrinsic::DispatchThreadgroupSize, axis);
        llvm::Value* start = builder_.CreateNUWMul(group, size);
        return builder_.CreateNUWAdd(start, read(Intrinsic::ThreadPosition, axis));
      }
      case ThreadInput::PositionInThreadgroup:
      case ThreadInput::PixelPositionInTile:
        return read(Intrinsic::ThreadPosition, axis);
      case ThreadInput::ThreadgroupPosition:
        return read(Intrinsic::ThreadgroupPosition, axis);
      case ThreadInput::ThreadsPerGrid:
        return read(Intrinsic::GridSize, axis);
      case ThreadInput::ThreadsPerThreadgroup:
        return read(Intrinsic::ThreadgroupSize, axis);
      case ThreadInput::DispatchThreadsPerThreadgroup:
        return read(Intrinsic::DispatchThreadgroupSize, axis);
      case ThreadInput::ThreadgroupsPerGrid:
        return read(Intrinsic::ThreadgroupCount, axis);
      case ThreadInput::GridOrigin:
        return builder_.getInt32(0);
      case ThreadInput::IndexInThreadgroup:
        return flat_index();
      case ThreadInput::IndexInSimdgroup:
        return read(Intrinsic::SimdLane);
      case ThreadInput::IndexInQuadgroup:
        return builder_.CreateURem(read(Intrinsic::SimdLane), quad());
      case ThreadInput::SimdgroupIndex:
        return read(Intrinsic::SimdGroup);
      case ThreadInput::QuadgroupIndex:
        return builder_.CreateUDiv(flat_index(), quad());
      case ThreadInput::SimdgroupsPerThreadgroup:
        return groups(Intrinsic::ThreadgroupSize, read(Intrinsic::SimdWidth));
      case ThreadInput::QuadgroupsPerThreadgroup:
        return groups(Intrinsic::ThreadgroupSize, quad());
      case ThreadInput::DispatchSimdgroupsPerThreadgroup:
        return groups(Intrinsic::DispatchThreadgroupSize, read(Intrinsic::SimdWidth));
      case ThreadInput::DispatchQuadgroupsPerThreadgroup:
        return groups(Intrinsic::DispatchThreadgroupSize, quad());
      case ThreadInput::ThreadsPerSimdgroup:
        return read(Intrinsic::SimdWidth);
      case ThreadInput::PixelsPerTile:
        return builder_.CreateCall(builder_.GetInsertBlock()->getModule()->getOrInsertFunction(
                                       kTileSizeName, builder_.getInt32Ty(), builder_.getInt32Ty()),
                                   {builder_.getInt32(axis)});
      case ThreadInput::TileIndex: {
        llvm::Value* row = read(Intrinsic::ThreadgroupPosition, 1);
        llvm::Value* start = builder_.CreateMul(row, read(Intrinsic::ThreadgroupCount, 0));
        return builder_.CreateAdd(start, read(Intrinsic::ThreadgroupPosition, 0));
      }
    }
    llvm_unreachable("every thread input has a case");
  }

 private:
  llvm::Value* quad() { return builder_.getInt32(4); }

  llvm::Value* read(Intrinsic intrinsic) {
    return ir::call(builder_, intrinsic, builder_.getInt32Ty());
  }

  llvm::Value* read(Intrinsic intrinsic, unsigned axis) {
    return ir::call(builder_, intrinsic, builder_.getInt32Ty(), {builder_.getInt32(axis)});
  }

  llvm::Value* flat_index() {
    llvm::Value* group = read(Intrinsic::SimdGroup);
    llvm::Value* start = builder_.CreateMul(group, read(Intrinsic::SimdWidth), "", true, true);
    return builder_.CreateAdd(start, read(Intrinsic::SimdLane), "", true, true);
  }

  llvm::Value* groups(Intrinsic size, llvm::Value* width) {
    llvm::Value* threads = read(size, 0);
    for (const unsigned axis : {1, 2}) {
      threads = builder_.CreateNUWMul(threads, read(size, axis));
    }
    llvm::Value* slack = builder_.CreateSub(width, builder_.getInt32(1));
    return builder_.CreateUDiv(builder_.CreateNUWAdd(threads, slack), width);
  }

  llvm::IRBuilderBase& builder_;
};

}  // namespace

llvm::Value* emit_input(llvm::IRBuilderBase& builder, ThreadInput input, unsigned axis) {
  return ThreadInputs(builder).component(input, axis);
}

}  // namespace anymetal::frontend
