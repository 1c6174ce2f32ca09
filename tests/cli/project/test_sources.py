"""Whole sources, headers and fragments; and what `anymetal check` reports of a project."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from cli.project.reports import METAL, errors, kernel, kernels, skipped

FRAGMENT = "kernel void NAME(device T* x) { x[0] = helper(); }\n"


def test_a_header_is_checked_where_it_is_included(anymetal, project):
    main = (
        METAL + 'int helper() { return 1; }\n#define T half\n#define NAME a\n#include "impl.metal"'
    )
    project({"main.metal": main, "impl.metal": FRAGMENT})
    for paths in (".", "impl.metal main.metal"):
        report = anymetal.json(f"check {paths}")
        assert (kernels(report), report["headers"]) == (["a"], ["impl.metal"])
    project({"impl.metal": FRAGMENT.replace("helper", "oops")})
    assert errors(anymetal.json("check", status=1)) == [("impl.metal", 1, 40)]


@pytest.mark.parametrize("line", ['// #include "b.metal"', '#if 0\n#include "b.metal"\n#endif'])
def test_an_include_that_is_not_taken_hides_nothing(anymetal, project, line):
    project({"a.metal": f"{line}\n{kernel()}", "b.metal": kernel("b", "oops")})
    assert [at[0] for at in errors(anymetal.json("check", status=1))] == ["b.metal"]


def test_files_that_include_each_other_are_checked(anymetal, project):
    for name, other in ("ab", "ba"):
        guard = f"#ifndef {name.upper()}\n#define {name.upper()}\n"
        project({f"{name}.metal": f'{guard}#include "{other}.metal"\n{kernel(name)}#endif'})
    assert set(kernels(anymetal.json("check"))) == {"a", "b"}


def test_only_a_fragment_without_kernels_is_skipped(anymetal, project):
    project({"part.metal": "T twice(T x) { return 2 * x; }", "unused.h": kernel()})
    assert skipped(anymetal.json("check")) == [("part.metal", 1), ("unused.h", 0)]
    anymetal("check part.metal", status=1)
    for text in ("int f() { return 1 }", METAL + "T f();", FRAGMENT, "oops", "kernel viod f() {}"):
        project({"part.metal": text})
        assert errors(anymetal.json("check", status=1))


def test_finds_the_nearest_folder_with_a_header(anymetal, project):
    for n, part in enumerate("ab"):
        text = f'#include <lib/n.h>\nstatic_assert(N == {n}, "");\n{kernel(part)}'
        project({f"{part}/include/lib/n.h": f"#define N {n}", f"{part}/src/k.metal": text})
    assert "looked for in a/include, b/include" in anymetal("check").stdout
    assert kernels(anymetal.json("check b/src")) == ["b"]
    assert "not found" in anymetal("check a/src/k.metal", status=1).stderr
    assert "not found" in anymetal("check -I a/src", status=1).stderr
    project({"a/other/lib/n.h": "#define N 0"})
    assert errors(anymetal.json("check", status=1)) == [("a/src/k.metal", 1, 10)]


def test_takes_a_later_standard_only_if_none_is_given(anymetal, project):
    project({"t.metal": f"#include <metal_tensor>\n{kernel()}"})
    assert "t.metal: 1 kernel compiled as metal4.0" in anymetal("check").stdout
    for flags in ("-std=metal3.2", "t.metal"):
        assert "-std=metal4.0" in anymetal(f"check {flags}", status=1).stderr


def test_links_the_files_that_a_kernel_needs(anymetal, project):
    project(
        {
            "a.metal": "float f();\n" + kernel("a", "f()"),
            "f.metal": "float g();\nfloat f() { return g(); }",
            "g.metal": "float g() { return 2; }",
            "other/a.metal": kernel("a"),
        }
    )
    assert kernels(anymetal.json("check")) == ["a", "a"]
    Path("g.metal").unlink()
    assert "'g()'" in anymetal("check", status=1).stderr


def test_lists_a_function_that_needs_what_is_not_supported(anymetal, project):
    rays = "kernel void rays(raytracing::instance_acceleration_structure scene) {}\n"
    project({"a.metal": METAL + rays + kernel()})
    report = anymetal.json("check")
    assert (kernels(report), skipped(report)) == (["k"], [("a.metal", 3)])
    anymetal("check a.metal", status=1)


def test_lists_a_source_that_needs_a_framework_of_apples(anymetal, project):
    project({"a.metal": "#include <CoreImage/CoreImage.h>\n", "b.metal": kernel()})
    assert skipped(anymetal.json("check")) == [("a.metal", 1)]
    assert "no kernel matches 'z'" in anymetal("check --kernel z", status=1).stderr


def test_standard_input(anymetal, project):
    assert anymetal("check -", input=kernel()).stdout == "<stdin>: 1 kernel compiled\n"
    project({"src/n.h": "#define N 1"})
    text = f'x = """\n#include "n.h"\n{kernel(value="N + oops")}"""'
    report = anymetal.json("check - --stdin-name src/a.py", input=text, status=1)
    assert errors(report) == [("src/a.py", 3, 59)]


