#include "backend/cuda/lower/wide/mapped_operand.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/PatternMatch.h>

#include "backend/cuda/lower/kernel_entry.h"
#include "backend/cuda/lower/warp.h"
#include "ir/analysis/linear_address.h"

namespace anymetal::backend::cuda {
namespace {

using llvm::Value;

// Looks through what seldom changes a stride; the kernel checks the outcome.
bool add_to_stride(MapRecipe& recipe, Value* value) {
  using namespace llvm::PatternMatch;
  Value* a = nullptr;
  Value* b = nullptr;
  if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value)) {
    recipe.stride += constant->getSExtValue();
    return true;
  }
  if (match(value, m_ZExtOrSExt(m_Value(a))) || match(value, m_Trunc(m_Value(a))) ||
      match(value, m_Freeze(m_Value(a))) || match(value, m_And(m_Value(a), m_ConstantInt()))) {
    return add_to_stride(recipe, a);
  }
  if (match(value, m_AddLike(m_Value(a), m_Value(b)))) {
    return add_to_stride(recipe, a) && add_to_stride(recipe, b);
  }
  auto* load = llvm::dyn_cast<llvm::LoadInst>(value);
  if (load == nullptr) {
    return false;
  }
  const llvm::DataLayout& layout = load->getDataLayout();
  const auto address = ir::LinearAddress::of(load->getPointerOperand(), layout,
                                             ir::LinearAddress::Precision::Signed);
  const auto* argument = llvm::dyn_cast<llvm::Argument>(address.base);
  const std::uint64_t size = layout.getTypeStoreSize(load->getType());
  if (argument == nullptr || !address.terms.empty() || address.offset < 0 ||
      size > sizeof recipe.stride) {
    return false;
  }
  recipe.terms.push_back({argument->getArgNo(), static_cast<std::uint64_t>(address.offset), size});
  return true;
}

Value* buffer_of(Value* pointer) { return llvm::getUnderlyingObject(pointer, /*MaxLookup=*/0); }

}  // namespace

std::optional<MapRecipe> MappedOperand::recipe_for(const StagedOperand& operand) {
  const auto* buffer = llvm::dyn_cast<llvm::Argument>(buffer_of(operand.data_));
  if (buffer == nullptr || operand.blocks_of_simdgroup_ > 1) {
    return std::nullopt;
  }
  MapRecipe recipe{.parameter = buffer->getArgNo(),
                   .box_rows = operand.runs_along_k_ ? operand.span_ : StagedOperand::kDepth};
  return add_to_stride(recipe, operand.outer().stride) ? std::optional(recipe) : std::nullopt;
}

MappedOperand::MappedOperand(llvm::IRBuilderBase& builder, const StagedOperand& operand,
                             unsigned index)
    : operand_(operand) {
  llvm::Type* word = builder.getInt32Ty();
  llvm::Type* wide = builder.getInt64Ty();
  Value* maps = tensor_maps(builder);
  map_ = builder.CreatePtrAdd(maps, builder.getInt64(index * sizeof(TensorMaps::maps[0])));
  const auto field = [&](std::size_t offset) {
    return builder.CreateLoad(
        word, builder.CreatePtrAdd(maps, builder.getInt64(offset + index * sizeof(std::uint32_t))));
  };
  Value* stride = field(offsetof(TensorMaps, strides));
  Value* rows = field(offsetof(TensorMaps, rows));
  Value* offset =
      builder.CreateLShr(builder.CreateSub(builder.CreatePtrToInt(operand.data_, wide),
                                           builder.CreatePtrToInt(buffer_of(operand.data_), wide)),
                         1);
  Value* element = builder.CreateTrunc(offset, word);
  Value* divisor =
      builder.CreateBinaryIntrinsic(llvm::Intrinsic::umax, stride, builder.getInt32(1));
  row_ = builder.CreateUDiv(element, divisor);
  column_ = builder.CreateURem(element, divisor);
  may_overhang_ = builder.CreateIsNotNull(rows);
  Value* fills_span =
      builder.CreateICmpSGE(operand.span_axis_.extent, builder.getInt32(operand.span_));
  is_found_ = builder.CreateAnd(
      {builder.CreateIsNotNull(stride),
       builder.CreateICmpEQ(builder.CreateZExt(stride, wide), operand.outer().stride),
       builder.CreateICmpULE(offset, builder.getInt64(UINT32_MAX)),
       builder.CreateICmpULE(operand.inner().extent, builder.CreateSub(stride, column_)),
       builder.CreateOr(fills_span, may_overhang_), operand.has_aligned_chunks(builder)});

  // Where the operand ends with the map, the engine brings zeros.
  Value* span_ends = builder.CreateICmpEQ(builder.CreateAdd(row_, operand.outer().extent), rows);
  Value* k_ends = builder.CreateICmpEQ(builder.CreateAdd(column_, operand.inner().extent), stride);
  if (!operand.runs_along_k_) {
    std::swap(span_ends, k_ends);
  }
  Value* along_k = builder.CreateSelect(
      k_ends, builder.getInt32(INT32_MAX),
      builder.CreateSDiv(operand.k_axis_.extent, builder.getInt32(StagedOperand::kDepth)));
  whole_steps_ =
      builder.CreateSelect(builder.CreateOr(fills_span, span_ends), along_k, builder.getInt32(0));
}

Value* MappedOperand::brings_strays(llvm::IRBuilderBase& builder, Value* step) const {
  return builder.CreateICmpSGE(step, whole_steps_);
}

void MappedOperand::copy(llvm::IRBuilderBase& builder, Value* step, Value* stage,
                         Value* barrier) const {
  constexpr unsigned kWidth = MapRecipe::kBoxColumns;
  const auto box = [&](unsigned offset, Value* columns, Value* rows) {
    inline_ptx(builder, builder.getVoidTy(),
               "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
               "[$0], [$1, {$2, $3}], [$4];",
               {shared_address(builder, stage, offset), map_, builder.CreateAdd(column_, columns),
                builder.CreateAdd(row_, rows), barrier});
  };
  Value* k = builder.CreateNUWMul(step, builder.getInt32(StagedOperand::kDepth));
  if (operand_.runs_along_k_) {
    box(0, k, builder.getInt32(0));
    return;
  }
  for (unsigned first = 0; first < operand_.span_; first += kWidth) {
    box(first * StagedOperand::kLineBytes, builder.getInt32(first), k);
  }
}

}  // namespace anymetal::backend::cuda
