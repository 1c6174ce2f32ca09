"""How many broken copies of MLX's kernels the sanitizer reports; see mutation.py.

The kernels come from the installed mlx package. Sizes are ragged, and threadgroups have several
SIMD groups. Give parts of kernel names to run only those.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mutation
import numpy as np
from harness import mlx_include
from mutation import Launch

import anymetal as am

KERNELS = "mlx/backend/metal/kernels"
SIZES = r"size|limit|dims?\b|_sz\b|tiles_|\b[MNK]\b|simd_per_group|simd_groups|extra|leftover"
MUTATED = """softmax.h logsumexp.h scan.h sort.h gemv.h sdpa_vector.h reduction/reduce_all.h
    steel/gemm/kernels/steel_gemm_fused.h steel/gemm/gemm.h steel/gemm/loader.h steel/gemm/mma.h"""

HEADERS = """utils.h softmax.h logsumexp.h scan.h sort.h gemv.h sdpa_vector.h atomic.h
    reduction/ops.h reduction/reduce_all.h steel/gemm/gemm.h
    steel/gemm/kernels/steel_gemm_fused.h"""
INSTANCES = {
    "softmax": "softmax_single_row, float",
    "softmax_looped": "softmax_looped, float",
    "logsumexp": "logsumexp, float",
    "logsumexp_looped": "logsumexp_looped, float",
    "scan": "contiguous_scan, float, float, CumSum<float>, 4, true, false",
    "strided_scan": "strided_scan, float, float, CumSum<float>, 4, true, false",
    "argsort": "block_sort, float, uint, true, 64, 4",
    "gemv": "gemv, float, 1, 8, 1, 32, 4, 4, false, false",
    "gemv_t": "gemv_t, float, 1, 4, 8, 4, 4, 4, false, false",
    "attention": "sdpa_vector, float, 64",
    "sum": "all_reduce, float, float, Sum<float>",
    "gemm": "gemm, float, 32, 32, 16, 2, 2, false, false, float",
}

RANDOM = np.random.default_rng(0)


def normal(*shape: int) -> Any:
    return RANDOM.standard_normal(shape, np.float32)


def softmax(x: Any) -> Any:
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def row_launches() -> Iterator[Launch]:
    for suffix, length, threads in (("", 301, 96), ("_looped", 4501, 1024)):
        x = normal(3, length)
        arguments, shape = {"in": x, "axis_size": length}, {"groups": 3, "threadgroup": threads}
        yield Launch("softmax" + suffix, arguments, {"out": softmax(x)}, shape)
        yield Launch("logsumexp" + suffix, arguments, {"out": np.log(np.exp(x).sum(1))}, shape)
    yield Launch("scan", arguments, {"out": x.cumsum(1)}, {"groups": (1, 3), "threadgroup": 96})

    x = normal(70, 45)
    arguments = {"in": x, "axis_size": 70, "stride": 45, "stride_blocks": 2}
    yield Launch(
        "strided_scan", arguments, {"out": x.cumsum(0)}, {"groups": (1, 2), "threadgroup": 256}
    )

    x = normal(3, 201)
    arguments = {"inp": x, "size_sorted_axis": 201}
    for side in ("in", "out"):
        arguments |= {f"{side}_stride_sorted_axis": 1, f"{side}_stride_segment_axis": 201}
    order = x.argsort(1).astype(np.uint32)
    yield Launch("argsort", arguments, {"out": order}, {"groups": (1, 3), "threadgroup": 64})

    x = normal(2001)
    sums = np.array([x[:1024].sum(), x[1024:].sum()])
    arguments = {"in": x, "in_size": 2001, "row_size": 1024}
    yield Launch("sum", arguments, {"out": sums}, {"groups": (1, 2), "threadgroup": 96})


def matrix_launches() -> Iterator[Launch]:
    unbatched = {"bias": None, "alpha": 1, "beta": 0, "batch_ndim": 1, "bias_stride": 0}
    unbatched |= {"batch_shape": np.ones(1, np.int32)}
    unbatched |= {f"{x}_batch_stride": np.zeros(1, np.int64) for x in ("vector", "matrix", "bias")}
    for name, (rows, columns), groups, threadgroup in (
        ("gemv", (10, 1101), 3, (32, 8, 1)),
        ("gemv_t", (101, 75), 2, (32, 4, 1)),
    ):
        matrix = normal(rows, columns)
        left = matrix.T if name == "gemv_t" else matrix
        vector = normal(left.shape[1])
        arguments = {"mat": matrix, "in_vec": vector, "marix_ld": columns} | unbatched
        arguments |= {"out_vec_size": left.shape[0], "in_vec_size": left.shape[1]}
        shape = {"groups": groups, "threadgroup": threadgroup}
        yield Launch(name, arguments, {"out_vec": left @ vector}, shape)

    a, b = normal(45, 41), normal(41, 51)
    params = {"M": 45, "N": 51, "K": 41, "lda": 41, "ldb": 51, "ldd": 51, "tiles_n": 2}
    params |= {"tiles_m": 2, "swizzle_log": 0, "gemm_k_iterations_aligned": 2, "batch_ndim": 1}
    params |= {f"batch_stride_{x}": 0 for x in "abd"}
    off = dict.fromkeys(
        ["has_batch", "use_out_source", "do_axpby", "align_M", "align_N", "align_K"], False
    )
    shape = {"groups": (2, 2), "threadgroup": (32, 2, 2)}
    yield Launch("gemm", {"A": a, "B": b, "params": params}, {"D": a @ b}, shape, off)

    queries, keys, values = normal(2, 1, 64), normal(2, 45, 64), normal(2, 45, 64)
    arguments = {"queries": queries, "keys": keys, "values": values, "gqa_factor": 1, "N": 45}
    arguments |= {"scale": 0.125, "k_seq_stride": 64, "v_seq_stride": 64}
    arguments |= {"k_head_stride": 45 * 64, "v_head_stride": 45 * 64}
    switches = "has_mask query_transposed do_causal bool_mask float_mask has_sinks"
    out = softmax(queries @ keys.transpose(0, 2, 1) / 8) @ values
    shape = {"groups": 2, "threadgroup": 1024}
    yield Launch(
        "attention", arguments, {"out": out}, shape, dict.fromkeys(switches.split(), False)
    )


def mlx_cases(folder: Path, sites: list[mutation.Site]) -> list[tuple[am.Program, Launch]]:
    """Copies MLX's headers into the folder, with switches at their sites."""
    shutil.copytree(mlx_include() / KERNELS, folder / KERNELS)
    for name in MUTATED.split():
        path = folder / KERNELS / name
        path.write_text(mutation.instrument(path.read_text(), path.name, SIZES, sites))
    source = mutation.PRELUDE + "using namespace metal;\n"
    source += "".join(f'#include "{KERNELS}/{name}"\n' for name in HEADERS.split())
    source += "".join(f'instantiate_kernel("{k}", {v})\n' for k, v in INSTANCES.items())
    program = am.Program.compile(
        "#include <metal_stdlib>\n" + source, include_dirs=[folder], math_mode="safe"
    )
    return [(program, launch) for launch in (*row_launches(), *matrix_launches())]


def main() -> None:
    sites: list[mutation.Site] = []
    wanted = sys.argv[1:] or [""]
    with tempfile.TemporaryDirectory() as folder:
        cases = mlx_cases(Path(folder), sites)
        mutation.study([c for c in cases if any(part in c[1].kernel for part in wanted)], sites)


if __name__ == "__main__":
    main()
