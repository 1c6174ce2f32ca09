#include "array/kernels.h"

#include "array/iteration.h"
#include "support/rounding.h"

namespace anymetal::array {
namespace {

// On `cpu` an item is a SIMD group's loop over this many elements, which pays for finding its row.
constexpr std::int64_t kCpuSpan = 4096;
constexpr int kCpuLanes = 32;

// Along a shorter line, most lanes of a SIMD group would idle.
constexpr std::int64_t kShortestLine = 12;

// Threads that keep a GPU's memory busy, for each of its compute units.
constexpr std::int64_t kThreadsPerUnit = 4096;

// Loads that a thread of a reduction or a scan has in flight on a GPU.
constexpr int kAhead = 4;

/// Threads run along the line, each on its own elements.
Schedule along_line(std::string_view kernel, const Context& context, const Iteration& iteration,
                    DType out_type) {
  Schedule schedule{.kernel = kernel, .is_general = iteration.is_small()};
  schedule.width = iteration.width_for(size_of(out_type));
  if (context.info().vector_lanes) {
    schedule.is_general |= iteration.line.extent < kShortestLine;
    schedule.threads = kCpuLanes;
    schedule.lanes = schedule.is_general ? 1 : kCpuLanes;
  } else if (schedule.is_general) {
    schedule.threads = 64;
  }
  schedule.span = std::int64_t{schedule.lanes} * schedule.width;
  return schedule;
}

/// A SIMD group or a threadgroup shares each chunk of the line.
Schedule across_line(std::string_view kernel, const Context& context, const Iteration& iteration,
                     std::size_t out_size) {
  const auto lanes = static_cast<int>(context.info().simd_width);
  return {.kernel = kernel,
          .threads = context.info().vector_lanes || iteration.is_small() ? lanes : 256,
          .lanes = lanes,
          .width = iteration.width_for(out_size),
          .is_general = iteration.is_small()};
}

/// Steps along the line that are taken at once, with no test for its end.
int ahead_in_line(const Context& context, const Iteration& iteration, std::int64_t step) {
  const int ahead = context.info().vector_lanes ? 2 : kAhead;
  return !iteration.is_small() && iteration.line.extent >= ahead * step ? ahead : 1;
}

std::int64_t chunks_of(const Iteration& iteration, const Schedule& schedule) {
  return ceil_div(iteration.line.extent, schedule.span);
}

/// Threads run along the kept line, and down the folded rows in teams of up to `team`.
Schedule down_columns(std::string_view kernel, const Context& context, const Iteration& iteration,
                      DType out_type, int team, int ahead) {
  Schedule schedule = along_line(kernel, context, iteration, out_type);
  if (!context.info().vector_lanes && !iteration.is_small() && iteration.depth() >= 2 * ahead) {
    schedule.ahead = ahead;
    schedule.team = iteration.depth() >= std::int64_t{team} * ahead ? team : 1;
  }
  return schedule;
}

/// Cuts the folded rows into parts, enough for a GPU to have this many threads on each unit.
void split_columns(Schedule& schedule, const Context& context, const Iteration& iteration,
                   std::int64_t threads_per_unit) {
  // For one thread. A processor prefetches only so many rows, and longer sums lose accuracy.
  constexpr std::int64_t kFewestRows = 32;
  constexpr std::int64_t kMostRows = 1024;
  const std::int64_t depth = iteration.depth();
  const std::int64_t each = ceil_div(depth, schedule.team);
  const std::int64_t columns = iteration.rows() * chunks_of(iteration, schedule);
  std::int64_t splits =
      iteration.is_small() || each <= 2 * kFewestRows ? 1 : ceil_div(each, kFewestRows);
  if (!context.info().vector_lanes) {
    const std::int64_t threads = context.info().compute_units * threads_per_unit;
    splits = std::min(
        splits, std::max(ceil_div(threads, columns * schedule.team), ceil_div(each, kMostRows)));
  }
  const std::int64_t step = std::int64_t{schedule.team} * schedule.ahead;
  schedule.share = ceil_div(depth, splits * step) * step;
  schedule.splits = ceil_div(depth, schedule.share);
  schedule.split_stride = schedule.splits > 1 ? iteration.rows() * iteration.line.extent : 0;
  schedule.items = columns * schedule.splits;
}

/// Walks the line and one kept axis in tiles, if inputs are contiguous along that axis instead.
std::optional<Schedule> in_tiles(const Fusion& fusion, Iteration& iteration, DType out_type) {
  constexpr std::int64_t kShortestSide = 16;
  // The bytes of one element of each tile, so that tiles of 32 or of 64 fit in 32 KB.
  constexpr std::size_t kMostBytes = 24;
  constexpr std::size_t kMostBytesOfLarge = 4;
  if (iteration.is_small() || iteration.line.extent < kShortestSide) {
    return std::nullopt;
  }
  for (auto axis = iteration.kept.begin(); axis != iteration.kept.end(); ++axis) {
    Schedule schedule{.kernel = "transpose"};
    std::size_t bytes = 0;
    for (std::size_t operand = 1; operand <= fusion.leaves().size(); ++operand) {
      const Leaf& leaf = fusion.leaves()[operand - 1];
      if (leaf.kind == Leaf::Kind::Elements && axis->extent >= kShortestSide &&
          std::abs(axis->strides[operand]) == 1 && std::abs(iteration.line.strides[operand]) > 1 &&
          bytes + size_of(leaf.dtype) <= kMostBytes) {
        bytes += size_of(leaf.dtype);
        schedule.turned.set(operand);
        std::swap(iteration.line.strides[operand], axis->strides[operand]);
      }
    }
    if (schedule.turned.any()) {
      iteration.folded = {*axis};
      iteration.kept.erase(axis);
      const bool vector_lanes = fusion.context().info().vector_lanes;
      schedule.width = iteration.width_for(size_of(out_type));
      schedule.span = schedule.tile = vector_lanes || bytes > kMostBytesOfLarge ? 32 : 64;
      schedule.threads = schedule.lanes =
          vector_lanes ? kCpuLanes : std::min(256, schedule.tile * schedule.tile / schedule.width);
      schedule.splits = ceil_div(iteration.depth(), schedule.tile);
      return schedule;
    }
  }
  return std::nullopt;
}

bool overlaps_itself(const Array& x) {
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (x.shape()[axis] > 1) {
      axes.emplace_back(std::abs(x.strides()[axis]), x.shape()[axis]);
    }
  }
  std::ranges::sort(axes);
  std::int64_t span = 0;
  for (const auto& [stride, extent] : axes) {
    if (stride <= span) {
      return true;
    }
    span += stride * (extent - 1);
  }
  return false;
}

/// Whether a thread could read from the leaf what another writes to `to`.
bool races(const Leaf& leaf, const Array& to) {
  const Store& store = store_of(to);
  if (leaf.buffer != store.buffer) {
    // Two wrapped arrays can be one memory, even under different addresses.
    return leaf.is_shared && store.is_shared &&
           (to.device().info().addresses == Addresses::Opaque ||
            (leaf.buffer.address() < store.buffer.address() + store.buffer.length() &&
             store.buffer.address() < leaf.buffer.address() + leaf.buffer.length()));
  }
  if (leaf.kind == Leaf::Kind::Table || size_of(leaf.dtype) != size_of(to.dtype())) {
    return true;
  }
  bool is_same = leaf.offset == to.offset();
  for (int axis = 0; axis < to.ndim(); ++axis) {
    is_same &= to.shape()[axis] == 1 || leaf.strides[axis] == to.strides()[axis];
  }
  const auto read = reach(to.shape(), leaf.strides, leaf.offset);
  const auto written = reach(to.shape(), to.strides(), to.offset());
  return !is_same && read.first <= written.second && written.first <= read.second;
}

Fold fold_of(std::string_view what, const OperatorDefinition& op, const Scalar& identity,
             DType type) {
  return {&op, widened(type), encode_number(what, identity, widened(type))};
}

Schedule fold_lines(const Context& context, const Iteration& iteration) {
  // A second pass of one threadgroup folds this many partial results quickly.
  constexpr std::int64_t kEnoughItems = 8192;
  // Longer sums in one accumulator would lose accuracy.
  constexpr std::int64_t kMostSteps = 256;
  Schedule schedule = across_line("reduce_lines", context, iteration, 1);
  // With many rows, it takes a long line to pay for folding across a whole threadgroup.
  const int fewest_steps = iteration.rows() < kEnoughItems / 2 ? 2 : 16;
  if (iteration.line.extent >= fewest_steps * schedule.threads * schedule.width) {
    schedule.lanes = schedule.threads;
  }
  const std::int64_t step = std::int64_t{schedule.lanes} * schedule.width;
  const std::int64_t volume = iteration.rows() * iteration.depth() * iteration.line.extent;
  const std::int64_t steps =
      context.info().vector_lanes
          ? kMostSteps
          : std::clamp<std::int64_t>(volume / step / kEnoughItems, 32, kMostSteps);
  schedule.span = steps * step;
  schedule.ahead = ahead_in_line(context, iteration, step);
  schedule.share = std::max<std::int64_t>(steps / ceil_div(iteration.line.extent, step), 1);
  schedule.splits = ceil_div(iteration.depth() * chunks_of(iteration, schedule), schedule.share);
  schedule.items = iteration.rows() * schedule.splits;
  return schedule;
}

Schedule scan_lines(const Context& context, const Iteration& iteration, DType type) {
  constexpr std::int64_t kLongestWhole = 1 << 16;
  Schedule schedule = across_line("scan_lines", context, iteration, size_of(type));
  const std::int64_t step = std::int64_t{schedule.lanes} * schedule.width;
  const std::int64_t units = context.info().compute_units;
  const std::int64_t enough =
      context.info().vector_lanes ? 4 * units * kCpuLanes : units * kThreadsPerUnit / 4;
  schedule.span = context.info().vector_lanes ? kCpuSpan : 16 * step;
  if (iteration.is_small() || iteration.rows() * schedule.lanes >= enough) {
    schedule.span = kLongestWhole;
  }
  schedule.ahead = ahead_in_line(context, iteration, step);
  schedule.splits = chunks_of(iteration, schedule);
  schedule.items = iteration.rows() * schedule.splits;
  return schedule;
}

}  // namespace

