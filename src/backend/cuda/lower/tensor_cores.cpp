#include "backend/cuda/lower/tensor_cores.h"

#include <llvm/IR/InlineAsm.h>

#include <vector>

#include "backend/cuda/lower/matrix_transfers.h"
#include "backend/cuda/lower/product_chains.h"
#include "backend/cuda/lower/warp.h"

namespace anymetal::backend::cuda {
namespace {

namespace id = llvm::Intrinsic;
using ir::Intrinsic;
using Builder = llvm::IRBuilderBase;
using Values = llvm::SmallVector<llvm::Value*, 4>;

// One or two steps of one or two chains: `products[row][step]`.
using Fusion = llvm::SmallVector<llvm::ArrayRef<llvm::CallInst*>, 2>;

llvm::Type* float_pair(Builder& builder) {
  return llvm::FixedVectorType::get(builder.getFloatTy(), 2);
}

llvm::Value* element(Builder& builder, llvm::Value* pair, std::uint64_t index) {
  return builder.CreateExtractElement(pair, index);
}

llvm::Value* pair_of(Builder& builder, llvm::Value* first, llvm::Value* second) {
  auto* type = llvm::FixedVectorType::get(first->getType(), 2);
  return builder.CreateInsertElement(builder.CreateInsertElement(type, first, std::uint64_t{0}),
                                     second, 1);
}

llvm::CallInst* last_of(const Fusion& fusion) {
  return fusion.size() == 2 && fusion[0].back()->comesBefore(fusion[1].back()) ? fusion[1].back()
                                                                               : fusion[0].back();
}

// In the order in which they can run.
std::vector<Fusion> fuse(llvm::ArrayRef<Chain> chains, std::size_t steps) {
  const auto is_alike = [](const llvm::CallInst* a, const llvm::CallInst* b) {
    return right_of(a) == right_of(b) && a->getCalledFunction() == b->getCalledFunction();
  };
  std::vector<llvm::SmallVector<const Chain*, 2>> pairs;
  for (const Chain& chain : chains) {
    const auto single = llvm::find_if(pairs, [&](const auto& pair) {
      return pair.size() == 1 && std::ranges::equal(*pair[0], chain, is_alike);
    });
    (single != pairs.end() ? *single : pairs.emplace_back()).push_back(&chain);
  }
  std::vector<Fusion> fusions;
  for (const auto& pair : pairs) {
    for (std::size_t step = 0; step < pair[0]->size(); step += steps) {
      Fusion& fusion = fusions.emplace_back();
      for (const Chain* chain : pair) {
        fusion.push_back(llvm::ArrayRef(*chain).drop_front(step).take_front(steps));
      }
    }
  }
  llvm::sort(fusions,
             [](const Fusion& a, const Fusion& b) { return last_of(a)->comesBefore(last_of(b)); });
  return fusions;
}

llvm::Value* transpose_halves(Builder& builder, llvm::Value* pair) {
  auto* type = llvm::FunctionType::get(builder.getInt32Ty(), {builder.getInt32Ty()}, false);
  llvm::CallInst* moved = builder.CreateCall(
      llvm::InlineAsm::get(type, "movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;", "=r,r", false),
      {builder.CreateBitCast(pair, builder.getInt32Ty())});
  moved->setConvergent();
  moved->setDoesNotAccessMemory();
  moved->setDoesNotThrow();
  return builder.CreateBitCast(moved, pair->getType());
}

llvm::Value* transpose(Builder& builder, llvm::Value* matrix) {
  if (ir::intrinsic_of(matrix) == Intrinsic::MatrixLoad) {
    auto* load = llvm::cast<llvm::CallInst>(matrix);
    llvm::IRBuilder<> beside(load);
    llvm::Value* flipped = beside.CreateNot(MatrixTransfer(*load).is_transposed());
    auto* twin = beside.Insert(llvm::cast<llvm::CallInst>(load->clone()));
    MatrixTransfer(*twin).is_transposed().set(flipped);
    return twin;
  }
  if (!matrix->getType()->getScalarType()->isFloatTy()) {
    return transpose_halves(builder, matrix);
  }
  llvm::Value* halves =
      builder.CreateBitCast(matrix, llvm::FixedVectorType::get(builder.getInt16Ty(), 4));
  llvm::Value* low = transpose_halves(builder, builder.CreateShuffleVector(halves, {0, 2}));
  llvm::Value* high = transpose_halves(builder, builder.CreateShuffleVector(halves, {1, 3}));
  return builder.CreateBitCast(builder.CreateShuffleVector(low, high, {0, 2, 1, 3}),
                               matrix->getType());
}

// A matrix as the sum of two whose cells have TF32's 11 significant bits.
struct Split {
  llvm::Value* high = nullptr;
  llvm::Value* finite_high = nullptr;  // An infinity times a correction of 0 would be NaN.
  llvm::Value* low = nullptr;          // Null if `high` is exact.
};

Split split(Builder& builder, llvm::Value* matrix) {
  constexpr std::uint32_t kDroppedBits = 0x1fff;
  constexpr float kRoundsToInfinity = 0x1.ffep127F;
  llvm::Type* floats = float_pair(builder);
  llvm::Type* words = floats->getWithNewType(builder.getInt32Ty());
  llvm::Value* zero = llvm::Constant::getNullValue(floats);
  llvm::Value* wide = builder.CreateFPExt(matrix, floats);
  llvm::Value* is_finite = builder.CreateFCmpOLT(builder.CreateUnaryIntrinsic(id::fabs, wide),
                                                 llvm::ConstantFP::get(floats, kRoundsToInfinity));
  llvm::Value* finite = builder.CreateSelect(is_finite, wide, zero);
  if (wide != matrix) {
    return {.high = wide, .finite_high = finite};
  }
  llvm::Value* bits = builder.CreateAdd(builder.CreateBitCast(finite, words),
                                        llvm::ConstantInt::get(words, kDroppedBits / 2 + 1));
  llvm::Value* rounded = builder.CreateBitCast(builder.CreateAnd(bits, ~kDroppedBits), floats);
  return {.high = builder.CreateSelect(is_finite, rounded, wide),
          .finite_high = rounded,
          .low = builder.CreateFSub(finite, rounded)};
}

// Runs an mma instruction on two rows of accumulators.
void mma(Builder& builder, id::ID instruction, Values operands, Values& sums) {
  const bool is_packed = sums[0]->getType()->getScalarType()->isHalfTy();
  for (llvm::Value* sum : sums) {
    operands.append(is_packed ? Values{sum}
                              : Values{element(builder, sum, 0), element(builder, sum, 1)});
  }
  llvm::Function* callee =
      id::getOrInsertDeclaration(builder.GetInsertBlock()->getModule(), instruction);
  for (const auto& [operand, parameter] : llvm::zip(operands, callee->args())) {
    operand = builder.CreateBitCast(operand, parameter.getType());
  }
  llvm::CallInst* result = builder.CreateCall(callee, operands);
  result->setConvergent();
  for (const unsigned row : {0U, 1U}) {
    sums[row] = is_packed ? builder.CreateExtractValue(result, row)
                          : pair_of(builder, builder.CreateExtractValue(result, 2 * row),
                                    builder.CreateExtractValue(result, 2 * row + 1));
  }
}

// Emits the fusions of one block, in order.
class Emitter {
 public:
  explicit Emitter(std::vector<RegisterTuple>& tuples) : tuples_(tuples) {}

