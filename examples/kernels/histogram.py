"""Counts values in threadgroup memory, and then adds each threadgroup's counts to the result."""

import numpy as np

import anymetal as am
from anymetal import tiles


@am.kernel(threadgroup=256)
def histogram(x, counts):
    own = am.threadgroup_array(counts.shape, counts.dtype)
    own[:] = 0
    for i in range(am.thread_position_in_grid().x, len(x), am.threads_per_grid().x):
        am.atomic_fetch_add(own[x[i]], 1)
    for value in tiles.parallel(len(counts)):
        am.atomic_fetch_add(counts[value], own[value])


if __name__ == "__main__":
    x, counts = np.random.default_rng(0).integers(0, 256, 10_000, np.uint8), np.zeros(256, np.int32)
    histogram(x, counts, groups=8)
    np.testing.assert_array_equal(counts, np.bincount(x, minlength=256))
    print("The commonest byte is", counts.argmax())
