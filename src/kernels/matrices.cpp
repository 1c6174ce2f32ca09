#include "kernels/matrices.h"

#include <fmt/format.h>

#include <utility>

#include "support/rounding.h"

namespace anymetal::kernels {
namespace {

std::string msl_type_of(const Matrices& x) {
  return x.is_complex ? "float2" : std::string(msl_name_of(x.type));
}

}  // namespace

std::int64_t Matrices::span() const {
  return is_empty() ? 0 : (count - 1) * batch_stride + (lines() - 1) * stride + length();
}

Buffer Matrices::bytes() const {
  return buffer.as(std::nullopt).view(offset * element_size(), span() * element_size());
}

Matrices Matrices::block(std::int64_t top, std::int64_t left, std::int64_t height,
                         std::int64_t width) const {
  Matrices result = *this;
  result.offset += is_transposed ? left * stride + top : top * stride + left;
  result.rows = height;
  result.columns = width;
  return result;
}

Matrices Matrices::batch(std::int64_t first, std::int64_t number) const {
  Matrices result = *this;
  if (count != 1) {
    result.offset += first * batch_stride;
    result.count = number;
  }
  return result;
}

Matrices Matrices::transposed() const {
  Matrices result = *this;
  std::swap(result.rows, result.columns);
  result.is_transposed = !is_transposed;
  return result;
}

Matrices Matrices::adjoint() const {
  Matrices result = transposed();
  result.is_conjugated = is_complex && !is_conjugated;
  return result;
}

Matrices allocate_like(const Matrices& like, std::int64_t rows, std::int64_t columns,
                       std::int64_t count, const Encoder& encoder) {
  // Long rows start on a line of the cache, but not all in the same set of it.
  std::int64_t stride = round_up(columns, columns > 64 ? 16 : 8);
  stride += stride % 256 == 0 ? 16 : 0;
  return {.buffer = encoder.allocate(count * rows * stride * like.element_size()),
          .type = like.type,
          .rows = rows,
          .columns = columns,
          .count = count,
          .stride = stride,
          .is_complex = like.is_complex};
}

void encode(Copy copy, const Encoder& encoder) {
  if (copy.to.is_empty()) {
    return;
  }
  if (copy.to.is_transposed) {
    copy.from = copy.from.transposed();
    copy.to = copy.to.transposed();
    if (copy.part != Part::All) {
      copy.part = copy.part == Part::Lower ? Part::Upper : Part::Lower;
    }
  }
  // To vector lanes, dense matrices are as good as one long row each.
  if (const std::int64_t cells = copy.to.rows * copy.to.columns;
      encoder.device.vector_lanes && copy.part == Part::All && !copy.from.is_transposed &&
      copy.from.stride == copy.to.columns && copy.to.stride == copy.to.columns &&
      cells <= INT32_MAX / 2) {
    for (Matrices* x : {&copy.from, &copy.to}) {
      x->rows = 1;
      x->columns = x->stride = cells;
    }
  }
  const Matrices& from = copy.from;
  const Matrices& to = copy.to;
  constexpr std::int64_t kLanes = 32;
  const bool is_flat = to.columns < kLanes / 2 && to.rows * to.columns * to.count < INT32_MAX;
  const std::string settings = fmt::format(
      "using From = {};\nusing To = {};\n"
      "constant constexpr bool kTransposes = {}, kIsFlat = {};\n",
      msl_type_of(from), msl_type_of(to), from.is_transposed, is_flat);
  const Kernel& kernel = encoder.kernels.kernel("copy " + settings, "copy_matrices", [&] {
    return Source{settings + embedded_text(kernels_files(), "kernels/", "matrices"),
                  {.math_mode = MathMode::Safe}};
  });
  const std::int64_t height = encoder.device.vector_lanes ? 16 : 4;
  const std::int64_t width =
      encoder.device.vector_lanes ? (from.is_transposed ? 64 : 1024) : kLanes;
  const auto extent = [](std::int64_t n) { return static_cast<std::uint64_t>(n); };
  const Launch launch =
      is_flat ? Launch{.grid = {extent(to.rows * to.columns * to.count)}, .threadgroup = {128}}
              : Launch{.grid = {extent(ceil_div(to.columns, width) * kLanes),
                                extent(ceil_div(to.rows, height)), extent(to.count)},
                       .threadgroup = {kLanes, encoder.device.vector_lanes ? 1U : 4U}};
  const List problem{{from.stride, from.batch_step(), to.stride, to.batch_stride, to.rows,
                      to.columns, height, width, copy.scale, static_cast<int>(copy.part),
                      copy.clears_rest, from.is_conjugated, copy.turns}};
  encoder.commands().dispatch(kernel, launch,
                              {{"from", from.bytes()}, {"to", to.bytes()}, {"problem", problem}});
}

Matrices copy_of(const Matrices& from, const Encoder& encoder) {
  Matrices to = allocate_like(from, from.rows, from.columns, from.count, encoder);
  encode(Copy{from, to}, encoder);
  return to;
}

}  // namespace anymetal::kernels
