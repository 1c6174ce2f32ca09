// What the kernels of a pass share: where a transform's points lie, and what happens to them on
// their way in and out.
//
// A signal lies along the middle axis of [outer][kAll][inner]. A pass is a step of Stockham's
// algorithm: it reads [kLength][kRest][kDone], transforms along the first of those, and writes
// [kRest][kLength][kDone] with twiddles for the later passes. Its own transforms are in turn
// kStages stages of butterflies, with the kRadices.

constant constexpr int kAll = kDone * kLength * kRest;

// kSource, of which kPoints are made. Past them a signal is zeros.
enum {
  kFromComplex,
  kFromReal,
  kFromHermitian,  // The first half, whose conjugate is the second.
  kFromMerged,     // The same of 2 kPoints, folded so that the result is its real one, in pairs.
};

// kSink.
enum {
  kToComplex,
  kToReal,
  kToHalf,   // The first half.
  kToSplit,  // The same of 2 kPoints, whose real signal was read in pairs.
};

// kAlong: the coordinate in which neighbouring transforms differ.
enum { kAlongInner, kAlongDone, kAlongRest, kAlongOuter };

// Bluestein's algorithm multiplies by a chirp, transforms, filters, transforms back and multiplies
// by the chirp again. The inverse is a transform between two conjugations.
constant constexpr bool kChirpsInput = (kChirps & 1) != 0, kChirpsOutput = (kChirps & 4) != 0;
constant constexpr bool kFiltersInside = kChirps == 7;
constant constexpr bool kFiltersOutput = (kChirps & 2) != 0 && !kFiltersInside;

// Whether a transform's points are neighbours. Otherwise those of neighbouring transforms are.
constant constexpr bool kReadsRows = kAlong == kAlongOuter, kWritesRows = kAlong >= kAlongRest;

// The elements of a signal in memory. kInputGap or kOutputGap more lie between it and the next.
constant constexpr int kInputs = kSource == kFromHermitian ? kPoints / 2 + 1
                                 : kSource == kFromMerged  ? kPoints + 1
                                 : kChirpsInput            ? kPoints
                                                           : kAll;
constant constexpr int kOutputs = kSink == kToHalf    ? kPoints / 2 + 1
                                  : kSink == kToSplit ? kPoints + 1
                                  : kChirpsOutput     ? kPoints
                                                      : kAll;

using Input = conditional_t<kSource == kFromReal, float, float2>;
using Output = conditional_t<kSink == kToReal, float, float2>;

// The product of the radices before a stage.
constexpr int span_of(int stage) {
  return stage == 0 ? 1 : kRadices[stage - 1] * span_of(stage - 1);
}

struct Problem {
  int outer, inner;
  float2 input_factors, output_factors;  // Of the two parts.
};

// One transform of a pass.
struct Line {
  int inner, done, rest, outer;
};

// From the elements k and kPoints - k of a transform of pairs, element k of the real signal's
// spectrum, times 2; or the other way round, for the conjugate. `root` is exp(-pi i k / kPoints).
INLINE float2 unpaired(float2 own, float2 other, float2 root) {
  return own + conjugate(other) + times_minus_i(times(own - conjugate(other), root));
}

INLINE float2 as_complex(float x) { return float2(x, 0); }
INLINE float2 as_complex(device const float2& x) { return float2(x.x, x.y); }
INLINE void assign(device float& to, float2 x) { to = x.x; }
INLINE void assign(device float2& to, float2 x) {
  to.x = x.x;
  to.y = x.y;
}

struct Pass {
  device const Input* input;
  device Output* output;
  device const float2* twiddles;
  device const float2* chirp;
  device const float2* spectrum;
  device const float* turns;  // With kHasTurns: the real parts of the twiddles, then the others.
  Problem p;

  INLINED int inner() const { return kAlong == kAlongInner ? p.inner : 1; }

