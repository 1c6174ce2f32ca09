// What Apple's compiler rejects, by the section of the MSL specification that says so.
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

// These would run here, so they still do from an archive, with the error as a warning.
void expect_forbidden(std::initializer_list<Case> cases) {
  expect_rejected(cases);
  for (const Case& c : cases) {
    SCOPED_TRACE(c.source);
    Source source = source_of(c.source);
    source.is_archived = true;
    MslUnit unit(source, {.std = c.standard});
    for (const std::string& name : unit.kernel_names()) {
      unit.emit(name, {}, MissingConstants::Unknown);
    }
    EXPECT_THAT(unit.warnings(),
                testing::Contains(testing::Field(&Finding::message, HasSubstr(c.message))));
  }
}

TEST(Strictness, Names) {
  expect_forbidden({
      {"2.1", "struct complex { float re, im; };", "'complex' is reserved"},
      {"2.1", "kernel void quad() {}", "'quad' is reserved"},
      {"2.2", "typedef bfloat bfloat16;", "'bfloat16' is reserved"},
      {"2.2", "using int8 = char;", "'int8' is reserved"},
      {"2.2", "enum Kind { float16 };", "'float16' is reserved"},
      {"2.2", "template <class T> struct packed_half8 {};", "'packed_half8' is reserved"},
      {"2.2", "constant int double2 = 0;", "'double2' is reserved"},
      {"5.1.1", "struct vertex { float x; };", "'vertex' is a keyword"},
      {"1.5.4", "int main() { return 0; }", "'main' cannot be the name of a function"},
  });
  expect_rejected({{"2.2", "float8 f();", "MSL reserves the name 'float8'"}});
}

TEST(Strictness, Variables) {
  expect_forbidden({
      {"4.4", "void f() { threadgroup float t[4]; } kernel void k() { f(); }", "only a kernel"},
      {"4.4", "struct S { void f() { threadgroup int t; } };", "only a kernel can declare"},
      {"4.4", "template <class T> void f() { threadgroup T t; } kernel void k() { f<int>(); }",
       "only a kernel can declare the threadgroup variable 't'"},
      {"5.3", "int f() { static constexpr int n = 1; return n; }", "'n' cannot be static"},
      {"5.3", "kernel void k() { static threadgroup int n; }", "'n' cannot be static"},
      {"4.2", "int f(int i) { constant int a[] = {1, 2}; return a[i]; }", "write 'const'"},
      {"4.2", "constant float r = sqrt(2.0f);", "no global constructors"},
      {"4.2", "struct S { int n; S(int m) : n(m) {} }; constant S s(1);", "no global constructors"},
      {"5.8", "constant uint w [[function_constant(0)]]; constant uint r = max(w, 1u);",
       "no global constructors"},
      {"2.12", "struct S { int n; int a[0]; };", "at least one element"},
      {"2.12", "struct S { int n; int a[]; };", "needs a size"},
      {"2.14", "void f(int z) { uniform<int> b = z; }", "write make_uniform(z)"},
      {"2.14", "void f() { uniform<device int*> p; }", "only a scalar or a vector can be uniform"},
  });
}

TEST(Strictness, Expressions) {
  expect_forbidden({
      {"1.5.4", "bool f() { return noexcept(1); }", "'noexcept' is not part of MSL"},
      {"1.5.4", "void f() { done: return; }", "labels are not part of MSL"},
      {"1.5", "int f(uint n) { int a[] = {n}; return a[0]; }", "cannot be narrowed"},
      {"1.5", "float2 f(int n) { return {n, n}; }", "cannot be narrowed"},
      {"2.2.3", "void f(device packed_uint3* v) { (void)&v[0][1]; }", "has no address"},
      {"2.2.3", "void g(thread int&) {} void f(packed_int2 v) { g(v.y); }", "has no address"},
      {"2.3.1", "float2 f(float3x2 m) { return m[3]; }", "'float3x2' has 3 columns"},
      {"2.3.1", "float f(float3x2 m) { return m[2][2]; }", "'float3x2' has 2 rows"},
      {"2.23", "ulong f(device int* p) { return as_type<ulong>(p); }", "not 'device int *'"},
      {"2.23", "struct S { int n; }; S f(int n) { return as_type<S>(n); }", "not 'S'"},
      {"2.24", "float2x2 f() { return 1.0f; }", "write float2x2(...)"},
      {"2.24", "bfloat f() { return 0.5; }", "does not convert to 'bfloat' implicitly"},
      {"3.1", "float f(half h, bfloat b) { return b + h; }", "'half' and 'bfloat' do not mix"},
      {"3.1", "bool f(half h, bfloat b) { return h < b; }", "'half' and 'bfloat' do not mix"},
      {"3.1", "half4 f(half4 h, bfloat b) { return h * b; }", "'half' and 'bfloat' do not mix"},
      {"3.1", "int2 f(int2 v) { return v * 0.5f; }", "'int2' and 'float' do not mix"},
      {"3.1", "bool2 f(uint2 v, half h) { return h < v.yx; }", "'uint2' and 'half' do not mix"},
      {"3.1", "void f(int3 v, float x) { v += x; }", "'int3' and 'float' do not mix"},
      {"3.1", "int3 f(int3 v, float x) { return x > 0 ? v : x; }", "'int3' and 'float' do not"},
      {"3.2", "void f(float2x2 m) { m = 2; }", "write float2x2(...)"},
      {"3.2", "void f(float2x2 m) { m += 2; }", "can only be multiplied"},
      {"5.1", "kernel void a() {} kernel void b() { a(); }", "the kernel 'a' cannot be called"},
  });
}

