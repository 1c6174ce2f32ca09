#include "backend/cuda/passes/matrices/tile_copies.h"

#include <llvm/IR/GlobalVariable.h>

#include "backend/cuda/variant.h"
#include "ir/analysis/linear_address.h"
#include "ir/kernel.h"

namespace anymetal::backend::cuda {
namespace {

using llvm::Value;

constexpr unsigned kNarrowestCopy = 4;

// One store, and where its value came from.
struct Piece {
  TileCopy copy;
  ir::LinearAddress from;
  ir::LinearAddress to;
  bool is_taken = false;

  bool lies_behind(const Piece& first, std::int64_t distance) const {
    return from.offset == first.from.offset + distance && to.offset == first.to.offset + distance &&
           from.is_parallel_to(first.from) && to.is_parallel_to(first.to) &&
           copy.load->getParent() == first.copy.load->getParent() &&
           copy.store->getParent() == first.copy.store->getParent();
  }
};

Value* without_bitcast(Value* value) {
  const auto* cast = llvm::dyn_cast<llvm::BitCastInst>(value);
  return cast != nullptr ? cast->getOperand(0) : value;
}

// Also through a phi that has the loaded value if the load has run, and otherwise zero.
llvm::LoadInst* load_behind(Value* value, const llvm::LoopInfo& loops) {
  value = without_bitcast(value);
  const auto* phi = llvm::dyn_cast<llvm::PHINode>(value);
  for (unsigned arm = 0; phi != nullptr && phi->getNumIncomingValues() == 2 && arm < 2; ++arm) {
    auto* load = llvm::dyn_cast<llvm::LoadInst>(without_bitcast(phi->getIncomingValue(arm)));
    const auto* other = llvm::dyn_cast<llvm::Constant>(phi->getIncomingValue(1 - arm));
    if (load != nullptr && other != nullptr && other->isNullValue() &&
        load->getParent() == phi->getIncomingBlock(arm) &&
        load->getParent()->getSingleSuccessor() == phi->getParent() &&
        !loops.isLoopHeader(phi->getParent())) {
      return load;
    }
  }
  return llvm::dyn_cast<llvm::LoadInst>(value);
}

std::optional<Piece> as_piece(llvm::Instruction& write, const llvm::LoopInfo& loops) {
  auto* store = llvm::dyn_cast<llvm::StoreInst>(&write);
  llvm::LoadInst* load = store != nullptr ? load_behind(store->getValueOperand(), loops) : nullptr;
  if (load == nullptr || !load->isSimple() || !store->isSimple() ||
      load->getPointerAddressSpace() != ir::kDeviceSpace) {
    return std::nullopt;
  }
  const llvm::DataLayout& layout = write.getDataLayout();
  constexpr auto kSigned = ir::LinearAddress::Precision::Signed;
  return Piece{{load, store, static_cast<unsigned>(layout.getTypeStoreSize(load->getType()))},
               ir::LinearAddress::of(load->getPointerOperand(), layout, kSigned),
               ir::LinearAddress::of(store->getPointerOperand(), layout, kSigned)};
}

// Takes the pieces that make up `bytes` from `first` on, if they are all there.
bool take_run(llvm::MutableArrayRef<Piece> pieces, const Piece& first, unsigned bytes) {
  if (std::min(first.copy.load->getAlign(), first.copy.store->getAlign()) < bytes) {
    return false;
  }
  llvm::SmallVector<Piece*> run;
  unsigned length = 0;
  while (length < bytes) {
    Piece* next = llvm::find_if(
        pieces, [&](const Piece& one) { return !one.is_taken && one.lies_behind(first, length); });
    if (next == pieces.end()) {
      return false;
    }
    length += run.emplace_back(next)->copy.bytes;
  }
  for (Piece* piece : run) {
    piece->is_taken = length == bytes;
  }
  return length == bytes;
}

// The offset in its variable, for each thread; empty if that depends on more.
std::vector<std::int64_t> places_of(const ir::LinearAddress& address, ThreadTable& table) {
  if (!llvm::isa<llvm::GlobalVariable>(address.base)) {
    return {};
  }
  std::vector<std::int64_t> places(table.threads(), address.offset);
  for (const auto& [index, scale, is_unsigned] : address.terms) {
    const auto values = table.of(index);
    if (values.empty()) {
      return {};
    }
    for (std::size_t thread = 0; thread < places.size(); ++thread) {
      places[thread] += scale * values[thread]->getSExtValue();
    }
  }
  return places;
}

}  // namespace

llvm::SmallVector<TileCopy> as_tile_copies(llvm::ArrayRef<llvm::Instruction*> writes,
                                           const llvm::LoopInfo& loops, ThreadTable& table) {
  std::vector<Piece> pieces;
  for (llvm::Instruction* write : writes) {
    std::optional<Piece> piece = as_piece(*write, loops);
    if (!piece) {
      return {};
    }
    pieces.push_back(std::move(*piece));
  }
  std::ranges::sort(pieces, {}, [](const Piece& piece) { return piece.to.offset; });

  llvm::SmallVector<TileCopy> copies;
  llvm::DenseMap<std::int64_t, const Piece*> writers;  // Of each word.
  for (const Piece& first : pieces) {
    if (first.is_taken) {
      continue;
    }
    unsigned bytes = kWidestAccess;
    while (bytes >= kNarrowestCopy && !take_run(pieces, first, bytes)) {
      bytes /= 2;
    }
    const std::vector<std::int64_t> places = places_of(first.to, table);
    if (bytes < kNarrowestCopy || places.empty()) {
      return {};
    }
    for (const std::int64_t place : places) {
      for (unsigned word = 0; word < bytes; word += kNarrowestCopy) {
        if (writers.try_emplace(place + word, &first).first->second != &first) {
          return {};
        }
      }
    }
    copies.push_back({first.copy.load, first.copy.store, bytes});
  }
  return copies;
}

}  // namespace anymetal::backend::cuda
