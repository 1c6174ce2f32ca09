// Operations that cut tensors apart, join them or pad them.
#include "anymetal/array/numeric.h"
#include "mps/graph/call.h"

namespace anymetal::mps {
namespace {

/// Refuses a part that runs past the axis.
Array part_of(const Array& x, int axis, std::int64_t start, std::int64_t length) {
  const std::int64_t extent = x.shape()[axis];
  const std::int64_t first = start < 0 ? start + extent : start;
  if (first < 0 || length < 0 || length > extent - first) {
    refuse("{} elements from {} on do not lie in axis {} of the shape {}", length, start, axis,
           to_string(x.shape()));
  }
  return x.slice(axis, {first, first + length});
}

/// The view that any of the selectors for slices describes.
Array sliced(const Call& c, Array x) {
  if (c.has("length")) {
    return part_of(x, c.axis(x.ndim()), c.integer("start"), c.integer("length"));
  }
  const Shape starts = c.integers("starts");
  const bool has_sizes = c.has("sizes");
  const Shape ends = c.integers(has_sizes ? "sizes" : "ends");
  const Shape strides = has_sizes ? Shape(Integers(starts.size(), 1)) : c.integers("strides");
  if (starts.size() > x.ndim() || ends.size() != starts.size() || strides.size() != starts.size()) {
    refuse("the starts {}, ends {} and strides {} do not match the shape {}", to_string(starts),
           to_string(ends), to_string(strides), to_string(x.shape()));
  }
  for (int axis = starts.size() - 1; axis >= 0; --axis) {
    const auto is_masked = [&](std::string_view mask) {
      return (c.integer(mask, 0) >> axis & 1) != 0;
    };
    const auto bound = [&](std::string_view mask, std::int64_t given) {
      return is_masked(mask) ? std::nullopt : std::optional(given);
    };
    if (is_masked("squeezeMask")) {
      x = x.select(axis, bound("startMask", starts[axis]).value_or(strides[axis] < 0 ? -1 : 0));
    } else if (has_sizes && ends[axis] >= 0) {
      x = part_of(x, axis, starts[axis], ends[axis]);
    } else {
      x = x.slice(axis, {bound("startMask", starts[axis]),
                         has_sizes ? std::nullopt : bound("endMask", ends[axis]), strides[axis]});
    }
  }
  return x;
}

/// A copy of `x` with the update in the view that `part` makes of it.
Array updated(const Call& c, const Array& x, const Array& update,
              const std::function<Array(const Array&)>& part) {
  require_one_type(std::array{x, update});
  Array result = copy(x);
  const Array view = part(result);
  const Array fitted = update.size() == view.size() ? reshape(update, view.shape())
                                                    : broadcast_to(update, view.shape());
  if (c.encoding != nullptr) {
    assign(view, fitted);
  }
  return result;
}

Array slice_updated(const Call& c, const Array& x, const Array& update) {
  return updated(c, x, update, [&](const Array& whole) { return sliced(c, whole); });
}

ArrayList pieces(const Call& c, const Array& x) {
  const int axis = c.axis(x.ndim());
  if (c.has("numSplits")) {
    return split(x, c.integer("numSplits"), axis);
  }
  const Setting& given = *required(c.node.setting("sizes"), "sizes");
  Integers sizes = given.integers;
  if (given.tensor) {
    const Shape folded = c.integers("sizes");
    sizes.assign(folded.begin(), folded.end());
  }
  ArrayList parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    parts.push_back(part_of(x, axis, start, size));
    start += size;
  }
  if (start != x.shape()[axis] || parts.empty()) {
    refuse("the sizes add up to {}, and axis {} has {} elements", start, axis, x.shape()[axis]);
  }
  return parts;
}

/// Tensors that are joined along an axis, with the others broadcast.
struct Joint {
  /// A stack's parts get a new axis. So do interleaved ones, after the one that they then share.
  explicit Joint(const Call& c) : parts(c.operands) {
    require_one_type(parts);
    const bool is_stack = c.node.definition->name == "stack";
    const bool interleaves = c.flag("interleave");
    int rank = c[0].ndim();
    for (const Array& part : parts) {
      rank = std::max(rank, part.ndim());
    }
    axis = c.axis(rank + (is_stack ? 1 : 0)) + (interleaves ? 1 : 0);
    Array across = blank({}, bool_);
    std::int64_t extent = 0;
    for (Array& part : parts) {
      while (part.ndim() < rank) {
        part = expand_dims(part);
      }
      part = is_stack || interleaves ? expand_dims(part, axis) : part;
      extent += part.shape()[axis];
      across = broadcast_arrays({across, blank(with_extent(part.shape(), 1), bool_)})[0];
    }
    for (Array& part : parts) {
      part = broadcast_to(part, with_extent(across.shape(), part.shape()[axis]));
    }
    shape = joined = with_extent(across.shape(), extent);
    if (interleaves) {
      shape[axis - 1] *= extent;
      shape.erase(axis);
    }
    is_new = is_stack || interleaves;
  }

