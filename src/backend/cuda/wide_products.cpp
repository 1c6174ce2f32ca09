#include "backend/cuda/wide_products.h"

#include <fmt/ranges.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "backend/cuda/staged_operand.h"
#include "backend/cuda/warp.h"
#include "ir/kernel.h"
#include "ir/passes.h"

namespace anymetal::cuda {
namespace {

namespace id = llvm::Intrinsic;
using ir::ProductOffer;
using llvm::Value;

constexpr unsigned kSide = ProductOffer::kBlockSide;
constexpr unsigned kWarpsOfGroup = 4;
constexpr unsigned kMostColumns = 256;

// One stage is being multiplied, the one before it may still be, and two are on their way.
constexpr unsigned kStages = 4;
constexpr unsigned kStepsAhead = 2;

constexpr std::size_t kSharedMemory = 226 * 1024;  // Hopper's, less the padding of variables.
constexpr unsigned kRegistersBesideSums = 56;

unsigned stage_bytes(const ProductOffer& offer) {
  return StagedOperand::left_of(offer).bytes() + StagedOperand::right_of(offer).bytes();
}

// With room to align it at run time.
unsigned staging_bytes(const ProductOffer& offer) {
  return kStages * stage_bytes(offer) + StagedOperand::kAlignment;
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
  const unsigned sums = layout.high * layout.wide * ProductOffer::kBlockCells;
  return layout.across == 1 && layout.down % kWarpsOfGroup == 0 &&
         layout.wide * kSide <= kMostColumns &&
         sums + kRegistersBesideSums <= registers_of_thread(layout.down * kWarpSize) &&
         StagedOperand::left_of(offer).divides_evenly() &&
         StagedOperand::right_of(offer).divides_evenly();
}

// A threadgroup argument could take any amount of shared memory, and a `device` pointer to bytes in
// the kernel's parameters is no global address.
bool has_plain_parameters(const Signature& signature, const Promises& promises) {
  return llvm::all_of(
      llvm::zip(slots_of(signature, promises), signature.parameters), [](const auto& pair) {
        const auto& [slot, parameter] = pair;
        return slot.kind == Slot::Kind::Address || parameter.space == AddressSpace::Constant;
      });
}

// Emits the loop of one product.
class Product {
 public:
  Product(const ProductOffer& offer, llvm::GlobalVariable& staging)
      : offer_(offer),
        left_(StagedOperand::left_of(offer)),
        right_(StagedOperand::right_of(offer)),
        builder_(&offer.call()) {
    Value* padding = builder_.CreateAnd(
        builder_.CreateNeg(builder_.CreatePtrToInt(&staging, builder_.getInt32Ty())),
        StagedOperand::kAlignment - 1);
    stages_ = builder_.CreatePtrAdd(&staging, padding);
    // The shuffle tells the assembler that descriptors can live in the warp's own registers.
    Value* warp = builder_.CreateUDiv(own_thread(builder_), constant(kWarpSize));
    first_warp_ = builder_.CreateAnd(shuffle(builder_, warp, constant(0)), ~(kWarpsOfGroup - 1));
  }

  void emit() {
    // The stages may still be in use by an earlier product.
    builder_.CreateIntrinsic(id::nvvm_bar_warp_sync, {constant(kAllLanes)});
    barrier();
    repeat(constant(kStepsAhead), [&](Value* step) { copy(step); });
    repeat(steps(), [&](Value* step) {
      builder_.CreateIntrinsic(id::nvvm_cp_async_wait_group, {constant(kStepsAhead - 1)});
      builder_.CreateIntrinsic(id::nvvm_fence_proxy_async_shared_cta, {});
      barrier();
      multiply(step);
      copy(builder_.CreateNUWAdd(step, constant(kStepsAhead)));
      builder_.CreateIntrinsic(id::nvvm_wgmma_wait_group_sync_aligned,
                               {builder_.getInt64(kStages - kStepsAhead - 1)});
    });
    update_sums("wgmma.wait_group.sync.aligned 0;", {});
    builder_.CreateIntrinsic(id::nvvm_cp_async_wait_group, {constant(0)});
  }

 private:
  Value* constant(unsigned value) { return builder_.getInt32(value); }

  void barrier() { builder_.CreateIntrinsic(id::nvvm_barrier_cta_sync_aligned_all, {constant(0)}); }

  // At least one, which adds zeros if there is nothing to add.
  Value* steps() {
    Value* depth = builder_.CreateBinaryIntrinsic(id::smax, offer_.left().columns, constant(1));
    return builder_.CreateUDiv(builder_.CreateNUWAdd(depth, constant(StagedOperand::kDepth - 1)),
                               constant(StagedOperand::kDepth));
  }

  void repeat(Value* count, llvm::function_ref<void(Value*)> emit_body) {
    llvm::Instruction* rest = &*builder_.GetInsertPoint();
    const auto [body, step] = llvm::SplitBlockAndInsertSimpleForLoop(count, rest->getIterator());
    builder_.SetInsertPoint(body);
    emit_body(step);
    builder_.SetInsertPoint(rest);
  }

