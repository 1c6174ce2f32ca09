#include "backend/cuda/passes/matrices/matrix_operands.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "backend/cuda/lower/warp.h"
#include "backend/cuda/passes/thread_table.h"
#include "backend/cuda/variant.h"
#include "ir/analysis/evolution.h"
#include "ir/analysis/linear_address.h"
#include "ir/analysis/matrix_cells.h"
#include "ir/kernel.h"
#include "ir/passes/llvm_passes.h"

namespace anymetal::backend::cuda {
namespace {

using namespace llvm::PatternMatch;
using ir::Intrinsic;

void unroll_product_loops(llvm::Function& function) {
  constexpr unsigned kMostInstructions = 4000;
  constexpr unsigned kMostIterations = 16;
  ir::Evolution evolution(function);
  for (llvm::Loop* loop : evolution.loops.getLoopsInPreorder()) {
    const llvm::BasicBlock& body = *loop->getHeader();
    const auto has = [&](Intrinsic intrinsic) {
      return llvm::any_of(body,
                          [&](const auto& one) { return ir::intrinsic_of(&one) == intrinsic; });
    };
    const unsigned trips =
        loop->getNumBlocks() == 1 ? evolution.values.getSmallConstantTripCount(loop) : 0;
    if (trips != 0 && trips <= kMostIterations && trips * body.size() <= kMostInstructions &&
        has(Intrinsic::MatrixMultiply) && !has(Intrinsic::Barrier)) {
      llvm::addStringMetadataToLoop(loop, "llvm.loop.unroll.count", trips);
    }
  }
}

// The matrix in the type that it was widened from, or else as it is.
llvm::Value* narrowed(llvm::IRBuilderBase& builder, llvm::Value* matrix) {
  llvm::Value* first = nullptr;
  llvm::Value* second = nullptr;
  if (match(matrix, m_FPExt(m_Value(first)))) {
    return first;
  }
  const auto is_widened = [matrix](unsigned element, llvm::Value*& narrow) {
    llvm::Value* wide = llvm::findScalarElement(matrix, element);
    return wide != nullptr && match(wide, m_FPExt(m_Value(narrow)));
  };
  if (!is_widened(0, first) || !is_widened(1, second) || first->getType() != second->getType()) {
    return matrix;
  }
  auto* type = llvm::FixedVectorType::get(first->getType(), 2);
  return builder.CreateInsertElement(builder.CreateInsertElement(type, first, std::uint64_t{0}),
                                     second, 1);
}

// The place in memory that one element of a lane's matrix was read from.
struct CellSource {
  llvm::LoadInst* load;
  std::int64_t offset;
};

std::optional<CellSource> source_of(llvm::Value* matrix, unsigned element) {
  llvm::Value* whole = matrix;
  std::uint64_t position = element;
  if (llvm::Value* scalar = llvm::findScalarElement(matrix, element)) {
    if (!match(scalar, m_ExtractElt(m_Value(whole), m_ConstantInt(position)))) {
      whole = scalar;
      position = 0;
    }
  }
  auto* load = llvm::dyn_cast<llvm::LoadInst>(whole);
  if (load == nullptr || !load->isSimple() ||
      load->getPointerAddressSpace() != ir::kThreadgroupSpace) {
    return std::nullopt;
  }
  return CellSource{
      load, static_cast<std::int64_t>(position * load->getType()->getScalarSizeInBits() / 8)};
}

// An address as a part that a warp shares, plus a number of bytes for each bit of a thread's index.
struct ThreadAddress {
  ir::LinearAddress shared;
  std::vector<std::int64_t> per_bit;
};

class LoadRecovery {
 public:
  LoadRecovery(llvm::Function& function, unsigned threads)
      : function_(function),
        threads_(threads),
        table_(threads),
        shapes_(warp_shapes(function, threads)) {}

  // The matrix as a `matrix_load` in the product's block, or else as it is.
  llvm::Value* recovered(llvm::Value* matrix, const llvm::BasicBlock* block) {
    const auto first = source_of(matrix, 0);
    const auto second = source_of(matrix, 1);
    if (!first || !second || first->load->getParent() != block ||
        second->load->getParent() != block) {
      return matrix;
    }
    auto [early, late] = std::pair{first->load, second->load};
    if (late->comesBefore(early)) {
      std::swap(early, late);
    }
    const auto address = address_of(first->load->getPointerOperand(), first->offset);
    const auto next = address_of(second->load->getPointerOperand(), second->offset);
    if (!address || !next || address->per_bit != next->per_bit ||
        !address->shared.is_parallel_to(next->shared) ||
        std::any_of(early->getIterator(), late->getIterator(),
                    [](const llvm::Instruction& one) { return one.mayWriteToMemory(); })) {
      return matrix;
    }

    const auto first_cell = [&](unsigned lane) {
      std::int64_t distance = 0;
      for (unsigned bit = 0; bit < kLaneBits; ++bit) {
        distance += (lane >> bit & 1) * address->per_bit[bit];
      }
      return distance;
    };
    const auto whole =
        ir::MatrixInMemory::of(first_cell, next->shared.offset - address->shared.offset,
                               matrix->getType()->getScalarSizeInBits() / 8);
    llvm::IRBuilder<> builder(late);
    return whole ? whole->load(builder, matrix->getType(), origin_of(builder, *address)) : matrix;
  }

