// Operations that see all of a tensor's elements in another arrangement.
#include <numeric>

#include "mps/graph/call.h"

namespace anymetal::mps {
namespace {

Array reshaped_back(const Call& c) { return reshape(c.dy, c[0].shape()); }

Array flattened(const Call& c) {
  const Shape& shape = c[0].shape();
  const std::int64_t given = c.integer("axis");
  const int axis = given == shape.size() ? shape.size() : axis_among(given, shape.size());
  return reshape(c[0], {Shape(std::span(shape.begin(), axis)).volume(),
                        Shape(std::span(shape.begin() + axis, shape.end())).volume()});
}

Array squeezed(const Call& c) {
  Shape axes;
  for (const std::int64_t axis : c.axes(c[0].ndim())) {
    if (c.has("axes") || c[0].shape()[static_cast<int>(axis)] == 1) {
      axes.push_back(axis);
    }
  }
  return squeeze(c[0], axes);
}

Array expanded(const Call& c) {
  Shape axes = c.axes(c[0].ndim() + c.integers("axes").size());
  std::ranges::sort(axes);
  Array x = c[0];
  for (const std::int64_t axis : axes) {
    x = expand_dims(x, static_cast<int>(axis));
  }
  return x;
}

/// An extent of 1 or -1 in the shape takes the tensor's.
Array broadcast(const Call& c) {
  Shape shape = c.integers("shape");
  std::ranges::replace(shape, -1, 1);
  return broadcast_arrays({c[0], blank(shape, c[0].dtype())})[0];
}

Shape in_order(int rank) {
  Shape axes = Integers(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Shape permutation(const Call& c) {
  const int rank = c[0].ndim();
  if (c.has("permutation")) {
    return c.integers("permutation");
  }
  Shape axes = in_order(rank);
  std::swap(axes[c.axis(rank)], axes[c.axis(rank, "other")]);
  return axes;
}

Array reinterpreted(const Call& c) {
  const Array x =
      c[0].ndim() == 0 && size_of(c.type()) != size_of(c[0].dtype()) ? expand_dims(c[0]) : c[0];
  Shape shape = x.shape();
  if (size_of(c.type()) != size_of(x.dtype())) {
    const std::size_t bytes = shape[-1] * size_of(x.dtype());
    shape[-1] = in_elements(bytes, c.type(), "the length of a row");
  }
  return c.encoding != nullptr ? contiguous(x).view(c.type()) : blank(shape, c.type());
}

/// Moves square blocks of the two spatial axes into the depth, or out of it.
Array shuffled(const Call& c, const Array& x, bool to_depth) {
  const int rank = x.ndim();
  const Shape axes = {c.axis(rank, "depthAxis"), c.axis(rank, "heightAxis"),
                      c.axis(rank, "widthAxis")};
  const Array last = moveaxis(x, axes, {-3, -2, -1});
  const std::int64_t size = c.integer("blockSize");
  const auto [depth, height, width] =
      std::array{last.shape()[-3], last.shape()[-2], last.shape()[-1]};
  if (size < 1 || size > 1 << 20 ||
      (to_depth ? height % size != 0 || width % size != 0 : depth % (size * size) != 0)) {
    refuse("blocks of {} do not divide the shape {}", size, to_string(x.shape()));
  }
  const Shape batch(std::span(last.shape().begin(), rank - 3));
  // The axes are the batch, the channel, the block's row, its row in the block, and the same of
  // the columns. In depth, the two within the block follow the channel or precede it.
  const Shape order =
      c.flag("usePixelShuffleOrder") ? Shape{0, 1, 3, 5, 2, 4} : Shape{0, 3, 5, 1, 2, 4};
  const Shape spread =
      to_depth ? Shape{batch.volume(), depth, height / size, size, width / size, size}
               : Shape{batch.volume(), depth / (size * size), height, size, width, size};
  const Shape packed = permute_dims(blank(spread, x.dtype()), order).shape();
  Shape shape = last.shape();
  shape[-3] = to_depth ? depth * size * size : spread[1];
  shape[-2] = to_depth ? spread[2] : height * size;
  shape[-1] = to_depth ? spread[4] : width * size;
  const Array moved = to_depth ? permute_dims(reshape(last, spread), order)
                               : moveaxis(reshape(last, packed), in_order(6), order);
  return moveaxis(reshape(moved, shape), {-3, -2, -1}, axes);
}

/// The tensor with an axis for the copies before each of its own.
Array tiles(const Call& c, const Array& x) {
  const Shape copies = checked(c.integers("multiplier"));
  if (copies.size() != x.ndim()) {
    refuse("the multiplier {} does not match the shape {}", to_string(copies),
           to_string(x.shape()));
  }
  Array spread = x;
  Shape shape = x.shape();
  for (int axis = x.ndim() - 1; axis >= 0; --axis) {
    spread = expand_dims(spread, axis);
    shape.insert(axis, copies[axis]);
  }
  return broadcast_to(spread, shape);
}

Array tiled(const Call& c) {
  const Array all = tiles(c, c[0]);
  Shape shape = c[0].shape();
  for (int axis = 0; axis < shape.size(); ++axis) {
    shape[axis] *= all.shape()[2 * axis];
  }
  return reshape(all, shape);
}

Array untiled(const Call& c, const Array& x, const Array& dy) {
  Shape axes = in_order(x.ndim());
  std::ranges::transform(axes, axes.begin(), [](std::int64_t axis) { return 2 * axis; });
  return sum(reshape(dy, tiles(c, x).shape()), axes, false, dy.dtype());
}

}  // namespace

Definitions shape_operations() {
  return {
      {"reshape",
       [](const Call& c) { return reshape(c[0], c.integers("shape")); },
       {},
       reshaped_back},
      {"flatten2D", flattened, {}, reshaped_back},
      {"squeeze", squeezed, {}, reshaped_back},
      {"expandDims", expanded, {}, reshaped_back},
      {"broadcast", broadcast, {}, [](const Call& c) { return c.dy; }},
      {"reinterpretCast", reinterpreted},
      {"transpose",
       [](const Call& c) { return permute_dims(c[0], permutation(c)); },
       {},
       [](const Call& c) { return moveaxis(c.dy, in_order(c.dy.ndim()), permutation(c)); }},
      {"reverse",
       [](const Call& c) { return flip(c[0], c.axes(c[0].ndim())); },
       {},
       [](const Call& c) { return flip(c.dy, c.axes(c.dy.ndim())); }},
      {"spaceToDepth2D",
       [](const Call& c) { return shuffled(c, c[0], true); },
       {},
       [](const Call& c) { return shuffled(c, c.dy, false); }},
      {"depthToSpace2D",
       [](const Call& c) { return shuffled(c, c[0], false); },
       {},
       [](const Call& c) { return shuffled(c, c.dy, true); }},
      {"tile", tiled, {}, [](const Call& c) { return untiled(c, c[0], c.dy); }},
      {"tileGradient", [](const Call& c) { return untiled(c, c[1], c[0]); }, like<1>},
  };
}

}  // namespace anymetal::mps
