#include "tile/passes/layout/infer_layouts.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "tile/ir/error.h"
#include "tile/passes/layout/axis_relations.h"
#include "tile/passes/layout/thread_grid.h"

namespace anymetal::tile::ir {
namespace {

using Operation = AxisRelations::Operation;

constexpr std::int64_t kMostElementsPerThread = 2048;

// Rough costs, in moves of one element by each thread.
constexpr std::int64_t kBarrierCost = 32;
constexpr std::int64_t kMatrixMoveCost = 2;
constexpr int kCoalescedElements = 32;

// The axis of the operation along which the element's neighbours in memory lie.
std::optional<std::size_t> contiguous_axis(const Expr& element, const Stmt& stmt) {
  const Exprs indices = indices_of(element);
  for (std::size_t i = indices.size(); i-- > 0;) {
    for (std::size_t axis = stmt.axes.size(); axis-- > 0;) {
      if (as_integer(element->buffer->strides[i]) == 1 && stmt.axes[axis].extent > 1 &&
          mentions(indices[i], stmt.axes[axis].index)) {
        return axis;
      }
    }
  }
  return std::nullopt;
}

// The longest packet that suits an access whose last index moves in step with the run.
int longest_packet(const Buffer& buffer) {
  const int size = static_cast<int>(buffer.type == DataType::Bool ? 4 : size_of(buffer.type));
  int lanes = std::max(std::min(kPacketBytes, buffer.alignment) / size, 1);
  for (const Expr& stride : buffer.strides) {
    const std::int64_t value = as_integer(stride).value_or(0);
    lanes = value == 1 ? lanes : static_cast<int>(std::gcd(std::int64_t{lanes}, value));
  }
  return lanes;
}

// Lays out the operations and fragments of one group.
class Group {
 public:
  Group(const AxisRelations& relations, std::vector<const Operation*> operations)
      : relations_(relations), operations_(std::move(operations)) {
    const auto gemm = std::ranges::find_if(operations_, [](const Operation* operation) {
      return operation->stmt->kind == Kind::Gemm;
    });
    on_matrices_ = gemm != operations_.end();
    column_axis_ = on_matrices_ ? (*gemm)->first_axis + kColumns : choose_column_axis();
  }

  void lay_out() {
    const int threads = operations_[0]->stmt->threads.count;
    if (on_matrices_) {
      relations_.require_whole_matrices(column_axis_);
    }
    const std::vector<ThreadGrid> grids = on_matrices_
                                              ? ThreadGrid::of_matrices(threads)
                                              : ThreadGrid::of_runs(threads, longest_run());
    std::vector<std::int64_t> costs;
    costs.reserve(grids.size());
    for (const ThreadGrid& grid : grids) {
      costs.push_back(apply(grid));
    }
    const ThreadGrid& best = grids[std::ranges::min_element(costs) - costs.begin()];
    apply(best);
    for (const auto& [fragment, first_axis] : relations_.fragments()) {
      if (relations_.in_one_group(first_axis, column_axis_)) {
        give_registers(*fragment, first_axis, best);
      }
    }
  }

 private:
  bool is_column(int axis) const { return !relations_.are_opposite(axis, column_axis_); }

  AxisLayout layout_of(int axis, const ThreadGrid& grid) const {
    return grid.layout(is_column(axis), relations_.period(axis));
  }

  // Neighbouring threads should touch neighbouring addresses, in device memory above all.
  int choose_column_axis() const {
    const Operation& first = *operations_[0];
    std::pair best(0, first.first_axis + static_cast<int>(first.stmt->axes.size()) - 1);
    for (const Operation* operation : operations_) {
      const Stmt& stmt = *operation->stmt;
      for (const Access& access : accesses(stmt)) {
        const auto axis =
            is_memory(access.element) ? contiguous_axis(access.element, stmt) : std::nullopt;
        const int weight =
            static_cast<int>(2 * stmt.axes.size() + 2 * access.element->operands.size()) +
            (access.element->buffer->space == Space::Device ? 1 : 0);
        if (axis && weight > best.first) {
          best = {weight, operation->first_axis + static_cast<int>(*axis)};
        }
      }
    }
    return best.second;
  }