  // Spells a load's address in one way, so that those of neighbouring matrices differ by constants.
  void normalise(llvm::CallInst& load) {
    if (const auto address = address_of(load.getArgOperand(0), 0)) {
      llvm::IRBuilder<> builder(&load);
      load.setArgOperand(0, origin_of(builder, *address));
    }
  }

 private:
  static constexpr unsigned kLaneBits = 5;

  std::optional<ThreadAddress> address_of(llvm::Value* pointer, std::int64_t offset) {
    const ir::LinearAddress whole = ir::LinearAddress::of(
        pointer, function_.getDataLayout(), ir::LinearAddress::Precision::Signed,
        [this](llvm::Value* index) { return !table_.of(index).empty(); });
    if (!shapes_.is_uniform(whole.base)) {
      return std::nullopt;
    }
    ThreadAddress address{.shared = {.base = whole.base}};
    std::vector<std::int64_t> offsets(threads_, whole.offset + offset);
    for (const ir::LinearAddress::Term& term : whole.terms) {
      const auto values = table_.of(term.index);
      for (std::size_t thread = 0; thread < values.size(); ++thread) {
        offsets[thread] += term.scale * values[thread]->getSExtValue();
      }
      if (values.empty()) {
        if (!shapes_.is_uniform(term.index)) {
          return std::nullopt;
        }
        address.shared.terms.push_back(term);
      }
    }
    address.shared.offset = offsets[0];
    for (unsigned thread = 1; thread < threads_; ++thread) {
      const unsigned top = std::bit_floor(thread);
      if (thread == top) {
        address.per_bit.push_back(offsets[thread] - offsets[0]);
      } else if (offsets[thread] != offsets[thread - top] + address.per_bit.back()) {
        return std::nullopt;
      }
    }
    return address;
  }

  // The address in lane 0.
  llvm::Value* origin_of(llvm::IRBuilderBase& builder, const ThreadAddress& address) const {
    ir::LinearAddress origin = address.shared;
    llvm::Value* group = ir::call(builder, Intrinsic::SimdGroup, builder.getInt32Ty());
    for (unsigned bit = kLaneBits; bit < address.per_bit.size(); ++bit) {
      origin.terms.push_back(
          {builder.CreateAnd(builder.CreateLShr(group, bit - kLaneBits), 1), address.per_bit[bit]});
    }
    return origin.emit(builder);
  }

  llvm::Function& function_;
  unsigned threads_;
  ThreadTable table_;
  ir::Shapes shapes_;
};

}  // namespace

void prepare_matrix_operands(llvm::Function& function, unsigned threads) {
  if (calls_of(function, Intrinsic::MatrixMultiply).empty()) {
    return;
  }
  llvm::Module& module = *function.getParent();
  unroll_product_loops(function);
  ir::run_passes(module,
                 "function(loop-unroll<no-partial;no-runtime;no-peeling>,simplifycfg,sroa,"
                 "early-cse,instcombine<no-verify-fixpoint>)");

  LoadRecovery loads(function, threads);
  for (llvm::CallInst* load : calls_of(function, Intrinsic::MatrixLoad)) {
    if (load->getArgOperand(0)->getType()->getPointerAddressSpace() == ir::kThreadgroupSpace) {
      loads.normalise(*load);
    }
  }
  llvm::DenseMap<std::pair<llvm::Value*, llvm::BasicBlock*>, llvm::Value*> prepared;
  llvm::SmallVector<llvm::CallInst*> products = calls_of(function, Intrinsic::MatrixMultiply);
  for (llvm::CallInst* product : products) {
    llvm::IRBuilder<> builder(product);
    llvm::SmallVector<llvm::Value*> operands(product->args());
    for (llvm::Value*& operand : llvm::MutableArrayRef(operands).take_front(2)) {
      llvm::Value*& known = prepared[{operand, product->getParent()}];
      if (known == nullptr) {
        known = loads.recovered(narrowed(builder, operand), product->getParent());
      }
      operand = known;
    }
    product->replaceAllUsesWith(
        ir::call(builder, Intrinsic::MatrixMultiply, product->getType(), operands));
  }
  // The analyses above know values by their addresses, so nothing was erased until now.
  for (llvm::CallInst* product : products) {
    product->eraseFromParent();
  }
  ir::run_llvm(module, "function(early-cse,adce)");
}

}  // namespace anymetal::backend::cuda
