#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "kernels/linalg/factorizations.h"
#include "kernels/linalg/launch.h"
#include "kernels/linalg/narrow.h"
#include "kernels/linalg/reflectors.h"
#include "support/rounding.h"

namespace anymetal::kernels {

using namespace linalg;

namespace {

/// The most reflectors that are applied together. It is a multiple of any other number that is.
constexpr std::int64_t kMostTogether = 128;

std::int64_t most_low_rows(const DeviceInfo& device) { return device.vector_lanes ? 64 : 32; }

/// Those from `first` on, without the rows above.
Reflectors some_of(const Reflectors& q, std::int64_t first, std::int64_t number) {
  return {q.vectors.block(first, first, q.vectors.rows - first, number),
          q.divisors.block(0, first, 1, number)};
}

/// The diagonal as a column.
Matrices diagonal_of(Matrices x) {
  x.columns = 1;
  ++x.stride;
  return x;
}

/// Applies up to so many reflectors at a time to blocks of `whole`, which has no fewer columns.
class Reflecting {
 public:
  Reflecting(const Encoder& encoder, std::int64_t together, const Matrices& whole)
      : encoder_(encoder), together_(together), whole_(whole) {}

  void apply(const Reflectors& q, const Matrices& c, bool is_adjoint) {
    if (c.is_empty()) {
      return;
    }
    if (c.rows <= most_low_rows(encoder_.device)) {
      one_by_one(q, c, is_adjoint);
      return;
    }
    if (!projection_) {
      products_ = allocate_like(c, together_, whole_.columns, c.count, encoder_);
      gram_ = allocate_like(c, together_, together_, c.count, encoder_);
      projection_.emplace(encoder_, products_, whole_.rows);
    }
    // Q = I - V S^-1 V^H, where S is the upper triangle of V^H V with the divisors on its diagonal.
    const Matrices& v = q.vectors;
    const Matrices s = gram_.block(0, 0, v.columns, v.columns);
    const Matrices w = products_.block(0, 0, v.columns, c.columns);
    projection_->encode(v, v, s);
    encode(Copy{q.divisors.transposed(), diagonal_of(s)}, encoder_);
    projection_->encode(v, c, w);
    solve_in_place(encoder_, is_adjoint ? s.adjoint() : s, is_adjoint ? Part::Lower : Part::Upper,
                   false, w);
    multiply(encoder_, -1, v, w, 1, c);
  }

 private:
  void one_by_one(const Reflectors& q, const Matrices& c, bool is_adjoint) const {
    launch(encoder_,
           {"reflect_columns",
            {"reflect"},
            c.is_complex,
            kLanes,
            fmt::format("kMostRows = {}", most_low_rows(encoder_.device))},
           ceil_div(c.columns, kLanes), c.count,
           {{"vectors", q.vectors.bytes()},
            {"divisors", q.divisors.bytes()},
            {"c", c.bytes()},
            {"problem", List{{view_of(q.vectors), q.divisors.batch_step(), rows_of(c), c.rows,
                              c.columns, q.vectors.columns, is_adjoint}}}});
  }

  const Encoder& encoder_;
  std::int64_t together_;
  const Matrices& whole_;
  std::optional<Projection> projection_;
  Matrices products_;
  Matrices gram_;
};

}  // namespace

void linalg::reflect(const Encoder& encoder, const Reflectors& q, const Matrices& c, Start start) {
  const std::int64_t number = q.vectors.columns;
  const std::int64_t together = encoder.device.vector_lanes && c.rows > 64 && c.columns < 256
                                    ? 32
                                    : Projection::most_rows(encoder.device);
  Reflecting reflecting(encoder, std::min(together, number), c);
  for (std::int64_t first = round_up(number, together) - together; first >= 0; first -= together) {
    const std::int64_t left = start == Start::Diagonal ? first : 0;
    reflecting.apply(some_of(q, first, std::min(together, number - first)),
                     c.block(first, left, c.rows - first, c.columns - left), false);
  }
}

Reflectors linalg::triangularize(const Encoder& encoder, const Matrices& a) {
  const std::int64_t steps = std::min(a.rows, a.columns);
  Reflectors q{allocate_like(a, a.rows, steps, a.count, encoder),
               allocate_like(a, 1, steps, a.count, encoder)};
  const PanelMemory memory(encoder, a);
  Reflecting reflecting(encoder, std::min(kLanes, steps), a);
  for (std::int64_t first = 0; first < steps; first += kLanes) {
    const std::int64_t rows = a.rows - first;
    const std::int64_t width = std::min(kLanes, steps - first);
    const std::int64_t above = first % kMostTogether;
    launch(encoder,
           {"qr_panel",
            {"panel", "sums", "householder", "qr_panel"},
            a.is_complex,
            PanelMemory::threads_for(encoder.device, rows),
            PanelMemory::settings_for(encoder.device, rows)},
           1, a.count,
           {{"a", a.block(first, first, rows, width).bytes()},
            {"vectors", q.vectors.block(first - above, first, rows + above, width).bytes()},
            {"divisors", q.divisors.block(0, first, 1, width).bytes()},
            {"scratch", memory.scratch},
            {"problem",
             List{{rows_of(a), rows_of(q.vectors), q.divisors.batch_step(), rows, width, above}}}});
    reflecting.apply(some_of(q, first, width),
                     a.block(first, first + width, rows, a.columns - first - width), true);
  }
  return q;
}

void encode(const Qr& qr, const Encoder& encoder) {
  if (factor_narrow(encoder, qr)) {
    return;
  }
  const Matrices a = copy_of(qr.source, encoder);
  const Reflectors q = triangularize(encoder, a);
  encode(Copy{a.block(0, 0, qr.r.rows, a.columns), qr.r, 1, Part::Upper, true}, encoder);
  if (!qr.q.is_empty()) {
    launch_grid(encoder, {"identity", {"results"}, a.is_complex},
                {extent(qr.q.columns), extent(qr.q.rows), extent(qr.q.count)},
                {{"to", qr.q.bytes()}, {"layout", rows_of(qr.q)}});
    reflect(encoder, q, qr.q, Start::Diagonal);
  }
}

}  // namespace anymetal::kernels
