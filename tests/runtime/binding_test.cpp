#include <numeric>

#include "runtime/fixtures.h"

namespace anymetal {
namespace {

using testing::ElementsAre;

using Bindings = OnEachDevice;
RUN_ON_EACH_DEVICE(Bindings);

// The longer array is lent without a copy where the device can reach it.
TEST_P(Bindings, HostArraysAreUpdatedInPlace) {
  for (const std::size_t n : {37, 70001}) {
    std::vector<float> x(n);
    std::iota(x.begin(), x.end(), 1.0F);
    std::vector<float> y(x.rbegin(), x.rend());
    std::vector<float> expected(n);
    std::ranges::transform(x, y, expected.begin(), [](float a, float b) { return 3 * a + b; });
    const Report report = library_.kernel("saxpy").run(
        {.grid = {n}, .threadgroup = {64}},
        {{"a", 3}, {0, std::span<const float>(x)}, {"y", std::span(y)}});
    EXPECT_TRUE(y == expected);
    EXPECT_GT(report.seconds, 0);
  }
}

TEST_P(Bindings, ArraysThatOverlapStayOneMemory) {
  std::vector<std::uint32_t> all = {1, 2, 3, 4};
  const std::span view(all);
  library_.kernel("write_then_read")
      .run(kOneThread, {{"a", view.first(2)}, {"b", view.subspan(1, 2)}, {"seen", view.last(1)}});
  EXPECT_THAT(all, ElementsAre(1, 77, 3, 77));
}

TEST_P(Bindings, ThreadgroupLengthsGoByNameOrIndex) {
  std::vector<float> x = {0, 1, 2, 3, 4, 5, 6, 7};
  const Kernel reverse = library_.kernel("reverse");
  const Launch launch = {.groups = {1}, .threadgroup = {2}};
  reverse.run(launch, {{3, std::span(x)}, {1, ThreadgroupMemory{32}}, {0, nullptr}});
  EXPECT_THAT(x, ElementsAre(4, 5, 6, 7, 0, 1, 2, 3));
  reverse.run(launch, {{"x", std::span(x)}, {"row", ThreadgroupMemory{32}}});
  EXPECT_THAT(x, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
}

Fields scene_with(const Buffer& table) {
  const Fields dim = {{{"position", List{{0, 0, 0}}}, {"power", 0}}};
  const Fields bright = {{{"position", List{{1, 2, 3.5}}}, {"power", 0.25}}};
  return {{{"count", 9},
           {"lights", List{{dim, bright}}},
           {"turn", List{{1, 2, 3, 4}}},
           {"tint", List{{5, 6, 7}}},
           {"table", table}}};
}

TEST_P(Bindings, AStructIsFilledByFieldAndKeepsItsBuffersAlive) {
  const std::vector<float> table = {10, 11};
  const Buffer out = device_.buffer(24);
  CommandBuffer commands = queue_.commands();
  commands.dispatch(library_.kernel("describe"), kOneThread,
                    {{"scene", scene_with(device_.buffer(std::span(table)))}, {"out", out}});
  const Buffer would_reuse_the_table = device_.buffer(8);
  commands.commit().wait();
  EXPECT_THAT(out.read<float>(), ElementsAre(9, 3.5, 0.25, 3, 7, 11));
}

TEST_P(Bindings, AnArgumentBufferHoldsAddresses) {
  const Kernel kernel = library_.kernel("describe");
  const std::vector<float> values = {10, 11, 12};
  const Buffer table = device_.buffer(std::span(values), Storage::Private).view(4);
  const std::vector<std::byte> bytes = pack(scene_with(table), kernel.parameter("scene").type);
  const Buffer out = device_.buffer(24);
  queue_.commands()
      .use(table)
      .dispatch(kernel, kOneThread, {{"scene", device_.buffer(std::span(bytes))}, {"out", out}})
      .commit()
      .wait();
  EXPECT_THAT(out.read<float>(), ElementsAre(9, 3.5, 0.25, 3, 7, 12));
}

TEST_P(Bindings, DottedNamesReachIntoStructs) {
  const std::vector<std::int64_t> size = {2, 6};
  float out = 0;
  library_.kernel("unbox").run(kOneThread, {{"box.size", std::span(size)},
                                            {"box.light.power", 1.5},
                                            {"list", List{{7, 8, 100}}},
                                            {"box.light.position", List{{0, 0, 0}}},
                                            {"out", std::span(&out, 1)}});
  EXPECT_EQ(out, 109);
}

TEST_P(Bindings, FunctionConstantsGoByNameOrIndex) {
  const Kernel kernel = library_.kernel("shifted", {{"offset", -3}, {4, true}});
  std::int32_t x = 10;
  kernel.run(kOneThread, {{"x", std::span(&x, 1)}});
  EXPECT_EQ(x, 17);
  EXPECT_EQ(kernel, library_.kernel("shifted", {{"doubled", 1}, {0, -3.0}}));
  EXPECT_REFUSED(library_.kernel("shifted", {{"ofset", 1}}), BindingError, "mean 'offset'");
  EXPECT_REFUSED(library_.kernel("shifted", {{1, 1}}), BindingError, "at index 1");
  EXPECT_REFUSED(library_.kernel("shifted", {{0, 1}, {"offset", 2}}), BindingError, "twice");
  EXPECT_REFUSED(library_.kernel("shifted", {{"doubled", 2}}), BindingError, "'doubled'", "0 to 1");
}

class Refusals : public OnDevice {
 protected:
  void dispatch(std::string_view kernel, Arguments arguments, const Launch& launch = kOneThread) {
    commands_.dispatch(library_.kernel(kernel), launch, arguments);
  }

  void saxpy(Value x, Value y, Value a) {
    dispatch("saxpy", {{"x", std::move(x)}, {"y", std::move(y)}, {"a", std::move(a)}});
  }

  // Whatever was refused, the batch must be empty and usable, and hold on to nothing.
  void TearDown() override {
    const std::size_t with_buffer = device_.memory_usage().allocated;
    x_ = {};
    EXPECT_LT(device_.memory_usage().allocated, with_buffer);
    EXPECT_EQ(commands_.record().dispatch_count(), 0);
  }

  Buffer x_ = device_.buffer(64);
  CommandBuffer commands_ = queue_.commands();
};

TEST_F(Refusals, NamesAndIndices) {
  EXPECT_REFUSED(library_.kernel("saxpi"), CompileError, "no kernel 'saxpi'", "mean 'saxpy'");
  EXPECT_REFUSED(dispatch("saxpy", {{"x", x_}}), BindingError, "missing", "'y'",
                 "device float* y [[buffer(1)]]", "'a'");
  EXPECT_REFUSED(dispatch("describe", {{"scen", x_}}), BindingError, "mean 'scene'");
  EXPECT_REFUSED(dispatch("reverse", {{0, x_}}), BindingError, "[[buffer(0)]]", "'x' at 3");
  EXPECT_REFUSED(dispatch("saxpy", {{"x", x_}, {0, x_}}), BindingError, "'x'", "twice");
}

TEST_F(Refusals, Buffers) {
  EXPECT_REFUSED(saxpy(x_, x_.as(DataType::Int32), 1), BindingError,
                 "parameter 'y' of kernel 'saxpy'", "float32", "int32");
  EXPECT_REFUSED(saxpy(x_, x_.view(62), 1), BindingError, "has 2 bytes", "at least 4");
  EXPECT_REFUSED(saxpy(x_, x_, x_.view(64)), BindingError, "'a'", "too short");
  EXPECT_REFUSED(saxpy(x_, x_.view(2), 1), BindingError, "offset 2", "multiple of 4");
  EXPECT_REFUSED(saxpy(x_, x_.read_only(), 1), BindingError, "'y'", "read-only");
  EXPECT_REFUSED(saxpy(Device::open("sanitize").buffer(4), x_, 1), BindingError, "another device");
  queue_.commands().dispatch(library_.kernel("narrow"), kOneThread,
                             {{0, x_.as(DataType::Float16).view(1)}});
}

TEST_F(Refusals, ValuesAndArrays) {
  std::vector<float> values(1025);
  EXPECT_REFUSED(saxpy(x_, 2.0, 1), BindingError, "'y'", "may write");
  EXPECT_REFUSED(saxpy(x_, std::span(values), 1), BindingError, "'y'", "host array");
  EXPECT_REFUSED(saxpy(std::span(values), x_, 1), LimitError, "4100 bytes", "4096");
  EXPECT_REFUSED(saxpy(x_, x_, bytes_of('a')), BindingError, "'a'", "1 bytes");
  EXPECT_REFUSED(saxpy(x_, x_, 1e39), BindingError, "'a'", "does not fit in float");
  const Kernel kernel = library_.kernel("saxpy");
  const HostArray doubles = {.data = values.data(), .length = 8, .foreign_type = "float64"};
  EXPECT_REFUSED(kernel.run(kOneThread, {{"x", doubles}}), BindingError, "float64", "to float32");
  EXPECT_REFUSED(kernel.run(kOneThread, {{"y", std::span<const float>(values)}}), BindingError,
                 "read-only array");
}

TEST_F(Refusals, Fields) {
  EXPECT_REFUSED(dispatch("unbox", {{"box.sise", 1}}), BindingError, "mean 'size'");
  EXPECT_REFUSED(dispatch("unbox", {{"box.size", List{{1, 2}}}}), BindingError, "'light'",
                 "not set");
  EXPECT_REFUSED(dispatch("unbox", {{"box.size", List{{1, -2}}}}), BindingError, "'box.size[1]'");
  EXPECT_REFUSED(dispatch("unbox", {{"box.size", 1}}), BindingError, "a list of 2, not a number");
  EXPECT_REFUSED(dispatch("unbox", {{"box", 1}}), BindingError, "Box", "fields by name");
}

TEST_F(Refusals, ThreadgroupMemory) {
  const auto reverse = [&](Value row) {
    dispatch("reverse", {{"x", x_}, {"row", std::move(row)}});
  };
  EXPECT_REFUSED(dispatch("reverse", {{"x", x_}}), BindingError, "threadgroup memory length",
                 "'row'");
  EXPECT_REFUSED(reverse(x_), BindingError, "only a threadgroup memory length");
  EXPECT_REFUSED(reverse(ThreadgroupMemory{20}), BindingError, "20 up to 32");
  EXPECT_REFUSED(reverse(ThreadgroupMemory{32784}), LimitError, "32784", "32768");
}

TEST_F(Refusals, Launches) {
  const auto narrow = [&](const Launch& launch) { dispatch("narrow", {{0, x_}}, launch); };
  EXPECT_REFUSED(narrow({.grid = {1}, .threadgroup = {32, 33}}), LimitError, "32x33x1", "1056",
                 "1024");
  EXPECT_REFUSED(narrow({.grid = {1}, .threadgroup = {65}}), LimitError, "max_total", "64");
  EXPECT_REFUSED(narrow({.grid = {1}, .threadgroup = {1ULL << 32, 1ULL << 32}}), LimitError,
                 "1024");
  EXPECT_REFUSED(narrow({.grid = {1}, .threadgroup = {1, 0}}), LimitError, "empty");
  EXPECT_REFUSED(narrow({.groups = {1ULL << 59}, .threadgroup = {32}}), LimitError, "32 bits");
  EXPECT_REFUSED(narrow({.threadgroup = {32}}), BindingError, "exactly one");
  EXPECT_REFUSED(narrow({.grid = {1}, .groups = {1}}), BindingError, "has 2");
  EXPECT_REFUSED(narrow({.indirect = x_.view(56)}), BindingError, "12 bytes", "has 8");
  narrow({.grid = {5, 0}});
  EXPECT_EQ(library_.kernel("narrow").pipeline().max_threads_per_threadgroup, 64);
}

TEST_F(Refusals, Blits) {
  EXPECT_REFUSED(commands_.copy(x_, x_.view(4)), BindingError, "64 bytes", "of 60");
  EXPECT_REFUSED(commands_.copy(x_.view(0, 8), x_.view(4)), BindingError, "overlap");
  EXPECT_REFUSED(commands_.fill(x_.read_only(), 0), BindingError, "read-only");
  EXPECT_REFUSED(commands_.wait(), Error, "never committed");
}

template <typename T>
T packed(const Value& value, DataType scalar) {
  const Type type = {.kind = Type::Kind::Scalar, .name = "n", .size = sizeof(T), .scalar = scalar};
  T result{};
  std::memcpy(&result, pack(value, type).data(), sizeof(T));
  return result;
}

TEST(Numbers, IntegersMustFit) {
  EXPECT_EQ(packed<std::int8_t>(-128, DataType::Int8), -128);
  EXPECT_EQ(packed<std::uint64_t>(UINT64_MAX, DataType::UInt64), UINT64_MAX);
  EXPECT_EQ(packed<std::int64_t>(-0x1p63, DataType::Int64), INT64_MIN);
  EXPECT_REFUSED(packed<std::int8_t>(128, DataType::Int8), BindingError, "-128 to 127");
  EXPECT_REFUSED(packed<std::uint32_t>(-1, DataType::UInt32), BindingError, "0 to 4294967295");
  EXPECT_REFUSED(packed<std::int64_t>(0x1p63, DataType::Int64), BindingError, "does not fit");
  EXPECT_REFUSED(packed<std::int32_t>(2.5, DataType::Int32), BindingError, "whole number");
  EXPECT_REFUSED(packed<std::int32_t>(NAN, DataType::Int32), BindingError, "whole number");
}

TEST(Numbers, FloatsRoundToNearestEven) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests are repeatable.
  for (int i = 0; i < 2000; ++i) {
    const double number = std::ldexp(std::uniform_real_distribution(-1.0, 1.0)(random),
                                     static_cast<int>(random() % 280) - 155);
    EXPECT_EQ(packed<float>(number, DataType::Float32), static_cast<float>(number));
  }
  const std::vector<std::pair<double, int>> halves = {
      {1 + 0x1p-11, 0x3C00}, {1 + 0x3p-11, 0x3C02}, {0x1p-24, 1},        {0x1p-25, 0},
      {-0.0, 0x8000},        {65519, 0x7BFF},       {-INFINITY, 0xFC00}, {NAN, 0x7E00}};
  for (const auto& [number, bits] : halves) {
    EXPECT_EQ(packed<std::uint16_t>(number, DataType::Float16), bits) << number;
  }
  EXPECT_EQ(packed<std::uint16_t>(3.14159, DataType::BFloat16), 0x4049);
  EXPECT_REFUSED(packed<std::uint16_t>(65520, DataType::Float16), BindingError, "65504");
}

using Layouts = OnDevice;

TEST_F(Layouts, AHostStructIsVerifiedAgainstItsTwin) {
  struct alignas(16) Good {
    float position[3];
    float padding;
    std::uint16_t power;
  };
  struct Bad {
    float position[3];
    std::uint16_t power;
  };
  const Type light = library_.kernel("unbox").parameter("box").type.fields[1].type;
  verify_layout(layout_of<Good>({ANYMETAL_FIELD(Good, position), ANYMETAL_FIELD(Good, padding),
                                 ANYMETAL_FIELD(Good, power)}),
                light);
  EXPECT_REFUSED(
      verify_layout(layout_of<Bad>({ANYMETAL_FIELD(Bad, position), ANYMETAL_FIELD(Bad, power)}),
                    light),
      BindingError, "'power' is at offset 12 on the host and 16", "size is 16 on the host and 32",
      "alignment is 4", "packed_float3");
  EXPECT_REFUSED(verify_layout(layout_of<Good>({ANYMETAL_FIELD(Good, position)}), light),
                 BindingError, "no field 'power'");
}

TEST_F(Layouts, DeclarationsMatch) {
  EXPECT_EQ(cpp_declarations({library_.kernel("describe").parameter("scene").type}),
            R"(#include <cstdint>

struct alignas(16) Light {
  alignas(16) float position[4];  // float3 at 0
  std::uint16_t power;  // half at 16
};
static_assert(sizeof(Light) == 32);

struct alignas(16) Scene {
  std::uint32_t count;  // uint at 0
  Light lights[2];  // Light[2] at 16
  alignas(8) float turn[2][2];  // float2x2 at 80
  float tint[3];  // packed_float3 at 96
  std::uint64_t table;  // const device float * at 112
};
static_assert(sizeof(Scene) == 128);
)");
}

}  // namespace
}  // namespace anymetal
