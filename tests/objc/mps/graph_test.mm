// MPSNDArray, and the ways to run a graph. test_graph.py has the operations' values.
#import <MetalPerformanceShadersGraph/MetalPerformanceShadersGraph.h>
#include <objc/message.h>

#include <numeric>

#include "anymetal/activity.h"
#import "objc/mps/fixture.h"

@interface Doubling : MPSGraph
@property Counted* __nullable witness;
@property(copy) id __nonnull (^maker)(Counted* __nonnull counted);
@end

@implementation Doubling
- (instancetype)init {
  self = [super init];
  self.witness = [Counted new];
  return self;
}

- (MPSGraphTensor*)identityWithTensor:(MPSGraphTensor*)tensor name:(NSString*)name {
  return [self additionWithPrimaryTensor:[super identityWithTensor:tensor name:name]
                         secondaryTensor:tensor
                                    name:nil];
}
@end

namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class MpsGraphs : public Mps {
 protected:
  id<MTLBuffer> floats(std::vector<float> values) {
    return upload(values.data(), values.size() * sizeof(float));
  }

  static MPSGraphTensorData* data(id<MTLBuffer> buffer, MPSShape* shape = @[ @3 ]) {
    return [[MPSGraphTensorData alloc] initWithMTLBuffer:buffer
                                                   shape:shape
                                                dataType:MPSDataTypeFloat32];
  }

  static std::vector<float> values(MPSNDArray* array) {
    std::vector<float> all(1);
    for (NSUInteger i = 0; i < array.numberOfDimensions; ++i) {
      all.resize(all.size() * [array lengthOfDimension:i]);
    }
    [array readBytes:all.data() strideBytes:nil];
    return all;
  }

  MPSGraphTensor* number(double value) {
    return [graph_ constantWithScalar:value dataType:MPSDataTypeFloat32];
  }

  MPSGraphTensor* plus(MPSGraphTensor* a, MPSGraphTensor* b) {
    return [graph_ additionWithPrimaryTensor:a secondaryTensor:b name:nil];
  }

  MPSGraph* graph_ = [MPSGraph new];
  MPSGraphTensor* x_ = [graph_ placeholderWithShape:@[ @-1 ] dataType:MPSDataTypeFloat32 name:@"x"];
  MPSGraphTensor* y_ = plus([graph_ squareWithTensor:x_ name:nil], number(1));
};

TEST_F(MpsGraphs, ArraysPadTheirRowsAndViewsShareThem) {
  std::vector<float> counting(13);
  std::iota(counting.begin(), counting.end(), -1.0F);
  auto* form = [MPSNDArrayDescriptor descriptorWithDataType:MPSDataTypeFloat32 shape:@[ @3, @3 ]];
  auto* array = [[MPSNDArray alloc] initWithBuffer:floats(counting) offset:4 descriptor:form];
  [form sliceDimension:0 withSubrange:{1, 2}];
  [form transposeDimension:0 withDimension:1];
  MPSNDArray* view = [array arrayViewWithDescriptor:form];
  MPSNDArray* copy = [array arrayViewWithCommandBuffer:commands_
                                            descriptor:form
                                              aliasing:MPSAliasingStrategyShallNotAlias];
  id<MTLBuffer> exported = floats(std::vector<float>(5));
  const NSInteger row = 8;
  [view exportDataWithCommandBuffer:commands_
                           toBuffer:exported
                destinationDataType:MPSDataTypeInt16
                             offset:2
                         rowStrides:&row];
  [view importDataWithCommandBuffer:commands_
                         fromBuffer:floats({-1, -2, -3, -4, -5, -6})
                     sourceDataType:MPSDataTypeFloat32
                             offset:0
                         rowStrides:nil];
  EXPECT_THAT(download<std::int16_t>(exported), ElementsAre(0, 1, 5, 9, 0, 2, 6, 10, 0, 0));
  EXPECT_THAT(values(copy), ElementsAre(1, 5, 9, 2, 6, 10));
  EXPECT_THAT(values(array), ElementsAre(0, -1, -4, 4, -2, -5, 8, -3, -6));
  EXPECT_EQ(view.parent, array);
  NSInteger backwards[] = {-4, 0};
  [view writeBytes:&counting[3] strideBytes:backwards];
  EXPECT_THAT(download(array.userBuffer), ElementsAre(-1, 0, 2, 2, 3, 4, 1, 1, 7, 8, 0, 0, 11));
  EXPECT_EQ([array arrayViewWithShape:@[ @2 ] strides:@[ @1 ]], nil);
}

