"""`anymetal run`, from flags and from a launch file."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

KEEP = "run k.metal --kernel keep --grid 1 --threadgroup 1 --device cpu"

LAUNCH = {
    "file": "../k.metal",
    "kernel": "flip",
    "groups": [1.0, 3],
    "threadgroup": 20,
    "args": {"x": "hé.npy", "y": "zeros:float:3x20", "params": {"columns": 20, "scale": [2, 0.5]}},
    "constants": {"negate": True},
    "threadgroup_memory": {"0": 80},
    "out": {"y": "y.npy"},
    "device": "cpu",
}


@pytest.fixture
def halves(anymetal, rng):
    Path("case").mkdir()
    values = rng.integers(-99, 99, (3, 20)).astype(np.float16)
    np.save("case/hé.npy", values)
    return values


def test_files_in_and_out(anymetal, device):
    result = anymetal(
        f"run k.metal --kernel saxpy --grid 100 --threadgroup 32 --device {device.name} "
        "--arg x=x.npy --arg a=2.0 --arg y=ones:float32:100 --out y=y.npy"
    )
    expected = 2 * np.load("x.npy") + 1
    np.testing.assert_array_equal(np.load("y.npy"), expected, strict=True)
    assert f"saxpy ran on {device.name} in " in result.stdout
    assert f"y = float32[100] {expected[0]:g} {expected[1]:g} " in result.stdout


def test_fields_constants_indices_and_threadgroup_memory(anymetal, halves):
    report = anymetal.json(
        "run k.metal --kernel flip --groups 1,3 --threadgroup 20 --arg 0=case/hé.npy "
        "--arg y=zeros:float32:3,20 --arg params.columns=0x14 --arg params.scale=-2,1e1 "
        "--constant negate=false --threadgroup-memory 0=80 --out 1=y.npy"
    )
    np.testing.assert_array_equal(np.load("y.npy"), -2 * halves[:, ::-1] + 10)
    assert report["ok"]
    assert report["seconds"] > 0
    assert report["outputs"] == {"y": {"file": "y.npy", "dtype": "float32", "shape": [3, 20]}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_launch_file_names_files_beside_itself(anymetal, halves, encoding):
    text = "// A comment.\r\n" + json.dumps(LAUNCH, ensure_ascii=False)
    Path("case/launch.json").write_text(text, encoding)
    anymetal("run case/launch.json")
    np.testing.assert_array_equal(np.load("case/y.npy"), -(2 * halves[:, ::-1] + 0.5))


def test_a_launch_file_gives_compile_options(anymetal):
    Path("case/headers").mkdir(parents=True)
    Path("case/headers/a.h").write_text("#define VALUE (1 / A + B + __METAL_VERSION__)\n")
    Path("case/k.metal").write_text(
        "#include <a.h>\nkernel void k(device float* y) { *y = VALUE; }"
    )
    options = {"include_dirs": ["headers"], "defines": {"A": 2.0, "B": "3"}, "std": "metal3.1"}
    launch = {"file": "k.metal", "grid": 1, "threadgroup": 1, "args": {"y": "zeros:float:1"}}
    Path("case/launch.json").write_text(json.dumps(launch | options))
    assert "y = float32[1] 313.5\n" in anymetal("run case/launch.json").stdout


def test_flags_override_a_launch_file(anymetal, halves):
    Path("case/launch.json").write_text(json.dumps(LAUNCH))
    anymetal(
        "run case/launch.json --grid 20,2 --constant negate=0 --arg params.scale=1,0 --out y=z.npy"
    )
    np.testing.assert_array_equal(np.load("z.npy"), [*halves[:2, ::-1], np.zeros(20)])
    assert not Path("case/y.npy").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"file": "k.metal",\n}', "not valid JSON: parse error at line 2"),
        ('{"file": "k.metal", "gird": 1}', 'unknown key "gird"; did you mean "grid"?'),
        ('{"file": "k.metal", "zzz": 1}', 'unknown key "zzz"; the keys are file, kernel, grid'),
        ('{"grid": 1, "grid": 2}', 'the key "grid" is given twice'),
        ('{"grid": 1}', '"file" is missing'),
        ('{"file": "k.metal", "grid": 1}', '"threadgroup" is missing'),
        ('{"file": "k.metal", "grid": [1.5]}', "grid cannot be '1.5'"),
        ('{"file": "k.metal", "args": 3}', '"args" must be an object'),
        ('{"args": [{"a": 1}, {"a": {"a": 1}, "b": 1, "b": 2}]}', 'the key "b" is given twice'),
        ('{"args": {"a": NaN}}', 'as "nan" and "inf"'),
        ('{"args": {"a": -Infinity}}', 'as "nan" and "inf"'),
        (json.dumps(dict.fromkeys(range(5000))), "limit of 4096 keys"),
        ("[1]", "one JSON object"),
        ("[" * 9999, "nests more than 64 deep"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_launch_files(anymetal, text, message):
    Path("launch.json").write_text(text)
    error = anymetal("run launch.json", status=1).stderr
    assert error.startswith("anymetal: error: launch.json: ")
    assert message in error


@pytest.mark.parametrize(
    ("dtype", "order", "version"),
    [
        ("<f4", "F", (1, 0)),
        (">f4", "C", (2, 0)),
        (">i8", "F", (3, 0)),
        (">f2", "F", (1, 0)),
        (">c8", "F", (1, 0)),
        ("?", "F", (1, 0)),
        (ml_dtypes.bfloat16, "F", (1, 0)),
    ],
)
def test_npy_files_as_numpy_writes_them(anymetal, rng, dtype, order, version):
    values = (rng.standard_normal((3, 4, 5)) * 9).round().astype(dtype, order)
    if values.dtype.kind == "c":
        values.imag = rng.standard_normal(values.shape)
    with open("in.npy", "wb") as file:
        np.lib.format.write_array(file, values, version)
    anymetal(f"{KEEP} --arg x=in.npy --out x=out.npy")
    expected = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    result = np.load("out.npy")
    assert (result.shape[:3], result.tobytes()) == (expected.shape, expected.tobytes())


def test_safetensors_files(anymetal, rng):
    x, y = rng.integers(-9, 9, (2, 5, 7)).astype(np.float32)
    tensors = {"layer.0:x": x, "y": y, "unused": np.ones(3)}
    safetensors.numpy.save_file(tensors, "in.safetensors", metadata={"format": "pt"})
    anymetal(
        "run k.metal --kernel saxpy --grid 35 --threadgroup 8 --arg x=in.safetensors:layer.0:x "
        "--arg y=in.safetensors:y --arg a=3 --out x=out.safetensors --out y=./out.safetensors"
    )
    result = safetensors.numpy.load_file("out.safetensors")
    np.testing.assert_array_equal(result["x"], x, strict=True)
    np.testing.assert_array_equal(result["y"], y + 3 * x, strict=True)


def test_raw_bytes_bind_to_any_pointer(anymetal):
    np.load("x.npy").tofile("x.bin")
    anymetal(
        "run k.metal --kernel saxpy --grid 100 --threadgroup 8 --arg x=x.bin --arg a=1 "
        "--arg y=zeros:float32:100 --out y=y.npy"
    )
    np.testing.assert_array_equal(np.load("y.npy"), np.load("x.npy"))


def test_random_arrays_are_seeded(anymetal):
    first = anymetal(f"{KEEP} --arg x=random:half:999 --out x=a.npy").stdout
    anymetal(f"{KEEP} --arg x=random:float32:999 --out x=b.npy")
    a = np.load("a.npy")
    np.testing.assert_array_equal(a, np.load("b.npy"))
    assert (a.min() >= -1, a.max() < 1, a.std() > 0.5) == (True, True, True)
    assert " ".join(f"{value:g}" for value in a[:8].tolist()) in first
