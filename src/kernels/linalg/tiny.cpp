#include "kernels/linalg/tiny.h"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/linalg/launch.h"

namespace anymetal::kernels::linalg {
namespace {

int most_side(const DeviceInfo& device) { return device.vector_lanes ? 16 : 8; }

void run(const Encoder& encoder, std::string_view name, const Matrices& result,
         Arguments arguments) {
  launch_grid(encoder,
              {name,
               {"lu", "tiny"},
               result.is_complex,
               encoder.device.vector_lanes ? kLanes : 2 * kLanes,
               fmt::format("kSide = {}", most_side(encoder.device))},
              {extent(result.count)}, arguments);
}

List tiny_problem(const Matrices& source, const Matrices& result, std::int64_t pivot_step) {
  return {{view_of(source), rows_of(result), result.rows, result.columns, pivot_step}};
}

}  // namespace

bool is_tiny(const DeviceInfo& device, const Matrices& result) {
  // A GPU gives a whole SIMD group to each of the first few thousand, at no cost.
  const std::int64_t fewest = device.vector_lanes ? kLanes / 2 : kLanes * device.compute_units;
  return std::max(result.rows, result.columns) <= most_side(device) && result.count >= fewest;
}

void factor_tiny(const Encoder& encoder, const Lu& lu) {
  run(encoder, "lu_tiny", lu.result,
      {{"from", lu.source.bytes()},
       {"to", lu.result.bytes()},
       {"pivots", lu.pivots.bytes()},
       {"outcomes", lu.outcomes},
       {"problem", tiny_problem(lu.source, lu.result, lu.pivots.batch_step())}});
}

void factor_tiny(const Encoder& encoder, const Cholesky& cholesky) {
  run(encoder, "cholesky_tiny", cholesky.result,
      {{"from", cholesky.source.bytes()},
       {"to", cholesky.result.bytes()},
       {"outcomes", cholesky.outcomes},
       {"problem", tiny_problem(cholesky.source, cholesky.result, 0)}});
}

void solve_tiny(const Encoder& encoder, const TriangularSolve& s, const Matrices& pivots) {
  run(encoder, "solve_tiny", s.x,
      {{"a", s.a.bytes()},
       {"pivots", pivots.buffer ? Value(pivots.bytes()) : Value(nullptr)},
       {"b", s.b.bytes()},
       {"x", s.x.bytes()},
       {"problem",
        List{{view_of(s.a), view_of(s.b), rows_of(s.x), s.x.rows, s.x.columns, pivots.batch_step(),
              static_cast<int>(s.part), s.has_unit_diagonal, s.a.is_conjugated}}}});
}

}  // namespace anymetal::kernels::linalg
