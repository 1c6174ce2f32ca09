"""Y = max(X W^T + bias, 0) straight from device memory, as one of Metal 4's `matmul2d`."""

import numpy as np

import anymetal as am
from anymetal import tiles


@am.kernel(target="metal4", fast_math=True)
def linear(X, W, bias, Y, *, rows=64, columns=64):
    (M, K), N = X.shape, len(W)
    assert W.shape == (N, K) and bias.shape == (N,) and Y.shape == (M, N)
    group = tiles.grid(tiles.ceil_div(N, columns), tiles.ceil_div(M, rows))
    down = slice(group.y * rows, (group.y + 1) * rows)
    across = slice(group.x * columns, (group.x + 1) * columns)
    y = X[down] @ W[across].T
    Y[down, across] = am.maximum(y + bias[across], 0)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    x, w, bias = (rng.standard_normal(shape, np.float32) for shape in [(70, 50), (90, 50), 90])
    y = np.empty((70, 90), np.float32)
    linear(x, w, bias, y)
    np.testing.assert_allclose(y, np.maximum(x @ w.T + bias, 0), atol=1e-4)
    print(f"{np.mean(y > 0):.0%} of the outputs are positive")
