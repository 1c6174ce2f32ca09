// Each matrix kernel on batches in private buffers, with offsets, origins and padded rows.
#include <algorithm>
#include <numeric>

#import "objc/mps/fixture.h"

namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class MpsMatrices : public Mps {
 protected:
  MPSMatrixMultiplication* product(bool left, bool right, int m, int n, int k, double beta) {
    auto* kernel = [[MPSMatrixMultiplication alloc] initWithDevice:device_
                                                     transposeLeft:left
                                                    transposeRight:right
                                                        resultRows:m
                                                     resultColumns:n
                                                   interiorColumns:k
                                                             alpha:0.5
                                                              beta:beta];
    kernel.leftMatrixOrigin = kernel.rightMatrixOrigin = kernel.resultMatrixOrigin = origin_;
    return batched(kernel, 2);
  }

  template <class Kernel>
  Kernel* unary(Kernel* kernel) {
    kernel.sourceMatrixOrigin = kernel.resultMatrixOrigin = origin_;
    return batched(kernel, 2);
  }

  template <class Kernel>
  Kernel* binary(Kernel* kernel) {
    kernel.primarySourceMatrixOrigin = kernel.secondarySourceMatrixOrigin = origin_;
    kernel.resultMatrixOrigin = origin_;
    return batched(kernel, 2);
  }

  static Cells combined(const Cells& x, double a, const Cells& y, double b) {
    return Cells(x).fill([&](int i, int r, int c) { return a * x(i, r, c) + b * y(i, r, c); });
  }

  static Cells triangle(const Cells& x, bool is_upper, double rest = 0) {
    return Cells(x).fill(
        [&](int b, int r, int c) { return (is_upper ? r <= c : r >= c) ? x(b, r, c) : rest; });
  }

  Cells dominant(int order) {
    const Cells x = random(2, order, order);
    return Cells(x).fill([&](int b, int r, int c) { return x(b, r, c) / 8 + (r == c ? 2 : 0); });
  }

  id<MTLBuffer> status() {
    const int unset = 99;
    return upload(&unset, sizeof unset);
  }

  MPSMatrix* pivots(int count) {
    return matrix<std::uint32_t>({2, 1, count}, MPSDataTypeUInt32, false);
  }
};

TEST_F(MpsMatrices, ProductsTransposeScaleAndAdd) {
  for (const int turned : {0, 1, 2, 3}) {
    const Cells a = random(2, 19, 23);
    const Cells b = random(2, 23, 37);
    const Cells c = random(2, 19, 37);
    MPSMatrix* result = matrix(c);
    MPSMatrixMultiplication* kernel = [product(turned & 1, turned & 2, 19, 37, 23, -2) copy];
    [kernel encodeToCommandBuffer:commands_
                       leftMatrix:matrix(a.transposed(turned & 1))
                      rightMatrix:matrix(b.transposed(turned & 2))
                     resultMatrix:result];
    kernel.batchSize = 1;  // Too late for that encoding.
    expect_near(read(result), combined(a * b, 0.5, c, -2));
  }
}

TEST_F(MpsMatrices, NarrowOperandsAreSummedInFloatAndBetaZeroHidesNan) {
  const Cells a = random(2, 9, 40);
  const Cells b = random(2, 40, 11);
  const Cells nan = Cells(2, 9, 11).fill([](int, int, int) { return NAN; });
  MPSMatrix* floats = matrix(nan);
  MPSMatrix* halves = matrix<_Float16>(nan, MPSDataTypeFloat16);
  MPSMatrixMultiplication* kernel = product(false, false, 9, 11, 40, 0);
  [kernel encodeToCommandBuffer:commands_
                     leftMatrix:matrix<std::int8_t>(combined(a, 64, a, 0), MPSDataTypeInt8)
                    rightMatrix:matrix<std::int8_t>(combined(b, 64, b, 0), MPSDataTypeInt8)
                   resultMatrix:floats];
  [kernel encodeToCommandBuffer:commands_
                     leftMatrix:matrix<_Float16>(a, MPSDataTypeFloat16)
                    rightMatrix:matrix<_Float16>(b, MPSDataTypeFloat16)
                   resultMatrix:halves];
  expect_near(read(floats), combined(a * b, 2048, a * b, 0), 0);
  expect_near(read<_Float16>(halves), combined(a * b, 0.5, a * b, 0), 2e-3);
}

