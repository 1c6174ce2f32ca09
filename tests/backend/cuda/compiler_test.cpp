#include "backend/cuda/compiler.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "anymetal/error.h"
#include "backend/cuda/image.h"
#include "backend/cuda/memory_at.h"
#include "frontend/msl/unit.h"

// Which instructions kernels get. Whether they compute the right thing is for the kernel tests.

namespace anymetal::backend::cuda {
namespace {

using testing::HasSubstr;
using testing::Not;

// The PTX of kernel `k` for whole threadgroups, separate buffers and constants given as bytes.
std::string ptx_of(const std::string& source, std::uint64_t threads = 128,
                   const CompileOptions& options = {}) {
  frontend::MslUnit unit(
      {"test.metal", "#include <metal_stdlib>\nusing namespace metal;\n" + source}, options);
  const backend::Program program{.kernel = unit.emit("k", {})};
  const Signature& signature = program.kernel.signature;
  const std::array<std::byte, 64> zeros{};
  std::vector<std::unique_ptr<MemoryAt>> buffers;
  std::vector<backend::Argument> arguments;
  for (const Parameter& parameter : signature.parameters) {
    buffers.push_back(std::make_unique<MemoryAt>(0x10000 * (parameter.index + 1)));
    arguments.emplace_back(backend::View{buffers.back().get(), 0, 256});
    if (parameter.space == AddressSpace::Constant) {
      arguments.back() = backend::InlineBytes(zeros.data(), parameter.type.size);
    }
  }
  const auto compiler = make_compiler();
  const backend::Variant variant = compiler->variant_for({{threads}, {threads}}) |
                                   compiler->variant_for_arguments(signature, arguments);
  return Image::from_bytes(compiler->compile(program, variant)).ptx;
}

int count(const std::string& text, const std::string& word) {
  int found = 0;
  for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    ++found;
  }
  return found;
}

std::string text_of(const std::string& file) {
  std::stringstream text;
  text << std::ifstream("tests/backend/cuda/" + file).rdbuf();
  return text.str();
}

std::string product(const std::string& arguments) {
  return ptx_of(text_of("products.metal") + "PRODUCT(\"k\", " + arguments + ")", 32);
}

TEST(CudaCompiler, LeavesTheAssemblerNoMinimumOrMaximumOfSixteenBits) {
  const std::string ptx = ptx_of(R"(
    kernel void k(device ushort* a, device char* b, uint i [[thread_position_in_grid]]) {
      a[i] = subsat(max(a[i], a[i + 1]), a[i + 2]);
      b[i] = min(b[i], char(-3));
    })");
  EXPECT_THAT(ptx, Not(testing::ContainsRegex("(min|max)\\.[su]16")));
}

TEST(CudaCompiler, RefusesAConstantThatPointsToItself) {
  EXPECT_THROW(ptx_of(R"(
    struct Node { uint value; constant Node* next; };
    constant Node kList[2] = {{1, &kList[1]}, {2, nullptr}};
    kernel void k(device uint* x) {
      for (constant Node* node = kList + x[0]; node; node = node->next) x[1] += node->value;
    })"),
               CompileError);
}

TEST(CudaCompiler, MergesScalarsBehindOneTestOfTheStride) {
  const std::string ptx = ptx_of(R"(
    kernel void k(const device float* in, device float* out, constant uint& stride,
                  uint2 id [[thread_position_in_grid]]) {
      for (uint i = 0; i < 4; ++i) out[id.y * stride + 4 * id.x + i] = 2 * in[id.y * stride + 4 * id.x + i];
    })");
  EXPECT_EQ(count(ptx, "ld.global.nc.v4"), 1) << ptx;
  EXPECT_EQ(count(ptx, "ld.global.nc.b32"), 4) << ptx;
  EXPECT_EQ(count(ptx, "st.global.v4"), 1) << ptx;
  EXPECT_THAT(ptx, Not(HasSubstr("cvta.param")));
}

TEST(CudaCompiler, DoesNotBelieveAVectorsAlignment) {
  EXPECT_THAT(ptx_of(R"(
    kernel void k(const device float* in, device float* out, uint id [[thread_position_in_grid]]) {
      out[id] = length(*(const device float4*)(in + id));
    })"),
              Not(HasSubstr(".v4")));
}

TEST(CudaCompiler, LeavesUniformBranchesAndEarlyReturnsUnwalked) {
  const std::string ptx = ptx_of(R"(
    kernel void k(device float* x, constant uint& n, uint id [[thread_position_in_grid]],
                  uint local [[thread_index_in_threadgroup]]) {
      if (local < 64) x[id + 128] = simd_sum(x[id]);
      threadgroup_barrier(mem_flags::mem_device);
      if (id >= n) return;
      x[id] = simd_shuffle_xor(x[id], 1);
    })");
  EXPECT_EQ(count(ptx, "shfl.sync.bfly"), 5) << ptx;
  // Only the shuffle asks which lanes are left.
  EXPECT_EQ(count(ptx, "vote"), 1) << ptx;
  EXPECT_EQ(count(ptx, "vote.sync.ballot"), 1) << ptx;
}

TEST(CudaCompiler, AShuffleAmongAllLanesIsOneInstruction) {
  const std::string ptx = ptx_of(R"(
    kernel void k(device float* x, uint id [[thread_position_in_grid]],
                  uint local [[thread_index_in_threadgroup]]) {
      if (local >= 64) return;
      x[id] = simd_shuffle_xor(x[id], 1);
    })");
  EXPECT_EQ(count(ptx, "shfl"), 1) << ptx;
  EXPECT_THAT(ptx, Not(HasSubstr("vote")));
  EXPECT_THAT(ptx, Not(HasSubstr("selp")));
}

TEST(CudaCompiler, UnpacksBitsIntoAFloatWithOneInstruction) {
  const std::string ptx = ptx_of(R"(
    kernel void k(const device uint* in, device float* out, uint id [[thread_position_in_grid]]) {
      out[id] = as_type<float>((in[(id & 0xf0) | 3] & 0xf0) | 0x49000000) - 0x1p19f;
    })");
  EXPECT_EQ(count(ptx, "lop3.b32"), 1) << ptx;
}

TEST(CudaCompiler, ComputesOnBothHalvesOfAWordAtOnce) {
  const std::string ptx = ptx_of(R"(
    kernel void k(const device uint* in, device half* out, constant half& scale) {
      const half2 pair = as_type<half2>((in[0] & 0x000f000f) | 0x64006400) * scale;
      simdgroup_half8x8 matrix;
      matrix.thread_elements()[0] = pair.x;
      matrix.thread_elements()[1] = pair.y;
      simdgroup_multiply(matrix, matrix, matrix);
      simdgroup_store(matrix, out);
    })");
  EXPECT_EQ(count(ptx, "lop3.b32"), 1) << ptx;
  EXPECT_THAT(ptx, ::testing::ContainsRegex("mul[.rn]*f16x2"));
}

TEST(CudaCompiler, FusesProductsAndTheirLoads) {
  for (const std::string source : {"kStaged", "kCells"}) {
    const std::string ptx = product("half, half, float, " + source + ", 4, 4, 4, 40, false");
    EXPECT_EQ(count(ptx, "mma.sync.aligned.m16n8k16"), 16) << ptx;
    EXPECT_EQ(count(ptx, "ldmatrix.sync.aligned.m8n8.x4.shared"), 4) << ptx;
    EXPECT_EQ(count(ptx, "ldmatrix.sync.aligned.m8n8.x4.trans"), 4) << ptx;
  }
}

TEST(CudaCompiler, SplitsOnlyFloatOperands) {
  EXPECT_EQ(count(product("float, float, float, kStaged, 2, 1, 1, 40, false"), "mma.sync"), 3);
  EXPECT_EQ(count(product("float, half, float, kStaged, 2, 1, 1, 40, false"), "mma.sync"), 2);
}

TEST(CudaCompiler, LoadsTheNextTileBeforeTheBarrier) {
  const std::string ptx = ptx_of(R"(
    kernel void k(const device float* in, device float* out, constant uint& rounds,
                  uint id [[thread_position_in_threadgroup]]) {
      threadgroup float tile[128];
      float sum = 0;
      for (uint i = 0; i < rounds; ++i) {
        tile[id] = 2 * in[128 * i + id];
        threadgroup_barrier(mem_flags::mem_threadgroup);
        sum += tile[127 - id];
        threadgroup_barrier(mem_flags::mem_threadgroup);
      }
      out[id] = sum;
    })");
  EXPECT_EQ(count(ptx, "ld.global"), 2) << "one for the first round, one for the next:\n" << ptx;
}

TEST(CudaCompiler, CopiesTilesAheadThroughARingOfStages) {
  for (const std::string kind : {"kPlain", "kEdged", "kIndirect", "kSomeThreads"}) {
    const std::string ptx =
        ptx_of(text_of("tiles.metal") + "TILES(\"k\", uint4, " + kind + ")", 64);
    EXPECT_EQ(count(ptx, "cp.async.cg"), 3) << "two before the loop, one in it:\n" << ptx;
    EXPECT_EQ(count(ptx, "bar.sync"), 3) << "one in the loop, two after it:\n" << ptx;
  }
}

TEST(CudaCompiler, KeepsLoadsBehindTheBarrierThatPublishesTheirData) {
  const std::string ptx = ptx_of(R"(
    kernel void k(device float* data, device float* out, constant uint& rounds,
                  uint id [[thread_position_in_threadgroup]]) {
      data[id] = id;
      float sum = 0;
      for (uint i = 0; i < rounds; ++i) {
        threadgroup_barrier(mem_flags::mem_device);
        sum += data[(id + 32 * i) % 128];
        threadgroup_barrier(mem_flags::mem_device);
      }
      out[id] = sum;
    })");
  EXPECT_EQ(count(ptx, "ld.global"), 1) << ptx;
}

TEST(CudaCompiler, FlushesOnlyFloatDenormals) {
  const std::string ptx = ptx_of(R"(
    kernel void k(device half* h, device float* f) { h[0] *= h[1]; f[0] *= f[1]; })");
  EXPECT_THAT(ptx, HasSubstr("ftz.f32"));
  EXPECT_THAT(ptx, Not(HasSubstr("ftz.f16")));
}

class CudaWideProducts : public testing::Test {
 protected:
  void SetUp() override { setenv("ANYMETAL_CUDA_ARCH", "sm_90a", 1); }
  void TearDown() override { unsetenv("ANYMETAL_CUDA_ARCH"); }

