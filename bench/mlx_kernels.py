"""MLX's products and attention, unmodified and tiled as MLX would, against cuBLAS and cuDNN.

python bench/mlx_kernels.py [--size 4096] [--only gemm nax quantised attention]
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from harness import Row, alternate, check, cuda_timer, dispatch_timer, mlx_include
from operations import fastest_attention
from torch.nn import functional
from torch.nn.attention import sdpa_kernel

import anymetal as am


@dataclass(frozen=True)
class Work:
    title: str
    headers: list[str]
    instance: str  # A template and its arguments.
    constants: dict[str, bool]
    arguments: list[Any]
    output: torch.Tensor
    groups: tuple[int, ...]
    threadgroup: tuple[int, ...]
    peer: str
    theirs: Callable[[], torch.Tensor]
    operations: int


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.float16, device="cuda")


def gemm(n: int, suffix: str, tile: tuple[int, int, int, int, int]) -> Work:
    a, b, c = (normal(n, n) for _ in range(3))
    rows, columns, depth, down, across = tile
    params = (
        dict.fromkeys(["M", "N", "K", "lda", "ldb", "ldd"], n)
        | dict.fromkeys(["batch_stride_a", "batch_stride_b", "batch_stride_d", "swizzle_log"], 0)
        | {"tiles_n": n // columns, "tiles_m": n // rows, "batch_ndim": 1}
        | {"gemm_k_iterations_aligned": n // depth}
    )
    return Work(
        f"steel GEMM{suffix}, {n}^3",
        [f"steel/gemm/gemm{suffix}.h", f"steel/gemm/kernels/steel_gemm_fused{suffix}.h"],
        f"gemm, half, {', '.join(map(str, tile))}, false, false, float",
        dict.fromkeys(["has_batch", "use_out_source", "do_axpby"], False)
        | dict.fromkeys(["align_M", "align_N", "align_K"], True),
        [a, b, c, params],
        c,
        (n // columns, n // rows),
        (32, across, down),
        "cuBLAS",
        partial(torch.matmul, a, b),
        2 * n**3,
    )


def quantised(n: int) -> Work:
    x, y, scales = normal(n, n), normal(n, n), normal(n, n // 64) / 8
    biases = -7.5 * scales
    codes = torch.randint(16, (n, n), dtype=torch.uint8, device="cuda")
    dense = codes * scales.repeat_interleave(64, 1) + biases.repeat_interleave(64, 1)
    packed = (codes[:, ::2] | codes[:, 1::2] << 4).view(torch.uint32)
    unbatched = [0, [0], [0], 0, [0], [0], [0], [0]]
    return Work(
        f"4-bit GEMM, {n}^3",
        ["steel/gemm/gemm.h", "quantized_utils.h", "quantized.h"],
        "affine_qmm_t, half, 64, 4, true, false",
        {},
        [packed, scales, biases, x, y, n, n, n, *unbatched],
        y,
        (n // 32, n // 32),
        (32, 2, 2),
        "cuBLAS",
        partial(functional.linear, x, dense),
        2 * n**3,
    )


def attention(n: int) -> Work:
    batch, heads, width = 4, 32, 128
    q, k, v, y = (normal(batch, heads, n, width) for _ in range(4))
    params: dict[str, Any] = {"B": batch, "H": heads, "D": width, "gqa_factor": 1, "qL_off": 0}
    params |= {"scale": width**-0.5, "qL": n, "kL": n, "qL_rem": 0, "kL_rem": 0}
    params |= {"NQ": n // 32, "NQ_aligned": n // 32, "NK": n // 16, "NK_aligned": n // 16}
    params |= {f"{name}_strides": list(q.stride()[:3]) for name in "QKVO"}

    def theirs() -> torch.Tensor:
        with sdpa_kernel(fastest_attention(q)):
            return functional.scaled_dot_product_attention(q, k, v, is_causal=True)

    return Work(
        f"steel attention, causal, {batch}x{heads}x{n}x{width}",
        ["steel/attn/kernels/steel_attention.h"],
        f"attention, half, 32, 16, {width}, 4, 1, half, float",
        dict.fromkeys(["align_Q", "align_K", "do_causal"], True)
        | dict.fromkeys(["has_mask", "has_sinks"], False),
        [q, k, v, y, params],
        y,
        (n // 32, heads, batch),
        (32, 4),
        "cuDNN",
        theirs,
        2 * q.numel() * n,
    )


WORKS: dict[str, Callable[[int], Work]] = {
    "gemm": partial(gemm, suffix="", tile=(64, 64, 16, 1, 2)),
    "nax": partial(gemm, suffix="_nax", tile=(128, 128, 512, 4, 4)),
    "quantised": quantised,
    "attention": attention,
}


def kernel_of(work: Work, device: am.Device) -> am.Kernel:
    includes = (f'#include "mlx/backend/metal/kernels/{h}"\n' for h in ["utils.h", *work.headers])
    library = device.compile(
        f'{"".join(includes)}instantiate_kernel("k", {work.instance})\n',
        include_dirs=[mlx_include()],
        std="metal4.0",
        math_mode="safe",
    )
    return library.kernel("k", constants=work.constants)


def measure(work: Work, device: am.Device, rounds: int) -> Row:
    kernel = kernel_of(work, device)
    values = {
        parameter.name: device.wrap(x) if isinstance(x, torch.Tensor) else x
        for parameter, x in zip(kernel.signature.parameters, work.arguments)
    }
    launch: dict[str, Any] = {"groups": work.groups, "threadgroup": work.threadgroup}
    kernel.run(values, **launch)
    check(work.title, *(x.flatten()[::97].cpu() for x in (work.output, work.theirs())), 3e-3)
    timers = [
        dispatch_timer(device, lambda commands: commands.dispatch(kernel, values, **launch), 3),
        cuda_timer(work.theirs, 3),
    ]
    return Row(work.title, work.peer, *alternate(timers, rounds), work.operations, "GFLOP/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=4096, help="a multiple of 512")
    parser.add_argument("--only", nargs="+", default=list(WORKS), choices=list(WORKS))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if options.size <= 0 or options.size % 512 != 0:
        parser.error("--size must be a positive multiple of 512")
    device = am.Device("cuda")
    for name in options.only:
        print(measure(WORKS[name](options.size), device, options.rounds), flush=True)


if __name__ == "__main__":
    main()
