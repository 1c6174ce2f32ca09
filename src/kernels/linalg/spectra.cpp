#include <fmt/format.h>

#include <algorithm>

#include "kernels/linalg/factorizations.h"
#include "kernels/linalg/launch.h"
#include "kernels/linalg/reflectors.h"
#include "kernels/linalg/tridiagonal.h"
#include "support/rounding.h"

namespace anymetal::kernels {
namespace {

using namespace linalg;

/// A square matrix on its way to a band; see condense.metal.
class Condensing {
 public:
  Condensing(const Encoder& encoder, const Matrices& source, bool is_hermitian,
             const Buffer& outcomes)
      : encoder_(encoder),
        n_(source.rows),
        threads_(encoder.device.vector_lanes || n_ <= kLanes ? kLanes : 512),
        a_(allocate_like(source, n_, n_, source.count, encoder)),
        lines_(allocate_like(source, 4, n_, source.count, encoder)),
        band_(allocate_like({}, 2, is_hermitian ? n_ : 2 * n_, source.count, encoder)),
        left_(is_hermitian ? Matrices{} : allocate_like(source, n_, n_, source.count, encoder)),
        units_(encoder.allocate(source.count * sizeof(float))) {
    normalize(source, is_hermitian, outcomes);
    condense(is_hermitian);
  }

  const Matrices& band() const { return band_; }

  /// Turns the band's vectors into the matrix's.
  void reflect_right(const Matrices& x) const {
    reflect(encoder_, {a_.block(0, 1, n_ - 1, n_ - 1).transposed(), lines_.block(2, 0, 1, n_ - 1)},
            x.block(1, 0, n_ - 1, n_));
  }

  void reflect_left(const Matrices& x) const {
    reflect(encoder_, {left_.transposed(), lines_.block(3, 0, 1, n_)}, x);
  }

  void scale_values(const Matrices& from, const Matrices& to, bool are_singular) const {
    launch_grid(encoder_, {"scale_values", {"results"}}, {extent(n_), extent(to.count)},
                {{"from", from.bytes()},
                 {"units", units_},
                 {"to", to.bytes()},
                 {"problem", List{{rows_of(from), rows_of(to), are_singular}}}});
  }

 private:
  /// The threadgroups that share so many rows of a matrix. A lone one needs no dispatch between its
  /// phases, which is worth more than help if the rows are few.
  std::int64_t shares_for(std::int64_t rows) const {
    const DeviceInfo& device = encoder_.device;
    const std::int64_t units = device.compute_units * (device.vector_lanes ? 1 : 4) / a_.count;
    return rows <= (device.vector_lanes ? 256 : 128)
               ? 1
               : std::clamp<std::int64_t>(units, 1, ceil_div(rows, 16));
  }

  void normalize(const Matrices& source, bool is_hermitian, const Buffer& outcomes) const {
    const std::int64_t shares = shares_for(n_);
    const Buffer sizes = encoder_.allocate(a_.count * shares * sizeof(std::uint32_t));
    const int together = shares == 1 ? 2 : 1;
    for (int phase = 0; phase < 2; phase += together) {
      launch(encoder_, {"normalize_matrix", {"normalize"}, a_.is_complex, threads_}, shares,
             a_.count,
             {{"from", source.bytes()},
              {"to", a_.bytes()},
              {"sizes", sizes},
              {"units", units_},
              {"outcomes", outcomes},
              {"problem", List{{phase, phase + together, view_of(source), rows_of(a_), n_,
                                is_hermitian, source.is_conjugated}}}});
    }
  }

  void condense(bool is_hermitian) const {
    const std::int64_t strip = encoder_.device.vector_lanes ? 4 * kLanes : kLanes;
    const std::int64_t phases = is_hermitian ? 2 : 3;
    const auto run = [&](std::int64_t first, std::int64_t last, std::int64_t shares) {
      launch(encoder_,
             {is_hermitian ? "tridiagonalize" : "bidiagonalize",
              {"sums", "householder", "condense"},
              a_.is_complex,
              threads_,
              fmt::format("kStripLanes = {}", strip)},
             shares, a_.count,
             {{"a", a_.bytes()},
              {"left", is_hermitian ? Value(nullptr) : left_.bytes()},
              {"lines", lines_.bytes()},
              {"band", band_.bytes()},
              {"problem", List{{first, last, rows_of(a_), rows_of(left_), rows_of(lines_),
                                rows_of(band_), n_}}}});
    };
    std::int64_t phase = 0;
    for (std::int64_t rows = n_; shares_for(rows) > 1; --rows) {
      if (!is_hermitian) {
        run(phase, phase + 1, ceil_div(rows + kLanes - 1, strip));
        ++phase;
      }
      run(phase, phase + 1, 1);
      run(phase + 1, phase + 2, shares_for(rows));
      phase += 2;
    }
    run(phase, phases * n_, 1);
  }

  const Encoder& encoder_;
  std::int64_t n_;
  std::int64_t threads_;
  Matrices a_;
  Matrices lines_;
  Matrices band_;
  Matrices left_;
  Buffer units_;
};

/// The right singular vectors of each bidiagonal matrix, and then the left ones of each.
///
/// An eigenvector of the doubled band alternates between the two. Taken apart they are orthogonal
/// only to within the rounding divided by their singular values, and those of a null space are
/// anything. QR mends both, and changes a vector so little that its residual stays at the rounding.
Matrices singular_vectors(const Encoder& encoder, const Matrices& doubled) {
  const std::int64_t n = doubled.columns;
  const std::int64_t count = doubled.count;
  const Matrices both = allocate_like(doubled, n, n, 2 * count, encoder);
  for (const int side : {0, 1}) {
    Matrices rows = doubled.block(side, 0, n, n);
    rows.stride *= 2;
    encode(Copy{rows, both.batch(side * count, count)}, encoder);
  }
  const Reflectors q = triangularize(encoder, both);
  Matrices result = allocate_like(doubled, n, n, 2 * count, encoder);
  launch_grid(encoder, {"diagonal_signs", {"results"}}, {extent(n), extent(n), extent(2 * count)},
              {{"r", both.bytes()},
               {"to", result.bytes()},
               {"problem", List{{rows_of(both), rows_of(result), count}}}});
  reflect(encoder, q, result, Start::Diagonal);
  return result;
}

}  // namespace

void encode(const Eigh& eigh, const Encoder& encoder) {
  const Condensing a(encoder, eigh.source, true, eigh.outcomes);
  const auto solve = eigh.vectors.is_empty() ? lowest_values : lowest_pairs;
  const Spectrum spectrum = solve(encoder, a.band(), eigh.source.rows);
  a.scale_values(spectrum.values, eigh.values, false);
  if (!eigh.vectors.is_empty()) {
    encode(Copy{spectrum.vectors, eigh.vectors}, encoder);
    a.reflect_right(eigh.vectors);
  }
}

void encode(const Svd& svd, const Encoder& encoder) {
  const Condensing a(encoder, svd.source, false, svd.outcomes);
  const auto solve = svd.u.is_empty() ? lowest_values : lowest_pairs;
  const Spectrum spectrum = solve(encoder, a.band(), svd.source.rows);
  a.scale_values(spectrum.values, svd.values, true);
  if (!svd.u.is_empty()) {
    const std::int64_t count = svd.u.count;
    const Matrices both = singular_vectors(encoder, spectrum.vectors);
    encode(Copy{both.batch(0, count), svd.v}, encoder);
    encode(Copy{both.batch(count, count), svd.u}, encoder);
    a.reflect_right(svd.v);
    a.reflect_left(svd.u);
  }
}

}  // namespace anymetal::kernels
