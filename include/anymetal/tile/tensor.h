#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "anymetal/tile/value.h"

namespace anymetal::tile {

/// Extents or coordinates, outermost axis first.
using Shape = std::vector<Value>;

/// A lambda that takes one to four indices, each a `Value`.
template <typename Result>
class OfIndices {
 public:
  template <typename F>
    requires(!std::same_as<F, OfIndices>)
  OfIndices(F f) : rank_(rank_of<F>()) {
    call_ = [f](std::span<const Value> indices) -> Result {
      return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return f(indices[I]...);
      }(std::make_index_sequence<rank_of<F>()>());
    };
  }

  /// For any number of indices.
  OfIndices(std::size_t rank, std::function<Result(std::span<const Value>)> call)
      : rank_(rank), call_(std::move(call)) {}

  std::size_t rank() const { return rank_; }
  Result operator()(std::span<const Value> indices) const { return call_(indices); }

 private:
  template <typename F, typename... Indices>
  static constexpr std::size_t rank_of() {
    if constexpr (std::invocable<const F&, Indices...> || sizeof...(Indices) == 4) {
      return sizeof...(Indices);
    } else {
      return rank_of<F, const Value&, Indices...>();
    }
  }

  std::size_t rank_;
  std::function<Result(std::span<const Value>)> call_;
};

/// How numbers are packed into bytes. Of two 4-bit numbers, the first is in the low bits.
enum class Format { Float8E4M3, Float8E5M2, Float8E8M0, Float4E2M1, Int4, UInt4 };

/// A device tensor, a threadgroup tile, a fragment, or a view of any of them. Views copy nothing.
/// Outside its shape a tensor reads as zero and ignores stores.
class ANYMETAL_API Tensor {
 public:
  /// A view whose elements the lambda names, as in `X(rows(i), j)`, or computes. A computed view is
  /// read-only.
  Tensor(Shape shape, const OfIndices<Value>& element, const Where& where = Where::current());

  DataType type() const { return element_.type(); }
  const Shape& shape() const { return shape_; }

  /// An element, to read or to assign to.
  template <std::convertible_to<Value>... Indices>
  Value operator()(const Indices&... indices) const {
    return at({Value(indices)...});
  }

  /// The same, for code that is generic in the rank.
  Value at(const Shape& indices) const;

  /// The view without its first axis, which is fixed at `index`.
  Tensor operator[](const Value& index) const;

  /// The box of this shape that starts at `origin`. It may hang over the edges.
  Tensor tile(const Shape& origin, Shape shape, const Where& where = Where::current()) const;

  /// The view with its last two axes swapped.
  Tensor transposed(const Where& where = Where::current()) const;

  /// The floats that these bytes encode. A 4-bit format doubles the last axis.
  Tensor decoded(Format format, const Where& where = Where::current()) const;

  /// `x * scale`, with one scale for each `group` elements of the last axis.
  Tensor scaled(const Tensor& scales, int group, const Where& where = Where::current()) const;

  /// `x * scale + bias`, with one of each for each `group` elements of the last axis.
  Tensor scaled(const Tensor& scales, const Tensor& biases, int group,
                const Where& where = Where::current()) const;

 private:
  friend class Builder;
  Tensor(Shape shape, const std::function<Value(Shape)>& element, std::nullptr_t);

  Shape shape_;
  Shape axes_;     // Placeholders for the indices.
  Value element_;  // In terms of axes_.
};

}  // namespace anymetal::tile
