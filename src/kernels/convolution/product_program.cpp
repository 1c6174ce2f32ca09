#include "kernels/convolution/product_program.h"

#include <fmt/format.h>

#include "anymetal/tile.h"

namespace anymetal::kernels::convolution {
namespace {

using tile::Builder;
using tile::Tensor;
using tile::Value;

/// The places that pass through threadgroup memory at once, on their way into the result's rows.
constexpr int kRound = 32;

/// Writes one ProductProgram.
class Writer {
 public:
  explicit Writer(const ProductProgram& program)
      : program_(program), tile_(program.tile), k_("convolve_as_product", tile_.threads) {
    const Value down = tile::ceil_div(outputs_, tile_.rows);
    // Threadgroups that read the same places run side by side.
    at_ = k_.grid(down * tile::ceil_div(places_, tile_.columns), groups_, layers_);
    row_ = k_.let("row", at_.x % tile::max(down, 1) * tile_.rows);
    column_ = k_.let("column", at_.x / tile::max(down, 1) * tile_.columns);
  }

  tile::Program write() {
    const Tensor c = k_.fragment("c", DataType::Float32, {tile_.rows, tile_.columns});
    k_.fill(c, 0);
    (program_.is_in_place ? multiply_images(c) : multiply_records(c));
    (program_.is_in_place || program_.is_split ? store_tile(c) : store_rows(c));
    return k_.finish(tile_.uses_tensors ? tile::Target::Metal4 : tile::Target::Metal3);
  }

 private:
  /// Reading on into the next matrix is faster than making zeros. Those sums are not stored.
  Tensor weights(const Value& turn) const {
    const Value first = tile::max((turn * groups_ + at_.y) * outputs_ + row_, 0);
    return weights_.tile({first, 0}, {tile_.rows, depth_});
  }

  void multiply_images(const Tensor& c) {
    const Tensor X =
        k_.input("X", program_.type, {layers_, groups_, depth_, places_})[at_.z][at_.y];
    k_.gemm(weights(0), X.tile({0, column_}, {depth_, tile_.columns}), c);
  }

  /// A place's line of X has the records of one stride, and a turn reads one so many records on.
  void multiply_records(const Tensor& c) {
    const Value dilation = k_.size("dilation");
    const Value step = tile::max(k_.size("step"), 1);
    const Value lines = k_.size("X_lines");
    const Tensor X = k_.input("X", program_.type, {groups_ * lines, k_.size("X_length", 8)});
    const auto multiply = [&](const Value& turn, const Value& first, const Value& depth) {
      const Value line = tile::max(at_.y * lines + column_ + turn * dilation / step, 0);
      const Value record = k_.let("record", tile::max(turn * dilation % step, 0));
      const Tensor records = X.tile({line, record * depth_}, {tile_.columns, depth_});
      k_.gemm(weights(turn).tile({0, first}, {tile_.rows, depth}),
              records.tile({0, first}, {tile_.columns, depth}).transposed(), c);
    };
    if (program_.is_split) {
      const Value depth = k_.size("depth", 64);
      const Value count = tile::max(turns_, 1);
      multiply(k_.let("turn", at_.z % count), k_.let("first", at_.z / count * depth), depth);
    } else {
      k_.serial("turn", turns_, [&](const Value& turn) { multiply(turn, 0, depth_); });
    }
  }

  Tensor bias() { return k_.input("bias", program_.type, {groups_, outputs_}, unaligned())[at_.y]; }

  tile::TensorOptions unaligned() const {
    return {.alignment = static_cast<int>(size_of(program_.type))};
  }

  void store_tile(const Tensor& c) {
    const Tensor Y = k_.output("Y", program_.is_split ? DataType::Float32 : program_.type,
                               {layers_, groups_, outputs_, places_});
    if (program_.has_bias) {
      const Tensor own = k_.threadgroup("own", DataType::Float32, {tile_.rows});
      k_.copy(bias().tile({row_}, own.shape()), own);
      k_.parallel(c.shape(),
                  [&](const Value& i, const Value& j) { k_.assign(c(i, j), c(i, j) + own(i)); });
    }
    k_.copy(c, Y[at_.z][at_.y].tile({row_, column_}, c.shape()));
  }

  /// Each lane finds where one place belongs, and stores it for several outputs.
  void store_rows(const Tensor& c) {
    const Value pitch = tile::max(k_.size("pitch"), 1);
    const Value width = k_.size("width");
    const Value height = tile::max(k_.size("height"), 1);
    const Value area = k_.size("area");
    const Value images = k_.size("images");
    const Tensor Y = k_.output("Y", program_.type, {images, groups_, outputs_, area}, unaligned());
    const Tensor staged = k_.threadgroup("staged", DataType::Float32, {tile_.rows, kRound});
    const Tensor own = k_.threadgroup("own", DataType::Float32, {tile_.rows});
    if (program_.has_bias) {
      k_.copy(bias().tile({row_}, own.shape()), own);
    }
    const int each = tile_.rows * kRound / tile_.threads;
    const Value top = k_.let("top", k_.simdgroup_index() * each);
    for (int start = 0; start < tile_.columns; start += kRound) {
      k_.copy(c.tile({0, start}, staged.shape()), staged);
      const Value place = k_.let("place", column_ + start + k_.lane_index());
      const Value line = k_.let("line", place / pitch);
      const Value image = k_.let("image", line / height);
      const Value x = k_.let("x", place % pitch);
      const Value pixel = k_.let("pixel", line % height * width + x);
      // These bounds leave no guard around a store, so the loads of several overlap.
      k_.when(x < width && image < images && pixel < area, [&] {
        k_.serial("i", tile::min(outputs_ - row_ - top, each), [&](const Value& i) {
          const Value sum = staged(top + i, k_.lane_index());
          k_.assign(Y(image, at_.y, row_ + top + i, pixel),
                    program_.has_bias ? sum + own(top + i) : sum);
        });
      });
    }
  }

  const ProductProgram& program_;
  const GemmTile& tile_;
  Builder k_;
  Value outputs_ = k_.size("outputs");
  Value groups_ = k_.size("groups");
  Value places_ = k_.size("places", 8);
  Value depth_ = k_.size("K", 8);
  Value layers_ = k_.size("layers");  // Images if it is in place, and else splits.
  Value turns_ = k_.size("turns");
  Tensor weights_ = k_.input("W", program_.type, {turns_ * groups_ * outputs_, depth_});
  tile::Position at_;
  Value row_;
  Value column_;
};

}  // namespace

std::string ProductProgram::key() const {
  return fmt::format("convolution product {} {} {} {} {:d}{:d}{:d}{:d}", name_of(type), tile.rows,
                     tile.columns, tile.threads, tile.uses_tensors, is_in_place, is_split,
                     has_bias);
}

tile::Program ProductProgram::operator()() const { return Writer(*this).write(); }

}  // namespace anymetal::kernels::convolution
