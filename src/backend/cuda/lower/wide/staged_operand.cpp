#include "backend/cuda/lower/wide/staged_operand.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "backend/cuda/lower/warp.h"
#include "backend/cuda/variant.h"
#include "ir/kernel.h"

namespace anymetal::backend::cuda {
namespace {

using Builder = llvm::IRBuilderBase;
using llvm::Value;

constexpr unsigned kSide = ir::ProductOffer::kBlockSide;
constexpr unsigned kElementBytes = 2;
constexpr unsigned kChunkElements = kWidestAccess / kElementBytes;
constexpr unsigned kLineChunks = StagedOperand::kLineBytes / kWidestAccess;
constexpr unsigned kLineElements = StagedOperand::kLineBytes / kElementBytes;
constexpr unsigned kPanelBytes = StagedOperand::kDepth * StagedOperand::kLineBytes;
static_assert(StagedOperand::kDepth == kLineElements);

Value* times(Builder& builder, Value* value, unsigned factor) {
  return builder.CreateNUWMul(value, builder.getInt32(factor));
}

std::pair<Value*, Value*> divide(Builder& builder, Value* value, unsigned divisor) {
  return {builder.CreateUDiv(value, builder.getInt32(divisor)),
          builder.CreateURem(value, builder.getInt32(divisor))};
}

Value* advance(Builder& builder, Value* pointer, Value* count, Value* stride) {
  return builder.CreateGEP(builder.getInt16Ty(), pointer,
                           builder.CreateMul(builder.CreateZExt(count, stride->getType()), stride));
}

// Unrolled, a slow path would take the registers that the kernel needs.
void keep_rolled(llvm::BasicBlock& latch) {
  llvm::LLVMContext& context = latch.getContext();
  llvm::MDNode* hint =
      llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.loop.unroll.disable"));
  latch.getTerminator()->setMetadata(
      llvm::LLVMContext::MD_loop, llvm::makePostTransformationMetadata(context, nullptr, {}, hint));
}

}  // namespace

StagedOperand::StagedOperand(const ir::ProductOffer& offer, Value* data, Axis span, Axis k)
    : data_(data), span_axis_(span), k_axis_(k), simdgroups_(offer.simdgroups()) {}

StagedOperand StagedOperand::left_of(const ir::ProductOffer& offer) {
  const ir::ProductOffer::Operand left = offer.left();
  StagedOperand staged(offer, left.data, {left.rows, left.row_stride},
                       {left.columns, left.column_stride});
  staged.blocks_of_simdgroup_ = offer.layout().high;
  staged.span_ = offer.layout().high * offer.simdgroups() * kSide;
  staged.runs_along_k_ = !left.is_transposed;
  return staged;
}

StagedOperand StagedOperand::right_of(const ir::ProductOffer& offer) {
  const ir::ProductOffer::Operand right = offer.right();
  StagedOperand staged(offer, right.data, {right.columns, right.column_stride},
                       {right.rows, right.row_stride});
  staged.span_ = offer.layout().wide * kSide;
  staged.runs_along_k_ = right.is_transposed;
  return staged;
}

bool StagedOperand::divides_evenly() const {
  return span_ % kLineElements == 0 && span_ * kLineChunks % (simdgroups_ * kWarpSize) == 0;
}

unsigned StagedOperand::chunks_for_each_thread() const {
  return span_ * kLineChunks / (simdgroups_ * kWarpSize);
}

// Eight neighbouring threads take a line. A thread's lines are a multiple of eight apart.
StagedOperand::Chunk StagedOperand::chunk(Builder& builder, Value* index) const {
  const auto [first_line, place] = divide(builder, own_thread(builder), kLineChunks);
  Value* lines_on = times(builder, index, simdgroups_ * kWarpSize / kLineChunks);
  Value* line = builder.CreateNUWAdd(first_line, lines_on);
  Value* swizzled = builder.CreateXor(place, builder.CreateAnd(first_line, kLineChunks - 1));
  Value* first_offset = builder.CreateNUWAdd(times(builder, first_line, kLineBytes),
                                             times(builder, swizzled, kWidestAccess));
  Chunk chunk{.along_span = line,
              .along_k = times(builder, place, kChunkElements),
              .offset = builder.CreateNUWAdd(first_offset, times(builder, lines_on, kLineBytes))};
  if (!runs_along_k_) {
    const auto [panel, k] = divide(builder, line, kDepth);
    chunk.along_span = builder.CreateNUWAdd(times(builder, panel, kLineElements), chunk.along_k);
    chunk.along_k = k;
  }
  if (blocks_of_simdgroup_ > 1) {
    const auto [run, row] = divide(builder, chunk.along_span, kSide);
    const auto [block, simdgroup] = divide(builder, run, simdgroups_);
    Value* source = builder.CreateNUWAdd(times(builder, simdgroup, blocks_of_simdgroup_), block);
    chunk.along_span = builder.CreateNUWAdd(times(builder, source, kSide), row);
  }
  return chunk;
}

// Whether each chunk is 16 aligned bytes in a row.
Value* StagedOperand::has_aligned_chunks(Builder& builder) const {
  llvm::Type* word = builder.getInt32Ty();
  Value* elements = builder.CreateTrunc(outer().stride, word);
  Value* stray_bits =
      builder.CreateOr(builder.CreateAnd(elements, kChunkElements - 1),
                       builder.CreateAnd(builder.CreatePtrToInt(data_, word), kWidestAccess - 1));
  return builder.CreateAnd(builder.CreateIsNull(stray_bits),
                           builder.CreateICmpEQ(inner().stride, builder.getInt64(1)));
}

// How many of the chunk's cells belong to the operand. They come first.
Value* StagedOperand::cells_inside(Builder& builder, const Chunk& one, Value* first_k) const {
  Value* zero = builder.getInt32(0);
  Value* span_left = builder.CreateSub(span_axis_.extent, one.along_span);
  Value* k_left = builder.CreateSub(builder.CreateSub(k_axis_.extent, one.along_k), first_k);
  Value* cells = builder.CreateBinaryIntrinsic(llvm::Intrinsic::smax,
                                               runs_along_k_ ? k_left : span_left, zero);
  cells =
      builder.CreateBinaryIntrinsic(llvm::Intrinsic::smin, cells, builder.getInt32(kChunkElements));
  return builder.CreateSelect(builder.CreateICmpSGT(runs_along_k_ ? span_left : k_left, zero),
                              cells, zero);
}

// The terms that change from step to step are added last, so that the others leave the loop.
void StagedOperand::start_copies(Builder& builder, Value* first_k, Value* stage) const {
  Value* span_stride = runs_along_k_ ? span_axis_.stride : builder.getInt64(1);
  Value* k_stride = runs_along_k_ ? builder.getInt64(1) : k_axis_.stride;
  for (unsigned index = 0; index < chunks_for_each_thread(); ++index) {
    const Chunk one = chunk(builder, builder.getInt32(index));
    Value* source = advance(builder, data_, one.along_span, span_stride);
    source = advance(builder, advance(builder, source, one.along_k, k_stride), first_k, k_stride);
    // A chunk that hangs over the end of its line is read up to there, and filled with zeros.
    builder.CreateIntrinsic(llvm::Intrinsic::nvvm_cp_async_cg_shared_global_16_s,
                            {builder.CreatePtrAdd(stage, one.offset), source,
                             times(builder, cells_inside(builder, one, first_k), kElementBytes)});
  }
}

void StagedOperand::clear_outside(Builder& builder, Value* step, Value* stage) const {
  llvm::Instruction* rest = &*builder.GetInsertPoint();
  const auto [body, index] = llvm::SplitBlockAndInsertSimpleForLoop(
      builder.getInt32(chunks_for_each_thread()), rest->getIterator());
  builder.SetInsertPoint(body);
  keep_rolled(*body->getParent());
  const Chunk one = chunk(builder, index);
  Value* count = cells_inside(builder, one, times(builder, step, kDepth));
  builder.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(
      builder.CreateICmpULT(count, builder.getInt32(kChunkElements)), body, false));
  Value* place = builder.CreatePtrAdd(stage, one.offset);
  auto* type = llvm::FixedVectorType::get(builder.getInt16Ty(), kChunkElements);
  llvm::Instruction* outside = nullptr;
  llvm::Instruction* across = nullptr;
  llvm::SplitBlockAndInsertIfThenElse(builder.CreateIsNull(count), builder.GetInsertPoint(),
                                      &outside, &across);
  builder.SetInsertPoint(outside);
  builder.CreateAlignedStore(llvm::Constant::getNullValue(type), place, llvm::Align(kWidestAccess));
  builder.SetInsertPoint(across);
  Value* cells = builder.CreateAlignedLoad(type, place, llvm::Align(kWidestAccess));
  for (unsigned i = 0; i < kChunkElements; ++i) {
    Value* cell = builder.CreateSelect(builder.CreateICmpULT(builder.getInt32(i), count),
                                       builder.CreateExtractElement(cells, i), builder.getInt16(0));
    cells = builder.CreateInsertElement(cells, cell, i);
  }
  builder.CreateAlignedStore(cells, place, llvm::Align(kWidestAccess));
  builder.SetInsertPoint(rest);
}

