#pragma once

#include <string_view>

#include "tile/ir/stmt.h"

namespace anymetal::tile::ir {

/// How far an element's address moves with an index, if it moves evenly.
std::optional<Expr> stride_along(const Expr& element, const Expr& index, Facts& facts);

/// An index that runs from 0 below `limit`.
struct IndexRange {
  Expr index;
  Expr limit;
};

/// A view as Metal's `tensor` describes it. The view's guards have become its extents.
struct MatrixView {
  std::string_view obstacle;  ///< If not empty, why the view is no such matrix.
  Expr corner;                ///< The first element.
  Expr rows;
  Expr columns;
  Expr stride;
  bool transposed = false;  ///< Its columns are contiguous, not its rows.
  Expr exists;              ///< The guards that hold for all elements or none.
};

MatrixView as_matrix(const Expr& element, const IndexRange& rows, const IndexRange& columns,
                     Facts& facts);

}  // namespace anymetal::tile::ir
