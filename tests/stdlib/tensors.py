"""What the tests of tensors share."""

import numpy as np

from stdlib.harness import DTYPES, kernel

HEADER = """#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
using namespace mpp::tensor_ops;
using Size = dextents<int, 2>;
constant constexpr auto kAdd = matmul2d_descriptor::mode::multiply_accumulate;
constant constexpr auto kSet = matmul2d_descriptor::mode::multiply;
"""


def run(device, source, arguments, groups=(1,), simdgroups=1, std="metal4.0"):
    report = kernel(device, HEADER + source, std=std).run(
        arguments, groups=groups, threadgroup=(32 * simdgroups,)
    )
    assert not report.findings, report.findings


def uniform(rng, type_name, *shape):
    """Floats between -1 and 1, or integers: of all values in 8 bits, and else small ones."""
    dtype = DTYPES[type_name]
    if np.issubdtype(dtype, np.integer):
        return rng.integers(-128, 128, shape).astype(dtype)
    return rng.uniform(-1, 1, shape).astype(dtype)


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def convolution(images, weights, size, corner, strides=(1, 1), dilations=(1, 1)):
    """NHWC images by HWIO weights. The other arguments are (x, y); `corner` is where the first
    window starts, and around the images are zeros."""
    margin = 100
    padded = np.pad(images.astype(np.float64), [(0, 0), (margin, margin), (margin, margin), (0, 0)])
    result = 0
    for y, x in np.ndindex(weights.shape[:2]):
        columns, rows = (
            margin + corner[axis] + tap * dilations[axis] + np.arange(size[axis]) * strides[axis]
            for axis, tap in enumerate((x, y))
        )
        result = result + product(padded[:, rows][:, :, columns], weights[y, x])
    return result
