"""Adds two vectors, an element for each thread."""

import numpy as np

import anymetal as am


@am.kernel
def add(a, b, c):
    assert a.shape == b.shape == c.shape
    i = am.thread_position_in_grid().x
    if i < c.shape[0]:
        c[i] = a[i] + b[i]


if __name__ == "__main__":
    a, b, c = np.random.default_rng(0).standard_normal((3, 1000), np.float32)
    add(a, b, c, grid=c.size, threadgroup=256)
    np.testing.assert_array_equal(c, a + b)
    print(add.source(a, b, c))
