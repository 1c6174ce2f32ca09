#pragma once

#include "kernels/encoder.h"
#include "kernels/fft/plan.h"

namespace anymetal::kernels::fft {

/// What a pass makes of its input, and of its results. pass.metal explains them.
enum class Source { Complex, Real, Hermitian, Merged };
enum class Sink { Complex, Real, Half, Split };

/// Where in Bluestein's algorithm a pass stands. These are bits.
enum Chirps : unsigned { kChirpsInput = 1, kFilters = 2, kChirpsOutput = 4, kAllChirps = 7 };

/// One dispatch: transforms of `length` points, as a step of those of `done * length * rest`.
struct Pass {
  Buffer input;
  Buffer output;
  std::int64_t outer = 1;
  std::int64_t inner = 1;
  std::int64_t points = 1;  ///< Of the signal, which Bluestein's algorithm pads.
  std::int64_t done = 1;
  std::int64_t length = 1;
  std::int64_t rest = 1;
  std::int64_t input_gap = 0;  ///< The `gap_of` the pass before it.
  Source source = Source::Complex;
  Sink sink = Sink::Complex;
  unsigned chirps = 0;
  bool conjugates_input = false;
  bool conjugates_output = false;
  float scale = 1;
};

/// The elements of no meaning that the pass writes after each signal.
std::int64_t gap_of(const Pass& pass, const DeviceInfo& device);

/// Whether a pass over whole transforms of this length can have `Sink::Split`.
bool can_split(const DeviceInfo& device, std::int64_t length);

void encode(const Pass& pass, const Encoder& encoder);

/// Whether two passes in a row are better as one dispatch, which takes each signal through both.
bool can_fold(const Pass& first, const Pass& second, const DeviceInfo& device);

void encode_folded(const Pass& first, const Pass& second, const Encoder& encoder);

/// Only the sink's work, for `Sink::Split`, on transforms that are complete.
void encode_split(const Pass& pass, const Encoder& encoder);

}  // namespace anymetal::kernels::fft