  std::pair<Value*, Value*> stages_of(Value* step) {
    Value* left = builder_.CreatePtrAdd(
        stages_, builder_.CreateNUWMul(builder_.CreateURem(step, constant(kStages)),
                                       constant(stage_bytes(offer_))));
    return {left, builder_.CreatePtrAdd(left, constant(left_.bytes()))};
  }

  void copy(Value* step) {
    const auto [left, right] = stages_of(step);
    left_.copy(builder_, step, left);
    right_.copy(builder_, step, right);
    builder_.CreateIntrinsic(id::nvvm_cp_async_commit_group, {});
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

  // One statement, so that no move of a sum can come between the fence and the commit.
  void multiply(Value* step) {
    const auto [left, right] = stages_of(step);
    const char* type = offer_.left().element->isHalfTy() ? "f16" : "bf16";
    std::string text = "wgmma.fence.sync.aligned;\n";
    llvm::SmallVector<Value*> descriptors;
    for (unsigned k = 0; k < StagedOperand::kDepth; k += kSide) {
      for (unsigned row = 0; row < offer_.layout().high; ++row) {
        const std::size_t first = 2 * std::size_t{sums()} + descriptors.size();
        text += fmt::format(
            "\twgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {2}, ${3}, ${4}, 1, 1, 1, "
            "{5:d}, "
            "{6:d};\n",
            offer_.layout().wide * kSide, type, registers_of(row), first, first + 1,
            !left_.runs_along_k(), !right_.runs_along_k());
        Value* run = builder_.CreateNUWAdd(first_warp_, constant(row * offer_.simdgroups()));
        descriptors.push_back(
            left_.descriptor(builder_, left, builder_.CreateNUWMul(run, constant(kSide)), k));
        descriptors.push_back(right_.descriptor(builder_, right, constant(0), k));
      }
    }
    update_sums(text + "\twgmma.commit_group.sync.aligned;", descriptors);
  }

  // Runs PTX whose operands are the sums, the sums again as inputs, and then the descriptors.
  void update_sums(const std::string& text, llvm::ArrayRef<Value*> descriptors) {
    llvm::Type* real = builder_.getFloatTy();
    const auto sum = [&](unsigned i) {
      return builder_.CreateConstGEP1_32(real, offer_.sums(), i);
    };
    std::string outputs;
    std::string inputs;
    llvm::SmallVector<Value*> operands;
    for (unsigned i = 0; i < sums(); ++i) {
      outputs += "=f,";
      inputs += fmt::format("{},", i);
      operands.push_back(builder_.CreateLoad(real, sum(i)));
    }
    for (Value* descriptor : descriptors) {
      inputs += "l,";
      operands.push_back(descriptor);
    }
    auto* type = llvm::FunctionType::get(
        llvm::StructType::get(builder_.getContext(), std::vector(sums(), real)),
        llvm::map_to_vector(operands, [](Value* operand) { return operand->getType(); }), false);
    llvm::CallInst* results = builder_.CreateCall(
        llvm::InlineAsm::get(type, text, outputs + inputs + "~{memory}", true), operands);
    results->setConvergent();
    for (unsigned i = 0; i < sums(); ++i) {
      builder_.CreateStore(builder_.CreateExtractValue(results, i), sum(i));
    }
  }

  ProductOffer offer_;
  StagedOperand left_;
  StagedOperand right_;
  llvm::IRBuilder<> builder_;
  Value* stages_ = nullptr;
  Value* first_warp_ = nullptr;  // Of the four that this one works with.
};

}  // namespace

std::vector<MatmulTile> wide_tiles(const Target& target) {
  std::vector<MatmulTile> tiles;
  if (target.has_wgmma) {
    for (const DataType type : {DataType::Float16, DataType::BFloat16}) {
      tiles.push_back({.type = type, .rows = 128, .columns = kMostColumns, .simdgroups = 8});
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

void lower_wide_products(llvm::Function& entry) {
  llvm::Module& module = *entry.getParent();
  const std::vector<ProductOffer> offers = ProductOffer::all_in(module);
  if (offers.empty()) {
    return;
  }
  unsigned bytes = 0;
  for (const ProductOffer& offer : offers) {
    bytes = std::max(bytes, staging_bytes(offer));
  }
  auto* type = llvm::ArrayType::get(llvm::Type::getInt8Ty(module.getContext()), bytes);
  auto* staging = new llvm::GlobalVariable(
      module, type, false, llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type),
      "staging", nullptr, llvm::GlobalValue::NotThreadLocal, ir::kThreadgroupSpace);
  staging->setAlignment(llvm::Align(kWidestAccess));
  for (const ProductOffer& offer : offers) {
    Product(offer, *staging).emit();
    offer.call().eraseFromParent();
  }
  ir::run_passes(module, "function(sroa<modify-cfg>)");
}

}  // namespace anymetal::cuda
