#include "tile/passes/layout/slots.h"

namespace anymetal::tile::ir {

Slots::Slots(const Stmt& operation) : operation(operation) {
  for (std::size_t axis = 0; axis < operation.axes.size(); ++axis) {
    if (axis == kRightDepth) {
      indices.push_back(indices.back());
    } else {
      indices.push_back(symbol(axis == kLeftDepth ? "k" : (axis == 0 ? "i" : "j")));
    }
  }
}

Expr Slots::item(const Expr& element) const {
  const Buffer& fragment = *element->buffer;
  const bool holds_runs = fragment.registers->matrices || fragment.shared_by != 0;
  Exprs place;
  for (const Expr& index : indices_of(element)) {
    const AxisOffset use = as_axis_offset(index, operation).value();
    const Axis& axis = operation.axes[use.axis];
    const Expr slot = indices[use.axis] + (use.offset - axis.shift) / axis.layout.step;
    const bool spans_run = axis.layout.is_column && !holds_runs;
    place.push_back(spans_run ? slot * axis.layout.run + position : slot);
  }
  return ir::element(fragment.registers, place);
}

Expr Slots::scalar(const Expr& element) const {
  const Buffer& fragment = *element->buffer;
  if (fragment.registers->matrices) {
    return lane(item(element), position);
  }
  return fragment.registers->lanes > 1 ? lane(item(element), position / fragment.shared_by)
                                       : item(element);
}

Stmt Slots::loop_over(std::size_t axis, Block body, Loop kind) const {
  return loop(kind, indices[axis], operation.axes[axis].slots(), std::move(body));
}

}  // namespace anymetal::tile::ir
