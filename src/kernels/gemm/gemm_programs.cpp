#include "kernels/gemm/gemm_programs.h"

#include <fmt/format.h>

#include <optional>

#include "anymetal/tile.h"

namespace anymetal::kernels {
namespace {

using tile::Builder;
using tile::Tensor;
using tile::Value;

// Threadgroups that run at the same time should share their operands in a GPU's cache.
constexpr int kBandRows = 8;

/// Takes the tiles column by column, in bands of kBandRows rows.
tile::Position in_bands(Builder& k, const tile::Position& group, const Value& across,
                        const Value& down) {
  const Value top = k.let("top", group.y / kBandRows * kBandRows);
  const Value height = k.let("height", tile::max(tile::min(down - top, kBandRows), 1));
  const Value place = k.let("place", group.y % kBandRows * across + group.x);
  return {place / height, top + place % height, group.z};
}

int bytes_of(DataType type) { return static_cast<int>(size_of(type)); }

Value as_float(const Value& value) { return tile::cast(DataType::Float32, value); }

/// The parameters `alpha` and `beta`, if a kernel has them.
class Factors {
 public:
  Factors(Builder& k, const Finish& finish)
      : finish_(finish),
        alpha_(finish.scales ? k.scalar("alpha", DataType::Float32) : 1),
        beta_(finish.keeps ? k.scalar("beta", DataType::Float32) : 0) {}

  Value of(const Value& sum, const Value& old) const {
    const Value scaled = finish_.scales ? alpha_ * sum : sum;
    return finish_.keeps ? scaled + beta_ * as_float(old) : scaled;
  }

