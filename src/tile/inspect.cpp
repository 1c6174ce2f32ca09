#include "anymetal/tile/inspect.h"

#include "tile/ir/simplify.h"

namespace anymetal::tile {

Makeup makeup_of(const Value& value) {
  Makeup makeup{.operations = value->size};
  ir::visit(value, [&](const Value& e) {
    if (e->op == ir::Op::Symbol) {
      makeup.names.push_back(e->integer);
    }
    makeup.reads = makeup.reads || e->op == ir::Op::Element;
  });
  if (value->op == ir::Op::Element && value->buffer->space == ir::Space::Device) {
    makeup.tensor = value->buffer->name;
  }
  return makeup;
}

std::optional<std::int64_t> constant_of(const Value& value) {
  ir::Facts none;
  return ir::as_integer(simplify(value, none));
}

}  // namespace anymetal::tile
