"""A softmax over rows, which stay in registers. It is compiled for each width."""

import numpy as np

import anymetal as am
from anymetal import tiles


@am.kernel(fast_math=True)
def softmax(X, Y, *, rows=4):
    assert X.shape == Y.shape
    row = tiles.grid(tiles.ceil_div(len(X), rows)).x * rows
    x = tiles.full((rows, X.shape[1]), X[row : row + rows])
    x[:] = am.exp(x - x.max(axis=1, keepdims=True))
    Y[row : row + rows] = x / x.sum(axis=1, keepdims=True)


if __name__ == "__main__":
    x, y = np.random.default_rng(0).standard_normal((2, 37, 100), np.float32)
    softmax(x, y)
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)
    print("The first row sums to", y[0].sum())
