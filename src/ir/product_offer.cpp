#include "ir/product_offer.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <array>

#include "ir/intrinsics.h"

namespace anymetal::ir {
namespace {

// The call's operands, as stdlib/detail/intrinsics.h declares them.
enum OperandPart { kData, kRowStride, kColumnStride, kElement, kIsTransposed, kOperandParts };
enum Position : unsigned {
  kLeft = 1,
  kRight = kLeft + kOperandParts,
  kLeftRows = kRight + kOperandParts,
  kRightColumns,
  kDepth,
  kRows,
  kColumns,
  kMostDepth,
  kAccumulates,
  kDown,
  kAcross,
};

ProductOffer::Operand operand_at(const llvm::CallInst& call, unsigned first, Position rows,
                                 Position columns) {
  llvm::LLVMContext& context = call.getContext();
  const std::array elements = {llvm::Type::getHalfTy(context), llvm::Type::getBFloatTy(context),
                               llvm::Type::getFloatTy(context)};
  return {.data = call.getArgOperand(first + kData),
          .row_stride = call.getArgOperand(first + kRowStride),
          .column_stride = call.getArgOperand(first + kColumnStride),
          .rows = call.getArgOperand(rows),
          .columns = call.getArgOperand(columns),
          .element = elements.at(immediate(call, first + kElement)),
          .is_transposed = immediate(call, first + kIsTransposed) != 0};
}

std::vector<ProductOffer> offers_in(llvm::Function& function) {
  std::vector<ProductOffer> offers;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (intrinsic_of(&instruction) == Intrinsic::OfferProduct) {
      offers.emplace_back(llvm::cast<llvm::CallInst>(instruction));
    }
  }
  return offers;
}

}  // namespace

std::vector<ProductOffer> ProductOffer::all_in(llvm::Module& module) {
  std::vector<ProductOffer> offers;
  for (llvm::Function& function : module) {
    llvm::append_range(offers, offers_in(function));
  }
  return offers;
}

ProductOffer::Operand ProductOffer::left() const {
  return operand_at(*call_, kLeft, kLeftRows, kDepth);
}

ProductOffer::Operand ProductOffer::right() const {
  return operand_at(*call_, kRight, kDepth, kRightColumns);
}

unsigned ProductOffer::rows() const { return immediate(*call_, kRows); }

unsigned ProductOffer::columns() const { return immediate(*call_, kColumns); }

unsigned ProductOffer::most_depth() const { return immediate(*call_, kMostDepth); }

bool ProductOffer::accumulates() const { return immediate(*call_, kAccumulates) != 0; }

ProductOffer::Layout ProductOffer::layout() const {
  const unsigned down = immediate(*call_, kDown);
  const unsigned across = immediate(*call_, kAcross);
  return {.down = down,
          .across = across,
          .high = llvm::divideCeil(rows(), down * kBlockSide),
          .wide = llvm::divideCeil(columns(), across * kBlockSide)};
}

void ProductOffer::accept() const {
  call_->replaceAllUsesWith(llvm::ConstantInt::getTrue(call_->getType()));
}

void decline_offers(llvm::Function& function) {
  for (const ProductOffer& offer : offers_in(function)) {
    if (llvm::CallInst& call = offer.call(); !call.use_empty()) {
      call.replaceAllUsesWith(llvm::ConstantInt::getFalse(call.getType()));
      call.eraseFromParent();
    }
  }
}

}  // namespace anymetal::ir
