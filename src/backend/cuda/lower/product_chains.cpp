#include "backend/cuda/lower/product_chains.h"

#include "ir/intrinsics.h"

namespace anymetal::backend::cuda {

using ir::Intrinsic;

bool suits_tensor_cores(const llvm::CallInst* product, const Target& target) {
  llvm::Type* type = left_of(product)->getType();
  return target.has_ampere_features() ||
         (target.has_turing_features() && type == right_of(product)->getType() &&
          type->getScalarType()->isHalfTy());
}

std::vector<std::vector<Chain>> find_batches(llvm::BasicBlock& block, const Target& target) {
  std::vector<std::vector<Chain>> batches(1);
  llvm::DenseMap<const llvm::Value*, std::size_t> chain_ending_in;
  for (llvm::Instruction& instruction : block) {
    auto* product = ir::intrinsic_of(&instruction) == Intrinsic::MatrixMultiply
                        ? llvm::cast<llvm::CallInst>(&instruction)
                        : nullptr;
    if (product != nullptr && !suits_tensor_cores(product, target)) {
      product = nullptr;
    }
    const auto ends_batch = [&](const llvm::Use& use) {
      return chain_ending_in.contains(use) &&
             (product == nullptr || use.getOperandNo() != 2 || !use->hasOneUse() ||
              llvm::cast<llvm::CallInst>(use)->getCalledFunction() != product->getCalledFunction());
    };
    if (llvm::any_of(instruction.operands(), ends_batch)) {
      batches.emplace_back();
      chain_ending_in.clear();
    }
    if (product != nullptr) {
      std::vector<Chain>& chains = batches.back();
      const std::size_t chain = chain_ending_in.lookup_or(addend_of(product), chains.size());
      chains.resize(std::max(chains.size(), chain + 1));
      chains[chain].push_back(product);
      chain_ending_in[product] = chain;
    }
  }
  return batches;
}

}  // namespace anymetal::backend::cuda
