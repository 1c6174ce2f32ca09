from pathlib import Path

import numpy as np


def test_an_archive_runs_without_its_source(anymetal):
    result = anymetal.json("compile k.metal --device cpu --device cuda -o k.amlib")
    assert result["source_only"] == ["flip"]
    assert "function constants: flip" in result["warnings"][0]["message"]
    Path("k.metal").unlink()
    x = np.load("x.npy")
    anymetal(
        f"run k.amlib --kernel saxpy --device cpu --grid {x.size} --threadgroup 32 --arg x=x.npy "
        f"--arg y=zeros:float32:{x.size} --arg a=2 --out y=y.npy"
    )
    np.testing.assert_array_equal(np.load("y.npy"), 2 * x.ravel())


def test_an_archive_is_upgraded_in_place(anymetal):
    archive = Path("k.amlib")
    sizes = []
    for line in (
        "k.metal",
        "k.amlib --device cpu --kernel saxpy",
        "k.amlib --device cpu --kernel flip --constant negate=true --threadgroup 32,2",
        "k.amlib --device cuda",
    ):
        anymetal(f"compile {line} -o k.amlib")
        sizes.append(archive.stat().st_size)
    assert sizes == sorted(set(sizes))


def test_errors_leave_files_as_they_were(anymetal):
    source = Path("k.metal").read_text()
    assert "replace the source" in anymetal("compile k.metal -o k.metal", status=2).stderr
    assert Path("k.metal").read_text() == source
    assert "'saxpy'" in anymetal("compile k.metal --kernel saxpi -o k.amlib", status=1).stderr
    assert not Path("k.amlib").exists()
    anymetal("compile k.metal -o k.amlib")
    Path("k.amlib").write_bytes(Path("k.amlib").read_bytes()[:-1])
    assert "truncated" in anymetal("check k.amlib", status=1).stderr
