#include "tile/passes/layout/distribute.h"

#include <algorithm>

#include "tile/ir/error.h"
#include "tile/ir/simplify.h"
#include "tile/passes/layout/runs.h"
#include "tile/passes/layout/slots.h"

namespace anymetal::tile::ir {
namespace {

// Longer loops are unrolled only if they index registers.
constexpr int kMostUnrolledSlots = 16;

class Distribution {
 public:
  Distribution(Kernel& kernel, const Stmt& operation)
      : kernel_(kernel), operation_(operation), slots_(operation), uses_(accesses(operation)) {}

  Block run() {
    // Replicas all keep their own copies of fragments current, but only one writes to memory.
    const bool writes_memory =
        std::ranges::any_of(uses_, is_write_to_memory) || contains(operation_, Kind::Evaluate);
    const Expr primary = writes_memory ? kernel_.is_primary(operation_) : Expr(true);
    const bool writes_fragment = std::ranges::any_of(uses_, [](const Access& access) {
      return access.mode == Access::Write && is_fragment(access.element);
    });
    if (writes_fragment && !is_true(primary)) {
      refuse_racing_replicas();
      store_guard_ = primary;
    }

    Stmt inner = operation_;
    inner.body = to_registers(std::move(inner.body));
    Substitution coordinates;
    Expr inside = true;
    Run run{slots_.position};
    std::vector<std::size_t> nesting;
    for (std::size_t i = 0; i < operation_.axes.size(); ++i) {
      const Axis& axis = operation_.axes[i];
      Expr coordinate = kernel_.first_coordinate(operation_, axis) +
                        slots_.indices[i] * axis.layout.step - axis.shift;
      if (axis.layout.is_column) {
        coordinate = coordinate + run.position;
        run.length = axis.layout.run;
      }
      nesting.insert(axis.layout.is_column ? nesting.begin() : nesting.end(), i);
      kernel_.facts.bound(slots_.indices[i], axis.slots());
      coordinates.emplace_back(axis.index, coordinate);
      inside = inside && within(coordinate, axis.extent);
    }
    substitute(inner, coordinates);

    kernel_.facts.bound(run.position, run.length);
    inside = simplify(inside, kernel_.facts);
    const auto whole = guard_of_whole(inside, run, kernel_.facts);
    Block body = whole ? std::move(inner.body) : Block{branch(inside, std::move(inner.body))};
    body = {branch(whole.value_or(true), {loop(Loop::Run, run.position, run.length, body)})};
    for (const std::size_t axis : nesting) {
      body = {slots_.loop_over(axis, std::move(body), kind_of_loop())};
    }
    return {branch(writes_fragment ? true : primary, std::move(body))};
  }

 private:
  static bool is_write_to_memory(const Access& access) {
    return access.mode != Access::Read && is_memory(access.element);
  }

  Loop kind_of_loop() const {
    std::int64_t slots = 1;
    for (const Axis& axis : operation_.axes) {
      slots *= axis.slots();
    }
    const bool indexes_registers =
        std::ranges::any_of(uses_, [](const Access& use) { return is_fragment(use.element); });
    return indexes_registers || slots <= kMostUnrolledSlots ? Loop::Unrolled : Loop::Serial;
  }

  void refuse_racing_replicas() const {
    for (const Access& write : uses_) {
      const auto observes = [&](const Access& other) {
        return other.mode != Access::Write && other.element->buffer == write.element->buffer;
      };
      if (is_write_to_memory(write) && std::ranges::any_of(uses_, observes)) {
        fail_at(operation_.where,
                "this loop assigns to a fragment that several threads hold, so it cannot also both "
                "read and write '{}': split it in two",
                write.element->buffer->name);
      }
    }
  }

  Expr read_registers(const Expr& value) const {
    return transform(value, [&](const Expr& e) {
      return is_fragment(e) ? where(guard_of(e), slots_.scalar(e), constant(e.type(), 0)) : e;
    });
  }

  Block to_registers(Block block) const {
    for (Stmt& stmt : block) {
      const Expr target = stmt.kind == Kind::Assign ? stmt.operands[0] : Expr();
      for (Expr& operand : stmt.operands) {
        operand = read_registers(operand);
      }
      if (is_fragment(target)) {
        Stmt store = assign(slots_.scalar(target), stmt.operands[1]);
        store.where = stmt.where;
        stmt = branch(read_registers(guard_of(target)), {std::move(store)});
      } else if (is_memory(target)) {
        stmt.operands[0] = guarded(store_guard_, stmt.operands[0]);
      } else if (stmt.kind == Kind::Evaluate) {
        stmt = branch(store_guard_, {stmt});
      } else {
        stmt.body = to_registers(std::move(stmt.body));
        stmt.otherwise = to_registers(std::move(stmt.otherwise));
      }
    }
    return block;
  }

  Kernel& kernel_;
  const Stmt& operation_;
  Slots slots_;
  std::vector<Access> uses_;
  Expr store_guard_ = true;
};

}  // namespace

void distribute(Kernel& kernel) {
  rewrite(kernel.body, kernel.facts, [&](const Stmt& stmt) -> std::optional<Block> {
    if (stmt.kind == Kind::Declare && stmt.buffer->space == Space::Fragment) {
      return stmt.buffer->registers ? Block{declare(stmt.buffer->registers)} : Block{};
    }
    return stmt.kind == Kind::Parallel ? std::optional(Distribution(kernel, stmt).run())
                                       : std::nullopt;
  });
}

}  // namespace anymetal::tile::ir