  int longest_run() const {
    int run = kPacketBytes;
    bool pays = false;
    for (const Operation* operation : operations_) {
      const Stmt& stmt = *operation->stmt;
      for (std::size_t axis = 0; axis < stmt.axes.size(); ++axis) {
        const int id = operation->first_axis + static_cast<int>(axis);
        if (!is_column(id)) {
          continue;
        }
        for (const int n :
             {stmt.axes[axis].extent, operation->offsets[axis], relations_.period(id)}) {
          run = std::gcd(run, n);
        }
        for (const Access& access : accesses(stmt)) {
          const Expr& element = access.element;
          const auto keeps_step = [&](const Expr& index) {
            return Sum::of(index).factor_of(stmt.axes[axis].index) == 1;
          };
          if (is_memory(element) && contiguous_axis(element, stmt) == axis &&
              std::ranges::any_of(indices_of(element), keeps_step)) {
            run = std::min(run, longest_packet(*element->buffer));
            pays = true;
          }
        }
      }
    }
    return pays ? run : 1;
  }

  // Puts the operations on the grid, and estimates a thread's work.
  std::int64_t apply(const ThreadGrid& grid) const {
    std::int64_t total = 0;
    for (const Operation* operation : operations_) {
      Stmt& stmt = *operation->stmt;
      for (std::size_t i = 0; i < stmt.axes.size(); ++i) {
        Axis& axis = stmt.axes[i];
        axis.layout = layout_of(operation->first_axis + static_cast<int>(i), grid);
        axis.shift = operation->offsets[i] % axis.layout.step;
      }
      stmt.replicas = grid.replicas(stmt.axes);
      stmt.on_matrices = on_matrices_;
      total += cost(stmt);
    }
    return total;
  }

  std::int64_t cost(const Stmt& stmt) const {
    if (stmt.kind == Kind::Gemm) {
      const std::int64_t rows = stmt.axes[kRows].slots();
      const std::int64_t columns = stmt.axes[kColumns].slots();
      return (rows * columns + kMatrixMoveCost * (rows + columns)) * stmt.axes[kLeftDepth].slots();
    }
    std::int64_t work = 1;
    for (const Axis& axis : stmt.axes) {
      work *= axis.slots();
      if (axis.layout.is_column) {
        const int scatter = std::min(axis.extent, kCoalescedElements) / axis.layout.step;
        work *= (axis.layout.run + 1) * (on_matrices_ ? 1 : std::max(scatter, 1));
      }
    }
    if (stmt.kind == Kind::Reduce) {
      const std::size_t kept = mentions(stmt.operands[0], stmt.axes[0].index) ? 0 : 1;
      for (const Digit& digit : stmt.axes[1 - kept].layout.digits) {
        work += std::int64_t{stmt.axes[kept].slots()} * stmt.axes[kept].layout.run *
                std::countr_zero(std::bit_ceil(static_cast<unsigned>(digit.count)));
        work += digit.divisor * digit.count > kSimdWidth ? kBarrierCost : 0;
      }
    }
    return work;
  }

  bool is_multiplied(const Buffer& fragment) const {
    return std::ranges::any_of(operations_, [&](const Operation* operation) {
      return operation->stmt->kind == Kind::Gemm &&
             std::ranges::any_of(operation->stmt->operands, [&](const Expr& operand) {
               return operand->buffer.get() == &fragment;
             });
    });
  }

  void give_registers(Buffer& fragment, int first_axis, const ThreadGrid& grid) const {
    Buffer registers{.name = fragment.name, .origin = fragment.origin, .type = fragment.type};
    registers.matrices = is_multiplied(fragment);
    std::int64_t elements = 1;
    for (std::size_t i = 0; i < fragment.shape.size(); ++i) {
      const AxisLayout layout = layout_of(first_axis + static_cast<int>(i), grid);
      const int slots = layout.slots(static_cast<int>(fragment.shape[i]->integer));
      registers.shape.emplace_back(registers.matrices ? slots : slots * layout.run);
      elements *= std::int64_t{slots} * layout.run;
    }
    if (elements > kMostElementsPerThread) {
      fail_at<LimitError>(fragment.where,
                          "fragment '{}' puts {} elements on each thread, and the limit is {}: use "
                          "more threads or a smaller tile",
                          fragment.name, elements, kMostElementsPerThread);
    }
    fragment.registers = std::make_shared<Buffer>(std::move(registers));
  }

  const AxisRelations& relations_;
  std::vector<const Operation*> operations_;
  bool on_matrices_ = false;
  int column_axis_ = 0;
};

}  // namespace

void infer_layouts(Kernel& kernel) {
  const AxisRelations relations(kernel);
  for (auto& operations : relations.groups()) {
    Group(relations, std::move(operations)).lay_out();
  }
}

}  // namespace anymetal::tile::ir
