// The inputs and outputs of a fragment function. The pipeline gives READ_INPUTS, WRITE_OUTPUTS,
// IS_CLIPPED and the sizes of those.

// As in `StageVariable`.
enum Interpolation { kPerspective, kLinear, kFlat };
enum Sampling { kCenter, kCentroid, kSample };

// One run of the function, in one lane.
struct Fragment {
  Pixel pixel;
  uint covered;  // Before any test.
  uint passed;   // The samples that it is run for.
  uint sample;   // If it runs for each.
  uint layer;

  template <Sampling kSampling>
  float2 within() const {
    if (kSamples == 1 || kSampling == kSample) {
      return sample_position(sample);
    }
    const bool is_partial = kSampling == kCentroid && covered != 0 && covered != kAllSamples;
    return is_partial ? sample_position(ctz(covered)) : float2(0.5f);
  }
};

// A primitive, as a fragment sees it.
struct Interpolator {
  Fragment run;
  constant Piece& piece;
  Shape shape;
  Surface surface;
  const device uint* corners[3];

  Interpolator(thread const Scene& scene, constant Piece& piece, uint id, Fragment run)
      : run(run), piece(piece), shape(scene.shapes[id]), surface(scene.surfaces[id]) {
#pragma unroll
    for (uint k = 0; k < 3; ++k) {
      corners[k] = scene.vertices + surface.corners[k];
    }
  }

  float word(uint corner, uint word) const { return as_type<float>(corners[corner][word]); }

  template <Sampling kSampling>
  float at(Plane plane) const {
    const float2 origin = float2(surface.origin[0], surface.origin[1]);
    return evaluate(plane, float2(run.pixel.at) + (run.within<kSampling>() - origin));
  }

  // Of the second and third corner.
  template <Interpolation kInterpolation, Sampling kSampling>
  float2 weights() const {
    const float2 over_w =
        float2(at<kSampling>(surface.weights[0]), at<kSampling>(surface.weights[1]));
    return kInterpolation == kLinear ? over_w * float2(word(1, 3), word(2, 3))
                                     : over_w * (1 / at<kSampling>(surface.reciprocal_w));
  }

  template <Interpolation kInterpolation, Sampling kSampling>
  uint varying(uint at) const {
    if (kInterpolation == kFlat) {
      return corners[0][at];
    }
    const float2 weight = weights<kInterpolation, kSampling>();
    const float first = word(0, at);
    return as_type<uint>(
        fma(weight.x, word(1, at) - first, fma(weight.y, word(2, at) - first, first)));
  }

  template <Interpolation kInterpolation, Sampling kSampling>
  uint4 barycentric() const {
    const float2 weight = weights<kInterpolation, kSampling>();
    return as_type<uint4>(float4(1 - weight.x - weight.y, weight, 0));
  }

  template <Sampling kSampling>
  uint4 position() const {
    const float2 within = run.within<kSampling>();
    const float depth = unbiased_depth(shape, run.pixel.at, within) + shape.depth_bias;
    return as_type<uint4>(float4(float2(run.pixel.at) + within,
                                 clamp_depth(depth, viewport_of(piece, shape.flags)),
                                 at<kSampling>(surface.reciprocal_w)));
  }

  bool is_negative(uint at) const { return as_type<float>(varying<kPerspective, kSample>(at)) < 0; }
};

// A member of a sample's explicit imageblock, to or from the words of a variable.
template <typename Unit, uint kOffset, uint kBytes>
struct Cell {
  Pixel pixel;
  uint sample;
  device Unit* units;

  Cell(Pixel pixel, uint sample) : pixel(pixel), sample(sample) {
    device uchar* tile = reinterpret_cast<device uchar*>(pixel.word - pixel.in_tile);
    const uint cell = (pixel.in_tile * kSamples + sample) * kLayout.sample_length;
    units = reinterpret_cast<device Unit*>(tile + kLayout.imageblock + cell + kOffset);
  }

  // The word that says, with a bit for each, whether 32 bytes around this one were written.
  device uint& written(uint byte) const {
    return pixel.plane(kWrittenPlane + (1 + (kOffset + byte) / 32) * kSamples + sample);
  }

  static uint bits_of(uint byte) { return ((1U << sizeof(Unit)) - 1) << (kOffset + byte) % 32; }

  Unit at(uint byte) const {
    if (kChecks && (pixel.undefined & kImageblockBit) != 0 &&
        (written(byte) & bits_of(byte)) == 0) {
      Unit member_of_imageblock;
      return member_of_imageblock;
    }
    return units[byte / sizeof(Unit)];
  }

  void read(thread uint* words) const {
#pragma unroll
    for (uint byte = 0; byte < kBytes; byte += sizeof(Unit)) {
      const uint part = uint(at(byte)) << (byte % 4 * 8);
      words[byte / 4] = byte % 4 == 0 ? part : words[byte / 4] | part;
    }
  }

  void write(thread const uint* words, bool is_covered) const {
    if (is_covered) {
#pragma unroll
      for (uint byte = 0; byte < kBytes; byte += sizeof(Unit)) {
        units[byte / sizeof(Unit)] = Unit(words[byte / 4] >> (byte % 4 * 8));
        if (kChecks) {
          written(byte) |= bits_of(byte);
        }
      }
    }
  }
};

inline void read_inputs([[maybe_unused]] thread uint* in,
                        [[maybe_unused]] thread const Interpolator& from) {
  Pixel pixel = from.run.pixel;
  // A helper lane's pixel need never have been drawn.
  pixel.undefined = from.run.passed != 0 ? pixel.undefined : 0;
  [[maybe_unused]] const uint sample = from.run.sample;
  READ_INPUTS
}

// Whether the lane runs the function, if only as a helper.
inline bool takes_part(uint passed) { return kUsesQuads ? quad_any(passed != 0) : passed != 0; }

inline void count_lanes(thread const Scene& scene, thread const Strip& strip, uint passed) {
  strip.count(scene, kShaded, passed != 0);
  strip.count(scene, kHelpers, passed == 0);
}

// A discard calls this too. True if no lane is left for this one to help.
extern "C" bool __am_become_helper() {
  __am_take_duty(kHelper);
  return !kUsesQuads || quad_vote::vote_t(quad_active_threads_mask()) == 15;
}

// Returns whether the lane is still live.
inline bool run_function(thread const Strip& strip, constant Piece& piece, bool is_live,
                         thread uint* in, thread uint* out, threadgroup uint4* memory) {
#if HAS_FUNCTION
  __am::StageContext context = {&kLayout, strip.tile, is_live};
  __am_take_duty(kFunction);
  if (!is_live) {
    __am_become_helper();
  }
  __am_stage(&context, piece.fragment_bindings, in, out,
             reinterpret_cast<threadgroup uchar*>(memory));
  __am_take_duty(kRenderer);
  return context.is_live;
#else
  return is_live;
#endif
}

inline void write_outputs([[maybe_unused]] constant Piece& piece, [[maybe_unused]] Pixel pixel,
                          [[maybe_unused]] thread const uint* out, uint passed) {
#pragma unroll
  for (uint sample = 0; sample < kSamples; ++sample) {
    [[maybe_unused]] const bool is_covered = (passed >> sample & 1) != 0;
    WRITE_OUTPUTS
  }
}
