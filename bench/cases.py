"""The kernels of the main benchmark, with their data and references."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Case:
    name: str  # Of the kernel, in its .metal file and in peers/.
    title: str
    arguments: list[Any]  # In parameter order.
    groups: Shape
    threadgroup: Shape
    expected: Any  # The first rows of the output.
    amount: float
    unit: str = "GB/s"
    file: str = "general.metal"
    output: int = 1
    tolerance: float = 1e-5
    constants: dict[str, bool] = field(default_factory=dict)
    # The same work as one library call, given PyTorch and the arguments as tensors.
    library: Callable[..., Any] | None = None
    is_one_simd_group_each: bool = False  # OpenCL then runs it with work-groups of 32.


# Rows that are compared with a float64 reference.
CHECKED = 64


def floats(*shape: int) -> Any:
    return np.random.default_rng(shape).random(shape, dtype=np.float32) * 2 - 1


def words(*shape: int) -> Any:
    return np.random.default_rng(shape).integers(0, 2**32, shape, dtype=np.uint32)


def elementwise(rows: int) -> list[Case]:
    x, y = floats(rows, 4096), floats(rows + 1, 4096)[1:]
    head = x[:CHECKED].astype(np.float64)
    return [
        Case(
            "saxpy",
            "saxpy with a guard",
            [x, y, np.float32(0.5), np.uint32(x.size - 3)],
            (x.size // 256,),
            (256,),
            y[:CHECKED] + 0.5 * head,
            3 * x.nbytes,
            library=lambda torch, x, y, a, n: y.add_(x, alpha=a),
        ),
        Case(
            "silu",
            "SiLU",
            [x, np.zeros_like(x)],
            (x.size // 1024,),
            (256,),
            head / (1 + np.exp(-head)),
            2 * x.nbytes,
            library=lambda torch, x, y: torch.ops.aten.silu.out(x, out=y),
        ),
    ]


def row_wise(rows: int) -> list[Case]:
    x, weight = floats(rows, 4096), floats(4096)
    y = np.zeros_like(x)
    head = x[:CHECKED].astype(np.float64)
    return [
        Case(
            "row_sum",
            "row sums",
            [x, np.zeros(rows, np.float32), np.uint32(4096)],
            (rows,),
            (256,),
            head.sum(axis=1),
            x.nbytes,
            library=lambda torch, x, y, n: torch.sum(x, 1, out=y),
        ),
        Case(
            "rms_norm",
            "RMS norm",
            [x, y, weight, np.uint32(1024)],
            (rows,),
            (256,),
            head / np.sqrt((head**2).mean(axis=1, keepdims=True) + 1e-5) * weight,
            2 * x.nbytes,
            library=lambda torch, x, y, weight, n: torch.rms_norm(x, (4096,), weight, 1e-5),
        ),
        Case(
            "softmax",
            "MLX's softmax",
            [x, y, np.int32(4096)],
            (rows,),
            (1024,),
            np.exp(head) / np.exp(head).sum(axis=1, keepdims=True),
            2 * x.nbytes,
            file="mlx.metal",
            library=lambda torch, x, y, n: torch.softmax(x, 1, out=y),
        ),
        Case(
            "scan",
            "MLX's scan",
            [x, y, np.uint64(4096)],
            (1, rows),
            (1024, 1),
            head.cumsum(axis=1),
            2 * x.nbytes,
            file="mlx.metal",
            library=lambda torch, x, y, n: torch.cumsum(x, 1, out=y),
        ),
    ]


def integer(rows: int) -> list[Case]:
    keys, text = words(rows, 1024).view(np.int32), words(rows, 4096)
    return [
        Case(
            "bitonic_sort",
            "bitonic sort",
            [keys, np.zeros_like(keys)],
            (rows,),
            (512,),
            np.sort(keys[:CHECKED]),
            2 * keys.nbytes,
            tolerance=0,
        ),
        Case(
            "histogram",
            "histogram",
            [text, np.zeros((rows, 256), np.uint32)],
            (rows,),
            (256,),
            [np.bincount(row.view(np.uint8), minlength=256) for row in text[:CHECKED]],
            text.nbytes,
            tolerance=0,
        ),
    ]


def planar(rows: int) -> list[Case]:
    n = int((rows * 4096) ** 0.5) // 32 * 32
    x = floats(n, n)
    top = x[: CHECKED + 1].astype(np.float64)
    smooth = np.zeros((CHECKED, n))
    smooth[1:, 1:-1] = 0.2 * (
        top[1:-1, 1:-1] + top[1:-1, :-2] + top[1:-1, 2:] + top[:-2, 1:-1] + top[2:, 1:-1]
    )
    arguments = [x, np.zeros_like(x), np.int32(n)]
    return [
        Case("stencil", "stencil", arguments, (n // 32, n // 8), (32, 8), smooth, 2 * x.nbytes),
        Case(
            "transposition",
            "transposition",
            arguments,
            (n // 32, n // 32),
            (32, 8),
            x.T[:CHECKED],
            2 * x.nbytes,
            tolerance=0,
            library=lambda torch, x, y, n: y.copy_(x.T),
        ),
    ]


def inference(rows: int) -> list[Case]:
    x, weights, scales = floats(8192), words(4 * rows, 1024), floats(4 * rows, 32)
    nibbles = (weights[:CHECKED, :, None] >> np.arange(0, 32, 4) & 15).reshape(CHECKED, -1)
    product = ((nibbles - 8.0) * scales[:CHECKED].repeat(256, axis=1)) @ x

    heads, length = rows // 2, 64
    q, k, v = floats(heads, 128), floats(heads, length, 128), floats(heads + 1, length, 128)[1:]
    weight = np.exp(np.einsum("hd,htd->ht", q[:CHECKED], k[:CHECKED], dtype=np.float64) / 128**0.5)
    attended = np.einsum("ht,htd->hd", weight / weight.sum(axis=1, keepdims=True), v[:CHECKED])
    return [
        Case(
            "q4_matvec",
            "4-bit matrix-vector",
            [x, np.zeros(4 * rows, np.float32), weights, scales, np.uint32(1024)],
            (rows // 4,),
            (128,),
            product,
            weights.nbytes + scales.nbytes,
            is_one_simd_group_each=True,
        ),
        Case(
            "decode_attention",
            "decoding attention",
            [q, np.zeros_like(q), k, v, np.uint32(length)],
            (heads // 4,),
            (128,),
            attended,
            k.nbytes + v.nbytes,
            is_one_simd_group_each=True,
        ),
    ]


def streaming(rows: int) -> list[Case]:
    """Kernels that each go through about `rows` times 4096 floats."""
    families = (elementwise, row_wise, integer, planar, inference)
    return [case for family in families for case in family(rows)]


def products(n: int, dtype: str) -> list[Case]:
    a, b = floats(n, n).astype(dtype), floats(n + 1, n)[1:].astype(dtype)
    shared: dict[str, Any] = {
        "groups": (n // 64, n // 64),
        "expected": a[:CHECKED].astype(np.float64) @ b.astype(np.float64),
        "amount": 2 * n**3,
        "unit": "GFLOP/s",
        "tolerance": 1e-3 if dtype == "float16" else 1e-5,
    }
    params = (
        dict.fromkeys(["M", "N", "K", "lda", "ldb", "ldd"], n)
        | dict.fromkeys(["tiles_n", "tiles_m"], n // 64)
        | dict.fromkeys(["batch_stride_a", "batch_stride_b", "batch_stride_d", "swizzle_log"], 0)
        | {"gemm_k_iterations_aligned": n // 16, "batch_ndim": 1}
    )
    return [
        Case(
            f"gemm_{dtype}",
            f"`simdgroup_matrix` GEMM, {dtype}, {n}^3",
            [a, np.zeros((n, n), np.float32), b, np.uint32(n)],
            threadgroup=(128,),
            file="gemm.metal",
            **shared,
        ),
        Case(
            f"steel_{dtype}",
            f"MLX's steel GEMM, {dtype}, {n}^3",
            [a, b, np.zeros_like(a), params],
            threadgroup=(32, 2, 2),
            file="mlx.metal",
            output=2,
            constants=dict.fromkeys(["has_batch", "use_out_source", "do_axpby"], False)
            | dict.fromkeys(["align_M", "align_N", "align_K"], True),
            **shared,
        ),
    ]


def copy(rows: int) -> Case:
    x = floats(rows, 4096)
    return Case(
        "copy",
        "copy",
        [x, np.zeros_like(x)],
        (x.size // 1024,),
        (256,),
        x[:CHECKED],
        2 * x.nbytes,
        file="peak.metal",
        tolerance=0,
        library=lambda torch, x, y: y.copy_(x),
    )


def multiply_add(chains: int) -> Case:
    x, a, steps = floats(16384), 1 - 2**-12, 4096
    starts = x[:CHECKED, None].astype(np.float64) + np.arange(chains)
    return Case(
        f"multiply_add_{chains}",
        "multiply-adds",
        [x, np.zeros_like(x), np.float32(a), np.uint32(steps)],
        (x.size // 32,),
        (32,),
        (starts * a**steps + a * (1 - a**steps) / (1 - a)).sum(axis=1),
        2 * x.size * chains * steps,
        unit="GFLOP/s",
        file="peak.metal",
    )
