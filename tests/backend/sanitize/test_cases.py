"""Small kernels with defects of the kinds that real Metal kernels have shipped with.

The expected findings are model-labelled. With DEFECT a case must give its kind of finding at a
marked line; without, it must give none, and the right values on every device.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import anymetal as am
from backend.sanitize.helpers import findings_of, marked_lines

FOLDER = Path(__file__).parent / "cases"
F32 = np.float32


class Case(NamedTuple):
    kind: str
    grid: int
    threadgroup: int
    inputs: dict
    outputs: dict
    threadgroup_memory: dict | None = None


def divergent_barrier_in_branch(rng):
    terrain = rng.permutation(64).astype(F32)
    skyline = np.maximum(terrain, np.roll(terrain, 1))[::-1]
    return Case("divergent-barrier", 64, 64, {"terrain": terrain}, {"skyline": skyline})


def inactive_lane_masked(rng):
    rate = rng.uniform(0.01, 0.1, 20).astype(F32)
    growth = np.prod(1 + rate, keepdims=True)
    return Case("inactive-lane", 32, 32, {"rate": rate, "years": 20}, {"growth": growth})


def misaligned_row_pitch(rng):
    records = rng.random((32, 10), F32)
    brightness = records[:, :3] @ F32([0.25, 0.5, 0.25]) * records[:, 3]
    return Case("misaligned", 32, 32, {"records": records, "pitch": 10}, {"brightness": brightness})


def oob_matrix_tail_store(rng):
    frames, mixer = (F32(rng.integers(-16, 17, (rows, 8)) / 8) for rows in (16, 8))
    inputs = {"frames": frames, "mixer": mixer, "rows": 13}
    return Case("out-of-bounds", 64, 32, inputs, {"mixed": frames[:13] @ mixer})


def oob_threadgroup_length(rng):
    codes, shelves = rng.integers(0, 1 << 32, 64, np.uint32), rng.integers(0, 200, 64, np.uint16)
    label = np.roll(codes % 251 + shelves, -5)
    inputs = {"codes": codes, "shelves": shelves}
    return Case("out-of-bounds", 64, 64, inputs, {"label": label}, {0: 64 * 6})


def race_scratch_reuse(rng):
    level = rng.uniform(-5, 5, (2, 128)).astype(F32)
    scaled = (level - level.min(1, keepdims=True)) / np.ptp(level, 1, keepdims=True)
    return Case("race", 256, 128, {"level": level}, {"scaled": scaled})


def race_wrong_fence(rng):
    speed = rng.uniform(-3, 3, (2, 64)).astype(F32)
    energy = speed * speed / 2
    outputs = {"energy": energy, "imbalance": energy - energy[:, ::-1]}
    return Case("race", 128, 64, {"speed": speed}, outputs)


def uninit_tail_slots(rng):
    rain = rng.uniform(0, 9, 100).astype(F32)
    outlook = F32([rain[i : min(i + 4, i // 64 * 64 + 64)].sum() for i in range(100)])
    return Case("uninitialized", 128, 64, {"rain": rain, "n": 100}, {"outlook": outlook})


each_case = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.metal")), ids=lambda p: p.stem)


def launch(device, path, case, defect):
    kernel = device.load(path, defines={"DEFECT": defect}).kernel("k")
    outputs = {name: np.zeros(want.shape, want.dtype) for name, want in case.outputs.items()}
    shape = {"grid": case.grid, "threadgroup": case.threadgroup}
    memory = case.threadgroup_memory
    return outputs, findings_of(
        lambda: kernel.run(case.inputs | outputs, **shape, threadgroup_memory=memory)
    )


@each_case
def test_defect_is_found(path, rng):
    case = globals()[path.stem](rng)
    _, findings = launch(am.Device("sanitize"), path, case, 1)
    errors = [f for f in findings if (f.kind, f.severity) == (case.kind, "error")]
    assert {at.line for f in errors for at in f.locations} & marked_lines(path.read_text())


@each_case
def test_repaired_kernel_is_clean_and_right(device, path, rng):
    case = globals()[path.stem](rng)
    outputs, findings = launch(device, path, case, 0)
    assert findings == []
    for name, want in case.outputs.items():
        np.testing.assert_allclose(outputs[name], want, rtol=1e-5, atol=1e-6)
