#include "array/iteration.h"

#include <cstring>
#include <memory_resource>

#include "array/operator.h"
#include "support/rounding.h"

namespace anymetal::array {
namespace {

// Below this, an offset plus a chunk and an item count rounded up to threadgroups fit in an int.
constexpr std::int64_t kWidestNarrow = (std::int64_t{1} << 31) - (1 << 24);
constexpr std::int64_t kGroupsInRow = 1 << 20;
constexpr std::int64_t kLargestSmall = 1024;
constexpr std::size_t kPackBytes = 16;

std::int64_t volume_of(const std::vector<Axis>& axes) {
  std::int64_t volume = 1;
  for (const Axis& axis : axes) {
    volume *= axis.extent;
  }
  return volume;
}

/// An axis along which the operand does not move counts as the slowest.
std::uint64_t slowness(const Axis& axis, int operand) {
  return static_cast<std::uint64_t>(std::abs(axis.strides[operand])) - 1;
}

/// Extends the inner axis by the outer one, if each operand steps evenly through both.
bool absorb(Axis& inner, const Axis& outer, int operands) {
  const bool is_even =
      std::equal(inner.strides.begin(), inner.strides.begin() + operands, outer.strides.begin(),
                 [&](std::int64_t a, std::int64_t b) { return a * inner.extent == b; });
  inner.extent *= is_even ? outer.extent : 1;
  return is_even;
}

void order_and_merge(std::vector<Axis>& axes, int lead, int operands) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    const auto place = std::ranges::upper_bound(axes.begin(), axis, slowness(*axis, lead), {},
                                                [&](const Axis& a) { return slowness(a, lead); });
    std::rotate(place, axis, axis + 1);
  }
  for (std::size_t i = 1; i < axes.size();) {
    if (absorb(axes[i - 1], axes[i], operands)) {
      axes.erase(axes.begin() + static_cast<std::ptrdiff_t>(i));
    } else {
      ++i;
    }
  }
}

}  // namespace

Iteration::Iteration(const Fusion& fusion, const Shape& out_strides, std::int64_t out_offset,
                     AxisSet folded_axes)
    : fusion_(fusion), operands_(static_cast<int>(fusion.leaves().size()) + 1) {
  const Shape& shape = fusion.shape();
  start_[0] = out_offset;
  std::int64_t farthest = std::max(shape.volume(), reach(shape, out_strides, out_offset).second);
  std::int64_t largest = 0;
  for (int operand = 1; operand < operands_; ++operand) {
    const Leaf& leaf = fusion.leaves()[operand - 1];
    start_[operand] = leaf.offset;
    farthest = std::max(farthest, reach(shape, leaf.strides, leaf.offset).second);
    std::int64_t volume = leaf.kind == Leaf::Kind::Elements ? 1 : 0;
    for (int axis = 0; axis < shape.size(); ++axis) {
      volume *= leaf.strides[axis] != 0 ? shape[axis] : 1;
    }
    if (folded_axes != 0 && volume > largest) {
      largest = volume;
      lead_ = operand;
    }
  }
  is_wide_ = farthest > kWidestNarrow;

  for (int index = shape.size() - 1; index >= 0; --index) {
    if (shape[index] != 1) {
      Axis axis{shape[index], {out_strides[index]}};
      for (int operand = 1; operand < operands_; ++operand) {
        axis.strides[operand] = fusion.leaves()[operand - 1].strides[index];
      }
      std::vector<Axis>& axes = has(folded_axes, index) ? folded : kept;
      if (axes.empty() || !absorb(axes.back(), axis, operands_)) {
        axes.push_back(axis);
      }
    }
  }
  order_and_merge(kept, lead_, operands_);
  order_and_merge(folded, lead_, operands_);
}

void Iteration::take_line(std::vector<Axis>& axes) {
  if (!axes.empty()) {
    line = axes.front();
    axes.erase(axes.begin());
  }
}

bool Iteration::is_fastest_folded() const {
  return kept.empty() || (!folded.empty() && slowness(folded[0], lead_) < slowness(kept[0], lead_));
}

void Iteration::fold_output(bool is_line_kept) {
  line.strides[0] = is_line_kept ? 1 : 0;
  std::int64_t stride = is_line_kept ? line.extent : 1;
  for (Axis& axis : kept) {
    axis.strides[0] = std::exchange(stride, stride * axis.extent);
  }
  for (Axis& axis : folded) {
    axis.strides[0] = 0;
  }
}

