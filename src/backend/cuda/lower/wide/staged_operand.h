#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backend/cuda/lower/wide/wgmma.h"
#include "ir/product_offer.h"

namespace anymetal::backend::cuda {

/// How one operand of a wide product passes through shared memory, `kDepth` values of k at a time.
///
/// A stage is made of wgmma.h's lines, which run the way the operand does in memory. If that is
/// along k, there is a line for each row of the left operand or column of the right one, which we
/// call its span. Otherwise there is a panel for each 64 of the span, with a line for each k.
class StagedOperand {
 public:
  static constexpr unsigned kDepth = 64;
  static constexpr unsigned kLineBytes = wgmma::kLineBytes;
  static constexpr unsigned kAlignment = wgmma::kGroupBytes;  ///< Of a stage.

  static StagedOperand left_of(const ir::ProductOffer& offer);
  static StagedOperand right_of(const ir::ProductOffer& offer);

  unsigned bytes() const { return span_ * kLineBytes; }
  bool runs_along_k() const { return runs_along_k_; }

  /// Whether the threads can share the chunks of a stage evenly, and its panels are whole.
  bool divides_evenly() const;

  /// Emits this thread's share of the copy of a step into a stage. It is asynchronous if the
  /// operand is made of aligned chunks. A step past the end copies zeros.
  void copy(llvm::IRBuilderBase& builder, llvm::Value* step, llvm::Value* stage) const;

  /// Emits this thread's share of zeroing the cells of a staged step that lie outside the operand.
  void clear_outside(llvm::IRBuilderBase& builder, llvm::Value* step, llvm::Value* stage) const;

  /// The descriptor of 16 values of k from `k` on, and of the span from `first`, a multiple of 64.
  /// The left operand's rows are staged so that each SIMD group's block `i` is in the `i`-th run of
  /// 16 rows for each group.
  llvm::Value* descriptor(llvm::IRBuilderBase& builder, llvm::Value* stage, llvm::Value* first,
                          unsigned k) const;

 private:
  friend class MappedOperand;

  struct Axis {
    llvm::Value* extent;
    llvm::Value* stride;
  };
  struct Chunk {
    llvm::Value* along_span;
    llvm::Value* along_k;  ///< Within the step.
    llvm::Value* offset;   ///< In the stage.
  };

  StagedOperand(const ir::ProductOffer& offer, llvm::Value* data, Axis span, Axis k);

  /// The axes that the lines run along and across.
  const Axis& inner() const { return runs_along_k_ ? k_axis_ : span_axis_; }
  const Axis& outer() const { return runs_along_k_ ? span_axis_ : k_axis_; }

  unsigned chunks_for_each_thread() const;
  Chunk chunk(llvm::IRBuilderBase& builder, llvm::Value* index) const;
  llvm::Value* cells_inside(llvm::IRBuilderBase& builder, const Chunk& one,
                            llvm::Value* first_k) const;
  llvm::Value* has_aligned_chunks(llvm::IRBuilderBase& builder) const;
  void start_copies(llvm::IRBuilderBase& builder, llvm::Value* first_k, llvm::Value* stage) const;
  void gather(llvm::IRBuilderBase& builder, llvm::Value* first_k, llvm::Value* stage) const;

  llvm::Value* data_;
  Axis span_axis_;
  Axis k_axis_;
  unsigned simdgroups_;
  unsigned span_ = 0;
  unsigned blocks_of_simdgroup_ = 1;  ///< Along the span, where SIMD groups divide it.
  bool runs_along_k_ = true;
};

}  // namespace anymetal::backend::cuda