def test_include_flag(anymetal, project):
    project({"a.h": "#define A 1", "inc/b.h": "#define B A", "src/k.metal": kernel(value="B + C")})
    line = "check src/k.metal -include a.h -I inc -include b.h"
    assert errors(anymetal.json(line, status=1)) == [("src/k.metal", 1, 59)]
    assert anymetal(f"{line} -DC").stdout == "src/k.metal: 1 kernel compiled\n"
    project({"a.h": "\noops"})
    assert errors(anymetal.json(line, status=1))[0] == ("a.h", 2, 1)
    assert "'c.h' file not found" in anymetal("check -include c.h", status=1).stderr


def test_werror_and_sarif(anymetal, project):
    project({"a.metal": "#warning careful\n" + kernel()})
    project({"b.py": 'x = f"kernel void {name}(device int* x) {{}}"'})
    for flag, level in (("", "warning"), ("-Werror", "error")):
        result = anymetal(f"check {flag} --sarif a.sarif", status=int(level == "error"))
        assert f"a.metal:1:2: {level}: careful" in result.stderr
        (run,) = json.loads(Path("a.sarif").read_text())["runs"]
        found = [
            (one["level"], one["locations"][0]["physicalLocation"]["artifactLocation"]["uri"])
            for one in run["results"]
        ]
        assert found == [(level, "a.metal"), ("warning", "b.py")]
    assert "1 error, 0 warnings, 1 skipped" in result.stdout.splitlines()[-1]


def test_advice_is_for_named_files_unless_asked_for(anymetal, project):
    head = "kernel void k(device float* x, uint i [[thread_position_in_grid]])"
    project({"a.metal": head + "{ x[i * 64] = 1; }"})
    for flags, count in {".": 0, ". --advice": 1, "a.metal": 1, "a.metal --no-advice": 0}.items():
        assert len(anymetal.json(f"check {flags}")["warnings"]) == count


def many_kernels(count):
    return METAL + "".join(
        kernel(f"k{i}", "f()" if i % 97 == 5 else "sin(x[1])") for i in range(count)
    )


def test_threads_change_nothing(anymetal, project, monkeypatch):
    monkeypatch.setenv("ANYMETAL_CACHE_SIZE", "0")
    project({"a.metal": "float f();" + "\n" + many_kernels(200), "b.metal": kernel(value="oops")})
    one, several = (anymetal.json(f"check -j {count}", status=1) for count in (1, 4))
    assert one == several
    assert one["files"][0]["failed"] == ["k5", "k102", "k199"]
    anymetal("check -j 0", status=2)


def test_shows_progress_on_a_terminal(anymetal, project):
    project({f"{i}.metal": many_kernels(5).replace("sin", f"{i} + sin") for i in range(4000)})
    ours, theirs = pty.openpty()
    with subprocess.Popen([anymetal.path, "check", "-j1"], stderr=theirs) as process:
        os.close(theirs)
        line = os.read(ours, 200)
        process.kill()
    os.close(ours)
    assert line.startswith(b"\r[") and b"/4000] " in line


CHANGES = {
    "the source": {"src/a.metal": "oops"},
    "a header": {"inc/n.h": '#include "m.h"\n#define N oops'},
    "a header's header": {"inc/m.h": "oops"},
    "a header that hides another": {"src/n.h": "oops"},
    "a header that is asked about": {"src/extra.h": ""},
    "the settings": {"anymetal.toml": 'include_dirs = ["inc"]\ndefines.x = "1"'},
}


@pytest.mark.parametrize("name", ['"n.h"', "NAME"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_repeat_sees_each_change(anymetal, project, name, change):
    probe = '#if __has_include("extra.h")\n#error extra\n#endif\n'
    project(
        {
            "src/a.metal": f'#define NAME "n.h"\n#include {name}\n{probe}{kernel(value="N")}',
            "inc/n.h": '#include "m.h"\n#define N 1',
            "inc/m.h": "",
            "anymetal.toml": 'include_dirs = ["inc"]',
        }
    )
    assert anymetal.json("check") == anymetal.json("check")
    project(CHANGES[change])
    assert anymetal.json("check", status=1) == anymetal.json("check", status=1)


@pytest.mark.parametrize(
    "line", ['#define HAS __has_include\n#if !HAS("o.h")\n#error\n#endif', '%:include "o.h"']
)
def test_a_repeat_sees_a_header_however_it_is_asked_for(anymetal, project, line):
    project({"a.metal": line})
    anymetal("check a.metal", status=1)
    project({"o.h": ""})
    anymetal("check a.metal")


def test_a_repeat_follows_a_string_that_moved(anymetal, project):
    for lines in (0, 3):
        project({"a.py": "\n" * lines + f"x = {kernel(value='oops')!r}"})
        assert errors(anymetal.json("check", status=1))[0][1] == lines + 1
