// The same as main.cpp, in Objective-C.
#import <Metal/Metal.h>

int main(int count, char** words) {
  [NSAutoreleasePool new];
  id<MTLDevice> device = MTLCreateSystemDefaultDevice();
  id<MTLLibrary> library = [device newLibraryWithSource:@(words[1]) options:nil error:nil];
  id<MTLFunction> function = [library newFunctionWithName:@"k"];
  MTLHeapDescriptor* shape = [MTLHeapDescriptor new];
  shape.size = 4096;
  id<MTLHeap> heap = [device newHeapWithDescriptor:shape];
  float ones[128];
  for (int i = 0; i < 128; ++i) {
    ones[i] = 1;
  }
  id<MTLBuffer> x = [device newBufferWithBytes:ones length:512 options:0];
  id<MTLBuffer> fresh = [heap newBufferWithLength:512 options:MTLResourceStorageModePrivate];

  id<MTLCommandBuffer> commands = [[device newCommandQueue] commandBuffer];
  id<MTLComputeCommandEncoder> encoder = [commands computeCommandEncoder];
  [encoder setComputePipelineState:[device newComputePipelineStateWithFunction:function error:nil]];
  [encoder setBuffer:x offset:0 atIndex:0];
  [encoder setBuffer:[device newBufferWithLength:512 options:0] offset:0 atIndex:1];
  [encoder setBuffer:fresh offset:0 atIndex:2];
  [encoder setBuffer:x offset:0 atIndex:3];
  [encoder dispatchThreadgroups:MTLSizeMake(2, 1, 1) threadsPerThreadgroup:MTLSizeMake(32, 1, 1)];
  [encoder endEncoding];
  [commands commit];
  [commands waitUntilCompleted];
  return commands.status != MTLCommandBufferStatusCompleted;
}