TEST_F(MpsGraphs, ArraysMultiplyInBatches) {
  const Cells a = random(3, 9, 5);
  const Cells b = random(1, 5, 10);
  const auto array = [&](const Cells& cells) {
    auto* form = [MPSNDArrayDescriptor descriptorWithDataType:MPSDataTypeFloat32
                                                        shape:@[ @(cells.values.size()) ]];
    MPSNDArray* flat = [MPSTemporaryNDArray temporaryNDArrayWithCommandBuffer:commands_
                                                                   descriptor:form];
    [flat writeBytes:std::vector<float>(cells.values.begin(), cells.values.end()).data()
         strideBytes:nil];
    return [[[MPSNDArrayIdentity alloc] initWithDevice:device_]
        reshapeWithCommandBuffer:nil
                     sourceArray:flat
                           shape:@[ @(cells.count), @(cells.rows), @(cells.columns) ]
                destinationArray:nil];
  };
  auto* kernel = [[MPSNDArrayMatrixMultiplication alloc] initWithDevice:device_ sourceCount:3];
  kernel.alpha = 2;
  kernel.beta = 0.5;
  MPSNDArray* result =
      [kernel encodeToCommandBuffer:commands_
                       sourceArrays:@[
                         array(a), array(b), [[MPSNDArray alloc] initWithDevice:device_ scalar:6]
                       ]];
  finish();
  Cells wanted = a * Cells(3, 5, 10).fill([&](int, int r, int c) { return b(0, r, c); });
  std::ranges::for_each(wanted.values, [](double& value) { value = 2 * value + 3; });
  EXPECT_THAT(values(result), testing::Pointwise(testing::FloatNear(1e-5F), wanted.values));
}

TEST_F(MpsGraphs, AGraphIsOneFusedKernelInItsPlaceAmongTheCommands) {
  auto* wrapper = [MPSCommandBuffer commandBufferFromCommandQueue:queue_];
  commands_ = wrapper;
  id<MTLBuffer> buffer = floats({1, 2, 3});
  id<MTLBuffer> next = floats({0, 0, 0});
  const std::uint64_t before = anymetal::counters().dispatches;
  id<MTLCommandBuffer> first = wrapper.rootCommandBuffer;
  for (int round = 0; round < 2; ++round) {
    [graph_ encodeToCommandBuffer:wrapper
                            feeds:@{x_ : data(buffer)}
                 targetOperations:nil
                resultsDictionary:@{y_ : data(next)}
              executionDescriptor:nil];
    EXPECT_EQ(wrapper.status, MTLCommandBufferStatusNotEnqueued);
    [wrapper commitAndContinue];
    std::swap(buffer, next);
  }
  EXPECT_THAT(download(buffer), ElementsAre(5, 26, 101));
  EXPECT_EQ(first.status, MTLCommandBufferStatusCompleted);
  EXPECT_EQ(anymetal::counters().dispatches - before, 2);
}

TEST_F(MpsGraphs, ResultsMayTradeBuffersWithTheFeeds) {
  MPSGraphTensor* other = [graph_ placeholderWithShape:@[ @3 ] name:nil];
  id<MTLBuffer> a = floats({1, 2, 3});
  id<MTLBuffer> b = floats({4, 5, 6});
  [graph_ encodeToCommandBuffer:commands_
                          feeds:@{x_ : data(a), other : data(b)}
               targetOperations:nil
              resultsDictionary:@{[graph_ reverseTensor:x_ name:nil] : data(b), other : data(a)}
            executionDescriptor:nil];
  EXPECT_THAT(download(a), ElementsAre(4, 5, 6));
  EXPECT_THAT(download(b), ElementsAre(3, 2, 1));
}

