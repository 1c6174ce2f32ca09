#include "tile/passes/products/lower_matrices.h"

#include <algorithm>

#include "tile/ir/error.h"
#include "tile/passes/layout/slots.h"
#include "tile/passes/products/matrix_view.h"

namespace anymetal::tile::ir {
namespace {

bool is_in_matrices(const Expr& e) {
  return is_fragment(e) && e->buffer->registers->matrices && is_true(guard_of(e));
}

class Lowering {
 public:
  Lowering(Kernel& kernel, const Stmt& operation)
      : kernel_(kernel), operation_(operation), slots_(operation) {}

  Block gemm() {
    for (const Expr& operand : operation_.operands) {
      if (!is_true(guard_of(operand))) {
        fail_at(operation_.where,
                "this gemm may reach outside '{}': its operands must lie inside their tiles",
                operand->buffer->name);
      }
    }
    Block step;
    const Expr a = operand(operation_.operands[1], kRows, kLeftDepth, kRows, step);
    const Expr b = operand(operation_.operands[2], kRightDepth, kColumns, kColumns, step);
    const Expr c = slots_.item(operation_.operands[0]);
    const Stmt product = evaluate(call("simdgroup_multiply_accumulate", c.type(), {c, a, b, c}));
    step.push_back(slots_.loop_over(kRows, {slots_.loop_over(kColumns, {product})}));
    return {slots_.loop_over(kLeftDepth, std::move(step))};
  }

  std::optional<Block> whole_matrix_move() {
    const Stmt* assignment = operation_.sole_assignment();
    const auto is_ragged = [](const Axis& axis) {
      return axis.shift != 0 || axis.extent % axis.layout.step != 0;
    };
    if (assignment == nullptr || operation_.axes.size() != 2 ||
        std::ranges::any_of(operation_.axes, is_ragged)) {
      return std::nullopt;
    }
    const Expr& target = assignment->operands[0];
    const Expr& value = assignment->operands[1];
    const std::size_t rows = operation_.axes[0].layout.is_column ? 1 : 0;
    std::optional<Stmt> move;
    Expr condition = true;
    if (is_in_matrices(target) && !varies_in(value, operation_)) {
      const auto function =
          fmt::format("make_filled_simdgroup_matrix<{}, 8, 8>", msl_name_of(value.type()));
      move = assign(slots_.item(target), call(function, value.type(), {value}));
    } else if (is_in_matrices(target) && is_memory(value) && value->buffer->writable) {
      // MLX may put an input in the constant address space, which simdgroup_load does not take.
      move = transfer("simdgroup_load", slots_.item(target), value, rows, 1 - rows);
    } else if (is_in_matrices(value) && is_memory(target)) {
      move = transfer("simdgroup_store", slots_.item(value), target, rows, 1 - rows);
      condition = kernel_.is_primary(operation_);
    }
    if (!move) {
      return std::nullopt;
    }
    return Block{branch(condition, {slots_.loop_over(0, {slots_.loop_over(1, {*move})})})};
  }

 private:
  std::optional<Stmt> transfer(const char* function, const Expr& matrix, const Expr& element,
                               std::size_t rows, std::size_t columns) {
    const auto down = stride_along(element, operation_.axes[rows].index, kernel_.facts);
    const auto across = stride_along(element, operation_.axes[columns].index, kernel_.facts);
    if (!is_true(guard_of(element)) || !down || !across) {
      return std::nullopt;
    }
    const bool transposes = as_integer(*across) != 1;
    const Expr stride = transposes ? *across : *down;
    if ((transposes && as_integer(*down) != 1) || stride.type() != DataType::Int32 ||
        !kernel_.facts.is_nonnegative(stride)) {
      return std::nullopt;
    }
    Substitution corner;
    for (const std::size_t i : {rows, columns}) {
      const Axis& axis = operation_.axes[i];
      corner.emplace_back(axis.index, kernel_.first_coordinate(operation_, axis, false) +
                                          slots_.indices[i] * axis.layout.step);
    }
    Exprs arguments = {matrix, address_of(substitute(element, corner)), stride};
    if (transposes) {
      arguments.insert(arguments.end(), {call("ulong2", DataType::UInt64, {0}), true});
    }
    return evaluate(call(function, matrix.type(), std::move(arguments)));
  }

  // The matrix that an operand contributes. Those of a tile are loaded once for each step in depth.
  Expr operand(const Expr& source, GemmAxis rows, GemmAxis columns, GemmAxis outer, Block& step) {
    if (is_fragment(source)) {
      return slots_.item(source);
    }
    const auto part = std::make_shared<Buffer>(Buffer{.name = source->buffer->name + "_part",
                                                      .origin = Origin::Compiler,
                                                      .type = source.type(),
                                                      .shape = {operation_.axes[outer].slots()},
                                                      .matrices = true});
    const Expr matrix = element(part, {slots_.indices[outer]});
    const auto load = transfer("simdgroup_load", matrix, source, rows, columns);
    if (!load) {
      fail_at(operation_.where,
              "gemm cannot load this view of '{}': its rows or its columns must be contiguous and "
              "evenly spaced; copy it to another tile first",
              source->buffer->name);
    }
    step.push_back(declare(part));
    step.push_back(slots_.loop_over(outer, {*load}));
    return matrix;
  }

  Kernel& kernel_;
  const Stmt& operation_;
  Slots slots_;
};

}  // namespace

void lower_matrices(Kernel& kernel) {
  rewrite(kernel.body, kernel.facts, [&](const Stmt& stmt) -> std::optional<Block> {
    if (!stmt.on_matrices) {
      return std::nullopt;
    }
    Lowering lowering(kernel, stmt);
    return stmt.kind == Kind::Gemm ? lowering.gemm() : lowering.whole_matrix_move();
  });
}

}  // namespace anymetal::tile::ir
