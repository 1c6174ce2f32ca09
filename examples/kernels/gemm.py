"""C = A B for matrices of any size and strides, summed in float."""

import numpy as np

import anymetal as am
from anymetal import tiles


@am.kernel(fast_math=True)
def gemm(A, B, C, *, rows=64, columns=64, depth=32, stages=2):
    (M, K), N = A.shape, B.shape[1]
    assert B.shape == (K, N) and C.shape == (M, N)
    group = tiles.grid(tiles.ceil_div(N, columns), tiles.ceil_div(M, rows))
    row, column = group.y * rows, group.x * columns
    a = tiles.threadgroup((rows, depth), A.dtype)
    b = tiles.threadgroup((depth, columns), B.dtype)
    c = tiles.zeros((rows, columns))
    for step in tiles.pipelined(tiles.ceil_div(K, depth), stages):
        a[:] = A[row : row + rows, step * depth : (step + 1) * depth]
        b[:] = B[step * depth : (step + 1) * depth, column : column + columns]
        c += a @ b
    C[row : row + rows, column : column + columns] = c


tuned_gemm = am.autotune(rows=[32, 64], columns=[32, 64], verbose=True)(gemm)

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((70, 50), np.float32), rng.standard_normal((50, 90), np.float32)
    c = np.empty((70, 90), np.float32)
    tuned_gemm(a, b, c)
    np.testing.assert_allclose(c, a @ b, atol=1e-4)
    print("The fastest tiles are", tuned_gemm.best(a, b, c))
