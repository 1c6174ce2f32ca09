// Operations that find elements by their indices.
#include "mps/graph/call.h"

namespace anymetal::mps {
namespace {

Shape part_of(const Shape& shape, int first, int end) {
  return std::span(shape.begin() + first, shape.begin() + end);
}

Shape joined(std::initializer_list<Shape> parts) {
  Shape shape;
  for (const Shape& part : parts) {
    std::ranges::for_each(part, [&](std::int64_t extent) { shape.push_back(extent); });
  }
  return shape;
}

/// Any gather or scatter, as one along an axis of its table in another shape.
struct Lookup {
  Shape table;
  Array indices;
  int axis;
  Shape items;  ///< The shape of what is gathered, or scattered.

  /// That of the items, with the table's axes.
  Shape found() const {
    Shape shape = table;
    shape[axis] = indices.shape()[axis];
    return shape;
  }

  Array gather(const Call& c, const Array& x) const {
    return c.encoding != nullptr ? reshape(gathered(reshape(x, table), indices, axis), items)
                                 : blank(items, x.dtype());
  }

  Array scatter(const Call& c, const Array& x, const Array& updates,
                MPS::GraphScatterMode mode) const {
    const Array all = reshape(broadcast_to(updates, items), found());
    return c.encoding != nullptr
               ? reshape(scattered(reshape(x, table), indices, all, axis, mode), x.shape())
               : x;
  }
};

Lookup lookup_for(const Call& c, const Shape& shape) {
  const std::string_view kind = c.node.definition->name;
  const Array& indices = c["indices"];
  const Shape& given = indices.shape();
  const std::int64_t batches = c.integer("batchDimensions", 0);
  const auto require = [&](bool holds) {
    if (!holds || !kIntegers.contains(indices.dtype())) {
      refuse("{} {} cannot be the indices into the shape {}", name_of(indices.dtype()),
             to_string(given), to_string(shape));
    }
  };
  require(batches >= 0 && batches < shape.size() && batches <= given.size());
  const int batch = static_cast<int>(batches);
  const Shape front = part_of(shape, 0, batch);
  require(front == part_of(given, 0, batch));
  if (kind.ends_with("AlongAxis")) {
    require(given.size() == shape.size());
    const int axis = c.axis(shape.size());
    Lookup lookup{shape, indices, axis};
    lookup.items = broadcast_to(indices, lookup.found()).shape();
    return lookup;
  }
  if (kind.ends_with("ND")) {
    require(given.size() > batch && given[-1] > 0 && given[-1] <= shape.size() - batch);
    const int end = batch + static_cast<int>(given[-1]);
    const Shape middle = part_of(given, batch, given.size() - 1);
    const Shape back = part_of(shape, end, shape.size());
    Array place = blank(joined({front, middle}), int64);
    for (int axis = batch; axis < end && c.encoding != nullptr; ++axis) {
      const Array index = astype(indices.select(-1, axis - batch), int64);
      place =
          where(place < 0 || index < 0 || index >= shape[axis], -1, place * shape[axis] + index);
    }
    return {{front.volume(), part_of(shape, batch, end).volume(), back.volume()},
            reshape(place, {front.volume(), middle.volume(), 1}),
            1,
            joined({front, middle, back})};
  }
  const int axis = c.axis(shape.size());
  require(axis >= batch);
  const Shape outer = part_of(shape, batch, axis);
  const Shape middle = part_of(given, batch, given.size());
  const Shape back = part_of(shape, axis + 1, shape.size());
  return {{front.volume(), outer.volume(), shape[axis], back.volume()},
          reshape(indices, {front.volume(), 1, middle.volume(), 1}),
          2,
          joined({front, outer, middle, back})};
}

Array gather(const Call& c) { return lookup_for(c, c[0].shape()).gather(c, c[0]); }

Array gather_gradient(const Call& c) {
  return lookup_for(c, c[0].shape()).scatter(c, blank_like(c[0]), c.dy, MPS::GraphScatterModeAdd);
}

MPS::GraphScatterMode mode_of(const Call& c) {
  const std::int64_t mode = c.integer("mode", MPS::GraphScatterModeAdd);
  if (mode < 0 || mode > MPS::GraphScatterModeSet || mode == MPS::GraphScatterModeMul ||
      mode == MPS::GraphScatterModeDiv) {
    refuse("the MPSGraphScatterMode {} is not supported; Add, Sub, Min, Max and Set are", mode);
  }
  return static_cast<MPS::GraphScatterMode>(mode);
}

/// What leaves an update as it is.
Array untouched(const Shape& shape, DType type, MPS::GraphScatterMode mode) {
  const Scalar value = mode == MPS::GraphScatterModeMin   ? highest(type)
                       : mode == MPS::GraphScatterModeMax ? lowest(type)
                                                          : saturated(0, type);
  return full(checked(shape), value, {.dtype = type, .device = graph_device()});
}

Array scatter(const Call& c) {
  const Array& updates = c["updates"];
  const Array x =
      c.has("tensor") ? c["tensor"] : untouched(c.integers("shape"), updates.dtype(), mode_of(c));
  require_one_type(std::array{x, updates});
  return lookup_for(c, x.shape()).scatter(c, x, updates, mode_of(c));
}

Array scatter_gradient(const Call& c) {
  const MPS::GraphScatterMode mode = mode_of(c);
  if (mode == MPS::GraphScatterModeMin || mode == MPS::GraphScatterModeMax) {
    refuse("there is none for the modes Min and Max");
  }
  const Lookup lookup = lookup_for(c, c.y.shape());
  if (c.is_for("updates")) {
    return lookup.gather(c, mode == MPS::GraphScatterModeSub ? -c.dy : c.dy);
  }
  return mode == MPS::GraphScatterModeSet ? lookup.scatter(c, c.dy, blank({}, c.dy.dtype()), mode)
                                          : c.dy;
}

Array one_hot(const Call& c) {
  const int axis = c.axis(c[0].ndim() + 1);
  const std::int64_t depth = extent_of(c.integer("depth"), "the depth");
  const auto value = [&](std::string_view name, double usual) {
    return full({}, saturated(c.number(name, usual), c.type()),
                {.dtype = c.type(), .device = graph_device()});
  };
  return where(
      astype(expand_dims(c[0], axis), int64) == coordinates(depth, axis, c[0].ndim() + 1, int64),
      value("onValue", 1), value("offValue", 0));
}

Array band(const Call& c, const Array& x) {
  const std::int64_t lower = c.integer("numLower");
  const std::int64_t upper = c.integer("numUpper");
  const Array rest = upper < 0 ? x : tril(x, upper);
  return lower < 0 ? rest : triu(rest, -lower);
}

}  // namespace

Array gathered(const Array& x, const Array& indices, int axis) {
  const Array index = astype(indices, int64);
  const std::int64_t extent = x.shape()[axis];
  if (extent == 0) {
    Shape shape = x.shape();
    shape[axis] = index.shape()[axis];
    return blank(shape, x.dtype());
  }
  return where(index >= 0 && index < extent, take_along_axis(x, index, axis), false);
}

Array scattered(const Array& x, const Array& indices, const Array& updates, int axis,
                MPS::GraphScatterMode mode) {
  if (mode == MPS::GraphScatterModeMin || mode == MPS::GraphScatterModeMax) {
    // Of the updates for one place the last wins, so the extreme goes last.
    const bool is_min = mode == MPS::GraphScatterModeMin;
    const Array order = argsort(updates, axis, is_min);
    const Array extremes =
        scattered(untouched(x.shape(), x.dtype(), mode), take_along_axis(indices, order, axis),
                  take_along_axis(updates, order, axis), axis, MPS::GraphScatterModeSet);
    return is_min ? minimum(x, extremes) : maximum(x, extremes);
  }
  // One more slice takes the updates whose indices are outside.
  const std::int64_t extent = x.shape()[axis];
  Shape slice = x.shape();
  slice[axis] = 1;
  const Array result = concat({x, blank(slice, x.dtype())}, axis);
  const Array index = astype(indices, int64);
  anymetal::scatter(result, where(index >= 0 && index < extent, index, extent),
                    mode == MPS::GraphScatterModeSub ? -updates : updates, axis,
                    mode != MPS::GraphScatterModeSet);
  return result.slice(axis, {0, extent});
}

Definitions gather_operations() {
  return {
      {"gather", gather, {}, gather_gradient},
      {"gatherND", gather, {}, gather_gradient},
      {"gatherAlongAxis", gather, {}, gather_gradient},
      {"scatter", scatter, {}, scatter_gradient},
      {"scatterND", scatter, {}, scatter_gradient},
      {"scatterAlongAxis", scatter, {}, scatter_gradient},
      {"oneHot", one_hot},
      {"coordinateAlongAxis",
       [](const Call& c) {
         const Shape shape = checked(c.integers("shape"));
         const int axis = c.axis(shape.size());
         return broadcast_to(coordinates(shape[axis], axis, shape.size()), shape);
       }},
      {"bandPart",
       [](const Call& c) { return band(c, c[0]); },
       {},
       [](const Call& c) { return band(c, c.dy); }},
  };
}

}  // namespace anymetal::mps
