// Stage functions, linked into a driver that hands each thread its own words.
#include <bit>
#include <numeric>

#include "frontend/compile.h"
#include "ir/stage.h"
#include "runtime/access.h"
#include "runtime/fixtures.h"
#include "runtime/programs/kernel.h"
#include "support/build_id.h"
#include "support/texel_traits.h"

namespace anymetal {
namespace {

using testing::ElementsAre;
using Words = std::vector<std::uint32_t>;

constexpr std::size_t kWords = 12;  // For each thread.

constexpr const char* kDriver = R"(
    struct Bindings { device uint* words[2]; };
    kernel void driver(constant Bindings& bindings, constant __am::TileLayout& layout,
                       device uint* tile, device uint* words, constant uint& live,
                       threadgroup uchar* memory, uint i [[thread_index_in_threadgroup]]) {
      uint inputs[12], outputs[12] = {};
      for (uint k = 0; k < 12; ++k) inputs[k] = words[12 * i + k];
      __am::StageContext context = {&layout, tile, (live >> (i & 31) & 1) != 0};
      __am_stage(&context, (constant ulong*)&bindings, inputs, outputs, memory);
      outputs[11] = context.is_live;
      for (uint k = 0; k < 12; ++k) words[12 * i + k] = outputs[k];
    })";

ir::Kernel compiled(const std::string& text, const char* name = "f") {
  return frontend::MslUnit(frontend::source_of(text), {})
      .emit(name, {}, frontend::MissingConstants::Undefined);
}

std::uint32_t bits(float value) { return std::bit_cast<std::uint32_t>(value); }

class LinkedStages : public OnEachDevice {
 protected:
  /// Runs one threadgroup. The function's first parameter, if it has one, is bound to `data_`.
  Words run(const std::string& text, const Words& inputs, Size threads, std::uint32_t live = ~0U) {
    static const ir::Kernel driver = compiled(kDriver, "driver");
    runtime::Specialization linked = {
        .program = {.kernel = ir::link_stage(driver, compiled(text))}};
    linked.key = hash_parts({build_id(), linked.program.kernel.bitcode});
    const auto kernel = runtime::Access::make<Kernel>(
        std::make_shared<runtime::KernelState>(runtime::Access::shared(device_), linked));
    const Buffer words = numbers(inputs);
    kernel.run({.groups = {1}, .threadgroup = threads},
               {{"bindings", Fields{{{"words", List{{data_, nullptr}}}}}},
                {"layout", layout_},
                {"tile", tile_},
                {"words", words},
                {"live", live},
                {"memory", ThreadgroupMemory{256}}});
    return words.read<std::uint32_t>();
  }

  /// A tile of 8x4 with two samples: a color of 4 bytes, one of 8, and 8 bytes of imageblock.
  static Fields layout() {
    const auto eight = [](std::uint64_t a, std::uint64_t b) {
      return List{{a, b, 0, 0, 0, 0, 0, 0}};
    };
    const List centre = {{0.5, 0.5}};
    return {{{"traits", eight(traits_of(info_of(PixelFormat::RGBA8Uint)),
                              traits_of(info_of(PixelFormat::RG32Float)))},
             {"first_plane", eight(0, 2)},
             {"imageblock", 6 * 32 * 4},
             {"sample_length", 8},
             {"width", 8},
             {"height", 4},
             {"samples", 2},
             {"positions", List{{centre, centre, centre, centre}}}}};
  }

  /// Of a pixel in a plane.
  static std::size_t place(unsigned x, unsigned y) {
    return 16 * (y / 2) + 4 * (x / 2) + 2 * (y % 2) + x % 2;
  }

  static Words counting(std::size_t length) {
    Words words(length);
    std::iota(words.begin(), words.end(), 1);
    return words;
  }

