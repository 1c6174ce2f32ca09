#include "backend/cuda/lower/wide/wide_products.h"

#include "backend/cuda/lower/wide/staged_operand.h"
#include "backend/cuda/lower/wide/wide_loop.h"
#include "ir/kernel.h"
#include "ir/passes/llvm_passes.h"

namespace anymetal::backend::cuda {
namespace {

using ir::ProductOffer;

constexpr unsigned kSide = ProductOffer::kBlockSide;

constexpr std::size_t kSharedMemory = 226 * 1024;  // Hopper's, less the padding of variables.
constexpr unsigned kRegistersBesideSums = 56;
constexpr unsigned kMostResidentBlocks = 4;

unsigned registers_for(const ProductOffer& offer) {
  return offer.layout().high * offer.layout().wide * ProductOffer::kBlockCells +
         kRegistersBesideSums;
}

bool has_wide_operands(const ProductOffer& offer) {
  const auto is_in_device_memory = [](const ProductOffer::Operand& operand) {
    return operand.data->getType()->getPointerAddressSpace() == ir::kDeviceSpace;
  };
  return offer.left().element == offer.right().element && offer.left().element->is16bitFPTy() &&
         is_in_device_memory(offer.left()) && is_in_device_memory(offer.right()) &&
         (offer.most_depth() == 0 || offer.most_depth() >= StagedOperand::kDepth);
}

bool has_wide_shape(const ProductOffer& offer) {
  const ProductOffer::Layout layout = offer.layout();
  return layout.across == 1 && layout.down % wgmma::kWarps == 0 &&
         layout.wide * kSide <= wgmma::kMostColumns &&
         registers_for(offer) <= registers_of_thread(layout.down * kWarpSize) &&
         StagedOperand::left_of(offer).divides_evenly() &&
         StagedOperand::right_of(offer).divides_evenly();
}

}  // namespace

std::vector<MatmulTile> wide_tiles(const Target& target) {
  std::vector<MatmulTile> tiles;
  if (target.has_wgmma) {
    for (const DataType type : {DataType::Float16, DataType::BFloat16}) {
      for (const auto& [rows, columns] : {std::pair(128, 256),
                                          {192, 192},
                                          {64, 256},
                                          {64, 192},
                                          {128, 192},
                                          {128, 128},
                                          {128, 64},
                                          {64, 128},
                                          {64, 64}}) {
        tiles.push_back({.type = type,
                         .rows = rows,
                         .columns = columns,
                         .simdgroups = rows / static_cast<int>(kSide)});
      }
    }
  }
  return tiles;
}

void accept_wide_products(llvm::Module& module, const Target& target, const Signature& signature,
                          const Promises& promises) {
  if (!target.has_wgmma || !promises.threadgroup || promises.is_ragged ||
      !has_plain_parameters(signature, promises)) {
    return;
  }
  for (const ProductOffer& offer : ProductOffer::all_in(module)) {
    if (has_wide_operands(offer) && has_wide_shape(offer) &&
        promises.threadgroup->volume() == std::uint64_t{offer.simdgroups()} * kWarpSize &&
        signature.static_threadgroup_memory + staging_bytes(offer) <= kSharedMemory) {
      offer.accept();
    }
  }
}

WideProducts lower_wide_products(llvm::Function& entry, const Signature& signature) {
  llvm::Module& module = *entry.getParent();
  const std::vector<ProductOffer> offers = ProductOffer::all_in(module);
  if (offers.empty()) {
    return {};
  }
  WideProducts products{.resident_blocks = kMostResidentBlocks};
  unsigned bytes = 0;
  for (const ProductOffer& offer : offers) {
    bytes = std::max(bytes, staging_bytes(offer));
    const std::size_t by_memory =
        (kSharedMemory + kSharedMemoryOfBlock) /
        (signature.static_threadgroup_memory + staging_bytes(offer) + kSharedMemoryOfBlock);
    products.resident_blocks =
        std::min<unsigned>({products.resident_blocks, static_cast<unsigned>(by_memory),
                            kRegisters / (registers_for(offer) * offer.simdgroups() * kWarpSize)});
  }
  auto* type = llvm::ArrayType::get(llvm::Type::getInt8Ty(module.getContext()), bytes);
  auto* staging = new llvm::GlobalVariable(
      module, type, false, llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type),
      "staging", nullptr, llvm::GlobalValue::NotThreadLocal, ir::kThreadgroupSpace);
  staging->setAlignment(llvm::Align(kWidestAccess));
  for (const ProductOffer& offer : offers) {
    emit_wide_loop(offer, *staging, offers.size() == 1, products.maps);
    offer.call().eraseFromParent();
  }
  ir::run_llvm(module, "function(sroa<modify-cfg>)");
  return products;
}

}  // namespace anymetal::backend::cuda