TEST_F(MpsGraphs, AnAsynchronousRunWaitsForEventsAndCallsHandlers) {
  id<MTLBuffer> buffer = floats({1, 2, 3});
  id<MTLSharedEvent> event = [device_ newSharedEvent];
  dispatch_semaphore_t done = dispatch_semaphore_create(0);
  __block std::vector<float> seen;
  MPSGraphTensor* y = y_;
  auto* how = [MPSGraphExecutionDescriptor new];
  how.completionHandler = ^(MPSGraphTensorDataDictionary* results, NSError* error) {
    seen = error == nil ? values(results[y].mpsndarray) : seen;
    dispatch_semaphore_signal(done);
  };
  EXPECT_NE(how.completionHandler, nil);
  [how waitForEvent:event value:1];
  [how signalEvent:event atExecutionEvent:MPSGraphExecutionStageCompleted value:2];
  [graph_ runAsyncWithFeeds:@{x_ : data(buffer)}
              targetTensors:@[ y_ ]
           targetOperations:nil
        executionDescriptor:how];
  [commands_ encodeSignalEvent:event value:1];
  finish();
  dispatch_semaphore_wait(done, DISPATCH_TIME_FOREVER);
  EXPECT_THAT(seen, ElementsAre(2, 5, 10));
  EXPECT_EQ(event.signaledValue, 2);
}

TEST_F(MpsGraphs, AnExecutableOutlivesItsGraphAndTakesMatrices) {
  MPSGraphExecutable* executable = nil;
  auto* type = [[MPSGraphShapedType alloc] initWithShape:@[ @2, @2 ] dataType:MPSDataTypeFloat32];
  @autoreleasepool {
    MPSGraph* graph = [MPSGraph new];
    MPSGraphTensor* a = [graph placeholderWithShape:nil name:@"a"];
    MPSGraphTensor* b = [graph placeholderWithShape:nil name:@"b"];
    executable = [graph compileWithDevice:nil
                                    feeds:@{b : type, a : type}
                            targetTensors:@[ [graph matrixMultiplicationWithPrimaryTensor:a
                                                                          secondaryTensor:b
                                                                                     name:nil] ]
                         targetOperations:nil
                    compilationDescriptor:nil];
  }
  EXPECT_TRUE([executable.feedTensors[0].operation.name isEqual:@"a"]);
  EXPECT_TRUE(([[executable getOutputTypesWithDevice:nil
                                          inputTypes:@[ type, type ]
                               compilationDescriptor:nil] isEqual:@[ type ]]));
  auto* form = [MPSMatrixDescriptor matrixDescriptorWithRows:2
                                                     columns:2
                                                    rowBytes:12
                                                    dataType:MPSDataTypeFloat32];
  auto* padded = [[MPSMatrix alloc] initWithBuffer:floats({9, 1, 2, 9, 3, 4})
                                            offset:4
                                        descriptor:form];
  NSArray* inputs = @[
    [[MPSGraphTensorData alloc] initWithMPSMatrix:padded], data(floats({0, 1, 1, 1}), @[ @2, @2 ])
  ];
  id<MTLBuffer> result = floats({9, 9, 9, 9, 9});
  [executable
      encodeToCommandBuffer:commands_
                inputsArray:inputs
               resultsArray:@[ [[MPSGraphTensorData alloc] initWithMTLBuffer:result
                                                                       shape:@[ @2, @2 ]
                                                                    dataType:MPSDataTypeFloat32
                                                                    rowBytes:12] ]
        executionDescriptor:nil];
  EXPECT_THAT(download(result), ElementsAre(2, 3, 9, 4, 7));
  EXPECT_THAT(values([executable runWithMTLCommandQueue:queue_
                                            inputsArray:inputs
                                           resultsArray:nil
                                    executionDescriptor:nil][0]
                         .mpsndarray),
              ElementsAre(2, 3, 4, 7));
}