TEST_F(MpsMatrices, AVectorStartsAtItsOriginsX) {
  for (const bool transposes : {false, true}) {
    const Cells a = random(2, 13, 21);
    const Cells x = random(2, 1, 21);
    const Cells y = random(2, 1, 13);
    MPSMatrix* result = matrix(y);
    const auto row_of = [](MPSMatrix* rows) {
      auto* form = [MPSVectorDescriptor vectorDescriptorWithLength:rows.columns
                                                           vectors:3
                                                       vectorBytes:rows.matrixBytes
                                                          dataType:rows.dataType];
      return [[MPSVector alloc] initWithBuffer:rows.data
                                        offset:rows.offset + kTop * rows.rowBytes
                                    descriptor:form];
    };
    auto* kernel = binary([[MPSMatrixVectorMultiplication alloc] initWithDevice:device_
                                                                      transpose:transposes
                                                                           rows:13
                                                                        columns:21
                                                                          alpha:2
                                                                           beta:3]);
    kernel.secondarySourceMatrixOrigin = kernel.resultMatrixOrigin = MTLOriginMake(kLeft, 0, 0);
    kernel.batchSize = NSUIntegerMax;
    [kernel encodeToCommandBuffer:commands_
                      inputMatrix:matrix(a.transposed(transposes))
                      inputVector:row_of(matrix(x))
                     resultVector:row_of(result)];
    expect_near(read(result), combined(x * a.transposed(), 2, y, 3));
  }
}

TEST_F(MpsMatrices, LuGivesSwapsFromZeroInPlaceAndForAnyShape) {
  for (const auto& [rows, columns] : {std::pair(17, 11), std::pair(9, 14)}) {
    const int steps = std::min(rows, columns);
    Cells a = random(2, rows, columns);
    MPSMatrix* factors = matrix(a);
    MPSMatrix* swaps = pivots(steps);
    id<MTLBuffer> outcome = status();
    [unary([[MPSMatrixDecompositionLU alloc] initWithDevice:device_ rows:rows columns:columns])
        encodeToCommandBuffer:commands_
                 sourceMatrix:factors
                 resultMatrix:factors
                 pivotIndices:swaps
                       status:outcome];
    const Cells lu = read(factors);
    const Cells order = read<std::uint32_t>(swaps, false);
    for (int i = 0; i < 2 * steps * columns; ++i) {
      const auto [b, r, c] = std::array{i / columns / steps, i / columns % steps, i % columns};
      std::swap(a(b, r, c), a(b, static_cast<int>(order(b, 0, r)), c));
    }
    const Cells l = Cells(2, rows, steps).fill([&](int b, int r, int c) {
      return r > c ? lu(b, r, c) : (r == c ? 1 : 0);
    });
    const Cells u = Cells(2, steps, columns).fill([&](int b, int r, int c) {
      return r <= c ? lu(b, r, c) : 0;
    });
    expect_near(l * u, a);
    EXPECT_LE(std::ranges::max(l.values), 1);
    EXPECT_THAT(download<int>(outcome), ElementsAre(MPSMatrixDecompositionStatusSuccess));
  }
}