  Shape with_extent(Shape of, std::int64_t extent) const {
    of[axis] = extent;
    return of;
  }

  ArrayList parts;
  int axis = 0;
  bool is_new = false;  ///< Whether the operands lack the axis.
  Shape joined;
  Shape shape;  ///< The result's.
};

Array joined(const Call& c) {
  const Joint joint(c);
  return c.encoding != nullptr ? reshape(concat(joint.parts, joint.axis), joint.shape)
                               : blank(joint.shape, c[0].dtype());
}

Array joined_gradient(const Call& c) {
  const Joint joint(c);
  std::int64_t start = 0;
  for (const Array& part : std::span(joint.parts).first(c.operand)) {
    start += part.shape()[joint.axis];
  }
  const Array part = part_of(reshape(c.dy, joint.joined), joint.axis, start,
                             joint.parts[c.operand].shape()[joint.axis]);
  return joint.is_new ? squeeze(part, joint.axis) : part;
}

/// A negative width cuts.
Array padded(const Call& c, Array x, double value) {
  const Shape left = c.integers("leftPadding");
  const Shape right = c.integers("rightPadding");
  if (left.size() != x.ndim() || right.size() != x.ndim()) {
    refuse("the paddings {} and {} do not match the shape {}", to_string(left), to_string(right),
           to_string(x.shape()));
  }
  constexpr PadMode kModes[] = {PadMode::Constant, PadMode::Reflect,  PadMode::Symmetric,
                                PadMode::Edge,     PadMode::Constant, PadMode::Wrap};
  const std::int64_t mode = c.integer("mode");
  if (mode < 0 || mode >= std::ssize(kModes)) {
    refuse("the padding mode {} is not supported; all before AntiPeriodic are", mode);
  }
  std::vector<std::pair<std::int64_t, std::int64_t>> widths;
  Shape shape;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const auto cut = [](std::int64_t width) {
      return width < 0 ? extent_of(-static_cast<NS::UInteger>(width), "a cut") : 0;
    };
    const auto [before, after] =
        widths.emplace_back(extent_of(left[axis] + cut(left[axis]), "a padding"),
                            extent_of(right[axis] + cut(right[axis]), "a padding"));
    x = part_of(x, axis, cut(left[axis]), x.shape()[axis] - cut(left[axis]) - cut(right[axis]));
    shape.push_back(before + x.shape()[axis] + after);
  }
  if (c.encoding == nullptr || x.ndim() == 0) {
    return x.ndim() == 0 ? x : blank(shape, x.dtype());
  }
  return pad(x, widths, kModes[mode],
             saturated(mode == MPS::GraphPaddingModeConstant ? value : 0, x.dtype()));
}

/// Each element's number goes through the padding, to say where its gradients are.
Array unpadded(const Call& c, const Array& x, const Array& dy) {
  const Array numbers = reshape(coordinates(x.size(), 0, 1, int64) + 1, x.shape());
  const Array places = reshape(padded(c, numbers, 0), {-1}) - 1;
  return reshape(scattered(blank({x.size()}, dy.dtype()), places, reshape(dy, {-1}), 0), x.shape());
}

}  // namespace

Definitions part_operations() {
  return {
      {"slice",
       [](const Call& c) { return sliced(c, c[0]); },
       {},
       [](const Call& c) { return slice_updated(c, blank_like(c[0]), c.dy); }},
      {"sliceGradient",
       [](const Call& c) {
         return slice_updated(c, blank(c.integers("shape"), c[0].dtype()), c[0]);
       }},
      {"sliceUpdateData",
       [](const Call& c) { return slice_updated(c, c[0], c[1]); },
       {},
       [](const Call& c) {
         const Array part = sliced(c, c.dy);
         if (c.operand == 0) {
           return slice_updated(c, c.dy, blank_like(part));
         }
         return part.size() == c[1].size() ? reshape(part, c[1].shape()) : part;
       }},
      {"split",
       [](const Call& c) { return pieces(c, c[0]); },
       {},
       [](const Call& c) {
         return updated(c, blank_like(c[0]), c.dy,
                        [&](const Array& whole) { return pieces(c, whole)[c.result]; });
       }},
      {"concat", joined, {}, joined_gradient},
      {"stack", joined, {}, joined_gradient},
      {"pad",
       [](const Call& c) { return padded(c, c[0], c.number("constantValue")); },
       {},
       [](const Call& c) { return unpadded(c, c[0], c.dy); }},
      {"padGradient", [](const Call& c) { return unpadded(c, c[1], c[0]); }, like<1>},
  };
}

}  // namespace anymetal::mps
