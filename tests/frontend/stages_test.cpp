// What the front end tells of textures, samplers and stage functions, and what it refuses.
#include <fmt/format.h>

#include "anymetal/anymetal.h"
#include "frontend/compile.h"
#include "frontend/lower/stage_roles.h"
#include "support/scratch.h"

namespace anymetal::frontend {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Signature signature_of(const std::string& text, const ConstantValues& constants = {}) {
  return MslUnit(source_of(text), {}).emit("f", constants, MissingConstants::Undefined).signature;
}

std::vector<std::string> slots(const std::vector<StageVariable>& variables) {
  std::vector<std::string> all;
  all.reserve(variables.size());
  for (const StageVariable& variable : variables) {
    all.push_back(fmt::format("{} {}", variable.type.name, slot_of(variable)));
  }
  return all;
}

std::vector<std::string> bindings(const Signature& signature) {
  constexpr std::array kKinds = {"buffer", "threadgroup", "texture", "sampler"};
  std::vector<std::string> all;
  all.reserve(signature.parameters.size());
  for (const Parameter& parameter : signature.parameters) {
    all.push_back(fmt::format("{} {}({}){}", parameter.name, kKinds.at(int(parameter.kind)),
                              parameter.index, parameter.is_writable ? " w" : ""));
  }
  return all;
}

TEST(Resources, EachKindCountsApartAndArraysTakeRunsOfIndices) {
  const Signature signature = signature_of(R"(
      struct Pair { depth2d<float> shadow; sampler compare; };
      kernel void f(texture2d<float> a, array<texturecube<half>, 2> b, texture3d<int> c [[texture(2)]],
                    texture2d<half, access::write> d[2], Pair pair, sampler s [[sampler(0)]],
                    device float* x, threadgroup float* row) {})");
  EXPECT_THAT(bindings(signature),
              ElementsAre("a texture(0)", "b texture(3)", "c texture(2)", "d texture(5) w",
                          "shadow texture(1)", "compare sampler(1)", "s sampler(0)",
                          "x buffer(0) w", "row threadgroup(0) w"));
  const Type& cubes = signature.parameters[1].type;
  EXPECT_EQ(cubes.length, 2U);
  EXPECT_EQ(cubes.fields.at(0).type.texture.type, TextureType::Cube);
  EXPECT_EQ(cubes.fields.at(0).type.scalar, DataType::Float16);
  EXPECT_TRUE(signature.parameters[4].type.texture.is_depth);
  EXPECT_EQ(signature.parameters[5].type.kind, Type::Kind::Sampler);
}

TEST(Resources, AnArgumentBufferListsThemWithTheirIds) {
  const Type type = signature_of(R"(
      struct Material { texture2d_array<uint, access::read_write> t [[id(4)]]; sampler s; };
      kernel void f(constant Material& m) {})")
                        .parameters.at(0)
                        .type;
  EXPECT_EQ(type.fields.at(0).id, 4U);
  EXPECT_EQ(type.fields[0].type.texture.access, TextureTraits::Access::ReadWrite);
  EXPECT_EQ(type.fields.at(1).type.kind, Type::Kind::Sampler);
  EXPECT_EQ(type.fields[1].offset, 8U);
}

TEST(Stages, FunctionConstantsChooseVariablesAndTheirIndices) {
  const std::string text = R"(
      constant bool lit [[function_constant(0)]];
      constant int first [[function_constant(1)]];
      namespace n { constant bool unlit = !lit; constant int second = first + 1; }
      struct In { float3 p [[attribute(first)]]; half4 c [[attribute(n::second), function_constant(lit)]]; };
      struct Light { float3 normal; };
      struct Out { float4 p [[position]]; Light light [[function_constant(lit)]]; };
      vertex Out f(In in [[stage_in]], texture2d<float> t [[texture(n::second), function_constant(n::unlit)]]) {
        return {};
      })";
  const Signature lit = signature_of(text, {{0, bytes_of(true)}, {1, bytes_of(3)}});
  EXPECT_THAT(slots(lit.inputs), ElementsAre("float3 attribute(3)", "half4 attribute(4)"));
  EXPECT_THAT(slots(lit.outputs), ElementsAre("float4 position", "float3 user(normal)"));
  EXPECT_THAT(bindings(lit), ElementsAre());
  const Signature unlit = signature_of(text, {{0, bytes_of(false)}, {1, bytes_of(7)}});
  EXPECT_THAT(slots(unlit.inputs), ElementsAre("float3 attribute(7)"));
  EXPECT_THAT(slots(unlit.outputs), ElementsAre("float4 position"));
  EXPECT_THAT(bindings(unlit), ElementsAre("t texture(8)"));
  EXPECT_THAT(message_of([&] { signature_of(text, {{0, bytes_of(true)}, {1, bytes_of(30)}}); }),
              HasSubstr("[[attribute(31)]], which is out of range"));
}

