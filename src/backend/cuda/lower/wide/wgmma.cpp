#include "backend/cuda/lower/wide/wgmma.h"

#include <fmt/format.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/InlineAsm.h>

namespace anymetal::backend::cuda::wgmma {

// Bits 0, 16 and 32 start the address and the two distances, all in units of 16 bytes. Bit 62
// selects the swizzle.
llvm::Value* descriptor(llvm::IRBuilderBase& builder, llvm::Value* start, unsigned offset,
                        Distances distances) {
  constexpr unsigned kAddressMask = 0x3ffff;
  const std::uint64_t fields = std::uint64_t{distances.along} >> 4 << 16 |
                               std::uint64_t{distances.across} >> 4 << 32 | std::uint64_t{1} << 62;
  llvm::Value* address = builder.CreateLShr(builder.CreateAnd(start, kAddressMask), 4);
  return builder.CreateNUWAdd(builder.CreateZExt(address, builder.getInt64Ty()),
                              builder.getInt64(fields + (offset >> 4)));
}

std::string opcode(const llvm::Type* element, unsigned columns) {
  return fmt::format("wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1}", columns,
                     element->isHalfTy() ? "f16" : "bf16");
}

void update_sums(llvm::IRBuilderBase& builder, const std::string& text,
                 llvm::MutableArrayRef<llvm::Value*> sums, llvm::ArrayRef<llvm::Value*> others) {
  std::string outputs;
  std::string inputs;
  llvm::SmallVector<llvm::Value*> operands;
  for (const auto& [index, sum] : llvm::enumerate(sums)) {
    outputs += "=f,";
    if (sum != nullptr) {
      inputs += fmt::format("{},", index);
      operands.push_back(sum);
    }
  }
  for (llvm::Value* other : others) {
    inputs += other->getType()->isIntegerTy(64) ? "l," : "r,";
    operands.push_back(other);
  }
  auto* type = llvm::FunctionType::get(
      llvm::StructType::get(builder.getContext(), std::vector(sums.size(), builder.getFloatTy())),
      llvm::map_to_vector(operands, [](llvm::Value* operand) { return operand->getType(); }),
      false);
  llvm::CallInst* results = builder.CreateCall(
      llvm::InlineAsm::get(type, text, outputs + inputs + "~{memory}", true), operands);
  results->setConvergent();
  for (const auto& [index, sum] : llvm::enumerate(sums)) {
    sum = builder.CreateExtractValue(results, index);
  }
}

}  // namespace anymetal::backend::cuda::wgmma