std::int64_t Iteration::rows() const { return volume_of(kept); }

std::int64_t Iteration::depth() const { return volume_of(folded); }

bool Iteration::is_small() const { return fusion_.shape().volume() <= kLargestSmall; }

int Iteration::width_for(std::size_t element_size) const {
  if (fusion_.context().info().vector_lanes || is_small()) {
    return 1;
  }
  for (const Leaf& leaf : fusion_.leaves()) {
    if (leaf.kind != Leaf::Kind::Offsets) {
      element_size = std::max(element_size, size_of(leaf.dtype));
    }
  }
  const auto width = static_cast<int>(kPackBytes / element_size);
  return line.extent < width ? 1 : width;
}

Iteration::Step Iteration::step_of(int operand, const Schedule& schedule, bool is_aligned) const {
  const std::int64_t stride = line.strides[operand];
  if (schedule.is_general || stride < 0 || stride > 1) {
    return Step::Any;
  }
  if (stride == 0) {
    return operand == 0 ? Step::Any : Step::Zero;
  }
  std::int64_t offsets = start_[operand] | (operand == 0 ? schedule.split_stride : 0);
  for (const std::vector<Axis>* axes : {&kept, &folded}) {
    for (const Axis& axis : *axes) {
      offsets |= axis.strides[operand];
    }
  }
  return schedule.width == 1 || (is_aligned && offsets % schedule.width == 0) ? Step::Unit
                                                                              : Step::Any;
}

template <typename Index>
std::size_t Iteration::pack_arguments(std::span<std::byte> bytes, const Schedule& schedule,
                                      const Fold& fold) const {
  const std::size_t indices = 10 + operands_ + (1 + axis_slots()) * (operands_ + 1);
  const std::size_t length =
      round_up(8 * (1 + fusion_.constants().size()) + indices * sizeof(Index), 8);
  if (length > bytes.size()) {
    fail<LimitError>("one kernel cannot walk {} axes of {} operands; eval() a part of the chain",
                     kept.size() + folded.size() + 1, operands_);
  }
  std::byte* end = bytes.data();
  const auto put = [&](auto value) {
    std::memcpy(end, &value, sizeof value);
    end += sizeof value;
  };
  const auto put_offsets = [&](const auto& offsets) {
    for (int operand = 0; operand < operands_; ++operand) {
      put(static_cast<Index>(offsets[operand]));
    }
  };
  const auto put_axis = [&](const Axis& axis) {
    put(static_cast<Index>(axis.extent));
    put_offsets(axis.strides);
  };
  put(fold.identity);
  std::ranges::for_each(fusion_.constants(), put);
  for (const std::int64_t value : std::initializer_list<std::int64_t>{
           schedule.items, schedule.span, ceil_div(line.extent, schedule.span), rows(), depth(),
           schedule.splits, schedule.share, schedule.split_stride, std::ssize(kept),
           std::ssize(folded)}) {
    put(static_cast<Index>(value));
  }
  put_offsets(start_);
  put_axis(line);
  std::ranges::for_each(kept, put_axis);
  std::ranges::for_each(folded, put_axis);
  std::fill(end, bytes.data() + length, std::byte{0});
  return length;
}

