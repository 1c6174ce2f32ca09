"""`anymetal test`."""

import json
from pathlib import Path
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

from cli.project.reports import METAL, kernel

SCALE = """\
kernel void scale(const device T* x, device T* y, uint i [[thread_position_in_grid]]) {
  y[i] = x[i] * T(3);
}
"""
LAUNCH = """\
[[launch]]
file = "k.metal"
defines.T = "{msl}"
grid = {count}
threadgroup = 32
args = {{ x = "x.npy", y = "zeros:{msl}:{count}" }}
{more}
"""


@pytest.fixture
def scale(anymetal, project):
    """Triples `x`, and gives what was printed."""

    def run(x, expected, status, msl="float", more=""):
        np.save("x.npy", x)
        if isinstance(expected, np.ndarray):
            np.save("y.npy", expected)
            expected = '"y.npy"'
        more += f"\nexpect.y = {expected}"
        project(
            {"k.metal": SCALE, "anymetal.toml": LAUNCH.format(msl=msl, count=x.size, more=more)}
        )
        result = anymetal("test --junit out.xml", status=status)
        return result.stdout + result.stderr

    return run


def cases():
    return {
        (case.get("name"), case.get("classname")): {part.tag: part.text for part in case}
        for case in ElementTree.parse("out.xml").iter("testcase")
    }


@pytest.mark.parametrize(
    ("msl", "dtype"), [("float", np.float32), ("half", np.float16), ("bfloat", ml_dtypes.bfloat16)]
)
def test_floats_agree_within_their_types_rounding(scale, rng, msl, dtype):
    x = rng.standard_normal(77).astype(dtype)
    expected = 3 * x.astype(np.float32)
    assert (
        scale(x, expected, 0, msl)
        == "k on cpu: passed\nk on sanitize: passed\n2 passed, 0 failed\n"
    )
    assert cases() == {("k", "cpu"): {}, ("k", "sanitize"): {}}
    expected[76] += 0.5
    assert "[76]" in scale(x, expected, 1, msl)
    assert all("1 of 77" in parts["failure"] for parts in cases().values())
    scale(x, expected, 0, msl, "atol = 0.6")


@pytest.mark.parametrize(
    ("x", "expected", "status"),
    [
        ([0, 0, 0], "[1e-12, 2e-12, 1e-12]", 1),
        ([1e9, 1, 1], "[3e9, 3, 4]", 1),
        ([np.nan, np.inf, 1], "[nan, inf, 3]", 0),
        ([np.nan, 1, 1], "3", 1),
        ([1, 1, 1], "3", 0),
        ([0, 0, 0], '"zeros:float32:3"', 0),
    ],
)
def test_tiny_huge_and_special_values(scale, x, expected, status):
    assert f"{2 * status} failed" in scale(np.float32(x), expected, status)


def test_integers_agree_only_when_equal(scale):
    x = np.uint32([1, 2**30, 7])
    scale(x, 3 * x.astype(np.int64), 0, "uint")
    assert "1 of 3" in scale(x, f"[3, {3 * 2**30 + 1}, 21]", 1, "uint")
    assert "1 of 3" in scale(np.uint8([1, 2, 3]), "[3, 6, 10]", 1, "uchar", "atol = 5")
    assert "it holds integers" in scale(x, "3.5", 1, "uint")


@pytest.mark.parametrize(
    ("expected", "more", "message"),
    [
        (np.float32([3, 3]), "", "it has 3 elements, and 2 are expected"),
        (np.float64([3, 3, 3]), "", "astype(numpy.float32)"),
        ('"none.npy"', "", "none.npy"),
        ("3", "expect.z = 1", "'z' cannot be compared: no array has that name"),
        ("3", "expected = 1", '[[launch]] 1: unknown key "expected"; did you mean "expect"?'),
        ("3", 'rtol = "loose"', '"rtol" cannot be "loose"'),
        (np.float32([0, 0, 0]), 'out.y = "./y.npy"', "would be written over what is expected"),
    ],
)
def test_what_cannot_be_compared_fails(scale, expected, more, message):
    assert message in scale(np.float32([1, 1, 1]), expected, 1, more=more)
    assert all(message in "".join(parts.values()) for parts in cases().values())


RACE = '''\
name = "a"

SOURCE = """
kernel void reverse(device float* x, uint i [[thread_index_in_threadgroup]]) {
  threadgroup float staged[64];
  staged[i] = x[i];
  if (i >= 32) x[i] = staged[63 - i];
}"""
OTHER = "kernel void other(device float* x) { x[0] = 2; }"
'''


