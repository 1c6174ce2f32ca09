#include "backend/cuda/lower/wide/merged_products.h"

#include <fmt/ranges.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>

#include <map>

#include "backend/cuda/lower/matrix_transfers.h"
#include "backend/cuda/lower/product_chains.h"
#include "backend/cuda/lower/warp.h"
#include "backend/cuda/lower/wide/swizzled_tile.h"
#include "ir/analysis/shapes.h"
#include "ir/calls.h"
#include "ir/kernel.h"
#include "ir/passes/llvm_passes.h"

namespace anymetal::backend::cuda {
namespace {

using llvm::Value;

constexpr unsigned kSide = 8;
constexpr unsigned kElementBytes = 2;
constexpr unsigned kLeastColumns = 64;  // With fewer, the left operands cannot be fed fast enough.

// A right operand, as a part of a tile that starts at a whole number of bands.
struct Piece {
  ir::LinearAddress address;
  unsigned pitch;
  bool runs_along_k;
  unsigned k;
  unsigned column;

  bool is_in_tile_of(const Piece& other) const {
    return address.is_parallel_to(other.address) && pitch == other.pitch &&
           runs_along_k == other.runs_along_k;
  }
  llvm::GlobalVariable& variable() const { return *llvm::cast<llvm::GlobalVariable>(address.base); }
};

std::optional<Piece> piece_of(Value* matrix, const ir::Shapes& shapes) {
  if (ir::intrinsic_of(matrix) != ir::Intrinsic::MatrixLoad) {
    return std::nullopt;
  }
  const MatrixTransfer load(*llvm::cast<llvm::CallBase>(matrix));
  const auto* stride = llvm::dyn_cast<llvm::ConstantInt>(load.stride());
  const auto* is_transposed = llvm::dyn_cast<llvm::ConstantInt>(load.is_transposed());
  const auto address = ir::LinearAddress::of(load.pointer(), load.call().getDataLayout(),
                                             ir::LinearAddress::Precision::Signed);
  if (load.useful_alignment() != kWidestAccess || stride == nullptr || is_transposed == nullptr ||
      !llvm::isa<llvm::GlobalVariable>(address.base) || stride->isZero() ||
      stride->getZExtValue() > UINT16_MAX || stride->getZExtValue() % kSide != 0 ||
      address.offset < 0) {
    return std::nullopt;
  }
  const auto pitch = static_cast<unsigned>(stride->getZExtValue() * kElementBytes);
  const auto row = static_cast<unsigned>(address.offset / pitch);
  const auto cell = static_cast<unsigned>(address.offset % pitch / kElementBytes);
  const bool is_whole = llvm::all_of(address.terms, [&](const ir::LinearAddress::Term& term) {
    return term.scale % (std::int64_t{kSide} * pitch) == 0 && shapes.is_uniform(term.index);
  });
  if (!is_whole || row % kSide != 0 || address.offset % kWidestAccess != 0) {
    return std::nullopt;
  }
  return is_transposed->isOne() ? Piece{address, pitch, true, cell, row}
                                : Piece{address, pitch, false, row, cell};
}

// Chains with the same left operands, whose right ones make a rectangle of a tile.
struct Row {
  llvm::SmallVector<Chain, 0> chains;  // From left to right.
  llvm::SmallVector<Piece, 0> steps;   // Of the first chain.
};

std::optional<Row> row_of(llvm::ArrayRef<Chain> chains, const ir::Shapes& shapes) {
  const llvm::CallInst* sample = chains[0][0];
  if (left_of(sample)->getType() != right_of(sample)->getType() ||
      !sample->getType()->getScalarType()->isFloatTy() || chains[0].size() % 2 != 0 ||
      chains.size() * kSide < kLeastColumns || chains.size() * kSide > wgmma::kMostColumns) {
    return std::nullopt;
  }
  std::map<unsigned, std::pair<Chain, llvm::SmallVector<Piece, 0>>> columns;
  for (const Chain& chain : chains) {
    llvm::SmallVector<Piece, 0> pieces;
    for (const llvm::CallInst* product : chain) {
      const std::optional<Piece> piece = piece_of(right_of(product), shapes);
      if (!piece || product->getCalledFunction() != sample->getCalledFunction()) {
        return std::nullopt;
      }
      pieces.push_back(*piece);
    }
    columns.try_emplace(pieces[0].column, chain, pieces);
  }
  Row row{.steps = columns.begin()->second.second};
  const Piece& first = row.steps[0];
  for (const auto& [chain, pieces] : llvm::make_second_range(columns)) {
    for (const auto& [step, piece] : llvm::enumerate(pieces)) {
      // An instruction takes two steps, which must not leave a line if they run along it.
      const unsigned k = row.steps[step / 2 * 2].k;
      if (!piece.is_in_tile_of(first) || piece.k != k + step % 2 * kSide ||
          piece.column != first.column + row.chains.size() * kSide ||
          (first.runs_along_k ? k % wgmma::kDepth
                              : first.column * kElementBytes % wgmma::kLineBytes) != 0) {
        return std::nullopt;
      }
    }
    row.chains.push_back(chain);
  }
  return row.chains.size() == chains.size() ? std::optional(row) : std::nullopt;
}

// The upper and the lower eight of a warp's rows.
struct Merge {
  std::array<Row, 2> rows;
  bool copies_lefts = false;

