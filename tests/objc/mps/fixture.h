#pragma once

#import <MetalPerformanceShaders/MetalPerformanceShaders.h>

#include <cmath>
#include <functional>
#include <random>
#include <vector>

#import "objc/classes.h"

/// A batch of matrices on the host.
struct Cells {
  Cells(int count, int rows, int columns)
      : count(count), rows(rows), columns(columns), values(count * rows * columns) {}

  double& operator()(int b, int r, int c) { return values.at((b * rows + r) * columns + c); }
  double operator()(int b, int r, int c) const { return values.at((b * rows + r) * columns + c); }

  /// Sets each cell to what the function gives for its place.
  Cells& fill(const std::function<double(int, int, int)>& value) {
    for (int i = 0; i < std::ssize(values); ++i) {
      values[i] = value(i / columns / rows, i / columns % rows, i % columns);
    }
    return *this;
  }

  Cells transposed(bool really = true) const {
    return really ? Cells(count, columns, rows).fill([&](int b, int r, int c) {
      return (*this)(b, c, r);
    })
                  : *this;
  }

  friend Cells operator*(const Cells& x, const Cells& y) {
    return Cells(x.count, x.rows, y.columns).fill([&](int b, int r, int c) {
      double sum = 0;
      for (int k = 0; k < x.columns; ++k) {
        sum += x(b, r, k) * y(b, k, c);
      }
      return sum;
    });
  }

  int count;
  int rows;
  int columns;
  std::vector<double> values;
};

inline void expect_near(const Cells& found, const Cells& wanted, double tolerance = 2e-5) {
  EXPECT_THAT(found.values, testing::Pointwise(testing::DoubleNear(tolerance), wanted.values));
}

/// Work is encoded into one command buffer, and only runs when something is read.
class Mps : public testing::Test {
 protected:
  // Around its cells a matrix has margins, a matrix more at each end, padded rows and an offset.
  static constexpr int kTop = 2;
  static constexpr int kLeft = 3;
  static constexpr double kMargin = 77;
  const MTLOrigin origin_ = MTLOriginMake(kTop, kLeft, 0);

  /// Multiples of 1/64, which every float type holds.
  Cells random(int count, int rows, int columns) {
    return Cells(count, rows, columns).fill([&](int, int, int) {
      return (static_cast<int>(random_() % 129) - 64) / 64.0;
    });
  }

  /// A private buffer, which gets the bytes in command order.
  id<MTLBuffer> upload(const void* bytes, std::size_t length) {
    id<MTLBuffer> held = [device_ newBufferWithLength:length options:MTLResourceStorageModePrivate];
    copy([device_ newBufferWithBytes:bytes length:length options:0], held);
    return held;
  }

  template <class T = float>
  std::vector<T> download(id<MTLBuffer> buffer) {
    id<MTLBuffer> shared = [device_ newBufferWithLength:buffer.length options:0];
    copy(buffer, shared);
    finish();
    const auto* first = static_cast<const T*>(shared.contents);
    const std::size_t count = buffer.length / sizeof(T);
    return {first, first + count};
  }

  void finish() {
    [commands_ commit];
    [commands_ waitUntilCompleted];
    EXPECT_EQ(commands_.status, MTLCommandBufferStatusCompleted)
        << commands_.error.localizedDescription.UTF8String;
    for (id<MTLFunctionLog> warning in commands_.logs) {
      ADD_FAILURE() << warning.description.UTF8String;
    }
    commands_ = [queue_ commandBuffer];
  }

  /// The cells at `origin_` of matrices 1 and on or, without margins, at their corners.
  template <class T = float>
  MPSMatrix* matrix(const Cells& cells, MPSDataType type = MPSDataTypeFloat32,
                    bool has_margins = true) {
    const int top = has_margins ? kTop : 0;
    const int left = has_margins ? kLeft : 0;
    const int rows = cells.rows + 2 * top;
    const int stride = cells.columns + left + 2;
    const int between = (rows + 1) * stride;
    std::vector<T> all(1 + (cells.count + 2) * between, static_cast<T>(kMargin));
    Cells(cells).fill([&](int b, int r, int c) {
      return all[1 + (b + 1) * between + (r + top) * stride + c + left] =
                 static_cast<T>(cells(b, r, c));
    });
    auto* form = [MPSMatrixDescriptor matrixDescriptorWithRows:rows
                                                       columns:stride - 1
                                                      matrices:cells.count + 2
                                                      rowBytes:stride * sizeof(T)
                                                   matrixBytes:between * sizeof(T)
                                                      dataType:type];
    return [[MPSMatrix alloc] initWithBuffer:upload(all.data(), all.size() * sizeof(T))
                                      offset:sizeof(T)
                                  descriptor:form];
  }

  /// The reverse of `matrix`. Nothing else may have been written.
  template <class T = float>
  Cells read(MPSMatrix* matrix, bool has_margins = true) {
    const int top = has_margins ? kTop : 0;
    const int left = has_margins ? kLeft : 0;
    std::vector<T> all = download<T>(matrix.data);
    Cells cells(matrix.matrices - 2, matrix.rows - 2 * top, matrix.columns - left - 1);
    cells.fill([&](int b, int r, int c) {
      const std::size_t row =
          ((b + 1) * matrix.matrixBytes + (r + top) * matrix.rowBytes) / sizeof(T);
      return static_cast<double>(std::exchange(all[1 + row + c + left], static_cast<T>(kMargin)));
    });
    EXPECT_EQ(std::ranges::count(all, static_cast<T>(kMargin)), all.size());
    return cells;
  }

  template <class Kernel>
  static Kernel* batched(Kernel* kernel, int count) {
    kernel.batchStart = 1;
    kernel.batchSize = count;
    return kernel;
  }

  id<MTLDevice> device_ = MTLCreateSystemDefaultDevice();
  id<MTLCommandQueue> queue_ = [device_ newCommandQueue];
  id<MTLCommandBuffer> commands_ = [queue_ commandBuffer];

 private:
  void copy(id<MTLBuffer> from, id<MTLBuffer> to) {
    id<MTLBlitCommandEncoder> blit = [commands_ blitCommandEncoder];
    [blit copyFromBuffer:from sourceOffset:0 toBuffer:to destinationOffset:0 size:from.length];
    [blit endEncoding];
  }

  std::mt19937 random_{20};  // NOLINT(bugprone-random-generator-seed): failures must repeat.
};