  // A 64x64 tile for four SIMD groups.
  static std::string ptx_for(const std::string& type, std::uint64_t threads) {
    return ptx_of(fmt::format(R"(
      #include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
      using namespace mpp::tensor_ops;
      kernel void k(device {0}* a, device {0}* b, device {0}* c, constant int& n) {{
        const dextents<int, 2> size(n, n);
        matmul2d<matmul2d_descriptor(64, 64, dynamic_extent), execution_simdgroups<4>> op;
        op.run(tensor(a, size), tensor(b, size), tensor(c, size));
      }})",
                              type),
                  threads, {.std = "metal4.0"});
  }
};

TEST_F(CudaWideProducts, AreFedByAsynchronousCopies) {
  const std::string ptx = ptx_for("bfloat", 128);
  EXPECT_THAT(ptx, HasSubstr("wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16"));
  EXPECT_THAT(ptx, HasSubstr("cp.async.cg.shared.global"));
  EXPECT_THAT(ptx, Not(HasSubstr("mma.sync")));
}

TEST_F(CudaWideProducts, NeedSixteenBitsAndTheWholeThreadgroup) {
  EXPECT_THAT(ptx_for("float", 128), Not(HasSubstr("wgmma")));
  EXPECT_THAT(ptx_for("half", 256), Not(HasSubstr("wgmma")));
}

TEST(CudaCompiler, DecodesTwoHalvesOfAWordTogether) {
  const std::string ptx = ptx_of(R"(
    kernel void k(device const uint* x, device half* y) {
      const half2 codes = as_type<half2>((*x & 0xf000f) | 0x64006400) - 1024;
      simdgroup_half8x8 m;
      m.thread_elements()[0] = codes.x;
      m.thread_elements()[1] = codes.y;
      simdgroup_multiply(m, m, m);
      simdgroup_store(m, y);
    })");
  EXPECT_THAT(ptx, HasSubstr("lop3"));
  EXPECT_THAT(ptx, Not(HasSubstr("or.b16")));
}

TEST(CudaCompiler, ConvertsNarrowIntegersFromThirtyTwoBits) {
  const std::string ptx = ptx_of(R"(
    kernel void k(device const ushort* a, device const short* b, device float* y) {
      *y = float(*a & 0xf0) * float(*b);
    })");
  EXPECT_THAT(ptx, Not(testing::ContainsRegex("f32\\.[su]16")));
}

}  // namespace
}  // namespace anymetal::backend::cuda