  void emit(const Fusion& fusion) {
    llvm::IRBuilder<> builder(last_of(fusion));
    const llvm::CallInst* first = fusion[0][0];
    llvm::Type* type = left_of(first)->getType();
    const bool is_narrow = type == right_of(first)->getType() && type != float_pair(builder);
    const bool is_all_half =
        is_narrow && type == first->getType() && type->getScalarType()->isHalfTy();

    // A fusion of one chain leaves the lower half of the instruction idle.
    Values left;
    Values right;
    for (std::size_t step = 0; step < fusion[0].size(); ++step) {
      left.push_back(left_of(fusion[0][step]));
      left.push_back(fusion.size() == 2 ? left_of(fusion[1][step])
                                        : llvm::Constant::getNullValue(type));
      llvm::Value*& transposed = transposes_[right_of(fusion[0][step])];
      transposed =
          transposed != nullptr ? transposed : transpose(builder, right_of(fusion[0][step]));
      right.push_back(transposed);
    }
    tuples_.push_back(left);
    tuples_.push_back(right);
    llvm::Type* sum_type = is_all_half ? type : float_pair(builder);
    Values sums(2, llvm::Constant::getNullValue(sum_type));
    for (const auto& [sum, steps] : llvm::zip(sums, fusion)) {
      sum = builder.CreateFPExt(addend_of(steps.front()), sum_type);
    }

    if (is_narrow) {
      const id::ID instruction = narrow_instruction(type, sum_type, right.size());
      left.append(right);
      mma(builder, instruction, left, sums);
    } else {
      multiply_floats(builder, left, right, sums);
    }
    for (const auto& [sum, steps] : llvm::zip(sums, fusion)) {
      steps.back()->replaceAllUsesWith(builder.CreateFPTrunc(sum, first->getType()));
    }
  }

