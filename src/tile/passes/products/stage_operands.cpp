#include "tile/passes/products/stage_operands.h"

#include <fmt/format.h>

namespace anymetal::tile::ir {
namespace {

class StagedLoop {
 public:
  StagedLoop(Kernel& kernel, const Stmt& matmul) : kernel_(kernel), matmul_(matmul) {}

  Stmt run() {
    Stmt gemm{.kind = Kind::Gemm, .where = matmul_.where, .threads = matmul_.threads};
    gemm.axes = matmul_.axes;
    gemm.axes.push_back({.index = symbol("depth"), .extent = matmul_.staging.depth});
    gemm.axes.push_back({.index = symbol("depth"), .extent = matmul_.staging.depth});
    const Expr a = stage(matmul_.operands[1], kRows, gemm.axes[kLeftDepth].index);
    const Expr b = stage(matmul_.operands[2], kColumns, gemm.axes[kRightDepth].index);
    gemm.operands = {matmul_.operands[0], a, b};
    gemm.comment =
        fmt::format("{} += {} * {}", source_of(gemm.operands[0]), source_of(a), source_of(b));
    body_.push_back(std::move(gemm));
    Stmt steps =
        loop(matmul_.staging.stages == 1 ? Loop::Serial : Loop::Pipelined, step_,
             ceil_div(matmul_.operands[kMatmulDepth], matmul_.staging.depth), std::move(body_));
    steps.where = matmul_.where;
    return steps;
  }

 private:
  // Copies this step's piece of the operand to a new tile, and gives that tile's element.
  Expr stage(const Expr& operand, GemmAxis kept, const Expr& depth_index) {
    const Axis& outer = matmul_.axes[kept];
    const Axis across{.index = symbol("index"), .extent = outer.extent};
    const Axis along{.index = symbol("index"), .extent = matmul_.staging.depth};
    // The tile lies as the operand does, so that the copy moves whole packets.
    const bool is_depth_last =
        kept == kRows ? !runs_along(operand, outer.index) : runs_along(operand, matmul_.symbol);
    const auto lying = [&](const auto& outer_part, const auto& depth_part) {
      return is_depth_last ? std::vector{outer_part, depth_part}
                           : std::vector{depth_part, outer_part};
    };
    const BufferPtr tile =
        add_tile(kernel_, {.name = source_of(operand) + "_tile",
                           .origin = Origin::Compiler,
                           .where = matmul_.where,
                           .type = operand.type(),
                           .shape = lying(Expr(across.extent), Expr(along.extent))});
    const Expr piece = substitute(operand, {{outer.index, across.index},
                                            {matmul_.symbol, step_ * along.extent + along.index}});
    body_.push_back({.kind = Kind::Parallel,
                     .where = matmul_.where,
                     .comment = fmt::format("Copy {} to {}.", source_of(operand), tile->name),
                     .body = {assign(element(tile, lying(across.index, along.index)), piece)},
                     .threads = matmul_.threads,
                     .axes = lying(across, along)});
    return element(tile, lying(outer.index, depth_index));
  }

  // Whether the operand's neighbours along this index are neighbours in memory.
  static bool runs_along(const Expr& operand, const Expr& index) {
    const Expr source = source_element(operand).value();
    const Exprs indices = indices_of(source);
    for (std::size_t i = 0; i < indices.size(); ++i) {
      if (as_integer(source->buffer->strides[i]) == 1 && mentions(indices[i], index)) {
        return true;
      }
    }
    return false;
  }

  Kernel& kernel_;
  const Stmt& matmul_;
  Expr step_ = symbol("step");
  Block body_;
};

}  // namespace

void stage_operands(Kernel& kernel) {
  rewrite(kernel.body, kernel.facts, [&](const Stmt& stmt) -> std::optional<Block> {
    return stmt.kind == Kind::Matmul ? std::optional(Block{StagedLoop(kernel, stmt).run()})
                                     : std::nullopt;
  });
}

}  // namespace anymetal::tile::ir