  Buffer data_ = numbers(Words(33, 100));
  Buffer tile_ = numbers(counting(6 * 32 + 4 * 32));
  Fields layout_ = layout();
};
RUN_ON_EACH_DEVICE(LinkedStages);

TEST_P(LinkedStages, ScalarsAreNarrowedAndWidened) {
  const Words out = run(R"(
      struct In { half2 h [[attribute(0)]]; short3 s [[attribute(1)]]; };
      struct Out { float4 p [[position]]; char2 c; ushort u; float d [[clip_distance]] [2]; half h; };
      vertex Out f(In in [[stage_in]], ushort i [[vertex_id]], const device uint* data) {
        return {float4(float2(in.h), data[i], 1), char2(in.s.xz), ushort(in.s.y), {3, -4}, in.h.y};
      })",
                        {bits(2049), bits(-0.25F), -5U, -1U, 7, 0x10003, 0, 0, 0, 0, 0, 0}, {1});
  EXPECT_THAT(out, ElementsAre(bits(2048), bits(-0.25F), bits(100), bits(1), -5U, 7, 0xffff,
                               bits(3), bits(-4), bits(-0.25F), 0, 1));
}

TEST_P(LinkedStages, HelperLanesFeedDerivativesAndWriteNothing) {
  constexpr std::uint32_t kLive = 0xb6e5d39c;
  Words inputs(32 * kWords);
  const auto value = [](unsigned lane) { return float(lane * lane % 37); };
  for (unsigned lane = 0; lane < 32; ++lane) {
    inputs[kWords * lane] = bits(value(lane));
    inputs[kWords * lane + 1] = lane;
  }
  const Words out = run(R"(
      struct In { float x; uint lane; };
      __attribute__((noinline)) void count(device atomic_uint* n) {
        uint seen = 0;
        while (!atomic_compare_exchange_weak_explicit(n, &seen, seen + 1, memory_order_relaxed,
                                                      memory_order_relaxed)) {}
      }
      fragment float4 f(In in [[stage_in]], device uint* data) {
        if (in.lane % 3 == 0) discard_fragment();
        data[in.lane] = in.lane;
        count((device atomic_uint*)data + 32);
        return float4(dfdx(in.x), dfdy(in.x), simd_is_helper_thread(), get_num_samples());
      })",
                        inputs, {32}, kLive);
  Words expected(33, 100);
  for (unsigned lane = 0; lane < 32; ++lane) {
    const bool is_live = (kLive >> lane & 1) != 0 && lane % 3 != 0;
    expected[lane] = is_live ? lane : 100;
    expected[32] += is_live ? 1 : 0;
    EXPECT_THAT(
        std::span(out).subspan(kWords * lane, 4),
        ElementsAre(bits(value(lane | 1) - value(lane & ~1U)),
                    bits(value(lane | 2) - value(lane & ~2U)), bits(is_live ? 0 : 1), bits(2)));
    EXPECT_EQ(out[kWords * lane + 11], is_live);
  }
  EXPECT_EQ(data_.read<std::uint32_t>(), expected);
}

TEST_P(LinkedStages, ImageblockDataIsBytes) {
  const Words out = run(R"(
      struct Master { uint a; ushort b[3]; uint c; };
      struct View { uint c; ushort b[3]; };
      struct Out { Master all [[imageblock_data]]; half2 at [[color(0)]]; };
      fragment Out f(View v [[imageblock_data(Master)]], ushort2 at [[pixel_position_in_tile]]) {
        return {{v.c, {v.b[2], v.b[1], v.b[0]}, 9}, half2(at)};
      })",
                        {5, 0x20001, 3, bits(21.5F), bits(7.5F), 0, 0, 0, 0, 0, 0, 0}, {1});
  EXPECT_THAT((Words{out[0], out[1], out[2] & 0xffff, out[3], out[4], out[5]}),
              ElementsAre(5, 0x20003, 1, 9, bits(5), bits(3)));
}