void write_elements(const Fusion& fusion, const Array& out, const Buffer& buffer) {
  if (out.size() == 0) {
    return;
  }
  const Context& context = fusion.context();
  Iteration iteration(fusion, out.strides(), out.offset());
  iteration.take_line(iteration.kept);
  Schedule schedule = along_line("elementwise", context, iteration, out.dtype());
  if (const std::optional<Schedule> tiled = in_tiles(fusion, iteration, out.dtype())) {
    schedule = *tiled;
  } else if (schedule.lanes > 1) {
    schedule.span = kCpuSpan;
  }
  schedule.items = iteration.rows() * schedule.splits * chunks_of(iteration, schedule);
  iteration.launch(schedule, out.dtype(), buffer, store_of(out).is_aligned);
}

void write_array(std::string_view what, const Array& to, const Array& source) {
  const auto lock = context_of(to).lock();
  if (to.size() == 0) {
    return;
  }
  if (!to.is_contiguous() && overlaps_itself(to)) {
    fail<OperandError>(
        "{}: elements of the output, {} with strides {}, share memory; write to a copy", what,
        describe(to), anymetal::to_string(to.strides()));
  }
  prepare_write(what, Access::store(to));
  Fusion fusion(source);
  if (std::ranges::any_of(fusion.leaves(), [&](const Leaf& leaf) { return races(leaf, to); })) {
    const Array apart = allocate(context_of(to), to.shape(), to.dtype());
    write_elements(fusion, apart, store_of(apart).buffer);
    fusion = Fusion(apart);
  }
  if (store_of(to).is_shared) {
    context_of(to).note_shared_memory();
  }
  write_elements(fusion, to, store_of(to).buffer);
}

