#include "backend/cuda/lower/wide/swizzled_tile.h"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Operator.h>

#include "backend/cuda/variant.h"
#include "support/rounding.h"

namespace anymetal::backend::cuda {
namespace {

namespace id = llvm::Intrinsic;
using llvm::Value;

bool stays_in_chunk(const llvm::Use& use) {
  if (const auto* copy = llvm::dyn_cast<llvm::IntrinsicInst>(use.getUser())) {
    return llvm::is_contained(
        {id::nvvm_cp_async_cg_shared_global_16_s, id::nvvm_cp_async_ca_shared_global_8_s,
         id::nvvm_cp_async_ca_shared_global_4_s},
        copy->getIntrinsicID());
  }
  const auto* access = llvm::dyn_cast<llvm::Instruction>(use.getUser());
  const bool is_address = llvm::isa_and_present<llvm::LoadInst>(access) ||
                          (llvm::isa_and_present<llvm::StoreInst>(access) &&
                           use.getOperandNo() == llvm::StoreInst::getPointerOperandIndex());
  return is_address &&
         access->getDataLayout().getTypeStoreSize(llvm::getLoadStoreType(access)) <=
             std::min<std::uint64_t>(llvm::getLoadStoreAlignment(access).value(), kWidestAccess);
}

}  // namespace

unsigned SwizzledTile::new_band_bytes() const {
  return ceil_div(pitch_, wgmma::kLineBytes) * wgmma::kGroupBytes;
}

std::uint64_t SwizzledTile::old_size() const {
  return variable_->getDataLayout().getTypeAllocSize(variable_->getValueType());
}

std::uint64_t SwizzledTile::new_size() const {
  return ceil_div(old_size(), static_cast<std::uint64_t>(band_bytes())) * new_band_bytes();
}

std::uint64_t SwizzledTile::growth() const { return new_size() + wgmma::kGroupBytes - old_size(); }

unsigned SwizzledTile::place_of(unsigned row, unsigned byte) const {
  return row / wgmma::kGroupLines * new_band_bytes() +
         byte / wgmma::kLineBytes * wgmma::kGroupBytes + byte % wgmma::kLineBytes;
}

Value* SwizzledTile::start_of(llvm::IRBuilderBase& builder,
                              const ir::LinearAddress& address) const {
  ir::LinearAddress start = {.base = variable_, .terms = address.terms};
  for (ir::LinearAddress::Term& term : start.terms) {
    term.scale = term.scale / band_bytes() * new_band_bytes();
  }
  return start.emit(builder);
}

std::optional<llvm::SmallVector<llvm::Use*>> SwizzledTile::accesses(
    llvm::function_ref<bool(const llvm::User*)> is_replaced) const {
  llvm::SmallVector<llvm::Use*> found;
  llvm::SmallVector<Value*> pointers = {variable_};
  while (!pointers.empty()) {
    for (llvm::Use& use : pointers.pop_back_val()->uses()) {
      if (llvm::isa<llvm::GEPOperator>(use.getUser())) {
        pointers.push_back(use.getUser());
      } else if (stays_in_chunk(use)) {
        found.push_back(&use);
      } else if (!is_replaced(use.getUser())) {
        return std::nullopt;
      }
    }
  }
  return found;
}

// Whole bands move in proportion, so the accesses of a thread mostly share the rest of the work.
Value* SwizzledTile::moved(llvm::IRBuilderBase& builder, Value* pointer) const {
  // So many bands make the rest positive.
  constexpr std::int64_t kBias = 4096;
  ir::LinearAddress bands = ir::LinearAddress::of(pointer, variable_->getDataLayout(),
                                                  ir::LinearAddress::Precision::Signed);
  Value* rest = builder.getInt32(bands.offset % band_bytes() + kBias * band_bytes());
  llvm::erase_if(bands.terms, [&](const ir::LinearAddress::Term& term) {
    if (term.scale % band_bytes() == 0) {
      return false;
    }
    rest = builder.CreateAdd(
        rest, builder.CreateMul(builder.CreateSExtOrTrunc(term.index, builder.getInt32Ty()),
                                builder.getInt32(static_cast<std::uint32_t>(term.scale))));
    return true;
  });
  const auto divide = [&](Value* value, unsigned divisor) {
    return std::pair(builder.CreateUDiv(value, builder.getInt32(divisor)),
                     builder.CreateURem(value, builder.getInt32(divisor)));
  };
  const auto times = [&](Value* value, unsigned factor) {
    return builder.CreateMul(value, builder.getInt32(factor));
  };
  const auto [row, byte] = divide(rest, pitch_);
  const auto [band, line] = divide(row, wgmma::kGroupLines);
  const auto [group, in_line] = divide(byte, wgmma::kLineBytes);
  Value* place = builder.CreateAdd(
      builder.CreateAdd(times(builder.CreateSub(band, builder.getInt32(kBias)), new_band_bytes()),
                        times(group, wgmma::kGroupBytes)),
      builder.CreateAdd(times(line, wgmma::kLineBytes),
                        builder.CreateXor(in_line, times(line, kWidestAccess))));
  return builder.CreatePtrAdd(builder.CreatePtrAdd(start_of(builder, bands), place),
                              builder.getInt64(bands.offset / band_bytes() * new_band_bytes()));
}

void SwizzledTile::apply(llvm::ArrayRef<llvm::Use*> accesses) const {
  for (llvm::Use* use : accesses) {
    llvm::IRBuilder<> builder(llvm::cast<llvm::Instruction>(use->getUser()));
    use->set(moved(builder, use->get()));
  }
  variable_->setAlignment(llvm::Align(wgmma::kGroupBytes));
  variable_->replaceInitializer(llvm::UndefValue::get(
      llvm::ArrayType::get(llvm::Type::getInt8Ty(variable_->getContext()), new_size())));
}

}  // namespace anymetal::backend::cuda
