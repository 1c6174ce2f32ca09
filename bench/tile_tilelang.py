"""Writes the MSL that TileLang emits for a square GEMM: tile_tilelang.py FOLDER (DTYPE SIZE)...

There is a file for each of several tile sizes, named DTYPE_SIZE_ROWS_COLUMNS_DEPTH_THREADS.metal.
"""

import sys
from pathlib import Path
from typing import Any

import tilelang
import tilelang.language as T
from tilelang import tvm

TILES = {
    "float16": [(64, 64, 32, 128), (128, 64, 32, 128), (128, 128, 32, 128), (128, 128, 32, 256)],
    "float32": [(32, 32, 32, 128), (64, 64, 32, 128), (128, 64, 32, 128), (128, 128, 16, 256)],
}


def gemm(dtype: str, n: int, rows: int, columns: int, depth: int, threads: int) -> Any:
    # The result is float32 because TileLang stores its matrices without converting them.
    @T.prim_func
    def gemm(
        a: T.Tensor((n, n), dtype), b: T.Tensor((n, n), dtype), c: T.Tensor((n, n), "float32")
    ):
        with T.Kernel(T.ceildiv(n, columns), T.ceildiv(n, rows), threads=threads) as (x, y):
            left = T.alloc_shared((rows, depth), dtype, scope="shared")
            right = T.alloc_shared((depth, columns), dtype, scope="shared")
            total = T.alloc_fragment((rows, columns), "float32")
            T.clear(total)
            for step in T.Pipelined(T.ceildiv(n, depth), num_stages=0):
                T.copy(a[y * rows, step * depth], left)
                T.copy(b[step * depth, x * columns], right)
                T.gemm(left, right, total)
            T.copy(total, c[y * rows, x * columns])

    return gemm


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for dtype, size in zip(sys.argv[2::2], sys.argv[3::2]):
        for tiles in TILES[dtype]:
            with tvm.transform.PassContext(), tvm.target.Target("metal"):
                lowered = tilelang.lower(gemm(dtype, int(size), *tiles), target="metal")
            name = "_".join([dtype, size, *map(str, tiles)])
            (folder / f"{name}.metal").write_text(lowered.kernel_source)
