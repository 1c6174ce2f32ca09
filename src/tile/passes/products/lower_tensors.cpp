#include "tile/passes/products/lower_tensors.h"

#include <algorithm>
#include <map>

#include "tile/ir/error.h"
#include "tile/ir/simplify.h"
#include "tile/passes/layout/runs.h"
#include "tile/passes/products/matrix_view.h"
#include "tile/passes/split_interior.h"

namespace anymetal::tile::ir {
namespace {

// A variable of one of Metal's classes.
BufferPtr object(std::string name, std::string type = "auto") {
  return std::make_shared<Buffer>(
      Buffer{.name = std::move(name), .origin = Origin::Compiler, .object_type = std::move(type)});
}

// The first argument is the object.
Expr method(std::string name, Exprs arguments, DataType type = DataType::Int32, int lanes = 1) {
  return make({.op = Op::Method,
               .type = type,
               .operands = std::move(arguments),
               .text = std::move(name),
               .lanes = lanes});
}

// Declares the view as a `tensor`, whose name Metal's functions need since they take references.
Expr declare_tensor(const MatrixView& view, Block& block) {
  const BufferPtr tensor = object(view.corner->buffer->name + "_part");
  const auto [lines, length] =
      view.transposed ? std::pair(view.columns, view.rows) : std::pair(view.rows, view.columns);
  block.push_back(declare(tensor, {call("matrix_at", view.corner.type(),
                                        {address_of(view.corner), lines, length, view.stride})}));
  return element(tensor);
}

IndexRange range_of(const Axis& axis) { return {axis.index, axis.extent}; }

// The elements of the cooperative tensors in a Parallel, in the order that a thread holds them.
class ElementLoop {
 public:
  ElementLoop(const Stmt& operation, Facts& facts)
      : operation_(operation),
        facts_(facts),
        first_(cooperative_element(operation).value()),
        fragment_(*first_->buffer),
        tensor_(element(fragment_.registers)),
        uses_{as_axis_offset(indices_of(first_)[kRows], operation).value(),
              as_axis_offset(indices_of(first_)[kColumns], operation).value()} {}

  Block run() {
    Block result = {over_elements(operation_, 1)};
    const auto pairs = in_runs(2);
    if (!pairs) {
      return result;
    }
    const Expr holds_pairs = call("holds_pairs", DataType::Bool, {tensor_});
    const auto fours = in_runs(4);
    const bool trades = fours && is_worth_trading(*fours);
    if (!trades && moves_packets(*pairs)) {
      return {branch(holds_pairs, up_to_edges(*pairs, 2), std::move(result))};
    }
    const Interior interior = interior_of(*pairs, facts_);
    if (!is_false(interior.condition) && moves_packets(interior.operation)) {
      result = {branch(interior.condition && holds_pairs, {over_elements(interior.operation, 2)},
                       std::move(result))};
    }
    if (!trades) {
      return result;
    }
    const Expr blocks = static_cast<int>(fragment_.shape[kColumns]->integer / kBlockSide);
    return {branch(call("holds_fours", DataType::Bool, {tensor_, blocks}), up_to_edges(*fours, 4),
                   std::move(result))};
  }

 private:
  static constexpr int kBlockSide = 16;

  std::optional<Stmt> in_runs(int run) const {
    const AxisOffset& columns = uses_[kColumns];
    if (columns.offset % run != 0 || operation_.axes[columns.axis].extent % run != 0) {
      return std::nullopt;
    }
    Stmt result = operation_;
    result.axes[columns.axis].layout = {.step = run, .run = run, .is_column = true};
    return result;
  }

  bool is_packet(const Expr& e, const TypicalRun& run) const {
    const auto packet = is_memory(e) ? as_packet(run.of(e), run, facts_) : std::nullopt;
    return packet && packet->lanes == run.length && (e->aligned || packet->misaligned.empty()) &&
           guard_of_whole(run.of(guard_of(e)), run, facts_);
  }

  bool moves_packets(const Stmt& operation) const {
    const TypicalRun run(operation, facts_);
    return std::ranges::any_of(
        accesses(operation), [&](const Access& access) { return is_packet(access.element, run); });
  }

