"""MLX's reductions, quantised products, attention and FFT, unmodified, against NumPy."""

import numpy as np
import pytest

REDUCE = ["atomic.h", "reduction/ops.h", "reduce.h"]
QUANTIZED = ["steel/gemm/gemm.h", "quantized_utils.h", "quantized.h"]


def uniform(rng, shape, dtype=np.float32):
    return rng.uniform(-1, 1, shape).astype(dtype)


def test_all_reduce(instantiate, rng):
    x, y = rng.integers(-1000, 1000, 5003, dtype=np.int32), np.zeros(1, np.int32)
    kernel = instantiate(REDUCE, "all_reduce", "int, int, Sum<int>")
    kernel.run([x, y, x.size, x.size], groups=(1,), threadgroup=(160,))
    assert y[0] == x.sum()


def test_row_reduce(instantiate, rng):
    x, y = uniform(rng, (35, 1301), np.float16), np.zeros(35, np.float16)
    kernel = instantiate(REDUCE, "row_reduce_simple", "half, half, Max<half>")
    kernel.run([x, y, 1301, 35], groups=(1, 9), threadgroup=(128,))
    np.testing.assert_array_equal(y, x.max(axis=1))


def test_column_reduce(instantiate, rng):
    x, y = uniform(rng, (3, 77, 45)), np.zeros((3, 45), np.float32)
    kernel = instantiate(REDUCE, "col_reduce_looped", "float, float, Sum<float>, int, 1, 32, 32")
    outer, reduced = ([3], [77 * 45], 1), ([77], [45], 1)
    kernel.run([x, y, 77, 45, *outer, *reduced, 1], groups=(2, 3), threadgroup=(256,))
    np.testing.assert_allclose(y, x.astype(np.float64).sum(axis=1), atol=1e-5)


@pytest.mark.parametrize(
    ("template", "bits", "shape"),
    [
        ("affine_qmv_fast", 4, (2, 24, 1024)),
        ("affine_qmv", 3, (1, 19, 320)),
        # With a partial tile of rows, this kernel reads past its weights and discards what it read.
        ("affine_qmm_t", 4, (37, 64, 192)),
    ],
)
def test_quantised_product(instantiate, rng, template, bits, shape):
    m, n, k = shape
    codes = rng.integers(0, 2**bits, (n, k), dtype=np.uint8)
    stream = np.unpackbits(codes[..., None], axis=-1, count=bits, bitorder="little")
    packed = np.packbits(stream, bitorder="little").view(np.uint32)
    scales, biases = uniform(rng, (2, n, k // 64))
    x, y = uniform(rng, (m, k)), np.zeros((m, n), np.float32)
    is_matrix = template == "affine_qmm_t"
    kernel = instantiate(QUANTIZED, template, f"float, 64, {bits}, false" + ", false" * is_matrix)
    unbatched = [0, [0], [0], 0, [0], [0], [0], [0]]
    kernel.run(
        [packed, scales, biases, x, y, k, n, *[m] * is_matrix, *unbatched],
        groups=(-(-n // 32), -(-m // 32)) if is_matrix else (m, -(-n // 8)),
        threadgroup=(32, 2, 2) if is_matrix else (32, 2),
    )
    weights = codes * scales.repeat(64, axis=1).astype(np.float64) + biases.repeat(64, axis=1)
    np.testing.assert_allclose(y, x @ weights.T, atol=1e-3)


def attention(q, k, v, scale):
    """Causal attention on [heads, length, channels], with the queries last in the sequence."""
    q, k, v = (x.astype(np.float64).repeat(len(q) // len(x), axis=0) for x in (q, k, v))
    visible = np.tri(q.shape[1], k.shape[1], k.shape[1] - q.shape[1])
    weights = np.exp(scale * q @ k.transpose(0, 2, 1)) * visible
    return weights / weights.sum(axis=-1, keepdims=True) @ v


def test_decoding_attention(instantiate, rng):
    q, (k, v) = uniform(rng, (4, 2, 64)), uniform(rng, (2, 2, 83, 64))
    out = np.zeros_like(q)
    flags = ["has_mask", "query_transposed", "bool_mask", "float_mask", "has_sinks"]
    kernel = instantiate(
        ["sdpa_vector.h"],
        "sdpa_vector",
        "float, 64",
        dict.fromkeys(flags, False) | {"do_causal": True},
    )
    kernel.run([q, k, v, out, 2, 83, *(83 * 64, 64) * 2, 0.4], groups=(4, 2), threadgroup=(1024,))
    np.testing.assert_allclose(out, attention(q, k, v, 0.4), atol=1e-5)


def test_prefill_attention(instantiate, rng):
    q, (k, v) = uniform(rng, (2, 45, 64), np.float16), uniform(rng, (2, 1, 70, 64), np.float16)
    out = np.zeros_like(q)
    kernel = instantiate(
        ["steel/attn/kernels/steel_attention.h"],
        "attention",
        "half, 32, 32, 64, 4, 1, half, float",
        dict.fromkeys(["align_Q", "align_K", "has_mask", "has_sinks"], False) | {"do_causal": True},
    )
    params = {"B": 1, "H": 2, "D": 64, "gqa_factor": 2, "scale": 0.4, "qL_off": 70 - 45}
    for name, length in [("Q", 45), ("K", 70)]:
        params[f"{name.lower()}L"] = length
        params[f"N{name}"] = -(-length // 32)
        params[f"N{name}_aligned"], params[f"{name.lower()}L_rem"] = divmod(length, 32)
    for name, x in zip("QKVO", (q, k, v, out)):
        params[f"{name}_strides"] = [x.size, x[0].size, 64]
    kernel.run([q, k, v, out, params], groups=(2, 2), threadgroup=(32, 4))
    np.testing.assert_allclose(out, attention(q, k, v, 0.4), atol=1e-3)


@pytest.mark.parametrize(
    ("n", "steps", "per_thread", "inverse"),
    [(512, {8: 3}, 8, False), (315, {7: 1, 5: 1, 3: 2}, 5, True)],
)
def test_fft(instantiate, rng, n, steps, per_thread, inverse):
    constants = {
        "inv_": inverse,
        "is_power_of_2_": n & (n - 1) == 0,
        "elems_per_thread_": per_thread,
        "rader_m_": n,
    }
    for radix in (13, 11, 8, 7, 6, 5, 4, 3, 2):
        constants |= {f"radix_{radix}_steps_": steps.get(radix, 0), f"rader_{radix}_steps_": 0}
    kernel = instantiate(["fft.h"], "fft", "512, float2, float2", constants)
    x = uniform(rng, (3, 2 * n))
    y = np.zeros_like(x)
    kernel.run([x, y, n, 3], groups=(3,), threadgroup=(1, 1, -(-n // per_thread)))
    exact = (np.fft.ifft if inverse else np.fft.fft)(x.astype(np.float64).view(np.complex128))
    np.testing.assert_allclose(y.view(np.complex64), exact, atol=2e-5 * np.abs(exact).max())