void StagedOperand::gather(Builder& builder, Value* first_k, Value* stage) const {
  const auto [body, index] = llvm::SplitBlockAndInsertSimpleForLoop(
      builder.getInt32(chunks_for_each_thread()), builder.GetInsertPoint());
  builder.SetInsertPoint(body);
  keep_rolled(*body->getParent());
  const Chunk one = chunk(builder, index);
  Value* k = builder.CreateNUWAdd(first_k, one.along_k);
  Value* source = advance(builder, advance(builder, data_, one.along_span, span_axis_.stride), k,
                          k_axis_.stride);
  Value* count = cells_inside(builder, one, first_k);

  // A cell outside is read from a zero, so no load waits for a branch or for another load.
  llvm::Type* bits = builder.getInt16Ty();
  auto* zero =
      new llvm::GlobalVariable(*body->getModule(), bits, true, llvm::GlobalValue::InternalLinkage,
                               builder.getInt16(0), "zero", nullptr, {}, ir::kDeviceSpace);
  Value* cells = llvm::PoisonValue::get(llvm::FixedVectorType::get(bits, kChunkElements));
  for (unsigned i = 0; i < kChunkElements; ++i) {
    Value* place = builder.getInt32(i);
    Value* cell = advance(builder, source, place, (runs_along_k_ ? k_axis_ : span_axis_).stride);
    cell = builder.CreateSelect(builder.CreateICmpSLT(place, count), cell, zero);
    cells = builder.CreateInsertElement(cells, builder.CreateLoad(bits, cell), i);
  }
  builder.CreateAlignedStore(cells, builder.CreatePtrAdd(stage, one.offset),
                             llvm::Align(kWidestAccess));
}

void StagedOperand::copy(Builder& builder, Value* step, Value* stage) const {
  Value* first_k = times(builder, step, kDepth);
  llvm::Instruction* rest = &*builder.GetInsertPoint();
  llvm::Instruction* aligned = nullptr;
  llvm::Instruction* scattered = nullptr;
  llvm::SplitBlockAndInsertIfThenElse(has_aligned_chunks(builder), rest->getIterator(), &aligned,
                                      &scattered);
  builder.SetInsertPoint(aligned);
  start_copies(builder, first_k, stage);
  builder.SetInsertPoint(scattered);
  gather(builder, first_k, stage);
  builder.SetInsertPoint(rest);
}

Value* StagedOperand::descriptor(Builder& builder, Value* stage, Value* first, unsigned k) const {
  Value* start =
      builder.CreateAdd(shared_address(builder, stage, 0), times(builder, first, kLineBytes));
  return wgmma::descriptor(builder, start, k * (runs_along_k_ ? kElementBytes : kLineBytes),
                           {.along = kPanelBytes, .across = wgmma::kGroupBytes});
}

}  // namespace anymetal::backend::cuda
