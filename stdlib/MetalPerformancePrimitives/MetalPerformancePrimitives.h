// The matrix product of tensors, built on the products of SIMD-group matrices.
#pragma once

#include <metal_cooperative_tensor>
#include <metal_tensor>

namespace __am {

// C++17 has no template parameter of class type, so a descriptor converts to its bits.
enum class matmul_bits : ulong {};

template <class T>
constexpr bool is_cooperative = false;
template <class T, class Extents, class Layout>
constexpr bool is_cooperative<metal::cooperative_tensor<T, Extents, Layout>> = true;

}  // namespace __am

namespace mpp {
namespace tensor_ops {

struct matmul2d_descriptor {
  enum class mode { multiply, multiply_accumulate };

  __AM_TRANSPARENT constexpr matmul2d_descriptor(int m, int n, long k = -1,
                                                 bool transpose_left = false,
                                                 bool transpose_right = false,
                                                 bool relaxed_precision = false,
                                                 mode matmul_mode = mode::multiply)
      : m(m),
        n(n),
        k(k),
        transpose_left(transpose_left),
        transpose_right(transpose_right),
        relaxed_precision(relaxed_precision),
        matmul_mode(matmul_mode) {}

  // A size that does not fit becomes 0, as does a dynamic k.
  __AM_TRANSPARENT constexpr operator __am::matmul_bits() const {
    return __am::matmul_bits(__field(m) | __field(n) << 12 | ulong(transpose_left) << 24 |
                             ulong(transpose_right) << 25 | ulong(matmul_mode) << 26 |
                             ulong(k > 0 ? k : 0) << 32);
  }
  static __AM_TRANSPARENT constexpr ulong __field(int size) {
    return size > 0 && size < 4096 ? size : 0;
  }

  int m, n, k;
  bool transpose_left, transpose_right, relaxed_precision;
  mode matmul_mode;
};

template <__am::matmul_bits Descriptor, class Scope>
class matmul2d {
  static constexpr int kM = ulong(Descriptor) & 4095;
  static constexpr int kN = ulong(Descriptor) >> 12 & 4095;
  static constexpr int kK = ulong(Descriptor) >> 32;
  static constexpr bool kTransposeLeft = ulong(Descriptor) >> 24 & 1;
  static constexpr bool kTransposeRight = ulong(Descriptor) >> 25 & 1;
  static constexpr bool kAccumulates = ulong(Descriptor) >> 26 & 1;
  static constexpr int kSimdgroups = Scope::__simdgroups;
  static constexpr int kSide = __am::kBlockSide;

  static_assert(kSimdgroups >= 1 && kSimdgroups <= 32, "matmul2d runs on 1 to 32 SIMD groups");
  static_assert(kM > 0 && kN > 0, "the m and n of a matmul2d must be constants from 1 to 4095");

  using Layout = __am::block_layout<kM, kN, kSimdgroups>;
  static_assert(Layout::kBlocks <= 64,
                "a matmul2d is limited to 64 blocks of 16x16 for each SIMD group; use a smaller "
                "m or n, or more SIMD groups");

  template <class T, int Rows, int Columns>
  using Cooperative = metal::cooperative_tensor<T, metal::extents<int, Columns, Rows>,
                                                __am::block_layout<Rows, Columns, kSimdgroups>>;
  using Sums = __am::block<float>[Layout::kBlocks];

  // A cooperative input is held as it would lie in memory, before it is transposed.
  template <class T, int Rows, int Columns, bool Transposed>
  static __AM_TRANSPARENT auto make_input() {
    static_assert(sizeof(T) > 0 && kSimdgroups == 1,
                  "a cooperative input needs the scope 'execution_simdgroup'");
    static_assert(kK > 0 && Rows % kSide == 0 && Columns % kSide == 0,
                  "the sizes of a cooperative input must be constant multiples of 16");
    return Cooperative<T, (Transposed ? Columns : Rows), (Transposed ? Rows : Columns)>();
  }

  template <int Rows, int Columns, bool Transposed, class Operand>
  static __AM_TRANSPARENT auto in_registers(const thread Operand& operand) {
    auto input = make_input<typename Operand::value_type, Rows, Columns, Transposed>();
    if constexpr (__am::is_cooperative<Operand>) {
      static_assert(__is_same(Operand, decltype(input)),
                    "this cooperative input does not have the shape that the descriptor gives");
      return operand;
    } else {
      input.load(operand);
      return input;
    }
  }

  template <class Left, class Right>
  static __AM_TRANSPARENT void multiply_registers(const thread Left& left,
                                                  const thread Right& right, thread Sums& sums) {
    constexpr int kDeep = kK / kSide, kHigh = Layout::kHigh, kWide = Layout::kWide;
#pragma unroll
    for (int k = 0; k < kDeep; ++k) {
      __am::block<typename Right::value_type> rights[kWide];
#pragma unroll
      for (int j = 0; j < kWide; ++j) {
        rights[j] = __am::as_right<kTransposeRight>(
            right.__block(kTransposeRight ? j * kDeep + k : k * kWide + j));
      }
#pragma unroll
      for (int i = 0; i < kHigh; ++i) {
        const auto a = __am::as_left<kTransposeLeft>(
            left.__block(kTransposeLeft ? k * kHigh + i : i * kDeep + k));
#pragma unroll
        for (int j = 0; j < kWide; ++j) {
          __am::accumulate(sums[i * kWide + j], a, rights[j]);
        }
      }
    }
  }