  // Pairs of 16-bit elements fill half of a sector of a GPU's cache at a time, which is several
  // times slower than filling it whole. Traded elements can only be read.
  bool is_worth_trading(const Stmt& operation) const {
    const TypicalRun run(operation, facts_);
    bool stores = false;
    for (const Access& access : accesses(operation)) {
      const Expr& e = access.element;
      const bool is_written = access.mode != Access::Read;
      if (is_cooperative(e) && (is_written || e->buffer.get() != &fragment_)) {
        return false;
      }
      stores |= is_written && size_of(e.type()) == 2 && is_packet(e, run);
    }
    return stores && fragment_.shape[kColumns]->integer % kBlockSide == 0;
  }

  Block up_to_edges(const Stmt& operation, int run) const {
    const Interior interior = interior_of(operation, facts_);
    return {branch(interior.condition, {over_elements(interior.operation, run)},
                   {over_elements(operation, run)})};
  }

  Stmt over_elements(Stmt operation, int run) const {
    const Expr item = symbol(run == 1 ? "i" : run == 2 ? "pair" : "four");
    Block body;
    // Metal's first dimension is the innermost.
    Expr indices = method("get_multidimensional_index", {tensor_, item * run}, DataType::Int32, 2);
    BufferPtr registers;
    if (run == 4) {
      registers = object(fragment_.name + "_four");
      body.push_back(
          declare(registers, {call("trade_for_four", DataType::Float32, {tensor_, item * run})}));
      indices = make({.op = Op::Call,
                      .type = DataType::Int32,
                      .operands = {tensor_, item * run},
                      .text = "start_of_four",
                      .lanes = 2});
    }
    Exprs coordinates;
    for (const GemmAxis axis : {kRows, kColumns}) {
      coordinates.push_back(symbol(fragment_.name + (axis == kRows ? "_row" : "_column")));
      body.push_back(let(coordinates.back(), lane(indices, 1 - axis)));
      body.back().limit = static_cast<int>(fragment_.shape[axis]->integer);
      body.back().multiple = axis == kColumns ? run : 1;
    }
    const Expr position = symbol("e");
    transform_operands(operation, [&](const Expr& operand) {
      return transform(operand, [&](const Expr& e) {
        if (!is_cooperative(e)) {
          return e;
        }
        return with_guard(registers ? element(registers, {position})
                                    : element(e->buffer->registers, {item * run + position}),
                          guard_of(e));
      });
    });
    resolve_guards(operation.body);
    Expr inside = true;
    for (const GemmAxis axis : {kRows, kColumns}) {
      const Axis& own = operation.axes[uses_[axis].axis];
      const Expr first = coordinates[axis] - uses_[axis].offset;
      inside = inside && within(first, own.extent);
      substitute(operation, {{own.index, axis == kColumns ? first + position : first}});
    }
    body.push_back(branch(inside, {loop(Loop::Run, position, run, std::move(operation.body))}));
    if (run == 1) {
      body = {branch(method("is_valid_element", {tensor_, item}, DataType::Bool), std::move(body))};
    }
    return loop(Loop::Unrolled, item, method("get_capacity", {tensor_}) / run, std::move(body));
  }

  // `flatten` resolves only the guards of memory.
  static void resolve_guards(Block& block) {
    const auto is_register = [](const Expr& e) { return e->op == Op::Element && !is_memory(e); };
    const auto read = [&](const Expr& value) {
      return transform(value, [&](const Expr& e) {
        return is_register(e) ? where(guard_of(e), with_guard(e, true), constant(e.type(), 0)) : e;
      });
    };
    for (Stmt& stmt : block) {
      if (stmt.kind == Kind::Assign && is_register(stmt.operands[0])) {
        stmt = branch(read(guard_of(stmt.operands[0])),
                      {assign(with_guard(stmt.operands[0], true), read(stmt.operands[1]))});
        continue;
      }
      std::ranges::transform(stmt.operands, stmt.operands.begin(), read);
      resolve_guards(stmt.body);
      resolve_guards(stmt.otherwise);
    }
  }

  const Stmt& operation_;
  Facts& facts_;
  Expr first_;
  const Buffer& fragment_;
  Expr tensor_;
  AxisOffset uses_[2];  // For the fragment's rows, then for its columns.
};

class Lowering {
 public:
  explicit Lowering(Facts& facts) : facts_(facts) {}

