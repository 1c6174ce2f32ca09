"""anymetal.toml, and `anymetal init`, which drafts it."""

import tomllib
from pathlib import Path

import pytest

from cli.project.reports import METAL, errors, kernel, kernels, place_of

CLEAN = """\
std = "metal3.1"
include_dirs = ["inc"]
defines = { N = 4, X = 2.0 }
exclude = ["vendor"]

[[source]]
files = ["src/*.metal"]
prelude = ["pre.h"]
"""
DEMANDING = """\
#include <n.h>
static_assert(N == 4 && X / 4 == 0.5 && __METAL_VERSION__ == 310 && PRE && IN, "");
"""


@pytest.fixture
def demanding(project):
    project({"src/a.metal": DEMANDING + kernel(), "inc/n.h": "#define IN 1"})
    project({"pre.h": "#define PRE 1", "vendor/x/bad.metal": kernel(value="oops")})


SAME = {
    "clean": CLEAN,
    "notepad": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "latin-1 comment": b"# caf\xe9\n" + CLEAN.encode(),
    "no brackets": CLEAN.replace('["', '"').replace('"]', '"'),
    "one table": CLEAN.replace("[[source]]", "[source]"),
    "flags as a list": CLEAN.replace("{ N = 4, X = 2.0 }", '["N=4", "X=2.0"]'),
    "dots and slashes": CLEAN.replace('["', '["./').replace('inc"', 'inc/"').replace('r"', 'r/"'),
    "wild": CLEAN.replace('"vendor"', '"vendor/**"').replace("src/*", "**/*"),
}


@pytest.mark.parametrize("form", SAME)
def test_forms_that_mean_the_same(anymetal, project, demanding, form):
    project({"anymetal.toml": SAME[form]})
    assert kernels(anymetal.json("check")) == ["k"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"metal3.1"', "metal3.1", "text goes in quotes"),
        ('"metal3.1"', "“metal3.1”", "anymetal.toml:1:7: error: not valid TOML"),
        ('"metal3.1"', "“metal3.1”", "use straight quotes"),
        ('"metal3.1"', "3.1", "unknown language standard '3.1'"),
        ('std = "', 'std: "', "write KEY = VALUE"),
        ("std = ", "std\u00a0= 1 + ", "no-break space"),
        ('"metal3.1"', '"metal3.1" // new', "a comment starts with #"),
        ("include_dirs", "include-dirs", 'did you mean "include_dirs"'),
        ('"inc"', '"inc\\sub"', "write / between folders"),
        ('"inc"', '"inc\\new"', "write / between folders"),
        ('"vendor"', "'vendor\\x'", "write / between folders"),
        ('"inc"', '"inc, src"', 'write several as ["a", "b"]'),
        ('"inc"', '"include"', '"include_dirs" names include, but there is no such folder'),
        ("{ N = 4, X = 2.0 }", '"N=4 X=2.0"', '"defines" must be an object'),
        ("{ N = 4, X = 2.0 }", '["-DN=4"]', "-DN"),
        ("X = 2.0", "X = 2025-01-01", "no key takes a date"),
        ("X = 2.0", "\nX = 2.0", "stays on one line"),
        ("[[source]]", "[[sources]]", 'did you mean "source"'),
        ("prelude =", "exclude =", "belongs above the first table"),
        ('"pre.h"', '"{pre,post}.h"', '[[source]] 1: "prelude" names post.h, but'),
        ("src/*", "source/*", '[[source]] 1: "files" matches no file'),
        ("files =", 'join = ["pre.h"]\nfiles =', "give either"),
        ("exclude =", 'math_mode = "quick"\nexclude =', "use one of safe, relaxed, fast"),
        ("exclude =", 'std = "metal3.2"\nexclude =', "cannot redefine"),
        ("exclude =", "#" * 2**20 + "\nexclude =", "longer than the limit"),
    ],
    ids=lambda text: text[:24],
)
def test_a_slip_is_named(anymetal, project, demanding, old, new, message):
    project({"anymetal.toml": CLEAN.replace(old, new)})
    stderr = anymetal("check", status=1).stderr
    assert message in stderr and "anymetal.toml" in stderr


def test_a_misnamed_file_is_not_passed_over(anymetal, project, demanding):
    project({"anymetal.toml.txt": CLEAN})
    assert "rename it anymetal.toml" in anymetal("check", status=1).stderr
    assert kernels(anymetal.json("check --config anymetal.toml.txt")) == ["k"]