  // Adds the products of 16 values of k. All reads come first, so the products share a basic block.
  template <bool Whole, class Left, class Right>
  static __AM_TRANSPARENT void step(Left left, Right right, int k, thread Sums& sums) {
    __am::block<typename Left::Value> lefts[Layout::kHigh];
    __am::block<typename Right::Value> rights[Layout::kWide];
#pragma unroll
    for (int i = 0; i < Layout::kHigh; ++i) {
      lefts[i] = left.template read<Whole>(Layout::top() + i * kSide, k);
    }
#pragma unroll
    for (int j = 0; j < Layout::kWide; ++j) {
      rights[j] = right.template read<Whole>(k, Layout::left() + j * kSide);
    }
#pragma unroll
    for (int at = 0; at < Layout::kBlocks; ++at) {
      __am::accumulate(sums[at], lefts[at / Layout::kWide], rights[at % Layout::kWide]);
    }
  }

  template <class Left, class Right>
  static __AM_TRANSPARENT void multiply_memory(Left left, Right right, thread Sums& sums) {
    constexpr int kMost = kK > 0 ? kK : __INT_MAX__;
    __am::window<typename Left::element_type, kTransposeLeft> a(left, kM, kMost);
    __am::window<typename Right::element_type, kTransposeRight> b(right, kMost, kN);
    const int depth = a.columns = b.rows = a.at_most(a.columns, b.rows);
    if (__am_offer_product(sums[0].cells, a.data, a.row_stride, a.column_stride,
                           decltype(a)::kElement, kTransposeLeft, b.data, b.row_stride,
                           b.column_stride, decltype(b)::kElement, kTransposeRight, a.rows,
                           b.columns, depth, kM, kN, kK, kAccumulates, Layout::kDown,
                           Layout::kAcross)) {
      return;
    }
    const bool is_inside = Layout::lies_inside(a.rows, b.columns);
    const int whole = is_inside && a.has_dense_lines() && b.has_dense_lines() && depth > 0
                          ? depth / kSide * kSide
                          : 0;
#pragma nounroll
    for (int k = 0; k < whole; k += kSide) {
      step<true>(a, b, k, sums);
    }
#pragma nounroll
    for (int k = whole; k < depth; k += kSide) {
      step<false>(a, b, k, sums);
    }
  }

  template <class Left, class Right, class Destination>
  static __AM_TRANSPARENT void multiply(const thread Left& left, const thread Right& right,
                                        thread Destination& destination) {
    static_assert(__is_same(typename Destination::__layout, Layout),
                  "this destination does not have the shape and scope of the matmul2d");
    constexpr bool kInRegisters = __am::is_cooperative<Left> || __am::is_cooperative<Right>;
    constexpr auto kOrder = kInRegisters ? __am::order::fragments : __am::order::quadrants;
    Sums sums;
#pragma unroll
    for (int at = 0; at < Layout::kBlocks; ++at) {
      if constexpr (kAccumulates) {
        sums[at] = destination.template __block<float>(at);
        __am::reorder<Layout::kOrder, kOrder>(sums[at]);
      } else {
        sums[at] = {};
      }
    }
    if constexpr (kInRegisters) {
      multiply_registers(in_registers<kM, kK, kTransposeLeft>(left),
                         in_registers<kK, kN, kTransposeRight>(right), sums);
    } else {
      multiply_memory(left, right, sums);
    }
#pragma unroll
    for (int at = 0; at < Layout::kBlocks; ++at) {
      __am::reorder<kOrder, Layout::kOrder>(sums[at]);
      destination.__set_block(at, sums[at]);
    }
  }

 public:
  template <class Left, class Right, class Element, class Index = int>
  __AM_TRANSPARENT auto get_left_input_cooperative_tensor() const {
    return make_input<Left, kM, kK, kTransposeLeft>();
  }

  template <class Left, class Right, class Element, class Index = int>
  __AM_TRANSPARENT auto get_right_input_cooperative_tensor() const {
    return make_input<Right, kK, kN, kTransposeRight>();
  }

  template <class LeftOperand, class RightOperand, class Element, class Index = int>
  __AM_TRANSPARENT Cooperative<Element, kM, kN> get_destination_cooperative_tensor() const {
    return {};
  }

  // destination = left * right, or += in the mode multiply_accumulate. Sums are formed in float.
  template <class Left, class Right, class Destination>
  __AM_TRANSPARENT void run(const thread Left& left, const thread Right& right,
                            thread Destination&& destination) const {
    using Result = __am::plain_t<Destination>;
    constexpr bool kIsFloating = __is_floating_point(typename Left::value_type) &&
                                 __is_floating_point(typename Right::value_type) &&
                                 __is_floating_point(typename Result::value_type);
    static_assert(kIsFloating,
                  "a matmul2d of integers is not supported; use half, bfloat or float");
    if constexpr (kIsFloating && __am::is_cooperative<Result>) {
      multiply(left, right, destination);
    } else if constexpr (kIsFloating) {
      Cooperative<float, kM, kN> result;
      if constexpr (kAccumulates) {
        result.load(destination);
      }
      multiply(left, right, result);
      result.store(destination);
    }
  }
};

}  // namespace tensor_ops
}  // namespace mpp