Array fold_axes(std::string_view what, const Array& x, const OperatorDefinition& op,
                const Scalar& identity, DType type, AxisSet axes, bool keepdims) {
  Tracing::refuse(what);
  Context& context = context_of(x);
  const auto lock = context.lock();
  const Shape shape = reduced_shape(x.shape(), axes, keepdims);
  if (x.size() == 0) {
    return constant(what, context, identity, type, shape);
  }
  Shape strides = row_major_strides(reduced_shape(x.shape(), axes, true));
  for (int axis = 0; axis < x.ndim(); ++axis) {
    strides[axis] = has(axes, axis) ? 0 : strides[axis];
  }
  const Fusion fusion(x);
  const Fold fold = fold_of(what, op, identity, type);
  Iteration iteration(fusion, strides, 0, axes);
  const bool by_lines =
      iteration.kept.empty() || iteration.is_small() ||
      (iteration.is_fastest_folded() && iteration.folded[0].extent > kShortestLine);
  iteration.take_line(by_lines ? iteration.folded : iteration.kept);
  Schedule schedule;
  if (by_lines) {
    schedule = fold_lines(context, iteration);
  } else {
    // A team of 8 has 32 packs abreast.
    const int team = iteration.line.extent >= 32 * iteration.width_for(size_of(type)) ? 8 : 32;
    schedule = down_columns("reduce_columns", context, iteration, type, team, kAhead);
    split_columns(schedule, context, iteration, kThreadsPerUnit);
  }

  if (schedule.splits == 1) {
    Array result = allocate(context, shape, type);
    iteration.launch(schedule, type, store_of(result).buffer, true, fold);
    return result;
  }
  const Array partials = allocate(
      context,
      by_lines ? Shape{shape.volume(), schedule.splits} : Shape{schedule.splits, shape.volume()},
      fold.accumulator);
  iteration.launch(schedule, fold.accumulator, store_of(partials).buffer, true, fold);
  return reshape(fold_axes(what, partials, op, identity, type, by_lines ? 2 : 1, false), shape);
}

