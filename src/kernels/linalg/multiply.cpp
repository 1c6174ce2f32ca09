#include <fmt/format.h>

#include "kernels/gemm/gemm.h"
#include "kernels/linalg/launch.h"
#include "support/rounding.h"

namespace anymetal::kernels::linalg {
namespace {

/// The real and imaginary parts side by side in each line.
Matrices as_reals(Matrices x) {
  x.is_complex = x.is_conjugated = false;
  for (std::int64_t* n :
       {x.is_transposed ? &x.rows : &x.columns, &x.offset, &x.stride, &x.batch_stride}) {
    *n *= 2;
  }
  return x;
}

void update(const Encoder& encoder, const Gemm& g) {
  constexpr std::int64_t kSide = 64;
  const auto operand = [](const Matrices& x) {
    return List{{view_of(x), x.rows, x.is_conjugated}};
  };
  const std::string settings =
      fmt::format("kAlongA = {:d}, kAlongB = {:d}", !g.a.is_transposed, g.b.is_transposed);
  launch(encoder, {"update", {"update"}, g.c.is_complex, 256, settings},
         ceil_div(g.c.rows, kSide) * ceil_div(g.c.columns, kSide), g.c.count,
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

}  // namespace anymetal::kernels::linalg