TEST_F(MpsMatrices, LuSolvesWithTheMatrixOrItsTranspose) {
  const Cells regular = dominant(18);
  const Cells a =
      Cells(regular).fill([&](int b, int r, int c) { return regular(b, (r + 5) % 18, c); });
  const Cells x = random(2, 18, 3);
  MPSMatrix* factors = matrix({2, 18, 18});
  MPSMatrix* swaps = pivots(18);
  [unary([[MPSMatrixDecompositionLU alloc] initWithDevice:device_ rows:18
                                                  columns:18]) encodeToCommandBuffer:commands_
                                                                        sourceMatrix:matrix(a)
                                                                        resultMatrix:factors
                                                                        pivotIndices:swaps
                                                                              status:nil];
  for (const bool transposes : {false, true}) {
    MPSMatrix* solution = matrix({2, 18, 3});
    [binary([[MPSMatrixSolveLU alloc] initWithDevice:device_
                                           transpose:transposes
                                               order:18
                              numberOfRightHandSides:3])
        encodeToCommandBuffer:commands_
                 sourceMatrix:factors
          rightHandSideMatrix:matrix(a.transposed(transposes) * x)
                 pivotIndices:swaps
               solutionMatrix:solution];
    expect_near(read(solution), x);
  }
}

TEST_F(MpsMatrices, CholeskyKeepsToOneTriangle) {
  for (const bool is_upper : {false, true}) {
    const Cells l = triangle(dominant(15), false);
    const Cells a = l * l.transposed();
    const Cells x = random(2, 15, 4);
    MPSMatrix* factor = matrix(Cells(a).fill([](int, int, int) { return 5; }));
    MPSMatrix* sides = matrix(a * x);
    id<MTLBuffer> outcome = status();
    [unary([[MPSMatrixDecompositionCholesky alloc] initWithDevice:device_ lower:!is_upper order:15])
        encodeToCommandBuffer:commands_
                 sourceMatrix:matrix(triangle(a, is_upper, NAN))
                 resultMatrix:factor
                       status:outcome];
    [binary([[MPSMatrixSolveCholesky alloc] initWithDevice:device_
                                                     upper:is_upper
                                                     order:15
                                    numberOfRightHandSides:4]) encodeToCommandBuffer:commands_
                                                                        sourceMatrix:factor
                                                                 rightHandSideMatrix:sides
                                                                      solutionMatrix:sides];
    expect_near(read(factor), triangle(l.transposed(is_upper), is_upper, 5));
    expect_near(read(sides), x);
    EXPECT_THAT(download<int>(outcome), ElementsAre(MPSMatrixDecompositionStatusSuccess));
  }
}

TEST_F(MpsMatrices, ASingularOrIndefiniteMatrixOfTheBatchIsTheStatus) {
  const Cells regular = dominant(12);
  const auto with_column = [&](double value) {
    return matrix(Cells(regular).fill(
        [&](int b, int r, int c) { return b == 1 && c == 7 ? value : regular(b, r, c); }));
  };
  id<MTLBuffer> singular = status();
  id<MTLBuffer> indefinite = status();
  [unary([[MPSMatrixDecompositionLU alloc] initWithDevice:device_ rows:12
                                                  columns:12]) encodeToCommandBuffer:commands_
                                                                        sourceMatrix:with_column(0)
                                                                        resultMatrix:matrix(regular)
                                                                        pivotIndices:pivots(12)
                                                                              status:singular];
  [unary([[MPSMatrixDecompositionCholesky alloc] initWithDevice:device_ lower:YES order:12])
      encodeToCommandBuffer:commands_
               sourceMatrix:with_column(-1)
               resultMatrix:matrix(regular)
                     status:indefinite];
  EXPECT_THAT(download<int>(singular), ElementsAre(MPSMatrixDecompositionStatusSingular));
  EXPECT_THAT(download<int>(indefinite),
              ElementsAre(MPSMatrixDecompositionStatusNonPositiveDefinite));
}