def test_the_nearest_one_counts_and_flags_go_over_it(anymetal, project, demanding):
    project({"anymetal.toml": CLEAN, "sub/anymetal.toml": "defines.M = 1"})
    project({"sub/b.metal": "#ifdef N\n#error N\n#endif\n" + kernel("b", "M")})
    assert kernels(anymetal.json("check")) == ["b", "k"]
    assert kernels(anymetal.json("check a.metal", cwd="src")) == ["k"]
    assert kernels(anymetal.json("check project", cwd="..")) == ["b", "k"]
    anymetal("check src -DN=5", status=1)


def test_each_table_that_matches_is_one_way_to_compile(anymetal, project):
    tables = (f'[[source]]\nfiles = "*.metal"\ndefines.NAME = "{name}"\n' for name in "ab")
    project({"anymetal.toml": "".join(tables), "x/k.metal": kernel("NAME")})
    assert kernels(anymetal.json("check")) == ["a", "b"]


def test_a_table_holds_for_a_file_that_another_includes(anymetal, project):
    project({"a.metal": '#include "b.metal"', "b.metal": f"#ifdef X\n{kernel(value='oops')}#endif"})
    project({"anymetal.toml": '[[source]]\nfiles = ["b.metal"]\ndefines = ["X"]'})
    assert errors(anymetal.json("check", status=1))[0][0] == "b.metal"


def test_a_slip_replaces_the_log_of_an_earlier_run(anymetal, project):
    project({"anymetal.toml": "std = ", "a.sarif": "old"})
    anymetal("check --sarif a.sarif", status=1)
    assert '"executionSuccessful": false' in Path("a.sarif").read_text()


HOST = """\
static const char *base = "#include <metal_stdlib>\\n"
                          "using namespace metal;\\n#define ONE 1\\n";
NSArray *files = @[@"msl/z.metal", @"msl/a.metal", @"msl/z.metal", @"lib/m.metal"];
"""
JOINED = {
    "host.m": HOST,
    "msl/z.metal": "float z() { return sin(1.f) * ONE; } // no line end",
    "msl/a.metal": kernel("a", "z()"),
    "lib/m.metal": '#include "m.h"\n' + kernel("m", "z() + M"),
    "lib/m.h": "#define M 2",
}


@pytest.mark.parametrize(
    "join",
    [
        '"host.m:base", "msl/{z,a}.metal", "lib/m.metal"',
        '"host.m", "msl/z.metal", "*/*.metal"',
    ],
)
def test_joined_files(anymetal, project, join):
    project({**JOINED, "anymetal.toml": f"[[source]]\njoin = [{join}]"})
    for paths in (".", "msl/a.metal", "lib msl"):
        assert kernels(anymetal.json(f"check {paths}")) == ["a", "m"]
    for name, old in (("host.m", "using"), ("msl/a.metal", "z()")):
        text = JOINED[name].replace(old, "oops")
        project({**JOINED, name: text})
        assert errors(anymetal.json("check", status=1))[0] == place_of("oops", name, text)


def test_a_join_names_a_string_that_is_not_there(anymetal, project):
    project({**JOINED, "anymetal.toml": '[[source]]\njoin = ["host.m:bass"]'})
    assert "host.m gives no string to the name 'bass'" in anymetal("check", status=1).stderr


def test_init_finds_a_join(anymetal, project):
    project(JOINED)
    assert "'anymetal init'" in anymetal("check", status=1).stdout
    anymetal("init project", cwd="..")
    (table,) = tomllib.loads(Path("anymetal.toml").read_text())["source"]
    assert table["join"] == ["host.m:base", "msl/z.metal", "msl/a.metal", "lib/m.metal"]
    assert kernels(anymetal.json("check")) == ["a", "m"]


def test_init_writes_down_what_was_worked_out(anymetal, project):
    project(
        {
            'a "[1]"/k.metal': "#include <n.h>\n" + kernel("a"),
            "inc/n.h": "",
            "t.metal": METAL + "#include <metal_tensor>\n" + kernel("t"),
            "bad.metal": kernel(value="oops"),
        }
    )
    assert "lists 1 source with errors" in anymetal("init").stdout
    text = Path("anymetal.toml").read_text()
    assert "#   bad.metal:1:55: error: use of undeclared identifier 'oops'" in text
    Path("bad.metal").unlink()
    lines = anymetal("check").stdout.splitlines()
    assert lines[:-1] == ['a "[1]"/k.metal: 1 kernel compiled', "t.metal: 1 kernel compiled"]
    assert "is there already" in anymetal("init", status=1).stderr
    assert Path("anymetal.toml").read_text() == text


def test_the_drafted_launch_runs(anymetal, project):
    project({"k.metal": Path("../k.metal").read_text()})
    anymetal("init")
    draft = Path("anymetal.toml").read_text()
    launch = draft[draft.index("[[launch]]") : draft.index("# expect")].replace("# ", "")
    project({"anymetal.toml": launch})
    assert anymetal("test").stdout.endswith("2 passed, 0 failed\n")