def test_a_race_in_a_hosts_string(anymetal, project):
    name = '<a & \\u0001 \\"b\\">'
    common = 'file = "host.py"\nthreadgroup = 64\ngrid = 64\nargs.x = "ones:float:64"\n'
    toml = f'[[launch]]\nname = "{name}"\nkernel = "reverse"\n{common}expect.x = 1\n'
    project({"host.py": RACE, "anymetal.toml": toml})
    assert "host.py:7:23" in anymetal("test --junit out.xml", status=1).stderr
    assert cases()['<a & ? "b">', "cpu"] == {}
    assert "race" in cases()['<a & ? "b">', "sanitize"]["failure"]
    project({"anymetal.toml": f"[[launch]]\n{common}"})
    assert "name one, as in FILE:NAME" in anymetal("test", status=1).stderr
    project(
        {
            "anymetal.toml": f"[[launch]]\n{common}".replace(".py", ".py:OTHER").replace(
                "= 64", "= 1"
            )
        }
    )
    assert "ran, with nothing to compare" in anymetal("test").stdout


def test_launches_take_the_projects_settings_and_launch_files(anymetal, project):
    launch = {"file": "../b.metal", "grid": 1, "threadgroup": 1, "args": {"x": "zeros:float:1"}}
    toml = """defines.N = 2
        [[source]]
        join = ["a.metal", "b.metal"]
        [[launch]]
        name = "stored"
        file = "t/b.json"
        expect.x = 4
        [[launch]]
        file = "t/b.json"
        defines.N = 3
        expect.0 = 6
        out.x = "t/x.npy"
    """
    project({"a.metal": "float f() { return 2 * N; }", "b.metal": kernel("b", "f()")})
    project({"t/b.json": json.dumps(launch), "anymetal.toml": toml})
    report = anymetal.json("test", cwd="t")
    assert [test["name"] for test in report["tests"]] == ["stored", "stored", "b", "b"]
    assert np.load("t/x.npy") == [6]
    assert anymetal("test --launch st* --device cpu").stdout.endswith("1 passed, 0 failed\n")
    assert "no launch matches 'z'" in anymetal("test --launch z", status=1).stderr
    project({"a.metal": "oops"})
    anymetal("test --junit out.xml", status=1)
    assert cases()["b", "cpu"]["error"].startswith("a.metal:1:1: error")


def test_linked_files_raw_bytes_and_nested_projects(anymetal, project):
    toml = '[[launch]]\nfile = "k.metal"\ngrid = 1\nthreadgroup = 1\nargs.x = "x.bin"\nexpect.x = '
    files = {"k.metal": "float f();" + kernel(value="f()"), "f.metal": "float f() { return 2.5; }"}
    project({f"sub/{name}": text for name, text in {**files, "x.bin": bytes(4)}.items()})
    for value, status in ((2.5, 0), (2, 1)):
        project({"anymetal.toml": "", "sub/anymetal.toml": toml + str(value)})
        assert anymetal("test", status=status).stdout.startswith("sub/k on cpu: ")


def test_an_image(anymetal, project, rng):
    image = rng.integers(1, 250, (5, 7, 4), np.uint8)
    Image.fromarray(image).save("in.png")
    source = """fragment float4 f(float4 at [[position]], texture2d<float> t) {
      return 1 - t.read(uint2(at.xy)); }"""
    toml = (
        '[[launch]]\nfile = "f.metal"\nfragment = "f"\nargs.t = "in.png"\nexpect.image = "out.png"'
    )
    project({"f.metal": METAL + source, "anymetal.toml": toml})
    for error, status in ((1, 0), (2, 1)):
        Image.fromarray(255 - image - error).save("out.png")
        assert f"{2 * status} failed" in anymetal("test", status=status).stdout


def test_werror(anymetal, project):
    toml = '[[launch]]\nfile = "k.metal"\ngrid = 1\nthreadgroup = 1\nargs.x = "zeros:float:1"'
    project({"k.metal": "#warning careful\n" + kernel(), "anymetal.toml": toml})
    assert anymetal("test").stderr.count("careful") == 1
    assert "0 passed, 2 failed" in anymetal("test -Werror", status=1).stdout


def test_nothing_to_test_does_not_pass(anymetal, project):
    assert "'anymetal init' drafts one" in anymetal("test", status=1).stderr
    Path("anymetal.toml").touch()
    assert "has no [[launch]]" in anymetal("test", status=1).stderr
