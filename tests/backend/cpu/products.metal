// The extents and strides are arguments, so that one compilation tests many of them.
#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
using namespace metal;
using namespace mpp::tensor_ops;
using Size = dextents<int, 2>;
using Mode = matmul2d_descriptor::mode;

struct Matrix {
  int columns, rows, step, stride;
};

template <class Pointer>
auto wrap(Pointer data, Matrix m) {
  return tensor(data, Size(m.columns, m.rows), array<int, 2>{m.step, m.stride});
}

kernel void product(device const LEFT* a, device const RIGHT* b, device float* c,
                    constant Matrix* shapes, uint2 group [[threadgroup_position_in_grid]]) {
  const int row = group.y * ROWS, column = group.x * COLUMNS;
  auto left = wrap(a, shapes[0]).slice(FLIP_A ? row : 0, FLIP_A ? 0 : row);
  auto right = wrap(b, shapes[1]).slice(FLIP_B ? 0 : column, FLIP_B ? column : 0);
  matmul2d<matmul2d_descriptor(ROWS, COLUMNS, DEPTH, FLIP_A, FLIP_B, false, Mode(ADDS)),
           execution_simdgroups<GROUPS>>
      op;
  op.run(left, right, wrap(c, shapes[2]).slice(column, row));
}
