#include "array/functions/indexing.h"

#include <bit>

#include "anymetal/array/functions.h"
#include "array/functions/sort_rows.h"
#include "array/kernels.h"
#include "array/operator.h"

/// \file
/// Every form of indexing by arrays comes down to an array of offsets into a store.

namespace anymetal {
namespace array {
namespace {

bool has_values(const Store& store) {
  return store.recipe != Store::Recipe::Argument &&
         std::ranges::all_of(store.inputs, [](const Array& x) { return has_values(store_of(x)); });
}

/// The indices as int64, counted from the front. Waits, to check them.
Array checked(std::string_view what, const Array& x, const Array& indices, std::int64_t extent) {
  check_same_device(what, x, indices);
  if (kind_of(indices.dtype()) != Kind::Integer) {
    fail<OutOfRangeError>("{}: {} cannot index {}; indices are integers", what, describe(indices),
                          describe(x));
  }
  if (const auto lock = context_of(x).lock(); !has_values(store_of(indices))) {
    fail<OperandError>("map_reduce: the arguments of `combine` cannot index an array");
  }
  // A lookup is elementwise in its indices, though their check is not.
  const Tracing::Pause pause;
  const Array index =
      astype(indices.dtype() == uint64 ? minimum(indices, INT64_MAX) : indices, int64);
  if (context_of(x).is_guest() && extent > 0) {
    return minimum(maximum(where(index < 0, index + extent, index), 0), extent - 1);
  }
  if (any(index < -extent || index >= extent).item().as<bool>()) {
    const Scalar highest = max(indices).item();
    fail<OutOfRangeError>(
        "{}: index {} is outside an axis of {} elements", what,
        to_string(max(index).item().as<std::int64_t>() >= extent ? highest : min(indices).item()),
        extent);
  }
  return where(index < 0, index + extent, index);
}

Array offsets_along(std::string_view what, const Array& x, const Array& indices, int axis) {
  const Array others =
      numbers(context_of(x), reduced_shape(x.shape(), 1U << axis, true), x.strides(), x.offset());
  if (indices.ndim() != x.ndim() || !broadcast(others.shape(), indices.shape())) {
    fail<OperandError>("{}: the indices, {}, do not match {} in the axes other than {}", what,
                       describe(indices), describe(x), axis);
  }
  return others + indices * x.strides()[axis];
}

Array gather(const Array& x, const Array& offsets) {
  return defer(make_recipe(Store::Recipe::Gather, x.dtype(), offsets.shape(), {offsets, x.eval()}));
}

void scatter_at(std::string_view what, const Array& x, const Array& offsets, const Operand& values,
                bool accumulate) {
  Context& context = context_of(x);
  const Array source = source_for(what, x, offsets.shape(), values);
  if (offsets.size() == 0) {
    return;
  }
  if (offsets.size() > INT32_MAX) {
    fail<LimitError>("scatter takes fewer than 2^31 elements, not {}; work on parts",
                     offsets.size());
  }
  const auto lock = context.lock();
  const std::uint64_t highest = reach(x.shape(), x.strides(), x.offset()).second;
  const bool is_wide = highest > UINT32_MAX;
  Array places = reshape(astype(offsets, is_wide ? uint64 : uint32), {-1}).eval();
  // A processor is fastest at taking the values as they come, but that would round each sum.
  const bool is_in_turn =
      context.info().vector_lanes && (!accumulate || widened(x.dtype()) == x.dtype());
  // Either way the values are copied, which keeps them apart from `x`, which they may overlap.
  Array from;
  if (is_in_turn) {
    from = converted(source, x.dtype());
  } else {
    const SortedRows sorted =
        sort_rows(places, {.has_places = true, .bits = static_cast<int>(std::bit_width(highest))});
    places = sorted.values;
    from = take_unchecked(reshape(astype(source, x.dtype()), {-1}), sorted.places, 0);
  }
  from.eval();
  prepare_write(what, Access::store(x));
  if (store_of(x).is_shared) {
    context.note_shared_memory();
  }
  run_typed(context, "scatter",
            fmt::format("scatter_{}_{}", is_in_turn ? "in_turn" : "runs", is_wide ? 64 : 32),
            x.dtype(), places.size(),
            {{0, store_of(x).buffer},
             {1, places.input()},
             {2, from.input().as(std::nullopt)},
             {3, places.size()},
             {4, accumulate}},
            is_in_turn);
}

/// A subscript with its integers, slices and new axes applied.
struct Selection {
  Array view;
  ArrayList indices;  ///< For the axes of the view in `axes`, in order.
  AxisSet axes = 0;
  bool is_parted = false;  ///< Whether an ellipsis stands between two of them, even an empty one.
};

int axes_used(const Index& index) {
  if (const auto* mask = std::get_if<Array>(&index); mask != nullptr && mask->dtype() == bool_) {
    return mask->ndim();
  }
  return std::holds_alternative<NewAxis>(index) || std::holds_alternative<Ellipsis>(index) ? 0 : 1;
}

void select_by_array(Selection& selection, int& axis, const Array& index) {
  Array& view = selection.view;
  if (index.dtype() != bool_) {
    selection.indices.push_back(checked("subscript", view, index, view.shape()[axis]));
    selection.axes |= AxisSet{1} << axis++;
    return;
  }
  Tracing::refuse("indexing by a mask");
  check_same_device("subscript", view, index);
  const Array mask = index.ndim() == 0 ? expand_dims(index) : index;
  view = index.ndim() == 0 ? expand_dims(view, axis) : view;
  for (int own = 0; own < mask.ndim(); ++own) {
    if (mask.shape()[own] != view.shape()[axis + own] && mask.shape()[own] != 0) {
      fail<OutOfRangeError>("subscript: the mask, {}, does not match {} from axis {}",
                            describe(mask), describe(view), axis);
    }
  }
  for (const Array& along : nonzero(mask)) {
    selection.indices.push_back(along);
    selection.axes |= AxisSet{1} << axis++;
  }
}

Selection select(const Array& x, const std::vector<Index>& indices) {
  int spare = x.ndim();
  int ellipses = 0;
  bool has_arrays = false;
  for (const Index& index : indices) {
    spare -= axes_used(index);
    ellipses += std::holds_alternative<Ellipsis>(index) ? 1 : 0;
    has_arrays |= std::holds_alternative<Array>(index);
  }
  if (spare < 0 || ellipses > 1) {
    fail<OutOfRangeError>("subscript: too many {} for {}", spare < 0 ? "indices" : "ellipses",
                          describe(x));
  }
  Selection selection{x};
  Array& view = selection.view;
  int axis = 0;
  std::size_t before_ellipsis = 0;
  for (const Index& index : indices) {
    if (const auto* number = std::get_if<std::int64_t>(&index)) {
      view = view.select(axis, *number);
      // Beside arrays, NumPy counts an integer as one when it places the axes of the result.
      if (has_arrays) {
        view = expand_dims(view, axis);
        selection.indices.push_back(constant("subscript", context_of(x), 0, int64));
        selection.axes |= AxisSet{1} << axis++;
      }
    } else if (const auto* part = std::get_if<Slice>(&index)) {
      view = view.slice(axis++, *part);
    } else if (const auto* chosen = std::get_if<Array>(&index)) {
      select_by_array(selection, axis, *chosen);
    } else if (std::holds_alternative<NewAxis>(index)) {
      view = expand_dims(view, axis++);
    } else {
      axis += spare;
      before_ellipsis = selection.indices.size();
    }
  }
  selection.is_parted = before_ellipsis > 0 && before_ellipsis < selection.indices.size();
  return selection;
}

/// The axes of the indices stand where the indexed axes were if those are adjacent, else in front.
Array offsets_of(const Selection& selection) {
  const auto& [view, indices, axes, is_parted] = selection;
  Array chosen;
  auto index = indices.begin();
  for (int axis = 0; axis < view.ndim(); ++axis) {
    if (has(axes, axis)) {
      if (!chosen.is_null() && !broadcast(chosen.shape(), index->shape())) {
        fail<OutOfRangeError>("subscript: indices of shapes {} and {} do not broadcast",
                              anymetal::to_string(chosen.shape()),
                              anymetal::to_string(index->shape()));
      }
      const Array term = *index++ * view.strides()[axis];
      chosen = chosen.is_null() ? term : chosen + term;
    }
  }
  const int first = std::countr_zero(axes);
  const int place = !is_parted && std::has_single_bit((axes >> first) + 1) ? first : 0;
  Array others = numbers(context_of(view), reduced_shape(view.shape(), axes, false),
                         reduced_shape(view.strides(), axes, false), view.offset());
  const int after = others.ndim() - place;
  for (int axis = 0; axis < chosen.ndim(); ++axis) {
    others = expand_dims(others, place);
  }
  for (int axis = 0; axis < after; ++axis) {
    chosen = expand_dims(chosen, -1);
  }
  return others + chosen;
}

}  // namespace

Array take_unchecked(const Array& x, const Array& indices, int axis) {
  return gather(x, offsets_along("take_along_axis", x, astype(indices, int64), axis));
}

void run_typed(Context& context, std::string_view file, std::string_view name, DType type,
               std::int64_t elements, Arguments arguments, bool is_serial) {
  constexpr std::uint64_t kThreads = 128;
  if (elements > INT32_MAX) {
    fail<LimitError>("{} takes fewer than 2^31 elements, not {}; work on parts", file, elements);
  }
  const auto lock = context.lock();
  const Kernel& kernel =
      context.kernels().kernel(fmt::format("array {} {}", name, name_of(type)), name, [&] {
        return array_source(fmt::format("{}typedef {} T;\n{}", prelude(type.is_complex),
                                        msl_name_of(type), msl_file(file)));
      });
  context.commands().dispatch(
      kernel,
      is_serial ? Launch{.grid = {1}, .threadgroup = {1}}
                : Launch{.grid = {static_cast<std::uint64_t>(elements)}, .threadgroup = {kThreads}},
      arguments);
  context.encoded(elements);
}

}  // namespace array

using namespace array;

Array take(const Array& x, const Array& indices, std::optional<int> axis) {
  if (!axis && x.ndim() != 1) {
    fail<OperandError>("take: {} does not have exactly one axis; choose one", describe(x));
  }
  const int along = axis_in("take", axis.value_or(0), x.ndim());
  return gather(x, offsets_of({x, {checked("take", x, indices, x.shape()[along])}, 1U << along}));
}

Array take_along_axis(const Array& x, const Array& indices, int axis) {
  axis = axis_in("take_along_axis", axis, x.ndim());
  return take_unchecked(x, checked("take_along_axis", x, indices, x.shape()[axis]), axis);
}

void scatter(const Array& x, const Array& indices, const Operand& values, int axis,
             bool accumulate) {
  axis = axis_in("scatter", axis, x.ndim());
  const Array index = checked("scatter", x, indices, x.shape()[axis]);
  scatter_at("scatter", x, offsets_along("scatter", x, index, axis), values, accumulate);
}

Array subscript(const Array& x, const std::vector<Index>& indices) {
  const Selection selection = select(x, indices);
  return selection.axes == 0 ? selection.view : gather(x, offsets_of(selection));
}

void assign(const Array& x, const std::vector<Index>& indices, const Operand& values) {
  const Array* mask = indices.size() == 1 ? std::get_if<Array>(indices.data()) : nullptr;
  if (mask != nullptr && mask->dtype() == bool_ && mask->shape() == x.shape() &&
      values.array == nullptr) {
    where(*mask, array_like("assign", values, x), x, x);
    return;
  }
  const Selection selection = select(x, indices);
  if (selection.axes == 0) {
    assign(selection.view, values);
  } else {
    scatter_at("assign", x, offsets_of(selection), values, false);
  }
}

}  // namespace anymetal
