#include <fmt/format.h>

#include <algorithm>

#include "kernels/linalg/launch.h"
#include "kernels/linalg/tiny.h"
#include "support/rounding.h"

namespace anymetal::kernels {

using namespace linalg;

namespace {

constexpr std::int64_t kLongestVector = 1024;

/// Whether a threadgroup for each column beats a thread for each.
bool has_few_columns(const DeviceInfo& device, const Matrices& x) {
  return x.columns <= 4 ||
         (!device.vector_lanes && x.rows > kLanes && x.columns * x.count <= device.compute_units);
}

void solve_leaf(const Encoder& encoder, const Matrices& a, Part part, bool is_unit,
                const Matrices& x) {
  const Division division(encoder.device, x.columns, x.count);
  const List triangular{{view_of(a), part == Part::Upper, is_unit, a.is_conjugated}};
  const std::initializer_list<Argument> arguments = {
      {"a", a.bytes()},
      {"x", x.bytes()},
      {"problem", List{{triangular, rows_of(x), x.rows, x.columns, division.share}}}};
  if (has_few_columns(encoder.device, x)) {
    const bool is_short = !encoder.device.vector_lanes && x.rows <= kLanes;
    launch(encoder,
           {"solve_vector",
            {"triangle", "solve"},
            x.is_complex,
            is_short || encoder.device.vector_lanes ? kLanes : 512,
            fmt::format("kLongest = {}", is_short ? kLanes : kLongestVector)},
           x.columns, x.count, arguments);
  } else {
    launch(encoder,
           {"solve_columns", {"triangle", "solve"}, x.is_complex, division.threads, "kLongest = 1"},
           division.shares, x.count, arguments);
  }
}

/// `to` is `from` after the swaps, or before them.
void permute(const Encoder& encoder, const Matrices& pivots, const Matrices& from,
             const Matrices& to, bool undoes) {
  const std::int64_t threads =
      encoder.device.vector_lanes || to.columns <= 2 * kLanes ? kLanes : 256;
  const std::int64_t share = encoder.device.vector_lanes ? to.columns : 2 * threads;
  launch(encoder, {"permute_rows", {"triangle", "solve"}, to.is_complex, threads, "kLongest = 1"},
         ceil_div(to.rows, kLanes) * ceil_div(to.columns, share), to.count,
         {{"pivots", pivots.bytes()},
          {"from", from.bytes()},
          {"to", to.bytes()},
          {"problem", List{{view_of(from), rows_of(to), pivots.batch_step(), to.rows, to.columns,
                            share, undoes}}}});
}

}  // namespace

void linalg::solve_in_place(const Encoder& encoder, const Matrices& a, Part part,
                            bool has_unit_diagonal, const Matrices& x) {
  if (x.is_empty()) {
    return;
  }
  if (is_tiny(encoder.device, x)) {
    solve_tiny(encoder, {a, part, has_unit_diagonal, x, x});
    return;
  }
  const std::int64_t n = x.rows;
  const std::int64_t leaf = has_few_columns(encoder.device, x) ? kLongestVector : kLanes;
  if (n <= leaf) {
    solve_leaf(encoder, a, part, has_unit_diagonal, x);
    return;
  }
  struct Half {
    std::int64_t first;
    std::int64_t size;
  };
  Half early{0, round_up(ceil_div(n, 2), leaf)};
  Half late{early.size, n - early.size};
  if (part == Part::Upper) {
    std::swap(early, late);
  }
  const auto block = [&](Half rows, Half columns) {
    return a.block(rows.first, columns.first, rows.size, columns.size);
  };
  const auto rows = [&](Half half) { return x.block(half.first, 0, half.size, x.columns); };
  solve_in_place(encoder, block(early, early), part, has_unit_diagonal, rows(early));
  multiply(encoder, -1, block(late, early), rows(early), 1, rows(late));
  solve_in_place(encoder, block(late, late), part, has_unit_diagonal, rows(late));
}

void encode(const TriangularSolve& s, const Encoder& encoder) {
  if (is_tiny(encoder.device, s.x)) {
    solve_tiny(encoder, s);
  } else {
    encode(Copy{s.b, s.x}, encoder);
    solve_in_place(encoder, s.a, s.part, s.has_unit_diagonal, s.x);
  }
  if (s.outcomes) {
    launch(encoder, {"first_zero", {"results"}, s.a.is_complex}, 1, s.a.count,
           {{"a", s.a.bytes()},
            {"outcomes", s.outcomes},
            {"problem", List{{s.a.batch_step(), s.a.stride + 1, s.a.rows}}}});
  }
}

void encode(const CholeskySolve& s, const Encoder& encoder) {
  encode(TriangularSolve{s.factor, Part::Lower, false, s.b, s.x}, encoder);
  solve_in_place(encoder, s.factor.adjoint(), Part::Upper, false, s.x);
}

void encode(const LuSolve& s, const Encoder& encoder) {
  if (s.is_transposed) {
    const Matrices y = allocate_like(s.x, s.x.rows, s.x.columns, s.x.count, encoder);
    encode(Copy{s.b, y}, encoder);
    solve_in_place(encoder, s.factors.transposed(), Part::Lower, false, y);
    solve_in_place(encoder, s.factors.transposed(), Part::Upper, true, y);
    permute(encoder, s.pivots, y, s.x, true);
    return;
  }
  if (is_tiny(encoder.device, s.x)) {
    solve_tiny(encoder, {s.factors, Part::All, false, s.b, s.x}, s.pivots);
    return;
  }
  permute(encoder, s.pivots, s.b, s.x, false);
  solve_in_place(encoder, s.factors, Part::Lower, true, s.x);
  solve_in_place(encoder, s.factors, Part::Upper, false, s.x);
}

void encode(const Overflow& o, const Encoder& encoder) {
  const auto [fewer, more] = std::minmax(o.x.columns, o.x.count);
  launch_grid(encoder, {"find_overflow", {"results"}, o.x.is_complex},
              {extent(more), extent(fewer)},
              {{"b", o.b.bytes()},
               {"x", o.x.bytes()},
               {"outcomes", o.outcomes.bytes()},
               {"problem", List{{view_of(o.b), o.x.batch_step(), o.outcomes.batch_step(), o.x.rows,
                                 Overflow::kMark, more == o.x.columns}}}});
}

}  // namespace anymetal::kernels