TEST_F(MpsMatrices, TriangularSolvesTakeEveryFlag) {
  for (int flags = 0; flags < 16; ++flags) {
    const auto [right, upper, transpose, unit] =
        std::array<bool, 4>{(flags & 1) != 0, (flags & 2) != 0, (flags & 4) != 0, (flags & 8) != 0};
    const Cells given = dominant(10);
    const Cells a =
        Cells(given).fill([&](int b, int r, int c) { return unit && r == c ? 1 : given(b, r, c); });
    const Cells op = triangle(a, upper).transposed(transpose);
    const Cells x = random(2, 10, 3).transposed(right);
    MPSMatrix* solution = matrix(x);
    auto* kernel = [[MPSMatrixSolveTriangular alloc] initWithDevice:device_
                                                              right:right
                                                              upper:upper
                                                          transpose:transpose
                                                               unit:unit
                                                              order:10
                                             numberOfRightHandSides:3
                                                              alpha:-2];
    [binary(kernel) encodeToCommandBuffer:commands_
                             sourceMatrix:matrix(triangle(given, upper, NAN))
                      rightHandSideMatrix:matrix(right ? x * op : op * x)
                           solutionMatrix:solution];
    expect_near(read(solution), combined(x, -2, x, 0));
  }
}

TEST_F(MpsMatrices, SoftMaxesAndTheirGradientsTakeRows) {
  const Cells x = random(2, 5, 41);
  const Cells dy = random(2, 5, 41);
  const Cells ones = Cells(2, 41, 41).fill([](int, int, int) { return 1; });
  const auto each = [&](const auto& value) { return Cells(x).fill(value); };
  const Cells sums = each([&](int b, int r, int c) { return std::exp(x(b, r, c)); }) * ones;
  const Cells y = each([&](int b, int r, int c) { return std::exp(x(b, r, c)) / sums(b, r, c); });
  for (const bool is_log : {false, true}) {
    MPSMatrixSoftMax* forward =
        [(is_log ? [MPSMatrixLogSoftMax alloc] : [MPSMatrixSoftMax alloc]) initWithDevice:device_];
    MPSMatrixSoftMaxGradient* backward =
        [(is_log ? [MPSMatrixLogSoftMaxGradient alloc]
                 : [MPSMatrixSoftMaxGradient alloc]) initWithDevice:device_];
    forward.sourceRows = backward.sourceRows = 5;
    forward.sourceColumns = backward.sourceColumns = 41;
    MPSMatrix* result = matrix(x);
    MPSMatrix* gradient = matrix(dy);
    [unary<MPSMatrixSoftMax>([forward copy]) encodeToCommandBuffer:commands_
                                                       inputMatrix:result
                                                      resultMatrix:result];
    [binary(backward) encodeToCommandBuffer:commands_
                             gradientMatrix:gradient
                        forwardOutputMatrix:result
                               resultMatrix:gradient];
    const Cells terms =
        each([&](int b, int r, int c) { return dy(b, r, c) * (is_log ? 1 : y(b, r, c)); });
    const Cells totals = terms * ones;
    expect_near(read(result), each([&](int b, int r, int c) {
                  return is_log ? std::log(y(b, r, c)) : y(b, r, c);
                }));
    expect_near(read(gradient), each([&](int b, int r, int c) {
                  return terms(b, r, c) - y(b, r, c) * totals(b, r, c);
                }));
  }
}

