"""TileLang programs of our own. Run as a script, this writes their MSL into a folder."""

import sys
from pathlib import Path

import tilelang
import tilelang.language as T
from tilelang import tvm


def gated_sum(rows, columns):
    @T.prim_func
    def gated_sum(
        a: T.Tensor((rows, columns), "float32"),
        b: T.Tensor((rows, columns), "float32"),
        c: T.Tensor((rows, columns), "float32"),
    ):
        with T.Kernel(T.ceildiv(columns, 32), T.ceildiv(rows, 16), threads=128) as (x, y):
            for i, j in T.Parallel(16, 32):
                row, column = y * 16 + i, x * 32 + j
                c[row, column] = T.max(a[row, column], 0) * T.exp(b[row, column]) + a[row, column]

    return gated_sum


def row_sums(rows, columns):
    @T.prim_func
    def row_sums(a: T.Tensor((rows, columns), "float32"), sums: T.Tensor((rows,), "float32")):
        with T.Kernel(rows, threads=64) as row:
            partial = T.alloc_shared((64,), "float32")
            for lane in T.Parallel(64):
                partial[lane] = 0
                for step in T.serial(T.ceildiv(columns, 64)):
                    partial[lane] += a[row, step * 64 + lane]
            for level in T.unroll(6):
                for lane in T.Parallel(64):
                    if lane < 32 >> level:
                        partial[lane] += partial[lane + (32 >> level)]
            if T.get_thread_binding() == 0:
                sums[row] = partial[0]

    return row_sums


def gemm(m, n, k, dtype):
    @T.prim_func
    def gemm(
        a: T.Tensor((m, k), dtype), b: T.Tensor((k, n), dtype), c: T.Tensor((m, n), "float32")
    ):
        with T.Kernel(T.ceildiv(n, 32), T.ceildiv(m, 32), threads=128) as (x, y):
            left = T.alloc_shared((32, 16), dtype, scope="shared")
            right = T.alloc_shared((16, 32), dtype, scope="shared")
            total = T.alloc_fragment((32, 32), "float32")
            T.clear(total)
            for step in T.serial(T.ceildiv(k, 16)):
                T.copy(a[y * 32, step * 16], left)
                T.copy(b[step * 16, x * 32], right)
                T.gemm(left, right, total)
            T.copy(total, c[y * 32, x * 32])

    return gemm


if __name__ == "__main__":
    programs = {
        "gated_sum": gated_sum(37, 70),
        "row_sums": row_sums(5, 333),
        "gemm_float16": gemm(64, 96, 72, "float16"),
        "gemm_float32": gemm(64, 96, 72, "float32"),
    }
    for name, program in programs.items():
        with tvm.transform.PassContext(), tvm.target.Target("metal"):
            source = tilelang.lower(program, target="metal").kernel_source
        (Path(sys.argv[1]) / f"{name}.metal").write_text(source)
