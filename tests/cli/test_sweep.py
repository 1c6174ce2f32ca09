import hashlib
import json
from pathlib import Path

import pytest

import anymetal as am

SOURCE = """\
#if EACH == 3
#error "not three"
#endif
constant uint turns [[function_constant(0)]];
kernel void chunks(const device float* x, device float* y, uint i [[thread_position_in_grid]]) {
  for (uint k = i * EACH; k < metal::min(1000u, (i + 1) * EACH); ++k) y[k] = 2 * x[k];
}
kernel void slow(const device float* x, volatile device float* y,
                 uint i [[thread_position_in_grid]]) {
  for (uint k = 0; k < turns; ++k) y[i] = x[i];
}
kernel void rows(const device float* x, device float* y, uint row [[threadgroup_position_in_grid]],
                 uint own [[thread_position_in_threadgroup]],
                 uint size [[threads_per_threadgroup]]) {
  for (uint k = own; k < 250 && row < 4; k += size) y[row * 250 + k] = x[row * 250 + k];
}
"""
BENCH = (
    "bench s.metal --device cpu --rounds 6 --arg x=random:float32:1000 --arg y=ones:float32:1000"
)


@pytest.fixture(autouse=True)
def source(anymetal):
    Path("s.metal").write_text(SOURCE)


def test_macros_with_a_launch_that_depends_on_them(anymetal):
    line = f"{BENCH} --kernel chunks --groups 32 --threadgroup 32 --try-define EACH=1,3,4"
    result = anymetal.json(f"{line} --try-groups 1000/EACH/32 --try-groups 8")
    found = sorted((each["values"]["EACH"], each["groups"][0]) for each in result["results"])
    assert found == [("1", 32), ("4", 8)]
    broken, short = result["rejected"]
    assert "not three" in broken["reason"]
    assert (short["values"], short["groups"]) == ({"EACH": "1"}, [8, 1, 1])


def test_function_constants_are_ranked(anymetal):
    line = f"{BENCH} -DEACH=1 --kernel slow --grid 1000 --threadgroup 32"
    result = anymetal.json(f"{line} --try-constant turns=20000,0,1")
    assert [each["values"]["turns"] for each in result["results"]] == ["1", "20000"]
    assert [each["values"]["turns"] for each in result["rejected"]] == ["0"]


@pytest.mark.parametrize(
    ("kernel", "groups", "counts"),
    [("chunks", 16, [32, 16, 8, 4, 2, 1]), ("rows", 4, [8, 4, 4, 4, 4, 4])],
)
def test_a_launch_in_threadgroups_keeps_its_threads_or_its_groups(anymetal, kernel, groups, counts):
    line = f"{BENCH} -DEACH=1 --kernel {kernel} --groups {groups} --threadgroup 64 --sweep"
    results = sorted(anymetal.json(line)["results"], key=lambda each: each["threadgroup"])
    assert [each["groups"][0] for each in results] == counts


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--try-define EACH=1,2 --try-groups 8/OTHER", "cannot compute '8/OTHER'"),
        ("--try-define EACH=1,2 --try-groups 8/0", "cannot compute"),
        ("--try-define EACH=1 --try-define EACH=2", "swept twice"),
        ("--try-define EACH", "NAME=VALUE"),
        (" ".join(f"--try-define M{i}=1,2" for i in range(80)), "over 1024 combinations"),
    ],
)
def test_wrong_usage(anymetal, more, message):
    line = f"{BENCH} --kernel chunks --groups 32 --threadgroup 32 {more}"
    assert message in anymetal(line, status=2).stderr


def test_an_archive_is_held_to_its_digest(anymetal):
    digest = anymetal.json("compile k.metal --kernel keep --device cpu -o k.amlib")["digest"]
    digits = hashlib.sha256(Path("k.amlib").read_bytes()).hexdigest()
    assert digest == f"sha256:{digits}"
    line = "run k.amlib --kernel keep --device cpu --grid 1 --threadgroup 1 --arg x=zeros:uint8:1"
    anymetal(f"{line} --digest {digest}")
    assert "compiles nothing" in anymetal(f"{line} --archive-only --kernel spin", status=1).stderr
    device = am.Device("cpu")
    assert device.load_archive_only("k.amlib", digest=digits.upper()).kernel("keep")
    for malformed in ("", "sha256:", digits[:-1]):
        with pytest.raises(am.Error, match="is not a digest"):
            device.load_archive_only("k.amlib", digest=malformed)

    # Sound in itself, but not the file that was released.
    anymetal("compile k.amlib --kernel spin --device cpu -o k.amlib")
    with pytest.raises(am.CompileError, match=f"{digest} is demanded"):
        device.load_archive_only("k.amlib", digest=digest)
    Path("l.json").write_text(json.dumps({"file": "k.amlib", "digest": digest}))
    assert "is demanded" in anymetal(line.replace("k.amlib", "l.json"), status=1).stderr
