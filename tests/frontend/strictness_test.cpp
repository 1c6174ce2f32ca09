// What Apple's compiler rejects, by the section of the MSL 4.0 specification that says so.
#include "frontend/compile.h"

namespace anymetal::frontend {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Case {
  const char* section;
  const char* source;
  const char* message;
  const char* standard = "metal3.2";
};

void expect_rejected(std::initializer_list<Case> cases) {
  for (const Case& c : cases) {
    const std::string message = error_in(c.source, {.std = c.standard});
    SCOPED_TRACE(std::string("MSL ") + c.section + ": " + c.source);
    EXPECT_THAT(message, HasSubstr(c.message));
    EXPECT_THAT(message, testing::StartsWith("k.metal:1:"));
    EXPECT_THAT(message, Not(HasSubstr("__am")));
    EXPECT_THAT(message, Not(HasSubstr("address_space")));
  }
}

TEST(Strictness, CppThatMslLacks) {
  expect_rejected({
      {"2.1", "double f();", "'double' is not part of MSL; use 'float'"},
      {"2.1", "long long f();", "'long long' is not part of MSL"},
      {"1.5.4", "struct S { virtual void f(); };", "no virtual functions"},
      {"1.5.4", "void f() { new int; }", "'new' is not part of MSL"},
      {"1.5.4", "void f(thread int* p) { delete p; }", "'delete' is not part of MSL"},
      {"1.5.4", "void f() { throw 1; }", "no exceptions"},
      {"1.5.4", "void f() { a: goto a; }", "'goto' is not part of MSL"},
      {"1.5.4", "void f() { typeid(int); }", "no run-time type information"},
      {"1.5.4", "void f(int n) { __builtin_alloca(n); }", "'__builtin_alloca' is not part of MSL"},
      {"1.5.4", "void f(int n) { int a[n]; }", "variable length array"},
      {"1.5.4", "int f() { return [] { return 1; }(); }", "lambdas need -std=metal3.2", "metal3.1"},
      {"2.1", "void f(uint n) { uint half = n / 2; }", "'half' is a keyword of MSL"},
      {"5.1.1", "void f(float3 vertex) {}", "'vertex' is a keyword of MSL"},
      {"5.1.2", "struct S { int fragment; };", "'fragment' is a keyword of MSL"},
      {"2.1", "bfloat f();", "'bfloat' needs -std=metal3.1", "metal3.0"},
  });
}

TEST(Strictness, AddressSpaces) {
  expect_rejected({
      {"4", "void f(float* p) {}", "a pointer needs an address space"},
      {"4", "void f(const float4& v) {}", "a reference needs an address space"},
      {"4", "struct S { int* p; };", "a pointer needs an address space"},
      {"4", "void f(thread int& a, int& b) {}", "a reference needs an address space"},
      {"4", "void f(device int* p) { thread int* q = p; }", "'device' and 'thread' do not mix"},
      {"4", "void f(device int* p) { (void)(thread float*)p; }",
       "'device' and 'thread' do not mix"},
      {"4", "void f(device int* p) { (void)(threadgroup int*)p; }", "'threadgroup int *'"},
      {"4", "void f(thread int* p) { device int* q = p; }", "'device int *'"},
      {"4", "void g(thread int&); void f(device int* p) { g(*p); }", "do not mix"},
      {"4", "struct S { void g() {} }; void f(device S* p) { p->g(); }", "do not mix"},
      {"4.2", "void f(constant int* p) { *p = 1; }", "read-only"},
      {"4.2", "int n = 1;", "must be declared in the 'constant' address space"},
      {"4.2", "void f(int n) { constant int m = n; }", "must be a constant expression"},
      {"4.1", "void f() { device int n; }", "cannot be in the 'device' address space"},
      {"5.3", "void f() { static int n; }", "cannot be static unless it is constant"},
  });
}

TEST(Strictness, Conversions) {
  expect_rejected({
      {"2.23", "bfloat f(float x) { return x; }", "does not convert to 'bfloat' implicitly"},
      {"2.23", "bfloat f(half x) { return x; }", "'bfloat'"},
      {"2.23", "float4 f(int4 v) { return v; }", "no viable conversion"},
      {"2.23", "float4 f(half4 a, float4 b) { return a + b; }", "('half4' and 'float4')"},
      {"2.2.2", "float4 f(float2 v) { return float4(v, 1); }", "no matching constructor"},
      {"2.2.2", "float2 f() { return {1, 2, 3}; }", "'float2' has 2 components, but 3 are given"},
      {"2.2.1", "float2 f(float2 v) { return v.xz; }", "a component that the vector lacks"},
      {"2.2.1", "float f(float2 v) { return v.z; }", "no member named 'z' in 'float2'"},
      {"2.2.1", "void f(float2 v) { v.xx = v; }", "repeats a component"},
      {"2.2.1", "void f(float4 v) { v.xy[0] = 1; }", "not assignable"},
      {"2.2.1", "void f(device float4* v) { (void)&v->y; }",
       "a component of a vector has no address"},
      {"2.2.1", "void g(thread int&); void f(int2 v) { g(v[1]); }", "has no address"},
      {"2.2.1", "void f(const float4 v) { v.xy = 1; }", "cannot assign to 'xy'"},
      {"2.22", "int f(half x) { return as_type<int>(x); }", "two types of the same size"},
      {"3.1", "float4 f(float4 v) { return v % v; }", "invalid operands"},
      {"3.1", "int f(bool2 c) { return c ? 1 : 2; }", "'bool2'"},
  });
}

TEST(Strictness, KernelsAndAttributes) {
  expect_rejected({
      {"5.1.3", "kernel int k() { return 0; }", "a kernel must return void"},
      {"5.1.3", "kernel void k() [[max_total_threads_per_threadgroup(64)]] {}",
       "cannot stand here"},
      {"5.1.3", "kernel [[max_total_threads_per_threadgroup(64)]] void k() {}",
       "cannot stand here"},
      {"2.12.2", "struct A { device int* p; int n; }; kernel void k(A a) {}",
       "parameter 'n' has the type"},
      {"5.2", "kernel void k(float a) {}", "the kernel parameter 'a' has the type 'float'"},
      {"5.2", "kernel void k(thread int* p) {}", "device, constant or threadgroup memory"},
      {"5.2.1", "kernel void k(device int* a [[buffer(1)]], constant int& b [[buffer(1)]]) {}",
       "'a' and 'b' are both bound to [[buffer(1)]]"},
      {"5.2.1", "kernel void k(device int* a [[buffer(31)]]) {}", "from 0 to 30, not 31"},
      {"5.2.1", "kernel void k(device int* a [[threadgroup(0)]]) {}", "does not apply to device"},
      {"5.2.1", "kernel void k(device int* a [[buffer]]) {}", "'buffer' takes 1 argument"},
      {"5.2.3.6", "kernel void k(uint i [[thread_postion_in_grid]]) {}",
       "unknown attribute 'thread_postion_in_grid'; did you mean 'thread_position_in_grid'?"},
      {"5.2.3.6", "kernel void k(int i [[thread_position_in_grid]]) {}", "use uint or ushort"},
      {"5.2.3.6", "kernel void k(uint2 i [[thread_index_in_simdgroup]]) {}", "use uint or ushort"},
      {"5.2.3.6",
       "kernel void k(uint a [[thread_position_in_grid]], uint2 b [[threads_per_grid]]) {}",
       "the same number of components"},
      {"5.8", "constant int a [[function_constant(0)]]; constant int b [[function_constant(0)]];",
       "'a' and 'b' both have the index 0"},
      {"5.8", "struct S { int n; }; constant S s [[function_constant(0)]];",
       "a scalar or a vector"},
      {"5.1.10", "kernel void a() {} [[host_name(\"a\")]] kernel void b() {}",
       "there is already a kernel named 'a'"},
      {"5.1.10",
       "template <int> kernel void k() {} template [[host_name(\"a\")]] kernel void k<1>(); "
       "template [[host_name(\"b\")]] kernel void k<1>();",
       "duplicate explicit instantiation"},
  });
}

TEST(Strictness, RefusesWhatIsUnsupportedByName) {
  expect_rejected({
      {"2.9", "kernel void k(texture2d<float> t) {}", "'texture2d' is not supported"},
      {"2.9", "void f(metal::texture3d<float> t) {}", "without textures"},
      {"2.10", "constexpr sampler s;", "without samplers"},
      {"5.1.1", "vertex float4 v() { return 0; }", "'vertex' is not supported"},
      {"5.1.2", "[[fragment]] float4 f() { return 0; }", "without render stages"},
      {"2.17", "using namespace raytracing;", "without ray tracing"},
      {"2.21", "#include <metal_tensor>", "tensors need -std=metal4.0"},
      {"2.21", "#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>", "metal4.0"},
      {"2.12.2", "struct A { device int* p; }; kernel void k(A a [[buffer(1)]]) {}",
       "a struct of kernel arguments"},
      {"5.9", "uint i [[thread_position_in_grid]];", "at program scope are not supported"},
      {"5.9", "device int* constant p [[buffer(0)]];", "at program scope are not supported"},
      {"2.15", "void a() {} void b() {} kernel void k(device int* p) { (*p ? a : b)(); }",
       "function pointer"},
      {"2.15",
       "void a() {} void b() {} kernel void k(device int* p) { auto f = a; if (*p) f = b; f(); }",
       "function pointer"},
  });
}

TEST(Strictness, TheSameWordsRemainFreeAsNames) {
  EXPECT_NO_THROW(check_all(source_of(R"(
      struct S { S(const thread S&) = delete; };
      kernel void k(device int* mesh) { int sampler = 1, coherent = 2; *mesh = sampler + coherent; }
  )")));
  EXPECT_NO_THROW(check_all(source_of("struct bfloat { short bits; }; bfloat f() { return {}; }"),
                            {.std = "metal3.0"}));
}

TEST(Strictness, FilesCannotBeEmbedded) {
  EXPECT_THAT(
      message_of([] { check_all({"/k.metal", "constant char a[] = {\n#embed __FILE__\n};"}); }),
      HasSubstr("'#embed' is not part of MSL"));
}

TEST(Strictness, MacrosFollowTheStandard) {
  const std::string text =
      "static_assert(__METAL_VERSION__ == VERSION && __cplusplus == CPP, \"\");";
  check_all(source_of(text),
            {.defines = {{"VERSION", "310"}, {"CPP", "201402"}}, .std = "metal3.1"});
  check_all(source_of(text),
            {.defines = {{"VERSION", "400"}, {"CPP", "201703"}}, .std = "metal4.0"});
  EXPECT_THAT(error_in("", {.std = "c++17"}), HasSubstr("unknown language standard 'c++17'; use"));
}

}  // namespace
}  // namespace anymetal::frontend
