// A function that needs an unsupported feature is refused, and the rest of its file is not.
#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include <random>

#include "frontend/compile.h"

namespace anymetal::frontend {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

constexpr const char* kFill = "\nkernel void fill(device float* o) { o[0] = 1; }";

std::string error_of(MslUnit& unit, const std::string& name) {
  return message_of([&] { unit.emit(name, {}, MissingConstants::Unknown); });
}

struct Case {
  const char* source;
  const char* name;  ///< Of the function that is refused.
  int line;
  const char* feature;
};

TEST(Unsupported, RefusesOnlyTheFunctionsThatNeedIt) {
  for (const Case& c : std::initializer_list<Case>{
           {"kernel void k(intersector<float> t) {}", "k", 1, "'intersector'"},
           {"struct R {\n intersector<float> t [[id(0)]]; };\n"
            "struct Outer { R r[2]; };\nkernel void k(constant Outer& o) { o.r[0].t.write(0, 0); }",
            "k", 2, "'intersector'"},
           {"constexpr intersection_params s(1, 2), other;\n"
            "float f() { (void)other; return 1; }\nkernel void k(device float* o) { *o = f(); }",
            "k", 1, "ray tracing"},
           {"typedef intersector<float> Depth;\nusing D = Depth;\n[[kernel]] void k(D d) {}", "k",
            1, "'intersector'"},
           {"struct V { float4 p [[position]]; half c [[flat, user(c)]]; };\n"
            "[[patch(quad, 4)]] vertex V v() { return {}; }",
            "v", 2, "'patch'"},
           {"[[early_fragment_tests]] fragment half4 f(interpolant<float> x) { return 0; }", "f", 1,
            "pull-model"},
           {"namespace a { namespace b {\n[[object]] void f() {} } }", "a::b::f", 2, "mesh stages"},
           {"[[mesh, host_name(\"m\" \"1\")]] void f() {}", "m1", 1, "mesh stages"},
           {"struct In { float x [[attribute(0)]]; };\nkernel void k(In in [[stage_in]]) {}", "k",
            2, "[[stage_in]]"},
           {"#include <metal_raytracing>\nusing namespace raytracing;\nkernel void k() {\n"
            " intersector<instancing, triangle_data> i; ray r; }",
            "k", 4, "ray tracing"},
           {"template <class T> kernel void t(intersector<T> x) {}\n"
            "template [[host_name(\"k\")]] kernel void t<half>(intersector<half>);",
            "k", 1, "'intersector'"},
           {"template <class T> kernel void t(intersector<T> x) {}\nusing F = decltype(t<int>);\n"
            "template [[host_name(\"k\")]] kernel F t<half>;",
            "k", 1, "'intersector'"},
           {"template <class T, int N> kernel void t(intersection_params s) {}\n"
            "template kernel void t<half, 2>(intersection_params);",
            "t<half, 2>", 1, "'intersection_params'"},
           {"template <class T> kernel void t(device T* o) {\n constexpr intersection_params s; }\n"
            "template [[host_name(\"k\")]] kernel void t<half>(device half*);",
            "k", 2, "'intersection_params'"},
           {"uint i [[thread_position_in_grid]];\nkernel void k(device uint* o) { o[i] = i; }", "k",
            1, "at program scope"},
           {"#define IMAGE(n) intersector<float> n\nkernel void k(IMAGE(a), IMAGE(b)) {}", "k", 2,
            "'intersector'"},
           {"struct S { int n; S() : n{1} {\n ray r; } };\nkernel void k() { S s; }", "k", 2,
            "ray tracing"},
       }) {
    SCOPED_TRACE(c.source);
    MslUnit unit(source_of(c.source + std::string(kFill)), {});
    EXPECT_THAT(unit.kernel_names(), ElementsAre(c.name, "fill"));
    EXPECT_THAT(error_of(unit, c.name), AllOf(StartsWith(fmt::format("k.metal:{}:", c.line)),
                                              HasSubstr(c.feature), HasSubstr("not supported")));
    EXPECT_EQ(unit.emit("fill", {}, MissingConstants::Undefined).signature.parameters.size(), 1U);
  }
}

TEST(Unsupported, AStructServesKernelsWhateverElseItServes) {
  MslUnit unit(source_of(R"(
      constant bool has_color [[function_constant(0)]];
      constant bool shaded = has_color;
      struct Particle {
        float4 place [[position]];
        float4 color [[attribute(1), function_constant(shaded)]];
        float4 paint(intersector<float> t) const device { return t.read(uint2(place.xy)); }
        bool operator<(const device Particle& other) const device { return place.x < other.place.x; }
      };
      kernel void k(device Particle* p) { p[0].color = p[0] < p[1]; })"),
               {});
  EXPECT_EQ(unit.emit("k", {}, MissingConstants::Unknown).signature.parameters[0].type.size, 32U);
  ASSERT_EQ(unit.warnings().size(), 1U);
  EXPECT_THAT(unit.warnings()[0].message,
              AllOf(HasSubstr("not checked"), HasSubstr("intersector")));
  EXPECT_EQ(unit.warnings()[0].locations[0].line, 7U);
}

TEST(Unsupported, NoCallGoesToAnotherOverload) {
  MslUnit unit(source_of(R"(
      float f(float x) { constexpr intersection_params s; return x; }
      float f(int x) { return x; }
      kernel void real(device float* o) { o[0] = f(o[1]); }
      kernel void whole(device int* o) { o[0] = f(o[1]); })"),
               {});
  EXPECT_THAT(error_of(unit, "real"), HasSubstr("'intersection_params' is not supported"));
  EXPECT_NO_THROW(unit.emit("whole", {}, MissingConstants::Undefined));
}

TEST(Unsupported, MoreFunctionsThanTheLimitOnErrors) {
  std::string text;
  for (int i = 0; i < 300; ++i) {
    text += fmt::format("kernel void k{}(intersector<float> a, intersection_params s) {{}}\n", i);
  }
  MslUnit unit(source_of(text + kFill), {});
  EXPECT_EQ(unit.kernel_names().size(), 301U);
  EXPECT_THAT(error_of(unit, "k299"), StartsWith("k.metal:300:"));
}

TEST(Unsupported, OtherMistakesStillRefuseTheFile) {
  const std::string paint =
      "constexpr intersection_params s;\nkernel void paint(intersector<float> t) {}\n";
  for (const char* name : {"color", "position", "vertex", "mesh", "nothing"}) {
    const std::string text =
        paint + fmt::format("kernel void k(device int* o) {{ *o = {}; }}", name);
    EXPECT_THAT(message_of([&] { MslUnit(source_of(text), {}); }),
                AllOf(StartsWith("k.metal:3:"), HasSubstr("undeclared identifier")));
  }
  EXPECT_THAT(
      message_of([&] { MslUnit(source_of(paint + "void f() { int s = 1; s.x = 2; }"), {}); }),
      HasSubstr("not a structure"));
}

// The declarations are found from tokens, which need not make any sense.
TEST(Unsupported, DamagedSourceEndsInAnErrorOrCompiles) {
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(
      "namespace n { struct R { R ( ) : i { 1 } { } int i ; texture2d < float , access :: read > t "
      "[[ id ( 0 ) ]] ; void operator ( ) ( sampler s ) { } } ; } constexpr sampler s ; template < "
      "class T > kernel void t ( device n :: R * r ) { s ; } template [[ host_name ( \"a\" ) ]] "
      "kernel void t < int > ( device n :: R * ) ; vertex float4 v ( ) { return 0 ; }",
      words);
  for (int round = 0; round < 60; ++round) {
    std::mt19937 random(round);
    llvm::SmallVector<llvm::StringRef> damaged = words;
    for (int edits = 1 + round % 3; edits > 0; --edits) {
      damaged[random() % words.size()] = random() % 2 == 0 ? "" : words[random() % words.size()];
    }
    const std::string text = llvm::join(damaged, " ");
    EXPECT_THAT(error_in(text), testing::AnyOf(StartsWith("k.metal:"), "nothing was thrown"))
        << text;
  }
}

TEST(Unsupported, TheUsersOwnTypesMayHaveTheNames) {
  MslUnit unit({"k.metal", R"(
      template <class T> struct texture2d { T texel; };
      struct ray { float t; };
      kernel void k(device texture2d<float>* t, constant ray& r) { t->texel = r.t; })"},
               {});
  EXPECT_NO_THROW(unit.emit("k", {}, MissingConstants::Undefined));
  EXPECT_THAT(unit.warnings(), IsEmpty());
}

}  // namespace
}  // namespace anymetal::frontend