  Block multiply(const Stmt& matmul) {
    const IndexRange depth{matmul.symbol, matmul.operands[kMatmulDepth]};
    MatrixView a = operand(matmul, 1, range_of(matmul.axes[kRows]), depth);
    MatrixView b = operand(matmul, 2, depth, range_of(matmul.axes[kColumns]));
    a.columns = b.rows = simplify(min(a.columns, b.rows), facts_);
    const Product& product = product_of(matmul, a, b);
    Block body;
    const Expr left = declare_tensor(a, body);
    const Expr right = declare_tensor(b, body);
    const Expr c = element(matmul.operands[0]->buffer->registers);
    body.push_back(evaluate(method("run", {element(product.operation), left, right, c})));
    return {branch(a.exists && b.exists && 0 < a.rows && 0 < b.columns && 0 < a.columns,
                   std::move(body))};
  }

  Block declaration(const Buffer& fragment) const {
    const Product& product = products_.at(&fragment);
    const std::string maker = fmt::format(
        "get_destination_cooperative_tensor<device_matrix<{0}>, device_matrix<{0}>, float>",
        msl_name_of(product.type));
    return {declare(product.operation),
            declare(fragment.registers, {method(maker, {element(product.operation)})})};
  }

  Block parallel(const Stmt& stmt, const Expr& first) const {
    for (const Access& access : accesses(stmt)) {
      const Buffer* other = access.element->buffer.get();
      if (other->cooperative && !products_.at(other).is_like(products_.at(first->buffer.get()))) {
        fail_at(stmt.where,
                "cooperative tensors '{}' and '{}' share no layout, since their gemms differ in "
                "shape, type or transposition: copy one to a threadgroup tile",
                first->buffer->name, other->name);
      }
    }
    return ElementLoop(stmt, facts_).run();
  }

 private:
  // All that the layout of a cooperative tensor depends on.
  struct Product {
    BufferPtr operation;
    DataType type;
    Where where;

    bool is_like(const Product& other) const {
      return type == other.type && operation->object_type == other.operation->object_type;
    }
  };

  MatrixView operand(const Stmt& matmul, std::size_t position, const IndexRange& rows,
                     const IndexRange& columns) const {
    MatrixView view = as_matrix(matmul.operands[position], rows, columns, facts_);
    if (!view.obstacle.empty()) {
      fail_at(matmul.where,
              "this view of '{}' cannot be a Metal 4 tensor: {}; Target::Metal3 takes any view",
              source_of(matmul.operands[position]), view.obstacle);
    }
    return view;
  }

  const Product& product_of(const Stmt& matmul, const MatrixView& a, const MatrixView& b) {
    Buffer& fragment = *matmul.operands[0]->buffer;
    const std::string type = fmt::format("matmul_of<{}, {}, {}, {}, {}>", matmul.axes[kRows].extent,
                                         matmul.axes[kColumns].extent, a.transposed, b.transposed,
                                         matmul.threads.count / kSimdWidth);
    const Product product{object(fragment.name + "_matmul", type), a.corner.type(), matmul.where};
    const auto [known, is_new] = products_.try_emplace(&fragment, product);
    if (is_new) {
      fragment.registers = object(fragment.name);
      fragment.registers->origin = fragment.origin;
    } else if (!known->second.is_like(product)) {
      fail_at(matmul.where,
              "cooperative tensor '{}' is laid out for the gemm at line {}, whose operands differ "
              "from these in type or transposition",
              fragment.name, known->second.where.line());
    }
    return known->second;
  }

  Facts& facts_;
  std::map<const Buffer*, Product> products_;
};

}  // namespace

void lower_tensors(Kernel& kernel) {
  // The products come first, since they decide the types of their destinations.
  Lowering lowering(kernel.facts);
  rewrite(kernel.body, kernel.facts, [&](const Stmt& stmt) -> std::optional<Block> {
    return stmt.kind == Kind::Matmul ? std::optional(lowering.multiply(stmt)) : std::nullopt;
  });
  rewrite(kernel.body, kernel.facts, [&](const Stmt& stmt) -> std::optional<Block> {
    if (stmt.kind == Kind::Declare && stmt.buffer->cooperative) {
      return lowering.declaration(*stmt.buffer);
    }
    const auto element = cooperative_element(stmt);
    return element ? std::optional(lowering.parallel(stmt, *element)) : std::nullopt;
  });
}

}  // namespace anymetal::tile::ir
