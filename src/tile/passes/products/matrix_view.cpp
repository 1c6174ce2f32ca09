#include "tile/passes/products/matrix_view.h"

#include "tile/ir/simplify.h"

namespace anymetal::tile::ir {

std::optional<Expr> stride_along(const Expr& element, const Expr& index, Facts& facts) {
  const Exprs indices = indices_of(element);
  Expr stride = 0;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    for (const Term& term : Sum::of(indices[i]).terms) {
      if (same(term.atom, index)) {
        stride = stride + element->buffer->strides[i] * static_cast<int>(term.factor);
      } else if (mentions(term.atom, index)) {
        return std::nullopt;
      }
    }
  }
  return simplify(stride, facts);
}

MatrixView as_matrix(const Expr& element, const IndexRange& rows, const IndexRange& columns,
                     Facts& facts) {
  if (element->op != Op::Element || element->buffer->space != Space::Device) {
    return {"its elements are computed"};
  }
  if (element->buffer->wide) {
    return {"it needs 64-bit offsets"};
  }
  const auto down = stride_along(element, rows.index, facts);
  const auto across = stride_along(element, columns.index, facts);
  if (!down || !across || (as_integer(*down) != 1 && as_integer(*across) != 1)) {
    return {"neither its rows nor its columns are contiguous and evenly spaced"};
  }
  MatrixView view{.rows = rows.limit, .columns = columns.limit, .exists = true};
  view.transposed = as_integer(*across) != 1;
  view.stride = view.transposed ? *across : *down;
  if (is_false(view.stride) || !facts.is_nonnegative(view.stride)) {
    return {"its stride is zero or may be negative"};
  }
  const auto varies = [&](const Expr& e) {
    return mentions(e, rows.index) || mentions(e, columns.index);
  };
  for (const Expr& part : conjuncts(guard_of(element))) {
    if (!varies(part)) {
      view.exists = view.exists && part;
      continue;
    }
    const bool of_rows = mentions(part, rows.index);
    const Expr origin = simplify(part->operands[0] - (of_rows ? rows : columns).index, facts);
    if (part->op != Op::Within || varies(origin) || varies(part->operands[1])) {
      return {"its edges are not those of a box"};
    }
    if (!facts.is_nonnegative(origin)) {
      return {"its origin may be negative, which max(origin, 0) would rule out"};
    }
    Expr& extent = of_rows ? view.rows : view.columns;
    extent = simplify(min(extent, part->operands[1] - origin), facts);
  }
  view.corner =
      simplify(substitute(with_guard(element, true), {{rows.index, 0}, {columns.index, 0}}), facts);
  return view;
}

}  // namespace anymetal::tile::ir
