"""What scripts/check-wheel runs with an installed wheel: a kernel, a render pass, a Python kernel,
and the binding's ways with errors and threads, which differ under the stable ABI."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import anymetal as am

SOURCE = """
kernel void saxpy(device const float* x, device float* y, constant float& a,
                  uint i [[thread_position_in_grid]]) {
  y[i] += a * x[i];
}

struct Varyings { float4 position [[position]]; };
vertex Varyings cover(uint i [[vertex_id]]) {
  return {float4(i == 1 ? 3 : -1, i == 2 ? 3 : -1, 0, 1)};
}
fragment float4 paint(Varyings in [[stage_in]]) { return in.position.xyxy; }
"""

rng = np.random.default_rng(0)
device = am.Device("cpu")
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "source.metal")
    path.write_text(SOURCE)
    library = device.load(path)

x, y = rng.uniform(1, 2, (2, 1001)).astype(np.float32)
expected = y + 3 * x.astype(np.float64)
library.kernel("saxpy").run([x, y, 3.0], grid=x.size, threadgroup=64)
np.testing.assert_allclose(y, expected, 1e-6)

image = device.texture(format="rgba32Float", shape=(5, 7))
pipeline = device.render_pipeline(
    library.kernel("cover"), library.kernel("paint"), colors=["rgba32Float"]
)
device.render(am.RenderPass([image]).draw(pipeline, 3))
rows, columns = np.indices((5, 7)) + 0.5
np.testing.assert_array_equal(image.read(), np.dstack([columns, rows, columns, rows]))


@am.kernel
def multiply(a, b, c):
    i = am.thread_position_in_grid().x
    if i < c.shape[0]:
        c[i] = a[i] * b[i]


product = np.empty_like(x)
multiply(x, y, product, grid=x.size, threadgroup=256)
np.testing.assert_array_equal(product, x * y)

with np.testing.assert_raises_regex(am.CompileError, "undeclared identifier 'absent'"):
    device.compile("kernel void k() { absent(); }")

# The threads wait for each other's work on one array, with and without the GIL.
shared = am.asarray(x) * 2
with ThreadPoolExecutor(4) as pool:
    for n, result in enumerate(pool.map(lambda n: np.asarray(shared + n), range(16))):
        np.testing.assert_array_equal(result, x * 2 + n)

# Programs link against the package's lib/, which is a module's folder too.
assert list(Path(am.lib.stride_tricks.__file__).parent.glob("libanymetal.*"))
