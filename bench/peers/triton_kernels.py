"""The work of operations.py in Triton, for contiguous tensors.

PEERS pairs each function with its tunings, of which the benchmark keeps the fastest. The matrix
kernels load through tensor descriptors, which on Hopper gives TMA copies that feed `wgmma`.
"""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

Tensor = torch.Tensor


@triton.jit
def load(pointer, at, end, filler: tl.constexpr = 0.0):
    return tl.load(pointer + at, at < end, filler).to(tl.float32)


@triton.jit
def exp_chain_kernel(y, a, b, size, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    first = load(a, at, size)
    tl.store(y + at, tl.exp(first * load(b, at, size) + first) * 0.5, at < size)


@triton.jit
def gate_chain_kernel(y, a, b, c, size, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    gate = load(a, at, size)
    tl.store(y + at, gate * tl.sigmoid(gate) * load(b, at, size) + load(c, at, size), at < size)


def elementwise(kernel: Any) -> Any:
    def launch(*inputs: Tensor, block: int, **tuning: int) -> Tensor:
        y = torch.empty_like(inputs[0])
        kernel[(triton.cdiv(y.numel(), block),)](y, *inputs, y.numel(), block, **tuning)
        return y

    return launch


@triton.jit
def softmax_kernel(y, x, columns, block: tl.constexpr):
    start, at = tl.program_id(0) * columns, tl.arange(0, block)
    values = load(x + start, at, columns, -math.inf)
    weights = tl.exp(values - tl.max(values))
    tl.store(y + start + at, weights * (1 / tl.sum(weights)), at < columns)


@triton.jit
def rms_norm_kernel(y, x, weight, columns, block: tl.constexpr):
    start, at = tl.program_id(0) * columns, tl.arange(0, block)
    values = load(x + start, at, columns)
    scale = tl.rsqrt(tl.sum(values * values) / columns + 1e-5)
    tl.store(y + start + at, values * scale * load(weight, at, columns), at < columns)


@triton.jit
def layer_norm_kernel(y, x, weight, bias, columns, block: tl.constexpr):
    start, at = tl.program_id(0) * columns, tl.arange(0, block)
    values = load(x + start, at, columns)
    centred = tl.where(at < columns, values - tl.sum(values) / columns, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred) / columns + 1e-5)
    result = centred * scale * load(weight, at, columns) + load(bias, at, columns)
    tl.store(y + start + at, result, at < columns)


def row_wise(kernel: Any) -> Any:
    """A program holds one row in registers, and so reads it once."""

    def launch(x: Tensor, *parameters: Tensor, **tuning: int) -> Tensor:
        y, (rows, columns) = torch.empty_like(x), x.shape
        kernel[(rows,)](y, x, *parameters, columns, triton.next_power_of_2(columns), **tuning)
        return y

    return launch


@triton.jit
def matmul_kernel(c, a, b, m, n, k, programs: tl.constexpr):
    rows: tl.constexpr = c.block_shape[0]
    columns: tl.constexpr = c.block_shape[1]
    depth: tl.constexpr = a.block_shape[1]
    down, across = tl.cdiv(m, rows), tl.cdiv(n, columns)
    # Flattened, the pipeline loads the next tile's operands while this tile is stored.
    for tile in tl.range(tl.program_id(0), down * across, programs, flatten=True):
        # Bands of eight tiles share their operands in the L2 cache.
        i, j = tl.swizzle2d(tile // across, tile % across, down, across, 8)
        sums = tl.zeros((rows, columns), tl.float32)
        for step in range(tl.cdiv(k, depth)):
            left, right = a.load([i * rows, step * depth]), b.load([step * depth, j * columns])
            sums = tl.dot(left, right, sums)
        c.store([i * rows, j * columns], sums.to(c.dtype))


def matmul(a: Tensor, b: Tensor, rows: int, columns: int, depth: int, **tuning: int) -> Tensor:
    """One program stays on each multiprocessor. The interpreter, which has none, runs two."""
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    programs = torch.cuda.get_device_properties(a.device).multi_processor_count if a.is_cuda else 2
    blocks = [(c, [rows, columns]), (a, [rows, depth]), (b, [depth, columns])]
    descriptors = [TensorDescriptor.from_tensor(*pair) for pair in blocks]
    matmul_kernel[(programs,)](*descriptors, m, n, k, programs, **tuning)
    return c


@triton.jit
def attend(state, query, k, v, head, first_query, start, end, scale, is_masked: tl.constexpr):
    """Adds the keys from `start` to `end` to a running softmax, in base 2."""
    sums, top, total = state
    keys: tl.constexpr = k.block_shape[0]
    for first_key in range(start, end, keys):
        scores = tl.dot(query, k.load([head + first_key, 0]).T)
        if is_masked:
            queries = first_query + tl.arange(0, query.shape[0])
            is_seen = queries[:, None] >= first_key + tl.arange(0, keys)[None, :]
            scores = tl.where(is_seen, scores, -math.inf)
        new_top = tl.maximum(top, tl.max(scores, 1) * scale)
        weights = tl.exp2(scores * scale - new_top[:, None])
        fade = tl.exp2(top - new_top)
        total = total * fade + tl.sum(weights, 1)
        sums = tl.dot(weights.to(v.dtype), v.load([head + first_key, 0]), sums * fade[:, None])
        top = new_top
    return sums, top, total


@triton.jit
def attention_kernel(y, q, k, v, length, scale):
    rows: tl.constexpr = q.block_shape[0]
    # The last queries see the most keys, so they start first.
    head, first = tl.program_id(1) * length, length - (tl.program_id(0) + 1) * rows
    query = q.load([head + first, 0])
    zeros = tl.zeros((rows,), tl.float32)
    state = tl.zeros(query.shape, tl.float32), zeros - math.inf, zeros
    state = attend(state, query, k, v, head, first, 0, first, scale, False)
    sums, _, total = attend(state, query, k, v, head, first, first, first + rows, scale, True)
    y.store([head + first, 0], (sums / total[:, None]).to(y.dtype))


def attention(q: Tensor, k: Tensor, v: Tensor, rows: int, keys: int, **tuning: int) -> Tensor:
    """Causal, on [batch, heads, length, dim]."""
    y, (batch, heads, length, dim) = torch.empty_like(q), q.shape
    assert length % rows == 0 and rows % keys == 0
    blocks = [(y, rows), (q, rows), (k, keys), (v, keys)]
    descriptors = [TensorDescriptor.from_tensor(x.view(-1, dim), [n, dim]) for x, n in blocks]
    scale = math.log2(math.e) / math.sqrt(dim)
    attention_kernel[(length // rows, batch * heads)](*descriptors, length, scale, **tuning)
    return y


def tunings(names: str, *values: tuple[int, ...]) -> list[dict[str, int]]:
    return [dict(zip(names.split(), row)) for row in values]


BLOCKS = tunings("block num_warps", (1024, 4), (2048, 4), (4096, 8))
WARPS = tunings("num_warps", (4,), (8,), (16,))
PEERS: dict[str, tuple[Any, list[dict[str, int]]]] = {
    "exp_chain": (elementwise(exp_chain_kernel), BLOCKS),
    "gate_chain": (elementwise(gate_chain_kernel), BLOCKS),
    "softmax": (row_wise(softmax_kernel), WARPS),
    "rms_norm": (row_wise(rms_norm_kernel), WARPS),
    "layer_norm": (row_wise(layer_norm_kernel), WARPS),
    "matmul": (
        matmul,
        tunings(
            "rows columns depth num_warps num_stages",
            (128, 256, 64, 8, 3),
            (256, 128, 64, 8, 3),
            (128, 128, 64, 4, 5),
        ),
    ),
    "attention": (
        attention,
        tunings(
            "rows keys num_warps num_stages",
            (128, 128, 8, 3),
            (128, 128, 8, 2),
            (128, 64, 8, 3),
            (64, 64, 4, 3),
            (64, 64, 4, 2),
        ),
    ),
}
