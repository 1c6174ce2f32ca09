"""The kernels of examples/kernels that triton_kernels.py lacks, for contiguous tensors."""

import torch
import triton
import triton.language as tl

Tensor = torch.Tensor


@triton.jit
def add_kernel(c, a, b, size, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(c + at, tl.load(a + at, at < size) + tl.load(b + at, at < size), at < size)


def add(a: Tensor, b: Tensor, block: int, **tuning: int) -> Tensor:
    c = torch.empty_like(a)
    add_kernel[(triton.cdiv(len(a), block),)](c, a, b, len(a), block, **tuning)
    return c


@triton.jit
def histogram_kernel(counts, x, size, block: tl.constexpr):
    own = tl.zeros((256,), tl.int32)
    for start in range(tl.program_id(0) * block, size, tl.num_programs(0) * block):
        own += tl.histogram(tl.load(x + start + tl.arange(0, block)).to(tl.int32), 256)
    tl.atomic_add(counts + tl.arange(0, 256), own, sem="relaxed")


def histogram(x: Tensor, block: int, programs: int, **tuning: int) -> Tensor:
    assert len(x) % block == 0
    counts = x.new_zeros(256, dtype=torch.int32)
    histogram_kernel[(programs,)](counts, x, len(x), block, **tuning)
    return counts


@triton.jit
def delta_rule_kernel(
    o, q, k, v, g, beta, length, dim: tl.constexpr, chunk: tl.constexpr, columns: tl.constexpr
):
    """As the example, but it inverts I + L by squaring, on tensor cores: L to the chunk is zero."""
    i, own = tl.arange(0, chunk), tl.program_id(0) * columns + tl.arange(0, columns)
    state = tl.zeros((dim, columns), tl.float32)
    for start in range(0, length, chunk):
        tokens = tl.program_id(1) * length + start + i
        rows = tokens[:, None] * dim
        keys, queries = tl.load(k + rows + tl.arange(0, dim)), tl.load(q + rows + tl.arange(0, dim))
        gates, rate = tl.cumsum(tl.load(g + tokens), 0), tl.load(beta + tokens)[:, None]
        decay = tl.where(i[:, None] >= i, tl.exp(gates[:, None] - gates), 0.0)
        power = tl.where(i[:, None] > i, -rate * decay * tl.dot(keys, keys.T), 0.0)
        inverse = power + (i[:, None] == i)
        for level in tl.static_range(1, 6):
            if 2**level < chunk:
                power = tl.dot(power, power)
                inverse = tl.dot(inverse, power, inverse)
        old, kept = state.to(keys.dtype), tl.exp(gates)[:, None]
        u = tl.dot(inverse, rate * (tl.load(v + rows + own) - kept * tl.dot(keys, old)))
        scores = (decay * tl.dot(queries, keys.T)).to(keys.dtype)
        result = tl.dot(scores, u.to(keys.dtype), kept * tl.dot(queries, old))
        tl.store(o + rows + own, result * dim**-0.5)
        last = tl.sum(tl.where(i == chunk - 1, gates, 0.0))
        new = (u * tl.exp(last - gates)[:, None]).to(keys.dtype)
        state = tl.dot(keys.T, new, state * tl.exp(last))


def delta_rule(*given: Tensor, chunk: int, columns: int, **tuning: int) -> Tensor:
    o, (heads, length, dim) = torch.empty_like(given[2]), given[0].shape
    assert length % chunk == 0 and o.shape[2] == dim and dim % columns == 0
    delta_rule_kernel[(dim // columns, heads)](o, *given, length, dim, chunk, columns, **tuning)
    return o
