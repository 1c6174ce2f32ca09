#include <fmt/format.h>

#include "kernels/gemm/gemm.h"
#include "kernels/linalg/launch.h"
#include "support/rounding.h"

namespace anymetal::kernels::linalg {
namespace {

/// The terms of a projection that are added up without compensation, in a few short sums.
constexpr std::int64_t kRun = 128;

/// The real and imaginary parts side by side in each line.
Matrices as_reals(Matrices x) {
  x.is_complex = x.is_conjugated = false;
  for (std::int64_t* n :
       {x.is_transposed ? &x.rows : &x.columns, &x.offset, &x.stride, &x.batch_stride}) {
    *n *= 2;
  }
  return x;
}

/// With a `run`, `g.c` has the product over each so many values of k, one below the other.
void update(const Encoder& encoder, const Gemm& g, std::int64_t run = 0) {
  constexpr std::int64_t kSide = 64;
  const auto operand = [](const Matrices& x) {
    return List{{view_of(x), x.rows, x.is_conjugated}};
  };
  const std::string settings = fmt::format("kAlongA = {:d}, kAlongB = {:d}, kRun = {}",
                                           !g.a.is_transposed, g.b.is_transposed, run);
  const std::int64_t runs = run == 0 ? 1 : ceil_div(g.a.columns, run);
  launch(encoder, {"update", {"update"}, g.c.is_complex, 256, settings},
         runs * ceil_div(g.a.rows, kSide) * ceil_div(g.c.columns, kSide), g.c.count,
         {{"a", g.a.bytes()},
          {"b", g.b.bytes()},
          {"c", g.c.bytes()},
          {"problem", List{{operand(g.a), operand(g.b.transposed()), rows_of(g.c), g.a.columns,
                            g.alpha, g.beta, g.is_lower}}}});
}

/// (x + iy) b = x b + y (ib), so each row of `b` is followed by i times itself.
void double_the_depth(const Encoder& encoder, const Gemm& g) {
  const Matrices pairs = allocate_like(g.b, 2 * g.b.rows, g.b.columns, g.b.count, encoder);
  for (const bool turns : {false, true}) {
    Matrices rows = pairs.block(turns, 0, g.b.rows, g.b.columns);
    rows.stride *= 2;
    encode(Copy{.from = g.b, .to = rows, .turns = turns}, encoder);
  }
  const Matrices a = g.a.is_transposed || g.a.is_conjugated ? copy_of(g.a, encoder) : g.a;
  encode(Gemm{as_reals(a), as_reals(pairs), as_reals(g.c), g.alpha, g.beta}, encoder);
}

/// (x + iy) b = x b + i (y b), so each row of `a` becomes two, and their results are joined.
void double_the_rows(const Encoder& encoder, const Gemm& g) {
  const Matrices a = g.a.is_transposed ? g.a : copy_of(g.a.transposed(), encoder).transposed();
  const Matrices pairs = allocate_like(g.c, 2 * g.c.rows, g.c.columns, g.c.count, encoder);
  encode(Gemm{as_reals(a), as_reals(g.b), as_reals(pairs)}, encoder);
  launch_grid(
      encoder, {"join_pairs", {"results"}, true},
      {extent(g.c.columns), extent(g.c.rows), extent(g.c.count)},
      {{"pairs", pairs.bytes()},
       {"to", g.c.bytes()},
       {"problem", List{{rows_of(pairs), rows_of(g.c), a.is_conjugated, g.alpha, g.beta}}}});
}

void project_in_lanes(const Encoder& encoder, const Matrices& a, const Matrices& b,
                      const Matrices& c) {
  const int strip = (encoder.device.many_registers ? 8 : 2) / (c.is_complex ? 2 : 1);
  launch(encoder,
         {"project",
          {"sums", "project"},
          c.is_complex,
          kLanes,
          fmt::format("kMostRows = {}, kStrip = {}, kRun = {}, kIsTransposed = {:d}",
                      Projection::most_rows(encoder.device), strip, kRun, b.is_transposed)},
         ceil_div(c.columns, kLanes), c.count,
         {{"a", a.bytes()},
          {"b", b.bytes()},
          {"c", c.bytes()},
          {"problem", List{{view_of(a), view_of(b), rows_of(c), c.rows, c.columns, b.rows}}}});
}

}  // namespace

void multiply(const Encoder& encoder, float alpha, const Matrices& a, const Matrices& b, float beta,
              const Matrices& c, bool is_lower) {
  if (c.is_empty()) {
    return;
  }
  const Gemm g{.a = a, .b = b, .c = c, .alpha = alpha, .beta = beta, .is_lower = is_lower};
  // The GEMM would split a small result, and copy a complex operand.
  const bool is_small = c.rows <= 64 && c.columns <= 192;
  if (!encoder.device.vector_lanes && a.columns <= (is_small || c.is_complex ? 256 : 128)) {
    update(encoder, g);
  } else if (!c.is_complex) {
    encode(g, encoder);
  } else if (c.rows < b.rows && !b.is_transposed && !b.is_conjugated) {
    double_the_rows(encoder, g);
  } else {
    double_the_depth(encoder, g);
  }
}

Projection::Projection(const Encoder& encoder, const Matrices& largest, std::int64_t length)
    : encoder_(encoder) {
  if (!encoder.device.vector_lanes && length > kRun) {
    runs_ = allocate_like(largest, ceil_div(length, kRun) * largest.rows, largest.columns,
                          largest.count, encoder);
  }
}

void Projection::encode(const Matrices& a, const Matrices& b, const Matrices& c) const {
  if (encoder_.device.vector_lanes) {
    project_in_lanes(encoder_, a, b, c);
    return;
  }
  const std::int64_t count = ceil_div(b.rows, kRun);
  if (count == 1) {
    update(encoder_, {a.adjoint(), b, c});
    return;
  }
  const Matrices runs = runs_.block(0, 0, count * c.rows, c.columns);
  update(encoder_, {a.adjoint(), b, runs}, kRun);
  launch_grid(encoder_, {"add_runs", {"sums", "add_runs"}, c.is_complex, 4 * kLanes},
              {extent(c.columns), extent(c.rows), extent(c.count)},
              {{"runs", runs.bytes()},
               {"to", c.bytes()},
               {"problem", List{{rows_of(runs), rows_of(c), c.rows, count}}}});
}

}  // namespace anymetal::kernels::linalg