 private:
  Finish finish_;
  Value alpha_;
  Value beta_;
};

}  // namespace

std::string Finish::key() const { return fmt::format("{:d}{:d}{:d}", scales, keeps, adds); }

std::string MultiplyProgram::key() const {
  return fmt::format("gemm {} {} {} {} {} {:d}{:d}{:d}{:d}{:d}{:d}{:d}{:d}{}", name_of(type),
                     name_of(result_type), tile.rows, tile.columns, tile.threads, tile.uses_tensors,
                     is_a_transposed, is_b_transposed, is_aligned, is_wide, has_vector_lanes,
                     is_split, is_lower, finish.key());
}

tile::Program MultiplyProgram::operator()() const {
  Builder k("matmul", tile.threads);
  const int multiple = is_aligned ? 8 : 1;
  const int of_operands = tile.uses_tensors ? 1 : multiple;
  const Value M = k.size("M", is_a_transposed ? of_operands : 1);
  const Value N = k.size("N", multiple);
  const Value K = k.size("K", of_operands);
  const Value count = k.size("count");
  const Value splits = is_split ? k.size("splits") : 1;
  const Value depth = is_split ? k.size("depth", 64) : K;
  const Value across = tile::ceil_div(N, tile.columns);
  const Value down = tile::ceil_div(M, tile.rows);
  tile::Position group = k.grid(across, down, count * splits);
  if (tile.uses_tensors && !has_vector_lanes) {
    group = in_bands(k, group, across, down);
  }
  const Value row = k.let("row", group.y * tile.rows);
  const Value column = k.let("column", group.x * tile.columns);
  const Value batch = is_split ? k.let("batch", group.z % tile::max(count, 1)) : group.z;
  const Value first = is_split ? k.let("first", group.z / tile::max(count, 1) * depth) : 0;

  // The part of an operand that the tile needs, with k along its rows.
  const auto operand = [&](const std::string& name, const Value& extent, const Value& start,
                           int span, bool runs_along_k) {
    const auto [lines, length] = runs_along_k ? std::pair(extent, K) : std::pair(K, extent);
    const Value batches = k.size(name + "_count");
    const Value own = tile::min(batch, batches - 1);
    tile::TensorOptions options{.alignment = of_operands > 1 ? 16 : bytes_of(type),
                                .wide = is_wide};
    const Value stride = k.size(name + "_stride", of_operands);
    if (runs_along_k && needs_runs_of_lines()) {
      // Reading on into the next matrix is faster than making zeros. Those sums are not stored.
      options.strides = {stride, 1};
      return k.input(name, type, {batches * lines, length}, options)
          .tile({tile::max(own * lines + start, 0), first}, {span, depth});
    }
    options.strides = {needs_runs_of_lines() ? lines * stride : k.size(name + "_step", of_operands),
                       stride, 1};
    const Tensor all = k.input(name, type, {batches, lines, length}, options);
    return (runs_along_k ? all : all.transposed())[own].tile({start, first}, {span, depth});
  };
  const Tensor A = operand("A", M, row, tile.rows, !is_a_transposed);
  const Tensor B = operand("B", N, column, tile.columns, is_b_transposed).transposed();
  const Tensor c = k.fragment("c", DataType::Float32, {tile.rows, tile.columns});
  const Tensor C =
      k.output("C", result_type, {count * splits, M, N},
               {.strides = {k.size("C_step", multiple), k.size("C_stride", multiple), 1},
                .alignment = is_aligned ? 16 : bytes_of(result_type),
                .wide = is_wide})[group.z]
          .tile({row, column}, c.shape());
  std::optional<Tensor> add;
  if (finish.adds) {
    const tile::TensorOptions options{.strides = {k.size("add_stride", multiple), 1},
                                      .alignment = is_aligned ? 16 : bytes_of(result_type),
                                      .wide = is_wide};
    add = k.input("add", result_type, {M, N}, options).tile({row, column}, c.shape());
  }
  const Factors factors(k, finish);
  const auto compute = [&] {
    k.fill(c, 0);
    k.gemm(A, B, c, {.stages = has_vector_lanes ? 1 : 2});
    if (!finish.scales && !add) {
      k.copy(c, C);
      return;
    }
    // Loads of C cannot pass its stores, so all come first.
    k.parallel(c.shape(), [&](const Value& i, const Value& j) {
      const Value sum = factors.of(c(i, j), C(i, j));
      k.assign(finish.keeps ? c(i, j) : C(i, j), add ? sum + as_float((*add)(i, j)) : sum);
    });
    if (finish.keeps) {
      k.copy(c, C);
    }
  };
  is_lower ? k.when(column < row + tile.rows, compute) : compute();
  return k.finish(tile.uses_tensors ? tile::Target::Metal4 : tile::Target::Metal3);
}

std::string JoinProgram::key() const {
  return fmt::format("gemm join {} {}", name_of(type), finish.key());
}

tile::Program JoinProgram::operator()() const {
  Builder k("join_splits", kThreads);
  const Value count = k.size("count");
  const Value M = k.size("M");
  const Value N = k.size("N");
  const Value splits = k.size("splits");
  const Tensor parts = k.input("parts", DataType::Float32, {splits, count, M, N});
  const Tensor C =
      k.output("C", type, {count, M, N},
               {.strides = {k.size("C_step"), k.size("C_stride"), 1}, .alignment = bytes_of(type)});
  const tile::Position group = k.grid(tile::ceil_div(N, kThreads), M, count);
  const Value at = k.let("at", group.x * kThreads + k.thread_index());
  Value extra = as_float(0);
  if (finish.adds) {
    const Value period = k.size("period");
    const Tensor add = k.input("add", type, {period}, {.alignment = bytes_of(type)});
    extra = as_float(add((group.y * N + at) % tile::max(period, 1)));
  }
  const Factors factors(k, finish);
  k.when(at < N, [&] {
    const Value sum = k.variable("sum", as_float(0));
    k.serial("split", splits,
             [&](const Value& split) { k.assign(sum, sum + parts(split, group.z, group.y, at)); });
    k.assign(C(group.z, group.y, at), factors.of(sum, C(group.z, group.y, at)) + extra);
  });
  return k.finish();
}

std::string PadProgram::key() const { return fmt::format("gemm pad {}", name_of(type)); }

tile::Program PadProgram::operator()() const {
  Builder k("pad_lines", kThreads);
  const Value lines = k.size("lines");
  const Value length = k.size("length");
  const Value stride = k.size("stride", 8);
  const Tensor from = k.input("from", type, {lines, length},
                              {.strides = {k.size("from_stride"), 1}, .alignment = bytes_of(type)});
  const Tensor to = k.output("to", type, {lines, stride});
  const tile::Position group =
      k.grid(tile::ceil_div(stride, kLength), tile::ceil_div(lines, kLines));
  const tile::Shape origin = {group.y * kLines, group.x * kLength};
  k.copy(from.tile(origin, {kLines, kLength}), to.tile(origin, {kLines, kLength}));
  return k.finish();
}

}  // namespace anymetal::kernels
