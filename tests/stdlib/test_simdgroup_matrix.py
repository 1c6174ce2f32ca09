"""SIMD-group matrices (MSL specification, section 6.8)."""

import numpy as np
import pytest

from stdlib.harness import DTYPES, kernel

LANE = np.arange(32)[:, None]
ROWS = np.broadcast_to(4 * (LANE >> 4) + (LANE >> 1 & 3), (32, 2))
COLUMNS = 4 * (LANE >> 3 & 1) + 2 * (LANE & 1) + np.arange(2)


def run(device, source, arguments):
    kernel(device, source).run(arguments, grid=(32,), threadgroup=(32,))


@pytest.mark.parametrize("name", ["float", "half", "bfloat"])
def test_transfers_and_layout(device, rng, name):
    source = f"""
        typedef {name} T;
        kernel void test(const device T* in, device T* out, device T* wide, device T* cells,
                         uint lane [[thread_index_in_simdgroup]]) {{
          threadgroup T staged[8 * 11];
          simdgroup_matrix<T, 8, 8> m;
          simdgroup_load(m, in);
          simdgroup_store(m, out);
          simdgroup_load(m, in, 19, ulong2(5, 2));
          simdgroup_store(m, out + 64);
          simdgroup_store(m, wide, 19, ulong2(3, 1), true);
          cells[2 * lane] = m.thread_elements()[0];
          cells[2 * lane + 1] = reinterpret_cast<thread vec<T, 2>&>(m.thread_elements()).y;
          simdgroup_load(m, in + 1, 19, 0, true);
          simdgroup_store(m, staged, 11);
          simdgroup_barrier(mem_flags::mem_threadgroup);
          simdgroup_store(m, out + 128);
          simdgroup_load(m, staged, 11, 0, true);
          simdgroup_store(m, out + 192);
          simdgroup_store(simdgroup_matrix<T, 8, 8>(T(3)), out + 256);
          simdgroup_store(make_filled_simdgroup_matrix<T, 8>(5.0f), out + 320);
          m.thread_elements()[0] = T(2 * lane);
          m.thread_elements()[1] = T(2 * lane + 1);
          simdgroup_store(m, out + 384);
        }}"""
    dtype = DTYPES[name]
    x = rng.integers(1, 250, (12, 19)).astype(np.float32)
    out, wide, cells = (np.zeros(shape, dtype) for shape in ((7, 8, 8), (12, 19), (32, 2)))
    run(device, source, [x.astype(dtype), out, wide, cells])
    tile = x[2:10, 5:13]
    numbered = np.zeros((8, 8))
    numbered[ROWS, COLUMNS] = np.arange(64).reshape(32, 2)
    first = x.ravel()[:64].reshape(8, 8)
    tiles = [first, tile, x[:8, 1:9].T, x[:8, 1:9], 3 * np.eye(8), np.full((8, 8), 5), numbered]
    np.testing.assert_array_equal(out.astype(np.float32), tiles)
    np.testing.assert_array_equal(wide.astype(np.float32), np.pad(tile.T, ((1, 3), (3, 8))))
    np.testing.assert_array_equal(cells.astype(np.float32), tile[ROWS, COLUMNS])


@pytest.mark.parametrize(
    "names",
    [
        "float float float float",
        "half half half half",
        "half half float float",
        "half float float float",
        "bfloat bfloat float float",
        "bfloat bfloat bfloat bfloat",
        "half half half float",
    ],
)
def test_products(device, rng, names):
    names = names.split()
    source = "".join(f"typedef {name} {alias};" for name, alias in zip(names, "ABCD"))
    source += """
        kernel void test(const device A* x, const device B* y, const device C* z, device D* out,
                         device A* square) {
          simdgroup_matrix<A, 8, 8> a;
          simdgroup_matrix<B, 8, 8> b;
          simdgroup_matrix<C, 8, 8> c;
          simdgroup_matrix<D, 8, 8> d;
          simdgroup_load(a, x);
          simdgroup_load(b, y);
          simdgroup_load(c, z);
          simdgroup_multiply(d, a, b);
          simdgroup_store(d, out);
          simdgroup_multiply_accumulate(d, a, b, c);
          simdgroup_store(d, out + 64);
          simdgroup_multiply_accumulate(d, b, a, d);
          simdgroup_store(d, out + 128);
          simdgroup_store(a * a, square);
        }"""
    a, b, c = rng.integers(-3, 4, (3, 8, 8))
    out, square = np.zeros((3, 8, 8), DTYPES[names[3]]), np.zeros((8, 8), DTYPES[names[0]])
    inputs = [values.astype(DTYPES[name]) for values, name in zip((a, b, c), names)]
    run(device, source, [*inputs, out, square])
    np.testing.assert_array_equal(out.astype(np.float32), [a @ b, a @ b + c, b @ a + a @ b + c])
    np.testing.assert_array_equal(square.astype(np.float32), a @ a)
