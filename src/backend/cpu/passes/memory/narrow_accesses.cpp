#include "backend/cpu/passes/memory/narrow_accesses.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

#include <map>

#include "backend/cpu/lower/memory/bundles.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;
using llvm::Type;

constexpr unsigned kWordBytes = 4;

bool is_narrow_access(const Instruction& instruction) {
  return isa<LoadInst, StoreInst>(instruction) &&
         instruction.getDataLayout().getTypeStoreSize(getLoadStoreType(&instruction)) < kWordBytes;
}

/// Does the work of the accesses that make up the word at `start`.
void merge(const Bundle& bundle, std::int64_t start, ArrayRef<Instruction*> parts) {
  Instruction* anchor = bundle.anchor();
  IRBuilder<> builder(anchor);
  Value* address =
      builder.CreatePtrAdd(getLoadStorePointerOperand(anchor), builder.getInt64(start));
  Type* narrow = builder.getIntNTy(8 * bundle.size);
  if (isa<LoadInst>(anchor)) {
    Value* word = builder.CreateAlignedLoad(builder.getInt32Ty(), address, Align(1));
    for (const auto [index, load] : enumerate(parts)) {
      builder.SetInsertPoint(load);
      Value* bits = builder.CreateTrunc(builder.CreateLShr(word, 8 * bundle.size * index), narrow);
      load->replaceAllUsesWith(builder.CreateBitCast(bits, load->getType()));
    }
    return;
  }
  Value* word = builder.getInt32(0);
  for (const auto [index, store] : enumerate(parts)) {
    Value* bits = builder.CreateBitCast(builder.CreateFreeze(store->getOperand(0)), narrow);
    word = builder.CreateOr(
        builder.CreateShl(builder.CreateZExt(bits, word->getType()), 8 * bundle.size * index),
        word);
  }
  builder.CreateAlignedStore(word, address, Align(1));
}

/// Merges a bundle that consists of whole words; returns whether it did.
bool merge(const Bundle& bundle) {
  std::map<std::int64_t, Instruction*> by_offset;
  for (const Bundle::Member& member : bundle.members) {
    by_offset[member.offset] = member.access;
  }
  std::map<std::int64_t, SmallVector<Instruction*, kWordBytes>> words;
  for (const auto& [offset, access] : by_offset) {
    const bool continues = !words.empty() && offset < words.rbegin()->first + kWordBytes;
    words[continues ? words.rbegin()->first : offset].push_back(access);
  }
  if (words.size() * kWordBytes != bundle.members.size() * bundle.size ||
      by_offset.size() != bundle.members.size()) {
    return false;
  }
  for (const auto& [start, parts] : words) {
    merge(bundle, start, parts);
  }
  return true;
}

}  // namespace

bool merge_narrow_accesses(Function& kernel, Lowering& lowering) {
  if (count_if(instructions(kernel), is_narrow_access) < 2) {
    return false;
  }
  const ir::Shapes& analysis = lowering.shapes(kernel);
  std::vector<Bundle> bundles;
  for (BasicBlock& block : kernel) {
    // AVX-512 shuffles shorts as well as words, and converts halves only when they are packed.
    const unsigned widest =
        lowering.target().has_avx512 && analysis.schedule().is_full(&block) ? 1 : 2;
    copy_if(find_bundles(block, analysis), std::back_inserter(bundles),
            [&](const Bundle& bundle) { return bundle.size <= widest; });
  }
  bool changed = false;
  for (const Bundle& bundle : bundles) {
    if (merge(bundle)) {
      changed = true;
      lowering.rely_on(bundle.exact);
      for_each(bundle.members,
               [](const Bundle::Member& member) { member.access->eraseFromParent(); });
    }
  }
  return changed;
}

}  // namespace anymetal::backend::cpu