 private:
  static id::ID narrow_instruction(llvm::Type* operand, llvm::Type* sum, std::size_t steps) {
    if (operand->getScalarType()->isBFloatTy()) {
      return steps == 2 ? id::nvvm_mma_m16n8k16_row_col_bf16 : id::nvvm_mma_m16n8k8_row_col_bf16;
    }
    if (sum == operand) {
      return steps == 2 ? id::nvvm_mma_m16n8k16_row_col_f16_f16
                        : id::nvvm_mma_m16n8k8_row_col_f16_f16;
    }
    return steps == 2 ? id::nvvm_mma_m16n8k16_row_col_f32_f32
                      : id::nvvm_mma_m16n8k8_row_col_f32_f32;
  }

  Split split_once(Builder& builder, llvm::Value* matrix) {
    Split& known = splits_[matrix];
    return known = known.high != nullptr ? known : split(builder, matrix);
  }

  // Tensor cores round sums towards zero, which would add up along a row. So they form only this
  // fusion's share, small terms first, and an ordinary addition brings it to the accumulator.
  void multiply_floats(Builder& builder, const Values& left, const Values& right, Values& sums) {
    Values shares(2, llvm::Constant::getNullValue(float_pair(builder)));
    for (const auto& [left_part, right_part] :
         {std::pair{&Split::low, &Split::finite_high}, std::pair{&Split::finite_high, &Split::low},
          std::pair{&Split::high, &Split::high}}) {
      for (std::size_t step = 0; step < right.size(); ++step) {
        llvm::Value* upper = split_once(builder, left[2 * step]).*left_part;
        llvm::Value* lower = split_once(builder, left[2 * step + 1]).*left_part;
        llvm::Value* factor = split_once(builder, right[step]).*right_part;
        if (upper != nullptr && factor != nullptr) {
          // The instruction numbers the inner axis differently, but alike for both operands.
          mma(builder, id::nvvm_mma_m16n8k8_row_col_tf32,
              {element(builder, upper, 0), element(builder, lower, 0), element(builder, upper, 1),
               element(builder, lower, 1), element(builder, factor, 0),
               element(builder, factor, 1)},
              shares);
        }
      }
    }
    for (const auto& [sum, share] : llvm::zip(sums, shares)) {
      sum = builder.CreateFAdd(sum, share);
    }
  }

  std::vector<RegisterTuple>& tuples_;
  llvm::DenseMap<const llvm::Value*, llvm::Value*> transposes_;
  llvm::DenseMap<const llvm::Value*, Split> splits_;
};

llvm::Value* multiply_with_shuffles(Builder& builder, llvm::CallInst& product) {
  const auto from_lane = [&](llvm::Value* matrix, llvm::Value* lane) {
    if (matrix->getType() != float_pair(builder)) {
      return builder.CreateFPExt(shuffle(builder, matrix, lane), float_pair(builder));
    }
    return pair_of(builder, shuffle(builder, element(builder, matrix, 0), lane),
                   shuffle(builder, element(builder, matrix, 1), lane));
  };
  llvm::Value* row = builder.CreateAnd(own_lane(builder), 28);
  llvm::Value* column = builder.CreateAnd(own_lane(builder), 3);
  llvm::Value* sum = builder.CreateFPExt(addend_of(&product), float_pair(builder));
  for (int k = 0; k < 8; k += 2) {
    llvm::Value* left = from_lane(left_of(&product), builder.CreateOr(row, k / 2));
    for (const int next : {0, 1}) {
      llvm::Value* right = from_lane(right_of(&product), builder.CreateOr(column, 4 * (k + next)));
      sum = builder.CreateFMA(builder.CreateShuffleVector(left, {next, next}), right, sum);
    }
  }
  return builder.CreateFPTrunc(sum, product.getType());
}

}  // namespace

void lower_matrices(llvm::Function& function, const Target& target) {
  std::vector<RegisterTuple> tuples;
  for (llvm::BasicBlock& block : function) {
    Emitter emitter(tuples);
    for (const std::vector<Chain>& batch : find_batches(block, target)) {
      for (const Fusion& fusion : fuse(batch, target.has_ampere_features() ? 2 : 1)) {
        emitter.emit(fusion);
      }
    }
  }
  // Of the fused products, only those within a fusion still have a use, and that is another one's.
  lower_each(function, Intrinsic::MatrixMultiply, [&](Builder& builder, llvm::CallInst& product) {
    return suits_tensor_cores(&product, target) ? llvm::PoisonValue::get(product.getType())
                                                : multiply_with_shuffles(builder, product);
  });
  lower_matrix_transfers(function, target, std::move(tuples));
}

}  // namespace anymetal::backend::cuda