TEST(Strictness, EveryPointerNamesItsSpace) {
  expect_forbidden({
      {"4", "int& f(thread int& n) { return n; }", "a reference needs an address space"},
      {"4", "void f(int* p);", "a pointer needs an address space"},
      {"4", "void f() { int* rows[2]; }", "a pointer needs an address space"},
      {"4", "template <class T> struct S { int* p; };", "a pointer needs an address space"},
      {"4", "typedef float* Pointer;", "a pointer needs an address space"},
      {"4", "using Real = float; void f(Real* p) {}", "a pointer needs an address space"},
      {"4", "void f(array<int, 2>& a) {}", "a reference needs an address space"},
      {"4", "int f(float x) { return *(int*)&x; }", "a pointer needs an address space"},
      {"4", "int f(float x) { return *reinterpret_cast<int*>(&x); }", "a pointer needs"},
      {"4", "int f(int n) { const auto& m = n; return m; }", "a reference needs"},
      {"4", "template <class T> void f(T& x) {} kernel void k() { int n; f(n); }",
       "a reference needs an address space"},
  });
}

TEST(Strictness, Parameters) {
  expect_forbidden({
      {"2.8", "kernel void k(device float* device* p) {}", "wrap it in one"},
      {"2.13", "struct S { device int* device* p; }; kernel void k(constant S& s) {}",
       "a pointer to a pointer"},
      {"2.13", "struct S { thread int* p; }; kernel void k(device S* s) {}", "to 'thread' memory"},
      {"2.13",
       "struct S { device int* p; union { int a; float b; }; }; kernel void k(device S* s) {}",
       "both pointers and a union"},
      {"2.13", "struct S { int a [[id(1)]] [2]; int b [[id(2)]]; }; kernel void k(device S* s) {}",
       "that of 'b' must be at least 3"},
      {"5.2.1", "kernel void k(device int* p [[buffer(true)]]) {}", "the type 'bool'"},
      {"5.2.1", "kernel void k(device int* p [[buffer(1L)]]) {}", "the type 'long'"},
      {"5.2.1", "kernel void k() { int n [[buffer(0)]]; }", "does not apply to a local variable"},
      {"5.2.1", "[[buffer(0)]] kernel void k() {}", "does not apply to a function"},
      {"5.2.3.6", "kernel void k(uint a [[threads_per_grid]], uint b [[threads_per_grid]]) {}",
       "already has a parameter with 'threads_per_grid'"},
      {"5.2.3.6", "kernel void k(uint a [[threads_per_grid, buffer(0)]]) {}", "cannot be both"},
      {"5.2.3.6", "kernel void k(packed_uint3 a [[threads_per_grid]]) {}", "'packed_uint3'"},
  });
}

TEST(Strictness, EachStandardHasOnlyItsOwnFeatures) {
  expect_forbidden({
      {"2.1", "long f();", "'long' needs -std=metal2.2", "metal2.1"},
      {"2.1", "uint64_t f();", "'uint64_t' needs -std=metal2.2", "metal2.1"},
      {"2.8", "struct S { ulong2 n; }; kernel void k(device S* s) {}", "64-bit", "metal2.2"},
      {"2.4", "simdgroup_float8x8 f();", "needs -std=metal2.3", "metal2.2"},
      {"2.6", "void f(device atomic_float* a) {}", "needs -std=metal3.0", "metal2.4"},
      {"4.8", "void f(coherent(device) device int* p) {}", "needs -std=metal3.2", "metal3.1"},
      {"5.1", "[[kernel]] void k() {}", "'kernel' needs -std=metal2.3", "metal2.2"},
      {"5.1.3", "[[required_threads_per_threadgroup(1, 1, 1)]] kernel void k() {}", "metal4.0"},
      {"6.4", "int f(int n) { return max3(n, n, n); }", "'max3' needs -std=metal2.1", "metal2.0"},
  });
}