TEST(Stages, AFragmentFunctionListsItsRolesAndInterpolation) {
  using enum StageVariable::Interpolation;
  const Signature signature = signature_of(R"(
      struct In {
        float4 p [[position]]; half2 uv [[user(locn0), centroid_no_perspective]]; int id;
        float size [[point_size]]; float fog; ushort layer [[render_target_array_index]];
      };
      struct Tile { half4 below [[color(2), raster_order_group(0)]]; };
      struct Out { float4 a [[color(0)]]; float4 b [[color(0) index(1)]]; float z [[depth(less)]]; };
      [[fragment]] Out f(In in [[stage_in]], Tile tile, bool front [[front_facing]]) { return {}; })");
  EXPECT_EQ(signature.stage, Stage::Fragment);
  EXPECT_THAT(
      slots(signature.inputs),
      ElementsAre("float4 position", "half2 user(locn0)", "int user(id)", "float user(fog)",
                  "ushort render_target_array_index", "half4 color(2)", "bool front_facing"));
  EXPECT_THAT(slots(signature.outputs),
              ElementsAre("float4 color(0)", "float4 color(0), index(1)", "float depth"));
  EXPECT_EQ(signature.outputs[2].index, 2U);
  EXPECT_EQ(signature.inputs[1].interpolation, Linear);
  EXPECT_EQ(signature.inputs[1].sampling, StageVariable::Sampling::Centroid);
  EXPECT_EQ(signature.inputs[2].interpolation, Flat);
  EXPECT_EQ(signature.inputs[3].interpolation, Perspective);
}

TEST(Stages, ABareResultHasAnImpliedRole) {
  EXPECT_THAT(slots(signature_of("vertex float4 f() { return 0; }").outputs),
              ElementsAre("float4 position"));
  EXPECT_THAT(slots(signature_of("fragment ushort f() { return 0; }").outputs),
              ElementsAre("ushort color(0)"));
  EXPECT_THAT(signature_of("vertex void f() {}").outputs, testing::IsEmpty());
}

TEST(Stages, AViewOfAnImageblockHasItsMastersOffsets) {
  const Signature signature = signature_of(R"(
      struct Master { float a; half b[3]; int c [[user(count)]]; };
      struct View { int count; float a; };
      struct Out { Master all [[imageblock_data]]; };
      fragment Out f(View view [[imageblock_data(Master)]]) { return {}; })");
  EXPECT_THAT(slots(signature.inputs),
              ElementsAre("int imageblock_data(12)", "float imageblock_data(0)"));
  EXPECT_THAT(slots(signature.outputs), ElementsAre("Master imageblock_data(0)"));
  EXPECT_EQ(signature.imageblock_size, 16U);
}

TEST(Stages, OverloadsTellAnImageblockFromDeviceMemory) {
  EXPECT_NO_THROW(signature_of(R"(
      struct S { int n; int get() device { return 1; } int get() threadgroup_imageblock { return 2; } };
      int which(device S*) { return 1; }
      int which(threadgroup_imageblock S*) { return 2; }
      kernel void f(imageblock<S> block, device S* s) {
        s->n = which(s) + which(block.data(0)) + s->get() + block.data(0)->get();
      })"));
}

TEST(Stages, MistakesAreNamed) {
  for (const auto& [text, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"kernel void f(texture2d<float> t [[buffer(0)]]) {}",
            "'buffer' does not apply to a texture"},
           {"kernel void f(sampler s [[sampler(16)]]) {}", "from 0 to 15, not 16"},
           {"kernel void f(array<texture2d<float>, 9> t [[texture(120)]]) {}",
            "reaches [[texture(128)]]"},
           {"kernel void f(array<sampler, 2> a [[sampler(0)]], sampler b [[sampler(1)]]) {}",
            "'a' and 'b' are both bound to [[sampler(1)]]"},
           {"kernel vertex void f() {}", "'vertex' does not apply to a kernel"},
           {"[[early_fragment_tests]] vertex void f() {}", "does not apply to a vertex function"},
           {"sampler s;", "must be declared in the 'constant'"},
           {"struct O { float4 p; }; vertex O f() { return {}; }", "no member with [[position]]"},
           {"vertex float3 f() { return 0; }", "cannot have the type 'float3'; use float4"},
           {"vertex void f(int i [[vertex_id]]) {}", "use uint or ushort"},
           {"vertex void f(bool b [[front_facing]]) {}", "does not apply to the input of a vertex"},
           {"vertex void f(uint i [[thread_position_in_grid]]) {}", "does not apply to a vertex"},
           {"kernel void f(uint i [[vertex_id]]) {}",
            "does not apply to the parameter of a kernel"},
           {"vertex void f(threadgroup int* p) {}", "has no threadgroup memory"},
           {"fragment void f() { threadgroup int n; }", "only a kernel can declare"},
           {"struct I { float x; }; vertex void f(I i [[stage_in]]) {}",
            "such as [[attribute(0)]]"},
           {"struct I { float2x2 m; }; fragment void f(I i [[stage_in]]) {}",
            "passes between the stages and cannot have the type 'float2x2'"},
           {"struct I { packed_float3 p [[attribute(0)]]; }; vertex void f(I i [[stage_in]]) {}",
            "an unpacked vector"},
           {"struct I { int i [[sample_perspective]]; }; fragment void f(I i [[stage_in]]) {}",
            "always 'flat'"},
           {"struct I { float a; float b [[user(a)]]; }; fragment void f(I i [[stage_in]]) {}",
            "'a' and 'b' are both [[user(a)]]"},
           {"struct I { float a; }; fragment void f(I i [[stage_in]], I j [[stage_in]]) {}",
            "only one [[stage_in]]"},
           {"struct O { float4 c; }; fragment O f() { return {}; }", "such as [[color(0)]]"},
           {"struct O { float4 c [[color(8)]]; }; fragment O f() { return {}; }",
            "from 0 to 7, not 8"},
           {"struct O { float z [[depth(near)]]; }; fragment O f() { return {}; }",
            "'any', 'greater' or 'less'"},
           {"struct O { float z [[depth(any)]]; }; [[early_fragment_tests]] fragment O f() { "
            "return {}; }",
            "cannot go with"},
           {"fragment void f(uint m [[sample_mask, post_depth_coverage]]) {}",
            "needs [[early_fragment_tests]]"},
           {"struct M { int a; }; struct V { float a; }; fragment void f(V v "
            "[[imageblock_data(M)]]) {}",
            "no member 'a' of the type 'float'"},
           {"struct C { half4 c [[color(0)]]; }; kernel void f(imageblock<C> b) { b.data(0); }",
            "needs an explicit layout"},
           {"struct C { half4 c; }; fragment void f(imageblock<C> b) {}",
            "only a kernel takes an imageblock"},
           {"void g() {\n discard_fragment(); } kernel void f() { g(); }",
            "k.metal:2:2: error: 'discard_fragment' is only for a fragment function"},
           {"vertex float4 f() { return fwidth(1.0); }",
            "'fwidth' is only for a fragment function"},
       }) {
    EXPECT_THAT(error_in(text), HasSubstr(message)) << text;
  }
}