TEST_P(LinkedStages, ATileFunctionSeesColorsInTheirFormats) {
  Words expected = tile_.read<std::uint32_t>();
  for (std::size_t i = 2 * 32; i < 6 * 32; ++i) {
    expected[i] = bits(float(i));
  }
  tile_ = numbers(expected);
  run(R"(
      struct Far { float2 b [[color(1)]]; };
      typedef struct { Far far; ushort4 a [[color(0)]]; } Colors;
      kernel void f(imageblock<Colors> block, ushort2 at [[thread_position_in_threadgroup]]) {
        threadgroup ushort firsts[4][8];
        Colors c = block.read(at, 0, imageblock_data_rate::sample);
        firsts[at.y][at.x] = c.a.x;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        c.a = ushort4(firsts[at.y][7 - at.x], 300, block.get_num_colors(at), block.get_height());
        c.far.b = c.far.b.yx;
        block.write(c, at, 2);
        block.write(c, at + 8);
      })",
      Words(32 * kWords), {8, 4});
  for (unsigned y = 0; y < 4; ++y) {
    for (unsigned x = 0; x < 8; ++x) {
      const std::size_t at = place(x, y);
      expected[32 + at] = 0x0402ff00 | expected[place(7 - x, y)];
      expected[4 * 32 + at] = expected[3 * 32 + at];
      expected[5 * 32 + at] = expected[2 * 32 + at];
    }
  }
  EXPECT_EQ(tile_.read<std::uint32_t>(), expected);
}

TEST_P(LinkedStages, ATileFunctionPointsIntoAnExplicitImageblock) {
  Words expected = tile_.read<std::uint32_t>();
  run(R"(
      struct Sample { uint n; rgba8unorm<half4> color; };
      kernel void f(imageblock<Sample> block, const device uint* data, threadgroup uint* shared,
                    ushort2 at [[thread_position_in_threadgroup]]) {
        shared[8 * at.y + at.x] = data[0] + at.x;
        threadgroup_imageblock Sample* second = block.data(at, 1, imageblock_data_rate::sample);
        second->n += block.read(at).n * shared[8 * at.y + at.x];
        second->color = half4(0, 1, 0.2, 1);
      })",
      Words(32 * kWords), {8, 4});
  for (unsigned y = 0; y < 4; ++y) {
    for (unsigned x = 0; x < 8; ++x) {
      const std::size_t at = 6 * 32 + 4 * place(x, y);
      expected[at + 2] += expected[at] * (100 + x);
      expected[at + 3] = 0xff33ff00;
    }
  }
  EXPECT_EQ(tile_.read<std::uint32_t>(), expected);
}

TEST(StageFacts, TellWhatOrdersAPass) {
  const auto facts = [](const std::string& body) {
    const std::array<std::optional<std::uint64_t>, 1> known = {
        traits_of(info_of(PixelFormat::R8Unorm))};
    const ir::StageFacts found = ir::facts_of(ir::with_known_resources(
        compiled("constant bool never = false;"
                 "fragment float4 f(float4 p [[position]], texture2d<float> t, "
                 "sampler bound, device float* x,"
                 "                  texture2d<float, access::write> w) {" +
                 body + "; return p; }"),
        known));
    return std::string(found.discards ? "d" : "") + (found.writes_memory ? "w" : "") +
           (found.uses_quads ? "q" : "");
  };
  EXPECT_EQ(facts("float local[2] = {*x}; if (never) discard_fragment()"), "");
  EXPECT_EQ(facts("if (p.x < 0) discard_fragment()"), "d");
  EXPECT_EQ(facts("w.write(p, uint2(0))"), "w");
  EXPECT_EQ(facts("*x = dfdx(p.x)"), "wq");
  EXPECT_EQ(facts("p = t.sample(bound, p.xy)"), "q");
  EXPECT_EQ(facts("constexpr sampler s(filter::linear); p = t.sample(s, p.xy)"), "");
}

}  // namespace
}  // namespace anymetal