TEST(Strictness, TheLibraryHasOnlyItsOwnOverloads) {
  expect_forbidden({
      {"6.4", "kernel void k(device long* p) { p[0] = mul24(p[1], p[2]); }", "mul24"},
      {"6.4", "kernel void k(device short2* p) { p[0] = mad24(p[1], p[2], p[3]); }", "mad24"},
      {"6.6", "kernel void k(device float* p) { p[0] = nextafter(p[1], p[2]); }", "metal3.1",
       "metal3.0"},
      {"6.16",
       "kernel void k(threadgroup atomic_float* a) {"
       "  atomic_fetch_add_explicit(a, 1.0f, memory_order_relaxed); }",
       "needs -std=metal4.1"},
  });
}

TEST(Strictness, TheNeighboursOfEachRuleAreAccepted) {
  for (const char* text : {
           "namespace mine { struct complex {}; } void f(int quad) { int int8 = quad; }",
           "enum class Kind { float16, int8 }; struct S { int complex; };",
           "constexpr float twice(float x) { return 2 * x; } constant float2 v = twice(1) * "
           "float2(3);",
           "constant int w [[function_constant(0)]]; constant int2 v = int2(w, 1) * 2;"
           "constant bool has = is_function_constant_defined(w);",
           "constant float2x2 m = float2x2(1); constant float top = numeric_limits<float>::max();",
           "typedef thread float Mine; typedef device float Theirs; void f(Mine* a, Theirs& b) {}",
           "using Mine = thread float; thread float* f(Mine* a) { return (thread float*)a; }",
           "template <class T> void f(T* p) {} kernel void k() { int n; f<thread int>(&n); }",
           "void f(device int* p) { auto q = p; auto& r = *p; int n; thread auto& m = n; }",
           "void f(float2x2 m) { m = float2x2(1); m = (float2x2)2; m = static_cast<float2x2>(3); m "
           "*= 2; }",
           "float2 f(int2 v, float x) { v = x; v *= int(x); v += int2(x); return float2(v) * 2; }",
           "void f() noexcept(true) {} struct S { void g() const noexcept {} };",
           "bfloat f(half h) { bfloat a = 1, b = 0.5bf; return a + b + bfloat(h); }",
           "void f(int n) { uniform<int> a = 1, b = make_uniform(n), c = a * b; }",
           "struct Row { device int* p; }; union U { int a; float b; };"
           "kernel void k(device Row* r, device U* u [[user(unbound)]], device void* v) {}",
           "struct Node { device Node* next [[id(0)]]; int n [[id(5)]]; }; kernel void k(device "
           "Node* n) {}",
           "constant char* f(bool c) { return c ? \"a\" : \"bc\"; }",
           "kernel void k(device char* o) { constant char* s = *o ? \"a\" : \"b\"; *o = *s; }",
           "kernel void k(device float* o) { threadgroup float t[4];"
           " *o = (*(threadgroup __attribute__((aligned(16))) float4*)t).x; }",
       }) {
    EXPECT_EQ(error_in(text), "nothing was thrown") << text;
  }
  EXPECT_EQ(error_in("typedef atomic<int> atomic_float; void f(device atomic_float* a) {}",
                     {.std = "metal2.4"}),
            "nothing was thrown");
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
      {"1.5.4", "void f(int n) { int a[n]; }", "must be a constant expression"},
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
      {"4.2", "void f(int n) { constant int m = n; }", "cannot be in the 'constant' address"},
      {"4.1", "void f() { device int n; }", "cannot be in the 'device' address space"},
      {"5.3", "void f() { static int n; }", "cannot be static"},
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
      {"5.1.1", "[[patch(quad, 4)]] vertex float4 v() { return 0; }", "'patch' is not supported"},
      {"5.1.2", "[[mesh]] void f() {}", "without mesh stages"},
      {"2.21", "#include <metal_tensor>", "tensors need -std=metal4.0"},
      {"2.21", "#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>", "metal4.0"},
      {"2.12.2", "struct A { device int* p; }; kernel void k(A a [[buffer(1)]]) {}",
       "a struct of kernel arguments"},
      {"5.9", "device int* constant p [[buffer(0)]]; kernel void k() { *p = 1; }",
       "at program scope are not supported"},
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
  for (const auto& [macro, last_without, first_with] :
       {std::tuple("__HAVE_TENSOR__", "metal3.2", "metal4.0"),
        std::tuple("__HAVE_BFLOAT__", "metal3.0", "metal3.1"),
        std::tuple("__HAVE_SIMDGROUP_MATRIX__", "metal2.2", "metal2.3"),
        std::tuple("__HAVE_ATOMIC_ULONG_MIN_MAX__", "metal2.3", "metal2.4")}) {
    const Source guarded = source_of(std::string("#if ") + macro + "\nkernel void k() {}\n#endif");
    EXPECT_EQ(MslUnit(guarded, {.std = last_without}).kernel_names().size(), 0U) << macro;
    EXPECT_EQ(MslUnit(guarded, {.std = first_with}).kernel_names().size(), 1U) << macro;
  }
  EXPECT_THAT(error_in("", {.std = "c++17"}), HasSubstr("unknown language standard 'c++17'; use"));
}

}  // namespace
}  // namespace anymetal::frontend