TEST_F(MpsMatrices, TopKCountsItsIndicesFromTheOrigin) {
  const Cells x = random(2, 6, 50);
  MPSMatrix* values = matrix({2, 6, 4});
  MPSMatrix* indices = matrix<std::uint32_t>({2, 6, 4}, MPSDataTypeUInt32);
  auto* kernel = unary([[MPSMatrixFindTopK alloc] initWithDevice:device_ numberOfTopKValues:4]);
  kernel.sourceRows = 6;
  kernel.sourceColumns = 50;
  kernel.indexOffset = 100;
  [kernel encodeToCommandBuffer:commands_
                    inputMatrix:matrix(x)
              resultIndexMatrix:indices
              resultValueMatrix:values];
  const auto place = [&](int b, int r, int rank) {
    std::vector<int> order(50);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int c) { return std::pair(-x(b, r, c), c); });
    return order[rank];
  };
  expect_near(read(values),
              Cells(2, 6, 4).fill([&](int b, int r, int c) { return x(b, r, place(b, r, c)); }), 0);
  expect_near(read<std::uint32_t>(indices),
              Cells(2, 6, 4).fill([&](int b, int r, int c) { return 100 + place(b, r, c); }), 0);
  kernel.numberOfTopKValues = 17;
  EXPECT_THAT(raised_by(^{
                [kernel encodeToCommandBuffer:commands_
                                  inputMatrix:values
                            resultIndexMatrix:indices
                            resultValueMatrix:values];
              }),
              HasSubstr("numberOfTopKValues is 17; the limits are 16"));
}

TEST_F(MpsMatrices, CopiesTransposeAndPermute) {
  const auto second_of = [](MPSMatrix* batch) {
    auto* form = [MPSMatrixDescriptor matrixDescriptorWithRows:batch.rows
                                                       columns:batch.columns
                                                      rowBytes:batch.rowBytes
                                                      dataType:batch.dataType];
    return [[MPSMatrix alloc] initWithBuffer:batch.data
                                      offset:batch.offset + batch.matrixBytes
                                  descriptor:form];
  };
  const std::uint32_t order[] = {9, 2, 0, 1};
  MPSVector* rows = [[MPSVector alloc]
      initWithBuffer:upload(order, sizeof order)
          descriptor:[MPSVectorDescriptor vectorDescriptorWithLength:4 dataType:MPSDataTypeUInt32]];
  for (int flags = 0; flags < 8; ++flags) {
    const auto [from, to, permutes] =
        std::array<bool, 3>{(flags & 1) != 0, (flags & 2) != 0, (flags & 4) != 0};
    const Cells x = random(1, 3, 7);
    MPSMatrix* result = matrix(Cells(1, 3, 7).transposed(to));
    const std::uint32_t starts[] = {kTop, kLeft};
    auto* copies = [MPSMatrixCopyDescriptor
        descriptorWithSourceMatrix:second_of(matrix(x.transposed(from)))
                 destinationMatrix:second_of(result)
                           offsets:{starts[from], starts[!from], starts[to], starts[!to]}];
    [[[MPSMatrixCopy alloc] initWithDevice:device_
                                  copyRows:3
                               copyColumns:7
                      sourcesAreTransposed:from
                 destinationsAreTransposed:to] encodeToCommandBuffer:commands_
                                                      copyDescriptor:copies
                                                   rowPermuteIndices:permutes ? rows : nil
                                                    rowPermuteOffset:1
                                                columnPermuteIndices:nil
                                                 columnPermuteOffset:0];
    expect_near(
        read(result).transposed(to),
        Cells(x).fill([&](int b, int r, int c) { return x(b, permutes ? (r + 1) % 3 : r, c); }), 0);
  }
}