  auto products() const {
    llvm::SmallVector<llvm::CallInst*, 0> all;
    for (const Row& row : rows) {
      for (const Chain& chain : row.chains) {
        llvm::append_range(all, chain);
      }
    }
    return all;
  }

  llvm::CallInst* last() const {
    return *llvm::max_element(products(), [](const llvm::CallInst* a, const llvm::CallInst* b) {
      return a->comesBefore(b);
    });
  }

  // Whether the tile is still, at the last product, what each load saw.
  bool reads_alike_at_end() const {
    llvm::DenseSet<const Value*> loads;
    for (const llvm::CallInst* product : products()) {
      loads.insert(right_of(product));
    }
    for (llvm::Instruction* at = last(); at != nullptr && !loads.empty(); at = at->getPrevNode()) {
      if (ir::intrinsic_of(at) == ir::Intrinsic::Barrier ||
          (at->mayWriteToMemory() && !ir::is_fence(at))) {
        return false;
      }
      loads.erase(at);
    }
    return loads.empty();
  }
};

bool have_same(const Chain& a, const Chain& b, Value* (*operand_of)(const llvm::CallInst*)) {
  return std::ranges::equal(a, b, {}, operand_of, operand_of);
}

void find_merges(llvm::ArrayRef<Chain> batch, const ir::Shapes& shapes,
                 std::vector<Merge>& merges) {
  std::vector<llvm::SmallVector<Chain, 0>> by_lefts;
  for (const Chain& chain : batch) {
    const auto alike = llvm::find_if(
        by_lefts, [&](const auto& some) { return have_same(some[0], chain, left_of); });
    (alike != by_lefts.end() ? *alike : by_lefts.emplace_back()).push_back(chain);
  }
  std::vector<Row> singles;
  for (const auto& chains : by_lefts) {
    const std::optional<Row> row = row_of(chains, shapes);
    if (!row) {
      continue;
    }
    const auto upper = llvm::find_if(singles, [&](const Row& other) {
      return std::ranges::equal(other.chains, row->chains, [](const Chain& a, const Chain& b) {
        return have_same(a, b, right_of);
      });
    });
    if (upper == singles.end()) {
      singles.push_back(*row);
      continue;
    }
    if (const Merge merge{{*upper, *row}}; merge.reads_alike_at_end()) {
      merges.push_back(merge);
    }
    singles.erase(upper);
  }
}

// Whether the value is worked out from a product in each round of the loop, as attention's weights
// are from its scores.
bool follows_product(const Value* value, const llvm::Loop& loop, unsigned depth = 0) {
  constexpr unsigned kDeepest = 12;
  const auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
  if (instruction == nullptr || !loop.contains(instruction) || depth == kDeepest) {
    return false;
  }
  // The first operands lead there soon enough.
  return ir::intrinsic_of(value) == ir::Intrinsic::MatrixMultiply ||
         llvm::any_of(llvm::seq(std::min(instruction->getNumOperands(), 2U)), [&](unsigned i) {
           return follows_product(instruction->getOperand(i), loop, depth + 1);
         });
}

// NVIDIA's assembler (12.8 and 13.0) takes the registers of a left operand to be free after the
// instruction, even if the next round of a loop reads them again. So one that may live on is
// copied first, by an exclusive or with a zero that the assembler can neither know nor hoist.
bool may_live_on(const Row& row, const llvm::Loop* loop) {
  return llvm::any_of(row.chains[0], [&](const llvm::CallInst* product) {
    const auto* left = llvm::dyn_cast<llvm::Instruction>(left_of(product));
    return left == nullptr || left->getParent() != product->getParent() ||
           !left->hasNUses(row.chains.size()) || (loop != nullptr && !follows_product(left, *loop));
  });
}

Value* unknown_zero(llvm::IRBuilderBase& builder) {
  Value* time = inline_ptx(builder, builder.getInt32Ty(), "mov.u32 $0, %clock;", {});
  Value* height = inline_ptx(builder, builder.getInt32Ty(), "mov.u32 $0, %ntid.y;", {});
  return builder.CreateAnd(time, builder.CreateSub(height, builder.getInt32(1)));
}

void emit(const Merge& merge, const SwizzledTile& tile) {
  llvm::IRBuilder<> builder(merge.last());
  const auto& [upper, lower] = merge.rows;
  llvm::SmallVector<Value*> sums;
  for (const auto& [above, below] : llvm::zip(upper.chains, lower.chains)) {
    for (Value* addend : {addend_of(above[0]), addend_of(below[0])}) {
      for (const std::uint64_t cell : {0, 1}) {
        sums.push_back(builder.CreateExtractElement(addend, cell));
      }
    }
  }
  const bool adds = !llvm::all_of(sums, [](const Value* sum) {
    return llvm::isa<llvm::Constant>(sum) && llvm::cast<llvm::Constant>(sum)->isNullValue();
  });
  if (!adds) {
    llvm::fill(sums, nullptr);
  }

  Value* start = shared_address(builder, tile.start_of(builder, upper.steps[0].address), 0);
  const std::string opcode =
      wgmma::opcode(left_of(merge.last())->getType()->getScalarType(), upper.chains.size() * kSide);
  Value* zero = merge.copies_lefts ? unknown_zero(builder) : nullptr;
  std::string text = "wgmma.fence.sync.aligned;\n";
  llvm::SmallVector<Value*> operands;
  for (std::size_t step = 0; step < upper.steps.size(); step += 2) {
    const Piece& piece = upper.steps[step];
    const std::size_t first = (adds ? 2 : 1) * sums.size() + operands.size();
    text += fmt::format("\t{} {{${}}}, {{${}}}, ${}, {:d}, 1, 1, {:d};\n", opcode,
                        fmt::join(llvm::to_vector(llvm::seq(sums.size())), ", $"),
                        fmt::join(llvm::to_vector(llvm::seq(first, first + 4)), ", $"), first + 4,
                        adds || step > 0, !piece.runs_along_k);
    for (const std::size_t half : {step, step + 1}) {
      for (const Row& row : merge.rows) {
        Value* left = builder.CreateBitCast(left_of(row.chains[0][half]), builder.getInt32Ty());
        operands.push_back(zero != nullptr ? builder.CreateXor(left, zero) : left);
      }
    }
    const unsigned offset = piece.runs_along_k
                                ? tile.place_of(piece.column, piece.k * kElementBytes)
                                : tile.place_of(piece.k, piece.column * kElementBytes);
    operands.push_back(wgmma::descriptor(builder, start, offset, tile.distances()));
  }
  builder.CreateIntrinsic(llvm::Intrinsic::nvvm_bar_warp_sync, {builder.getInt32(kAllLanes)});
  wgmma::update_sums(
      builder, text + "\twgmma.commit_group.sync.aligned;\n\twgmma.wait_group.sync.aligned 0;",
      sums, operands);

  Value* const* sum = sums.begin();
  for (const auto& [above, below] : llvm::zip(upper.chains, lower.chains)) {
    for (llvm::CallInst* product : {above.back(), below.back()}) {
      Value* cells = llvm::PoisonValue::get(product->getType());
      for (const std::uint64_t cell : {0, 1}) {
        cells = builder.CreateInsertElement(cells, *sum++, cell);
      }
      product->replaceAllUsesWith(cells);
    }
  }
}

// Returns whether the merges, which are all that read the variable as matrices, could be made.
bool merge_all(llvm::ArrayRef<Merge> merges, std::uint64_t& spare_bytes) {
  const Piece& sample = merges[0].rows[0].steps[0];
  llvm::SetVector<llvm::Instruction*> products;
  llvm::SetVector<llvm::Instruction*> loads;
  for (const Merge& merge : merges) {
    if (merge.rows[0].steps[0].pitch != sample.pitch) {
      return false;
    }
    for (llvm::CallInst* product : merge.products()) {
      products.insert(product);
      loads.insert(llvm::cast<llvm::Instruction>(right_of(product)));
    }
  }
  const SwizzledTile tile(sample.variable(), sample.pitch);
  const auto others = tile.accesses([&](const llvm::User* user) {
    auto* load = llvm::dyn_cast<llvm::Instruction>(const_cast<llvm::User*>(user));
    return loads.contains(load) && llvm::all_of(user->uses(), [&](const llvm::Use& use) {
             return products.contains(llvm::cast<llvm::Instruction>(use.getUser())) &&
                    use.getOperandNo() == 1;
           });
  });
  if (!others || tile.growth() > spare_bytes) {
    return false;
  }
  spare_bytes -= tile.growth();
  for (const Merge& merge : merges) {
    emit(merge, tile);
  }
  for (llvm::Instruction* replaced : llvm::concat<llvm::Instruction* const>(products, loads)) {
    replaced->replaceAllUsesWith(llvm::PoisonValue::get(replaced->getType()));
    replaced->eraseFromParent();
  }
  tile.apply(*others);
  return true;
}

std::uint64_t spare_shared_memory(const llvm::Module& module, const Target& target) {
  std::uint64_t used = 2 * std::uint64_t{kSharedMemoryOfBlock};  // With room for alignment.
  for (const llvm::GlobalVariable& variable : module.globals()) {
    if (variable.getAddressSpace() == ir::kThreadgroupSpace) {
      used += module.getDataLayout().getTypeAllocSize(variable.getValueType());
    }
  }
  return std::max<std::uint64_t>(target.shared_memory(), used) - used;
}

}  // namespace

bool merge_products(llvm::Function& entry, const Target& target, const Signature& signature,
                    const Promises& promises) {
  // A callee's barriers would lack the fence below.
  if (!target.has_wgmma || !promises.threadgroup || promises.is_ragged ||
      promises.threadgroup->volume() % (std::uint64_t{wgmma::kWarps} * kWarpSize) != 0 ||
      !has_plain_parameters(signature, promises) ||
      calls_of(entry, ir::Intrinsic::MatrixMultiply).empty() ||
      !calls_of(entry, ir::Intrinsic::OfferProduct).empty() ||
      llvm::any_of(ir::callees_first(entry), [&](llvm::Function* function) {
        return function != &entry && !calls_of(*function, ir::Intrinsic::Barrier).empty();
      })) {
    return false;
  }
  std::vector<Merge> merges;
  {
    const ir::Shapes shapes(entry, {.lanes = ir::Execution::Lanes::Threadgroup});
    for (llvm::BasicBlock& block : entry) {
      if (!shapes.is_partial(&block)) {
        for (const std::vector<Chain>& batch : find_batches(block, target)) {
          find_merges(batch, shapes, merges);
        }
      }
    }
  }
  const llvm::DominatorTree dominators(entry);
  const llvm::LoopInfo loops(dominators);
  llvm::MapVector<const llvm::GlobalVariable*, std::vector<Merge>> by_variable;
  for (Merge& merge : merges) {
    const llvm::Loop* loop = loops.getLoopFor(merge.last()->getParent());
    merge.copies_lefts = may_live_on(merge.rows[0], loop) || may_live_on(merge.rows[1], loop);
    by_variable[&merge.rows[0].steps[0].variable()].push_back(merge);
  }
  std::uint64_t spare_bytes = spare_shared_memory(*entry.getParent(), target);
  bool has_merged = false;
  for (const auto& [variable, some] : by_variable) {
    has_merged = merge_all(some, spare_bytes) || has_merged;
  }
  if (has_merged) {
    // What threads have written reaches the matrix units only through this fence.
    for (llvm::CallInst* barrier : calls_of(entry, ir::Intrinsic::Barrier)) {
      llvm::IRBuilder<>(barrier).CreateIntrinsic(llvm::Intrinsic::nvvm_fence_proxy_async_shared_cta,
                                                 {});
    }
  }
  return has_merged;
}

}  // namespace anymetal::backend::cuda