TEST_F(MpsGraphs, VariablesLastBetweenRunsAndBlocksAreRecorded) {
  MPSGraphTensor* count =
      [graph_ variableFromTensorWithTensor:[graph_ constantWithScalar:1
                                                                shape:@[ @1 ]
                                                             dataType:MPSDataTypeFloat32]
                                      name:nil];
  NSArray<MPSGraphTensor*>* more = [graph_
      forLoopWithNumberOfIterations:[graph_ constantWithScalar:4 dataType:MPSDataTypeInt32]
               initialBodyArguments:@[ count ]
                               body:^(MPSGraphTensor* index, NSArray<MPSGraphTensor*>* sums) {
                                 return @[ plus(sums[0], [graph_ castTensor:index
                                                                     toType:MPSDataTypeFloat32
                                                                       name:nil]) ];
                               }
                               name:nil];
  MPSGraphTensor* wrapped =
      [graph_ ifWithPredicateTensor:[graph_ lessThanWithPrimaryTensor:count
                                                      secondaryTensor:number(10)
                                                                 name:nil]
          thenBlock:^{
            return more;
          }
          elseBlock:^{
            return @[ plus(count, number(-13)) ];
          }
          name:nil][0];
  NSArray<MPSGraphTensor*>* after =
      [graph_ controlDependencyWithOperations:@[ [graph_ assignVariable:count
                                                      withValueOfTensor:wrapped
                                                                   name:nil] ]
                               dependentBlock:^{
                                 return @[ [graph_ readVariable:count name:nil] ];
                               }
                                         name:nil];
  for (const float wanted : {7.0F, 13.0F, 0.0F}) {
    EXPECT_THAT(values([graph_ runWithFeeds:@{} targetTensors:after targetOperations:nil][after[0]]
                           .mpsndarray),
                ElementsAre(wanted));
  }
}

TEST_F(MpsGraphs, AProgramMaySubclassTheGraph) {
  const int alive = Counted.alive;
  __weak MPSGraph* weak = nil;
  @autoreleasepool {
    MPSGraph* graph = [Doubling new];
    weak = graph;
    MPSGraphTensor* y = [graph identityWithTensor:[graph constantWithScalar:3
                                                                   dataType:MPSDataTypeFloat32]
                                             name:nil];
    EXPECT_THAT(
        values([graph runWithFeeds:@{} targetTensors:@[ y ] targetOperations:nil][y].mpsndarray),
        ElementsAre(6));
    EXPECT_EQ(y.operation.graph, graph);
    EXPECT_TRUE([@[ graph ] containsObject:weak] && [graph isKindOfClass:[MPSGraph class]]);
    EXPECT_EQ(Counted.alive, alive + 1);
  }
  EXPECT_EQ(weak, nil);
  EXPECT_EQ(Counted.alive, alive);
  EXPECT_EQ(x_.operation.graph, graph_);
}

TEST_F(MpsGraphs, OnlyLentDataMayBeShorterThanItsShape) {
  std::vector<float> lent = {1, 2, 3};
  const auto feed = [&](NSData* bytes) {
    return [[MPSGraphTensorData alloc] initWithDevice:[MPSGraphDevice deviceWithMTLDevice:device_]
                                                 data:bytes
                                                shape:@[ @3 ]
                                             dataType:MPSDataTypeFloat32];
  };
  NSData* own = [NSData dataWithBytes:lent.data() length:4];
  EXPECT_THAT(raised_by(^{
                feed(own);
              }),
              HasSubstr("takes 12 bytes, and the data has 4"));
  if (![device_.name containsString:@"sanitize"]) {
    EXPECT_THAT(
        values(feed([NSData dataWithBytesNoCopy:lent.data() length:4 freeWhenDone:NO]).mpsndarray),
        ElementsAre(1, 2, 3));
  }
}