void Iteration::launch(const Schedule& schedule, DType out_type, const Buffer& out,
                       bool is_out_aligned, const Fold& fold, const Buffer* carries) const {
  Context& context = fusion_.context();
  const bool is_whole = line.extent % schedule.width == 0 &&
                        (schedule.turned.none() || depth() % schedule.width == 0);
  std::array<Step, kMaxOperands> steps{step_of(0, schedule, is_out_aligned)};
  alignas(Argument) std::array<std::byte, (kMaxOperands + 2) * sizeof(Argument)> room;
  std::pmr::monotonic_buffer_resource stack(room.data(), room.size());
  std::pmr::vector<Argument> arguments(&stack);
  arguments.reserve(operands_ + 2);
  arguments.emplace_back(0, nullptr);
  arguments.emplace_back(1, out);
  for (int operand = 1; operand < operands_; ++operand) {
    const Leaf& leaf = fusion_.leaves()[operand - 1];
    if (leaf.kind == Leaf::Kind::Elements) {
      steps[operand] = step_of(operand, schedule, leaf.is_aligned);
    }
    if (leaf.kind != Leaf::Kind::Offsets) {
      arguments.emplace_back(arguments.size(), leaf.buffer);
    }
    if (leaf.is_shared) {
      context.note_shared_memory();
    }
  }
  if (carries != nullptr) {
    arguments.emplace_back(arguments.size(), *carries ? Value(*carries) : Value());
  }

  thread_local std::string key;  // It keeps its memory.
  key.assign("array ").append(schedule.kernel);
  const auto code = [](DType type) { return std::int64_t{TypeSet{type}.bits}; };
  const std::array<std::int64_t, 13> facts = {schedule.team,
                                              static_cast<std::int64_t>(schedule.turned.to_ulong()),
                                              schedule.ahead,
                                              schedule.threads,
                                              schedule.lanes,
                                              schedule.width,
                                              schedule.tile,
                                              is_whole ? 1 : 0,
                                              is_wide_ ? 1 : 0,
                                              code(out_type),
                                              code(fold.accumulator),
                                              reinterpret_cast<std::intptr_t>(fold.op),
                                              axis_slots()};
  key.append(reinterpret_cast<const char*>(facts.data()), sizeof facts);
  key.append(reinterpret_cast<const char*>(steps.data()), steps.size());
  fusion_.append_key(key);

  const auto source = [&] {
    std::vector<std::string_view> names;
    for (const Step step : std::span(steps).first(operands_)) {
      names.emplace_back(std::array{"Zero", "Unit", "Any"}[static_cast<int>(step)]);
    }
    std::string text = prelude(fusion_.uses_complex() || fold.accumulator.is_complex);
    text += fold.op != nullptr ? functor_in("fold", *fold.op) : "";
    text += fusion_.functors();
    text += fmt::format(
        "typedef {} Index;\ntypedef {} Out;\ntypedef {} Accumulator;\n"
        "constant constexpr int kOperands = {}, kConstants = {}, kThreads = {}, kLanes = {}, "
        "kWidth = {}, kTeam = {}, kTile = {}, kAhead = {}, kSimdWidth = {}, kAxes = {};\n"
        "constant constexpr bool kWhole = {};\n"
        "#define kOutStep Step::{}\n#define TILE_UNROLL {}\n",
        is_wide_ ? "long" : "int", msl_name_of(out_type), msl_name_of(fold.accumulator), operands_,
        fusion_.constants().size() + 1, schedule.threads, schedule.lanes, schedule.width,
        schedule.team, schedule.tile, schedule.ahead, context.info().simd_width, axis_slots(),
        is_whole, names[0], schedule.width > 1 ? "UNROLL" : "");
    text += msl_file("iteration");
    if (fold.op != nullptr) {
      text += fmt::format(
          "inline Accumulator combine(Accumulator x, Accumulator y) {{\n"
          "  return convert<Accumulator>(fold::{}_functor()(x, y));\n}}\n",
          fold.op->name);
      text += msl_file("folding");
    }
    return array_source(text + fusion_.kernel_source(names, schedule.turned) +
                        msl_file(schedule.kernel));
  };
  const Kernel& kernel = context.kernels().kernel(key, schedule.kernel, std::cref(source));

  alignas(8) std::array<std::byte, Limits().inline_bytes> bytes;
  const std::size_t length = is_wide_ ? pack_arguments<std::int64_t>(bytes, schedule, fold)
                                      : pack_arguments<std::int32_t>(bytes, schedule, fold);
  arguments[0].value = Bytes{std::span(bytes).first(length)};
  const std::int64_t groups =
      ceil_div(schedule.items, schedule.threads / schedule.team / schedule.lanes);
  const Size grid = {static_cast<std::uint64_t>(std::min(groups, kGroupsInRow)),
                     static_cast<std::uint64_t>(ceil_div(groups, kGroupsInRow))};
  context.commands().dispatch(
      kernel, {.groups = grid, .threadgroup = {static_cast<std::uint64_t>(schedule.threads)}},
      std::span<const Argument>(arguments));
  const std::int64_t elements = fusion_.shape().volume();
  // An element of a long chain takes as long as many multiply-adds of a product.
  const double work = 256.0 * static_cast<double>(elements);
  const bool is_bounded = context.is_brief(work) && fusion_.has_only_built_ins() &&
                          (fold.op == nullptr || is_built_in(*fold.op));
  context.encoded(elements, is_bounded ? work : INFINITY);
}

}  // namespace anymetal::array