// An earlier release checked neither stage function, and had none of these names.
TEST(Stages, AnArchivesKernelsOutliveWhatIsCheckedNow) {
  Source source = source_of(R"(
      struct sampler { int n; };
      struct vertex { float x; };
      enum class filter { a, b };
      template <class T> struct texture3d { T texel; };
      float level(thread sampler& s, filter how) { return texture3d<int>{s.n}.texel + int(how); }
      [[vertex]] float3 wrong_result() { return 0; }
      fragment float4 wrong_body(texture2d<float> t) { return t.no_such_member(); }
      kernel void f(device sampler* s, device vertex* v) { vertex copy = *v; sampler t = *s;
 s->n = copy.x + level(t, filter::b); })");
  source.is_archived = true;
  MslUnit unit(source, {});
  const auto error_of = [&](const char* name) {
    return message_of([&] { unit.emit(name, {}, MissingConstants::Undefined); });
  };
  EXPECT_THAT(error_of("wrong_result"), HasSubstr("use float4"));
  EXPECT_THAT(error_of("wrong_body"), HasSubstr("no_such_member"));
  EXPECT_EQ(error_of("f"), "nothing was thrown");
}

TEST(Stages, OnlyKernelsAreDispatchedAndArchivesKeepAll) {
  const Program program = Program::compile(source_of(R"(
      struct S { int n; };
      vertex float4 v() { return 1; }
      template <class T> fragment T shade() { return 1; }
      template [[host_name("f")]] fragment half4 shade<half4>();
      kernel void tile(imageblock<S> block) {}
      kernel void driver() { __am_stage(nullptr, nullptr, nullptr, nullptr, nullptr); })")
                                               .text);
  EXPECT_EQ(program.stage_of("v"), Stage::Vertex);
  EXPECT_EQ(program.check("f", {}, "cpu").stage, Stage::Fragment);
  EXPECT_THAT(message_of([&] { program.check("driver"); }), HasSubstr("calls '__am_stage'"));

  const Scratch scratch;
  const auto path = scratch / "stages.amlib";
  program.save(path, {.devices = {"cpu"}, .kernels = {{"v"}, {"f"}, {"tile"}}});
  const Library library = Device::open("cpu").load(path);
  EXPECT_EQ(library.program().stage_of("f"), Stage::Fragment);
  const auto run = [&](const char* name) {
    return message_of<Error>([&] { library.kernel(name).run({.grid = {1}}, {}); });
  };
  EXPECT_THAT(run("v"), HasSubstr("'v' is a vertex function and cannot be dispatched"));
  EXPECT_THAT(run("tile"), HasSubstr("outside a render pass"));
  EXPECT_THAT(run("driver"), HasSubstr("calls '__am_stage'"));
}

}  // namespace
}  // namespace anymetal::frontend
