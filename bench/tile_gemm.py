"""The tile language's tuned GEMM against the device's BLAS and against TileLang's MSL.

On cuda it is half at 4096^3 against cuBLAS; on cpu, float32 at 1024^3 against OpenBLAS.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import harness
import numpy as np

import anymetal as am


def blas(device: am.Device, a: Any, b: Any) -> tuple[str, harness.Timer, Any]:
    """The library's name, its timer and its product."""
    if device.name != "cuda":
        c = a @ b
        name = "OpenBLAS" if a.dtype == np.float32 else "NumPy, which has no BLAS for half"
        return name, harness.wall_timer(lambda: np.matmul(a, b, out=c)), c.copy()
    import torch

    x, y = torch.from_numpy(a).cuda(), torch.from_numpy(b).cuda()
    z = x @ y
    return "cuBLAS", harness.cuda_timer(lambda: torch.matmul(x, y, out=z)), z.cpu().numpy()


def tilelang_files(folder: Path, dtype: str, n: int) -> list[Path]:
    pattern = f"{dtype}_{n}_*.metal"
    if not any(folder.glob(pattern)):
        script = Path(__file__).with_name("tile_tilelang.py")
        subprocess.run([sys.executable, script, folder, dtype, str(n)], check=True)
    return sorted(folder.glob(pattern))


def measure(device: am.Device, dtype: str, n: int, folder: Path) -> None:
    tuner = [str(Path(am.__file__).parents[2] / "bin/tile_tune"), device.name, dtype, str(n)]
    output = subprocess.run(tuner, check=True, stdout=subprocess.PIPE, text=True).stdout
    tiles, generation, tuned, general = output.split("\f")
    print(f"Rows, columns, depth, threads and stages: {tiles}")
    print(f"Generating a GEMM or attention kernel takes at most {float(generation) * 1e3:.1f} ms")

    a, b = np.random.default_rng(0).standard_normal((2, n, n), np.float32).astype(dtype)
    peer, peer_timer, reference = blas(device, a, b)
    # Untyped, because TileLang declares pointers to the vectors that it copies.
    inputs = [device.buffer(x, storage="private").as_type(None) for x in (a, b)]

    def checked(name: str, source: str, tiles: list[str], sizes: list[int], result: str) -> Any:
        rows, columns, _, threads = map(int, tiles[:4])
        library = device.compile(source)
        kernel = library.kernel(library.kernel_names[0])
        c = device.buffer(np.zeros((n, n), result), storage="private").as_type(None)
        arguments = [*sizes, *inputs, c]
        launch: Any = {"groups": (-(-n // columns), -(-n // rows)), "threadgroup": threads}
        kernel.run(arguments, **launch)
        harness.check(
            name, c.read(result).reshape(n, n), reference, 1e-3 if dtype == "float16" else 1e-5
        )
        return harness.dispatch_timer(
            device,
            lambda commands: commands.dispatch(kernel, arguments, **launch),
            repeats=10 if device.name == "cuda" else 1,
        )

    ours = [checked("tile", text, tiles.split(), [n] * 3, dtype) for text in (tuned, general)]
    files = tilelang_files(folder, dtype, n)
    theirs = [checked(f.name, f.read_text(), f.stem.split("_")[2:], [], "float32") for f in files]
    rest = 0.15 if device.name == "cpu" else 0
    library, fixed, any_size, *others = harness.alternate([peer_timer, *ours, *theirs], 5, rest)
    for file, seconds in zip(files, others):
        print(f"TileLang {file.stem}: {seconds * 1e3:.4g} ms")
    print(harness.HEADING)
    work = f"tile GEMM, {dtype}, {n}^3"
    for row in [
        (work, peer, fixed, library),
        (f"{work}, kernel for any size", peer, any_size, library),
        (work, "TileLang's MSL, best tiles", fixed, min(others)),
    ]:
        print(harness.Row(*row, amount=2 * n**3, unit="GFLOP/s"))


def main() -> None:
    harness.use_native_blas()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--dtype", choices=["float16", "float32"])
    parser.add_argument("--size", type=int)
    parser.add_argument("--tilelang", type=Path, help="a folder that tile_tilelang.py has filled")
    options = parser.parse_args()
    dtype, size = ("float16", 4096) if options.device == "cuda" else ("float32", 1024)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.tilelang or Path(scratch)
        measure(am.Device(options.device), options.dtype or dtype, options.size or size, folder)


if __name__ == "__main__":
    main()