Array scan_axis(std::string_view what, const Array& x, const OperatorDefinition& op,
                const Scalar& identity, DType type, int axis, bool commutes) {
  Tracing::refuse(what);
  Context& context = context_of(x);
  const auto lock = context.lock();
  if (x.size() == 0 || x.shape()[axis] == 1) {
    return converted(x, type);
  }
  Array result = allocate(context, x.shape(), type);
  const Fusion fusion(x);
  const Fold fold = fold_of(what, op, identity, type);
  Iteration iteration(fusion, result.strides(), 0, AxisSet{1} << axis);
  const bool by_lines = iteration.kept.empty() || iteration.is_small() ||
                        (iteration.is_fastest_folded() && x.shape()[axis] > kShortestLine);
  iteration.take_line(by_lines ? iteration.folded : iteration.kept);

  // With enough other work to fill the device, the axis stays whole and is read only once.
  Schedule schedule;
  if (by_lines) {
    schedule = scan_lines(context, iteration, type);
  } else {
    // In the reduction below, a team would take the rows in turns.
    schedule =
        down_columns("scan_columns", context, iteration, type, commutes ? 32 : 1, 2 * kAhead);
    split_columns(schedule, context, iteration, schedule.threads);
    if (schedule.splits > 1) {
      split_columns(schedule, context, iteration, kThreadsPerUnit);
    }
  }

  Buffer carries;
  if (schedule.splits > 1) {
    const Array totals = allocate(context,
                                  by_lines ? Shape{iteration.rows(), schedule.splits}
                                           : Shape{schedule.splits, schedule.split_stride},
                                  fold.accumulator);
    Iteration parts = iteration;
    parts.fold_output(!by_lines);
    Schedule reduction = schedule;
    reduction.kernel = !by_lines ? "reduce_columns" : commutes ? "reduce_lines" : "ordered_lines";
    parts.launch(reduction, fold.accumulator, store_of(totals).buffer, true, fold);
    carries = store_of(scan_axis(what, totals, op, identity, fold.accumulator, by_lines ? 1 : 0,
                                 commutes))
                  .buffer;
  }
  iteration.launch(schedule, type, store_of(result).buffer, true, fold, &carries);
  return result;
}

}  // namespace anymetal::array
