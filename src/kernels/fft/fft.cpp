#include "kernels/fft/fft.h"

#include <algorithm>

#include "kernels/fft/pass.h"
#include "support/rounding.h"

namespace anymetal::kernels {
namespace {

using namespace fft;
using Kind = Fourier::Kind;

constexpr std::size_t kComplexBytes = 2 * sizeof(float);

/// The whole transform, as if it were one pass. An inverse is the conjugate of the transform of the
/// conjugate. A real row of even length is a complex one of half the length.
Pass whole_of(const Fourier& f) {
  const Buffer& real = f.kind == Kind::FromReal ? f.input : f.output;
  const bool is_packed = f.kind != Kind::Complex && f.n % 2 == 0 && f.inner == 1 &&
                         real.address() % kComplexBytes == 0;
  Pass whole{.inner = f.inner,
             .points = is_packed ? f.n / 2 : f.n,
             .conjugates_input = f.is_inverse && f.kind != Kind::FromReal,
             .conjugates_output = f.is_inverse && f.kind != Kind::ToReal,
             .scale = f.scale};
  if (f.kind == Kind::FromReal) {
    whole.source = is_packed ? fft::Source::Complex : fft::Source::Real;
    whole.sink = is_packed ? Sink::Split : Sink::Half;
  } else if (f.kind == Kind::ToReal) {
    whole.source = is_packed ? fft::Source::Merged : fft::Source::Hermitian;
    whole.sink = is_packed ? Sink::Complex : Sink::Real;
  }
  return whole;
}

/// The passes, without their buffers. Bluestein's algorithm has two transforms, which one pass can
/// do in a row.
std::vector<Pass> passes_of(const Pass& whole, const Factors& lengths, std::int64_t length) {
  const bool is_padded = length != whole.points;
  std::vector<Pass> passes;
  for (int round = 0; round < (is_padded && lengths.size() > 1 ? 2 : 1); ++round) {
    std::int64_t done = 1;
    for (const std::int64_t own : lengths) {
      passes.push_back({.inner = whole.inner,
                        .points = whole.points,
                        .done = done,
                        .length = own,
                        .rest = length / done / own});
      done *= own;
    }
  }
  Pass& first = passes.front();
  Pass& last = passes.back();
  first.source = whole.source;
  first.conjugates_input = whole.conjugates_input;
  if (is_padded) {
    first.chirps |= kChirpsInput;
    passes[lengths.size() - 1].chirps |= kFilters;
    last.chirps |= kChirpsOutput;
  }
  last.sink = whole.sink;
  last.conjugates_output = whole.conjugates_output;
  last.scale = whole.scale;
  return passes;
}

/// How many of the outer transforms go through all passes together. On a processor their
/// temporaries then stay in its cache.
std::int64_t share_of(const DeviceInfo& device, std::int64_t outer, std::int64_t each,
                      bool has_temporaries) {
  const std::int64_t most = !has_temporaries      ? std::int64_t{1} << 30
                            : device.vector_lanes ? std::int64_t{device.compute_units} << 17
                                                  : std::int64_t{1} << 27;
  return ceil_div(outer, ceil_div(outer, std::max<std::int64_t>(most / each, 1)));
}

void encode_all(std::span<const Pass> passes, bool splits_apart, const Encoder& encoder) {
  const std::size_t count = passes.size() - (splits_apart ? 1 : 0);
  for (std::size_t i = 0; i < count;) {
    const bool folds = i + 1 < count && can_fold(passes[i], passes[i + 1], encoder.device);
    (folds ? encode_folded(passes[i], passes[i + 1], encoder) : encode(passes[i], encoder));
    i += folds ? 2 : 1;
  }
  if (splits_apart) {
    encode_split(passes.back(), encoder);
  }
}

}  // namespace

void encode(const Fourier& f, const Encoder& encoder) {
  const Pass whole = whole_of(f);
  const std::int64_t length =
      has_butterflies(whole.points) ? whole.points : padded_length(encoder.device, whole.points);
  std::vector<Pass> passes = passes_of(
      whole, passes_for(encoder.device, f.outer, length, f.inner, length != whole.points), length);
  const bool splits_apart =
      whole.sink == Sink::Split &&
      (passes.size() > 1 || length != whole.points || !can_split(encoder.device, length));
  if (splits_apart) {
    Pass& last = passes.back();
    last.sink = Sink::Complex;
    last.conjugates_output = false;
    last.scale = 1;
    passes.push_back(whole);
  }

  const std::int64_t share = share_of(encoder.device, f.outer, length * f.inner, passes.size() > 1);
  std::int64_t room = length * f.inner;
  for (std::size_t i = 1; i < passes.size(); ++i) {
    passes[i].input_gap = gap_of(passes[i - 1], encoder.device);
    room = std::max(room, length + passes[i].input_gap);
  }
  std::array<Buffer, 2> temporaries;
  for (std::size_t i = 0; i < std::min(passes.size() - 1, temporaries.size()); ++i) {
    temporaries.at(i) = encoder.allocate(share * room * kComplexBytes);
  }
  const auto from = [&](const Buffer& buffer, std::int64_t first, Kind if_real) {
    const std::size_t bytes = f.kind == Kind::Complex ? f.n * kComplexBytes
                              : f.kind == if_real     ? f.n * sizeof(float)
                                                      : (f.n / 2 + 1) * kComplexBytes;
    return buffer.view(first * f.inner * bytes);
  };
  for (std::int64_t first = 0; first < f.outer; first += share) {
    for (std::size_t i = 0; i < passes.size(); ++i) {
      Pass& pass = passes[i];
      const bool is_last = i + 1 == passes.size();
      pass.outer = std::min(share, f.outer - first);
      pass.input = i == 0 ? from(f.input, first, Kind::FromReal) : passes[i - 1].output;
      pass.output = is_last ? from(f.output, first, Kind::ToReal) : temporaries.at(i % 2);
    }
    encode_all(passes, splits_apart, encoder);
  }
}

std::int64_t fewest_fourier_columns(const DeviceInfo& device) {
  return device.vector_lanes ? 12 : 1;
}

}  // namespace anymetal::kernels
