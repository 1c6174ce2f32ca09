import numpy as np


def test_a_local_name_for_a_function_calls_it(device, rng):
    source = """
        template <int N> int scaled(int x) { return N * x; }
        kernel void k(device int* x, uint i [[thread_position_in_grid]]) {
          auto triple = scaled<3>;
          x[i] = triple(x[i]) + triple(1);
        }"""
    x = rng.integers(-1000, 1000, 37, dtype=np.int32)
    expected = 3 * x + 3
    device.compile(source).kernel("k").run([x], grid=(37,), threadgroup=(32,))
    np.testing.assert_array_equal(x, expected)