  // The transforms are numbered along kAlong first.
  INLINED Line line_of(uint number, uint inners, uint dones, uint rests) const {
    return {int(number % inners), int(number / inners % dones),
            int(number / inners / dones % rests), int(number / inners / dones / rests)};
  }

  // The butterfly of a stage whose inputs are `offset` past a multiple of the stage's span.
  template <int Stage, typename Site>
  INLINED void twiddle_and_transform(thread float2* v, int offset) const {
    constexpr int kSpan = span_of(Stage);
    unrolled<(kSpan > 1 ? kRadices[Stage] - 1 : 0)>([&](auto i) INLINED {
      v[i + 1] = times(v[i + 1], (twiddles + ((i + 1) * kSpan - 1))[offset]);
    });
    butterfly<kRadices[Stage], Site>(v);
  }

  INLINED float2 half_root(int k) const {
    return kLength == kPoints ? twiddles[kLength - 1 + k] : turn<2 * kPoints>(k);
  }

  INLINED int input_place(Line line, int point) const {
    return (point * kRest + line.rest) * kDone + line.done;
  }

  INLINED int output_place(Line line, int point) const {
    return (line.rest * kLength + point) * kDone + line.done;
  }

  // The element at `offset + step`. Steps are the same for all transforms, and often constants.
  INLINED float2 fetch(Line line, int offset, int step) const {
    device const Input* signal = input + long(line.outer) * (kInputs + kInputGap) * inner();
    const float2 x = as_complex((signal + step * inner())[offset * inner() + line.inner]);
    return kDone == 1 ? x * p.input_factors : x;
  }

  // A point whose place is below kPoints, or kAll if there is no chirp.
  INLINED float2 element(Line line, int point, bool is_mirrored) const {
    const int offset = input_place(line, 0), step = point * kRest * kDone, place = offset + step;
    float2 x = is_mirrored ? fetch(line, -offset, kPoints - step) : fetch(line, offset, step);
    if (kSource == kFromHermitian) {
      x.y = place == 0 || 2 * place == kPoints ? 0.0f : is_mirrored ? -x.y : x.y;
    } else if (kSource == kFromMerged) {
      float2 other = fetch(line, -offset, kPoints - step);
      x.y = place == 0 ? 0.0f : x.y;
      other.y = place == 0 ? 0.0f : other.y;
      x = unpaired(x, other, -half_root(place));
    }
    return kChirpsInput ? times(x, as_complex(chirp[place])) : x;
  }

  INLINED float2 read(Line line, int point) const {
    const int place = input_place(line, point);
    if (kChirpsInput && place >= kPoints) {
      return 0;
    }
    return element(line, point, kSource == kFromHermitian && place >= kInputs);
  }

  INLINED float2 filtered(float2 x, int place) const {
    return conjugate(times(x, as_complex(spectrum[place])));
  }

  // A result whose place is below kOutputs, as it is stored.
  INLINED float2 finished(Line line, int point, float2 x) const {
    const int place = output_place(line, point);
    if (kRest > 1) {
      const int at = point * kRest + line.rest;
      return times(x, kHasTurns ? float2(turns[at], (turns + kLength * kRest)[at])
                                : turn<kLength * kRest>(line.rest * point));
    }
    if (kFiltersOutput) {
      return filtered(x, place);
    }
    return (kChirpsOutput ? times(conjugate(x), as_complex(chirp[place])) : x) *
           (p.output_factors * (kSink == kToSplit ? 0.5f : 1.0f));
  }

  INLINED void put(Line line, int point, float2 x) const {
    device Output* signal = output + long(line.outer) * (kOutputs + kOutputGap) * inner();
    assign((signal + point * kDone * inner())[output_place(line, 0) * inner() + line.inner], x);
  }

  INLINED void write(Line line, int point, float2 x) const {
    if (kOutputs >= kAll || output_place(line, point) < kOutputs) {
      put(line, point, finished(line, point, x));
    }
  }
};
