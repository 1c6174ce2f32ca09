#include "kernels/linalg/tridiagonal.h"

#include "kernels/linalg/launch.h"
#include "support/rounding.h"

namespace anymetal::kernels::linalg {
namespace {

/// `count` matrices of this shape, one after the other, in memory that has room for them.
Matrices packed(Buffer memory, std::int64_t count, std::int64_t rows, std::int64_t columns) {
  return {.buffer = std::move(memory),
          .rows = rows,
          .columns = columns,
          .count = count,
          .stride = round_up(columns, 8)};
}

}  // namespace

Spectrum lowest_values(const Encoder& encoder, const Matrices& band, std::int64_t wanted) {
  const Matrices values = allocate_like(band, 1, wanted, band.count, encoder);
  launch(
      encoder, {"bisect", {"band"}}, ceil_div(wanted, kLanes), band.count,
      {{"band", band.bytes()},
       {"values", values.bytes()},
       {"problem", List{{rows_of(band), rows_of(values), rows_of(values), band.columns, wanted}}}});
  return {values, {}};
}

Spectrum lowest_pairs(const Encoder& encoder, const Matrices& band, std::int64_t wanted) {
  // With a few rows of padding all parts of a level have one size, and so make one batch.
  const std::int64_t n = band.columns;
  std::int64_t parts = 1;
  while (parts * kLanes < n) {
    parts *= 2;
  }
  const std::int64_t leaf = ceil_div(n, parts);
  const std::int64_t order = leaf * parts;
  const auto square = [&] {
    return encoder.allocate(band.count * order * round_up(order, 8) * sizeof(float));
  };
  const Matrices values = allocate_like(band, 1, order, band.count, encoder);
  Matrices vectors = packed(square(), band.count * parts, leaf, leaf);
  launch(encoder, {"solve_leaves", {"band"}}, parts, band.count,
         {{"band", band.bytes()},
          {"values", values.bytes()},
          {"vectors", vectors.bytes()},
          {"problem", List{{rows_of(band), rows_of(values), rows_of(vectors), n, leaf}}}});

  constexpr int kPhases = 4;
  constexpr std::size_t kScratchOfRow = 64;
  const Buffer scratch =
      parts > 1 ? encoder.allocate(band.count * order * kScratchOfRow) : Buffer();
  const Buffer mixing_memory = parts > 1 ? square() : Buffer();
  Buffer spare = parts > 1 ? square() : Buffer();
  for (parts /= 2; parts > 0; parts /= 2) {
    const std::int64_t size = order / parts;
    const std::int64_t merges = band.count * parts;
    const std::int64_t columns = parts == 1 ? wanted : size;
    const Matrices mixing = packed(mixing_memory, merges, size, columns);
    const std::int64_t busy =
        std::int64_t{encoder.device.compute_units} * (encoder.device.vector_lanes ? 2 : 16);
    const int together = size <= 2 * kLanes || merges >= busy ? kPhases : 1;
    for (int phase = 0; phase < kPhases; phase += together) {
      launch(encoder, {"merge_halves", {"sums", "band", "merge"}},
             phase == 0 ? 1 : ceil_div(size, kLanes), merges,
             {{"band", band.bytes()},
              {"values", values.bytes()},
              {"halves", vectors.bytes()},
              {"mixing", mixing.bytes()},
              {"scratch", scratch},
              {"problem", List{{phase, phase + together, rows_of(band), rows_of(values),
                                rows_of(vectors), rows_of(mixing), n, size, parts, columns}}}});
    }
    // Each half meets its own rows of the mixing matrix.
    multiply(encoder, 1, vectors, packed(mixing_memory, 2 * merges, size / 2, columns), 0,
             packed(spare, 2 * merges, size / 2, columns));
    spare = std::exchange(vectors, packed(spare, merges, size, columns)).buffer;
  }
  return {values.block(0, 0, 1, wanted), vectors.block(0, 0, n, wanted)};
}

}  // namespace anymetal::kernels::linalg
