// The same as main.cpp, in Objective-C. It counts by hand.
#import <Metal/Metal.h>

static NSString* const kSource =
    @"kernel void fill(device uint* o, uint i [[thread_position_in_grid]]) { o[i] = i; }\n"
     "struct Table { device uint* x; };\n"
     "kernel void gather(device uint* o, constant Table& t) { if (*t.x) *o = 1; }";

@interface Model : NSObject
@property int layers;
@end

@implementation Model
@end

int main(int count, char** words) {
  [NSAutoreleasePool new];
  NSString* name = @(words[1]);
  const BOOL sound = strcmp(words[2], "sound") == 0;
  id<MTLDevice> device = MTLCreateSystemDefaultDevice();
  id<MTLLibrary> library = [device newLibraryWithSource:kSource options:nil error:nil];
  id<MTLCommandQueue> queue = [device newCommandQueue];
  id<MTLCommandBuffer> commands = [queue commandBufferWithUnretainedReferences];
  id<MTLBuffer> x = [device newBufferWithLength:512 options:MTLResourceHazardTrackingModeUntracked];
  x.label = @"weights";
  id<MTLFence> fence = [device newFence];
  typedef id<MTLComputeCommandEncoder> Encoder;
  void (^pass)(NSString*, NSUInteger, void (^)(Encoder)) =
      ^(NSString* kernel, NSUInteger threads, void (^more)(Encoder)) {
        Encoder encoder = [commands computeCommandEncoder];
        id<MTLFunction> function = [library newFunctionWithName:kernel];
        [encoder setComputePipelineState:[device newComputePipelineStateWithFunction:function
                                                                               error:nil]];
        [encoder setBuffer:[device newBufferWithLength:512 options:0] offset:0 atIndex:0];
        more(encoder);
        [encoder dispatchThreads:MTLSizeMake(threads, 1, 1)
            threadsPerThreadgroup:MTLSizeMake(32, 1, 1)];
        [encoder endEncoding];
      };
  void (^fill)(Encoder) = ^(Encoder encoder) {
    [encoder setBuffer:x offset:0 atIndex:0];
    [encoder updateFence:fence];
  };

  if ([name isEqual:@"read-after-write"]) {
    pass(@"fill", 64, fill);
    id<MTLBlitCommandEncoder> blit = [commands blitCommandEncoder];
    if (sound) {
      [blit waitForFence:fence];
    }
    [blit copyFromBuffer:x
             sourceOffset:0
                 toBuffer:[device newBufferWithLength:64 options:0]
        destinationOffset:0
                     size:64];
    [blit endEncoding];
  } else if ([name isEqual:@"not-used"]) {
    pass(@"gather", 1, ^(Encoder encoder) {
      const uint64_t address = x.gpuAddress;
      [encoder setBytes:&address length:sizeof(address) atIndex:1];
      if (sound) {
        [encoder useResource:x usage:MTLResourceUsageRead];
      }
    });
  } else if ([name isEqual:@"released-before-commit"]) {
    pass(@"fill", 64, fill);
    [sound ? [x retain] : x release];
  } else if ([name isEqual:@"empty-dispatch"]) {
    pass(@"fill", sound, fill);
  } else if ([name isEqual:@"over-released"]) {
    [sound ? [x retain] : x release];
    [x release];
  } else if ([name isEqual:@"drained"]) {
    @autoreleasepool {
      commands = sound ? [[queue commandBuffer] retain] : [queue commandBuffer];
    }
  } else if ([name isEqual:@"own-class"]) {
    Model* model = nil;
    @autoreleasepool {
      model = sound ? [Model new] : [[Model new] autorelease];
      model.layers = 1;
    }
    model.layers = 2;
  } else {
    return 2;
  }
  [commands commit];
  [commands waitUntilCompleted];
  puts(commands.status == MTLCommandBufferStatusCompleted ? "ran" : "failed");
}
