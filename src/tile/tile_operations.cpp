// The builder's tile operations.

#include <algorithm>

#include "tile/error.h"
#include "tile/recorder.h"

namespace anymetal::tile {
namespace {

using ir::fail_at;
using ir::Kind;
using ir::Op;

Shape indices_of(const ir::Stmt& operation) {
  Shape indices;
  for (const ir::Axis& axis : operation.axes) {
    indices.push_back(axis.index);
  }
  return indices;
}

// The tensor that a value comes from, for comments and messages.
std::string source_of(const Value& value) {
  if (value->op == Op::Element) {
    return value->buffer->name;
  }
  // The first operand of a Select is a guard, which may read other tensors.
  for (std::size_t i = value->op == Op::Select ? 1 : 0; i < value->operands.size(); ++i) {
    if (ir::any_of(value->operands[i], [](const Value& e) { return e->op == Op::Element; })) {
      return source_of(value->operands[i]);
    }
  }
  return "values";
}

// Passes judge an element by how its indices move with the loop, which a name would hide.
void expand_named_indices(ir::Stmt& parallel) {
  ir::Substitution names;
  for (ir::Stmt& stmt : parallel.body) {
    transform_operands(stmt, [&](const Value& operand) {
      return ir::transform(operand, [&](const Value& e) {
        return e->op == Op::Element ? ir::substitute(e, names) : e;
      });
    });
    if (stmt.kind == Kind::Let && stmt.symbol.type() == DataType::Int32 &&
        ir::is_stable(stmt.operands[0])) {
      names.emplace_back(stmt.symbol, ir::substitute(stmt.operands[0], names));
    }
  }
}

void check_gemm_operands(const ir::Stmt& gemm, const Where& where) {
  const Value& c = gemm.operands[0];
  const DataType type = gemm.operands[1].type();
  if (!ir::is_fragment(c) || c.type() != DataType::Float32) {
    fail_at(where, "gemm() accumulates in a float fragment, which '{}' is not", source_of(c));
  }
  for (const Value& operand : {gemm.operands[1], gemm.operands[2]}) {
    if (operand->op != Op::Element || operand->buffer == c->buffer ||
        !(ir::is_fragment(operand) || operand->buffer->space == ir::Space::Threadgroup)) {
      fail_at(where,
              "gemm() cannot multiply '{}' as it is: copy it to a threadgroup tile or a fragment "
              "of its own",
              source_of(operand));
    }
    if (operand.type() != type || !is_floating_point(type)) {
      fail_at(where,
              "gemm() multiplies two tiles of half, bfloat or float alike, not {} by {}: convert "
              "with copy()",
              msl_name_of(type), msl_name_of(gemm.operands[2].type()));
    }
  }
}

}  // namespace

void Builder::parallel(const Shape& shape, const OfIndices<void>& body, Where where) {
  Recorder& r = recorder(where);
  ir::Stmt stmt = r.operation(Kind::Parallel, "parallel()", shape, where);
  if (body.rank() != shape.size()) {
    fail_at(where, "the loop has {} axes, but its lambda takes {} indices", shape.size(),
            body.rank());
  }
  stmt.body = r.record(stmt, [&] { body(indices_of(stmt)); });
  expand_named_indices(stmt);
  std::vector<std::string> targets;
  for (const ir::Access& access : accesses(stmt)) {
    const ir::Buffer& buffer = *access.element->buffer;
    if (access.mode != ir::Access::Read && buffer.space != ir::Space::Thread &&
        std::ranges::count(targets, buffer.name) == 0) {
      targets.push_back(buffer.name);
    }
  }
  stmt.comment = fmt::format("Compute {}.", fmt::join(targets, ", "));
  r.add(std::move(stmt), where);
}

void Builder::copy(const Tensor& from, const Tensor& to, Where where) {
  Recorder& r = recorder(where);
  ir::Stmt stmt = r.operation(Kind::Parallel, "copy()", to.shape(), where);
  const std::vector<int> source = r.extents("copy()", from.shape(), where);
  const std::vector<int> target = r.extents("copy()", to.shape(), where);
  if (source != target) {
    fail_at(where, "copy() needs equal shapes, not {} and {}", fmt::join(source, "x"),
            fmt::join(target, "x"));
  }
  const Value value = from.at(indices_of(stmt));
  const Value place = to.at(indices_of(stmt));
  stmt.body = r.record(stmt, [&] { assign(place, value, where); });
  stmt.comment = fmt::format("Copy {} to {}.", source_of(value), source_of(place));
  r.add(std::move(stmt), where);
}

void Builder::fill(const Tensor& tile, const Value& value, Where where) {
  Recorder& r = recorder(where);
  ir::Stmt stmt = r.operation(Kind::Parallel, "fill()", tile.shape(), where);
  const Value place = tile.at(indices_of(stmt));
  stmt.body = r.record(stmt, [&] { assign(place, value, where); });
  stmt.comment = fmt::format("Fill {}.", source_of(place));
  r.add(std::move(stmt), where);
}

void Builder::gemm(const Tensor& a, const Tensor& b, const Tensor& c, Where where) {
  Recorder& r = recorder(where);
  ir::Stmt stmt = r.operation(Kind::Gemm, "gemm()", c.shape(), where);
  const std::vector<int> x = r.extents("gemm()", a.shape(), where);
  const std::vector<int> y = r.extents("gemm()", b.shape(), where);
  const std::vector<int> z = r.extents("gemm()", c.shape(), where);
  if (x.size() != 2 || y.size() != 2 || x[1] != y[0] || z != std::vector{x[0], y[1]}) {
    fail_at(where, "gemm() cannot multiply {} by {} into {}", fmt::join(x, "x"), fmt::join(y, "x"),
            fmt::join(z, "x"));
  }
  if ((x[0] | x[1] | y[1]) % ir::kMatrixSize != 0) {
    fail_at(where,
            "gemm() needs extents that are multiples of {}, not {} by {}: use larger tiles, which "
            "copy() fills with zeros past the edge",
            ir::kMatrixSize, fmt::join(x, "x"), fmt::join(y, "x"));
  }
  stmt.axes.push_back({.index = ir::symbol("depth"), .extent = x[1]});
  stmt.axes.push_back({.index = ir::symbol("depth"), .extent = x[1]});
  const Shape i = indices_of(stmt);
  stmt.operands = {c(i[ir::kRows], i[ir::kColumns]), a(i[ir::kRows], i[ir::kLeftDepth]),
                   b(i[ir::kRightDepth], i[ir::kColumns])};
  check_gemm_operands(stmt, where);
  stmt.comment = fmt::format("{} += {} * {}", source_of(stmt.operands[0]),
                             source_of(stmt.operands[1]), source_of(stmt.operands[2]));
  r.add(std::move(stmt), where);
}

Tensor Builder::reduce(std::string_view name, Reduction reduction, const Tensor& tile, int axis,
                       Where where) {
  Recorder& r = recorder(where);
  ir::Stmt stmt = r.operation(Kind::Reduce, "reduce()", tile.shape(), where);
  const DataType type = ir::promoted(tile.type());
  if (stmt.axes.size() != 2 || (axis != 0 && axis != 1) || size_of(type) > 4) {
    fail_at(
        where,
        "reduce() takes axis 0 or 1 of two axes of at most 32-bit numbers, not axis {} of {} of {}",
        axis, stmt.axes.size(), msl_name_of(type));
  }
  const ir::Axis& kept = stmt.axes[1 - axis];
  Tensor result = fragment(name, type, {kept.extent}, where);
  stmt.reduction = reduction;
  stmt.operands = {ir::with_guard(result(kept.index), true), cast(type, tile.at(indices_of(stmt)))};
  stmt.comment = fmt::format("Reduce the {} of {} to {}.", axis == 1 ? "rows" : "columns",
                             source_of(stmt.operands[1]), source_of(stmt.operands[0]));
  r.add(std::move(stmt), where);
  return result;
}

}  // namespace anymetal::tile