TEST_F(MpsMatrices, RandomNumbersFollowTheirSeedAndDistribution) {
  using Form = MPSMatrixRandomDistributionDescriptor;
  auto* shape = [MPSVectorDescriptor vectorDescriptorWithLength:4001 dataType:MPSDataTypeFloat32];
  const auto draw = [&](MPSMatrixRandom* kernel) {
    auto* vector = [MPSTemporaryVector temporaryVectorWithCommandBuffer:commands_ descriptor:shape];
    [kernel encodeToCommandBuffer:commands_ destinationVector:vector];
    std::vector<float> values = download(vector.data);
    std::ranges::sort(values);
    return values;
  };
  const auto philox = [&](Form* form) {
    return [[MPSMatrixRandomPhilox alloc] initWithDevice:device_
                                     destinationDataType:MPSDataTypeFloat32
                                                    seed:5
                                  distributionDescriptor:form];
  };
  const auto near = [](float value) { return testing::FloatNear(value, 0.15F); };
  MPSMatrixRandom* uniform = philox([Form uniformDistributionDescriptorWithMinimum:-1 maximum:3]);
  MPSMatrixRandom* twin = [uniform copyWithZone:nullptr device:device_];
  const std::vector<float> flat = draw(uniform);
  EXPECT_THAT((std::array{flat[0], flat[1000], flat[4000]}),
              ElementsAre(near(-1), near(0), near(3)));
  EXPECT_NE(draw(uniform), flat);
  EXPECT_EQ(draw(twin), flat);
  const std::vector<float> bell = draw(philox([Form normalDistributionDescriptorWithMean:1
                                                                       standardDeviation:2]));
  EXPECT_THAT((std::array{bell[635], bell[2000], bell[3365]}),
              ElementsAre(near(-1), near(1), near(3)));

  auto* wide = [MPSMatrixDescriptor matrixDescriptorWithRows:2
                                                     columns:3
                                                    matrices:2
                                                    rowBytes:16
                                                 matrixBytes:32
                                                    dataType:MPSDataTypeUInt32];
  auto* words = [MPSTemporaryMatrix temporaryMatrixWithCommandBuffer:commands_
                                                    matrixDescriptor:wide];
  [batched([[MPSMatrixRandomMTGP32 alloc] initWithDevice:device_], 1)
      encodeToCommandBuffer:commands_
          destinationMatrix:words];
  const std::vector<std::uint32_t> bits = download<std::uint32_t>(words.data);
  for (std::size_t i = 0; i < bits.size(); ++i) {
    EXPECT_EQ(bits[i] > 0xffff, i >= 8 && i % 4 != 3) << i;
  }
}

TEST_F(MpsMatrices, MistakesAreNamed) {
  MPSMatrix* x = matrix({2, 4, 4});
  const auto multiplying = [&](MPSMatrixMultiplication* kernel, MPSMatrix* result) {
    return raised_by(^{
      [kernel encodeToCommandBuffer:commands_ leftMatrix:x rightMatrix:x resultMatrix:result];
    });
  };
  EXPECT_EQ(multiplying(product(false, false, 7, 4, 4, 0), x),
            "NSInvalidArgumentException: MPSMatrixMultiplication: the left matrix has 8 by 8 "
            "elements, which do not hold 7 by 4 from row 2 and column 3 on");
  MPSMatrixMultiplication* kernel = product(false, false, 4, 4, 4, 0);
  EXPECT_THAT(multiplying(kernel, nil), HasSubstr("is nil"));
  EXPECT_THAT(multiplying(kernel, matrix<int>({2, 4, 4}, MPSDataTypeInt32)),
              HasSubstr("the result is int32"));
  kernel.batchStart = 4;
  EXPECT_THAT(multiplying(kernel, x), HasSubstr("batchStart is 4"));
  const auto making = [&](NSUInteger rows, NSUInteger row_bytes) {
    auto* form = [MPSMatrixDescriptor matrixDescriptorWithRows:rows
                                                       columns:4
                                                      rowBytes:row_bytes
                                                      dataType:MPSDataTypeFloat32];
    return raised_by(^{
      (void)[[MPSMatrix alloc] initWithBuffer:x.data descriptor:form];
    });
  };
  EXPECT_THAT(making(2, 12), HasSubstr("rowBytes is 12, and a row of 4 float32s takes 16"));
  EXPECT_THAT(making(2, 18), HasSubstr("no multiple of the 4 bytes"));
  EXPECT_THAT(making(1000, 16), HasSubstr("needs 16000 bytes"));
  EXPECT_THAT(making(NSUIntegerMax, 16), HasSubstr("the limit is 2^48"));
}

}  // namespace