TEST_F(MpsGraphs, MistakesAreNamed) {
  MPSGraphTensor* wide = [graph_ placeholderWithShape:@[ @2, @3 ] name:@"wide"];
  MPSGraphTensor* fed = [graph_ placeholderWithShape:@[ @1 ] dataType:MPSDataTypeInt32 name:nil];
  const auto running = [&](MPSGraphTensorDataDictionary* feeds) {
    return raised_by(^{
      [graph_ runWithFeeds:feeds targetTensors:@[ y_ ] targetOperations:nil];
    });
  };
  EXPECT_THAT(running(@{}), HasSubstr("placeholder 'x': the targets need a feed for it"));
  EXPECT_THAT(running(
                  @{x_ : data(floats({1, 2}), @[ @1, @2 ])}),
              HasSubstr("the feed of 'x' is float32 (1, 2), and the tensor is float32 (-1,)"));
  EXPECT_THAT(raised_by(^{
                [graph_ matrixMultiplicationWithPrimaryTensor:wide
                                              secondaryTensor:wide
                                                         name:@"first"];
              }),
              HasSubstr("matrixMultiplication 'first': the shapes (2, 3) and (2, 3) cannot"));
  EXPECT_THAT(raised_by(^{
                plus(wide, fed);
              }),
              HasSubstr("float32 and int32"));
  EXPECT_THAT(raised_by(^{
                [graph_ reshapeTensor:wide withShapeTensor:fed name:nil];
              }),
              HasSubstr("comes from a placeholder"));
  EXPECT_THAT(raised_by(^{
                [[MPSGraph new] sinWithTensor:wide name:nil];
              }),
              HasSubstr("no tensor of this graph"));
  EXPECT_THAT(raised_by(^{
                [graph_ gradientForPrimaryTensor:[graph_ cumulativeProductWithTensor:wide
                                                                                axis:0
                                                                                name:nil]
                                     withTensors:@[ wide ]
                                            name:nil];
              }),
              HasSubstr("there is no gradient for cumulativeProduct"));
  EXPECT_THAT(raised_by(^{
                [graph_ performSelector:@selector(nonZeroIndicesOfTensor:name:)
                             withObject:wide
                             withObject:nil];
              }),
              HasSubstr("-[MPSGraph nonZeroIndicesOfTensor:name:]: unrecognized selector"));
}

TEST_F(MpsGraphs, TheInverseOfASingularMatrixIsAnError) {
  MPSGraphTensor* x = [graph_ placeholderWithShape:@[ @2, @2, @2 ]
                                          dataType:MPSDataTypeFloat32
                                              name:nil];
  MPSGraphTensor* inverse = [graph_ inverseOfTensor:x name:nil];
  NSDictionary* feeds = @{x : data(floats({2, 1, 1, 3, 1, 2, 2, 4}), @[ @2, @2, @2 ])};
  EXPECT_THAT(raised_by(^{
                [graph_ runWithFeeds:feeds targetTensors:@[ inverse ] targetOperations:nil];
              }),
              HasSubstr("a matrix is singular"));
}

TEST_F(MpsGraphs, EachSelectorLeadsToAnOperationAndSurvivesNil) {
  unsigned count = 0;
  const std::unique_ptr<Method[], decltype(&free)> methods(
      class_copyMethodList([MPSGraph class], &count), free);
  EXPECT_GT(count, 300);
  for (unsigned i = 0; i < count; ++i) {
    SEL selector = method_getName(methods[i]);
    if (std::string_view(sel_getName(selector)).ends_with("name:")) {
      using Send = void (*)(id, SEL, long, long, long, long, long, long, long, long, long, long,
                            long, long, double, double);
      EXPECT_THAT(raised_by(^{
                    reinterpret_cast<Send>(objc_msgSend)(graph_, selector, 0, 0, 0, 0, 0, 0, 0, 0,
                                                         0, 0, 0, 0, 0, 0);
                  }),
                  testing::Not(HasSubstr("has no operation")));
    }
  }
}

}  // namespace
