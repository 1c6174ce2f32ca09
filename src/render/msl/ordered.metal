// Covers, tests, shades and blends, primitive by primitive: for the draws whose result depends on
// more than the last fragment that passes.

// As in `StageVariable`.
enum DepthPromise { kAny, kOnlyGreater, kOnlyLess };

// Returns the samples that the function leaves of those that it is run for.
inline uint shade(thread const Strip& strip, thread const Interpolator& from, thread uint* out,
                  threadgroup uint4* memory) {
  uint passed = from.run.passed;
  uint in[kInputWords];
  read_inputs(in, from);
  if (!run_function(strip, from.piece, passed != 0, in, out, memory)) {
    return 0;
  }
  if (kChecks && kDepthPromise != kAny) {
    const float own = as_type<float>(from.position<kShadesSamples ? kSample : kCenter>().z);
    const float given = as_type<float>(out[kDepthWord % kOutputWords]);
    const bool is_broken = kDepthPromise == kOnlyGreater ? given < own : given > own;
    __am_remark(is_broken ? __am::kBreaksDepthPromise : __am::kNoRemark, 0);
  }
  passed &= kMaskWord != kNothing ? out[kMaskWord % kOutputWords] : kAllSamples;
  passed &=
      kAlphaWord != kNothing ? coverage_of_alpha(out[kAlphaWord % kOutputWords]) : kAllSamples;
  return passed;
}

inline void draw_block(thread const Scene& scene, thread const Strip& strip, constant Piece& piece,
                       uint id, thread const Shape& shape, Pixel pixel, uint covered,
                       threadgroup uint4* memory) {
  float depths[kSamples];
  covered = find_depths(piece, shape, pixel, covered, depths);
#pragma unroll
  for (uint sample = 0; sample < kSamples; ++sample) {
    [[maybe_unused]] const Interpolator from(scene, piece, id,
                                             {pixel, covered, covered, sample, strip.layer});
    covered &= IS_CLIPPED ? ~(1U << sample) : ~0U;
  }

  strip.count(scene, kCovered, covered != 0);

  uint due = covered;
  if (kTestsEarly) {
    due = test_samples(piece, shape.flags, pixel, covered, depths, true);
    count_visible(scene, piece, due, strip.lane);
  } else if (kRejectsEarly && piece.uses_stencil == 0) {
    due = test_samples(piece, shape.flags, pixel, covered, depths, false);
  }

  uint counted = 0;
#pragma nounroll
  for (uint sample = 0; sample < (kShadesSamples ? kSamples : 1); ++sample) {
    uint passed = kShadesSamples ? due & 1U << sample : due;
    if (takes_part(passed)) {
      count_lanes(scene, strip, passed);
      uint out[kOutputWords];
      passed = shade(strip,
                     Interpolator(scene, piece, id, {pixel, covered, passed, sample, strip.layer}),
                     out, memory);
      if (!kTestsEarly && passed != 0) {
#pragma unroll
        for (uint each = 0; each < kSamples && kDepthWord != kNothing; ++each) {
          depths[each] = clamp_depth(as_type<float>(out[kDepthWord % kOutputWords]),
                                     viewport_of(piece, shape.flags));
        }
        const uint reference =
            kStencilWord != kNothing ? out[kStencilWord % kOutputWords] & 255 : kNothing;
        passed = test_samples(piece, shape.flags, pixel, passed, depths, true, reference);
        counted |= passed;
      }
      write_outputs(piece, pixel, out, passed);
    }
  }
  if (!kTestsEarly) {
    count_visible(scene, piece, counted, strip.lane);
  }
}

kernel void ordered(Scene scene, uint3 position [[threadgroup_position_in_grid]],
                    uint number [[simdgroup_index_in_threadgroup]],
                    uint lane [[thread_index_in_simdgroup]]) {
  threadgroup uint4 memory[kKeptLength];
  const Strip strip(scene, position, number, lane);
  move_kept_memory(kept_memory(strip), memory, number * kLanes + lane, kStrips * kLanes);
  for_each_primitive(
      scene, strip, [&](constant Piece& piece, uint id, thread const Shape& shape, uint blocks) {
        for_each_block(scene, strip, id, shape, blocks, [&](Pixel pixel, uint covered) {
          draw_block(scene, strip, piece, id, shape, pixel, covered, memory);
        });
      });
  move_kept_memory(memory, kept_memory(strip), number * kLanes + lane, kStrips * kLanes);
}

// A fragment function as a tile function: once for each pixel, or sample, of a flat primitive.
kernel void every_pixel(Scene scene, uint3 position [[threadgroup_position_in_grid]],
                        uint number [[simdgroup_index_in_threadgroup]],
                        uint lane [[thread_index_in_simdgroup]]) {
  threadgroup uint4 memory[kKeptLength];
  const Strip strip(scene, position, number, lane);
  constant Piece& piece = scene.pieces[scene.range->first];
  move_kept_memory(kept_memory(strip), memory, number * kLanes + lane, kStrips * kLanes);
  constexpr uint kBlocks = kTilePixels / kLanes / kStrips;
#pragma nounroll
  for (uint block = number * kBlocks; block < (number + 1) * kBlocks; ++block) {
    const Pixel pixel(strip, block);
    const bool is_inside = all(uint2(pixel.at) < uint2(scene.frame->width, scene.frame->height));
#pragma nounroll
    for (uint sample = 0; sample < (kShadesSamples ? kSamples : 1); ++sample) {
      const uint passed = !is_inside ? 0 : kShadesSamples ? 1U << sample : kAllSamples;
      if (takes_part(passed)) {
        uint out[kOutputWords];
        const Interpolator from(scene, piece, 0, {pixel, kAllSamples, passed, sample, strip.layer});
        write_outputs(piece, pixel, out, shade(strip, from, out, memory));
      }
    }
  }
  move_kept_memory(memory, kept_memory(strip), number * kLanes + lane, kStrips * kLanes);
}
