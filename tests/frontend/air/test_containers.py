"""The files that hold AIR, whole and damaged, through each way in."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import anymetal as am
from frontend.air import writer
from frontend.air.writer import Function, fat, metallib, module, saxpy

AIR_SLICE = 0x01000017


def check_saxpy(library, rng, name="saxpy"):
    x, y = rng.integers(-99, 99, (2, 77)).astype(np.float32)
    want = y + 2.5 * x
    library.kernel(name).run([x, y, 2.5], grid=77, threadgroup=32)
    np.testing.assert_array_equal(y, want)


FORMS = {
    "metallib": lambda: metallib([saxpy("other"), saxpy()]),
    "oldest": lambda: metallib([saxpy(), saxpy("other")], oldest=True),
    "fat": lambda: fat({0x01000013: b"machine code", AIR_SLICE: metallib([saxpy()])}),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_runs(device, saved, rng, form):
    check_saxpy(device.load(saved(FORMS[form]())), rng)


def test_an_air_file_runs_but_is_not_for_metal_itself(device, saved, rng):
    code = writer.SAXPY + "define void @idle() { ret void }"
    bitcode = module(code, {"idle": [], "saxpy": writer.SAXPY_ARGUMENTS})
    library = device.load(saved(bitcode, ".air"))
    assert library.kernel_names == ["idle", "saxpy"]
    if device.name == "apple":
        with pytest.raises(am.CompileError, match="link it with `xcrun metallib`"):
            check_saxpy(library, rng)
    else:
        check_saxpy(library, rng)


def test_an_archive_keeps_a_library(device, saved, tmp_path, rng):
    path = saved(metallib([saxpy(), saxpy("other")]))
    am.Program.load(path).save(tmp_path / "a.amlib", devices=[device.name], kernels=["saxpy"])
    path.unlink()
    check_saxpy(device.load(tmp_path / "a.amlib"), rng)
    check_saxpy(device.load(tmp_path / "a.amlib"), rng, "other")


def test_check_lists_the_kernels_and_names_what_is_not_supported(saved):
    mesh = Function("shade", module("define void @shade() { ret void }", {"shade": []}, "mesh"), 7)
    helper = Function("helper", b"not read", kind=4)
    path = saved(metallib([saxpy(), mesh, helper, saxpy("other")]))
    done = subprocess.run(["anymetal", "check", "--json", path], capture_output=True, text=True)
    [file] = json.loads(done.stdout)["files"]
    assert [kernel["name"] for kernel in file["kernels"]] == ["saxpy", "other"]
    assert done.returncode != 0
    assert "mesh functions are not supported" in done.stdout


def large(functions):
    return metallib([*functions, Function("padding", bytes(40 << 20))])


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs Linux's count of bytes read")
def test_little_of_a_large_library_is_read(saved):
    def bytes_read():
        return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])

    path = saved(large([saxpy()]))
    before = bytes_read()
    assert am.Program.load(path).check("saxpy").name == "saxpy"
    assert bytes_read() - before < 1 << 20


def test_a_large_library_may_be_deleted_but_not_cut_while_in_use(saved):
    deleted, cut = saved(large([saxpy()])), saved(large([saxpy()]))
    first, second = am.Program.load(deleted), am.Program.load(cut)
    deleted.unlink()
    os.truncate(cut, 300)
    assert first.check("saxpy").name == "saxpy"
    with pytest.raises(am.CompileError, match="has become shorter since it was opened"):
        second.check("saxpy")


def test_a_module_is_checked_against_its_hash_also_when_its_code_is_cached(saved):
    function = saxpy()
    whole = metallib([function, saxpy("other")])
    am.Program.load(saved(whole)).check("saxpy")
    altered = bytearray(whole)
    altered[whole.index(function.bitcode) + 100] ^= 1
    program = am.Program.load(saved(altered))
    with pytest.raises(am.CompileError, match="the code of 'saxpy' does not match its hash"):
        program.check("saxpy")
    assert program.check("other").name == "other"


@pytest.mark.parametrize(
    ("contents", "reason"),
    [
        (lambda: metallib([saxpy()], kind=2), "a dynamic library, which is not supported"),
        (lambda: metallib([saxpy(), saxpy()]), "lists the function 'saxpy' twice"),
        (lambda: fat({0x01000013: b"machine code"}), "a fat file with no slice of AIR"),
        (lambda: module("", {}, triple="x86_64-linux-gnu"), "bitcode for 'x86_64.*not Apple's"),
        (lambda: metallib([Function("saxpy", saxpy("other").bitcode)]), "no such function"),
        (lambda: metallib([Function("saxpy", b"no bitcode")]), "its code cannot be read"),
    ],
)
def test_other_files_are_refused_with_the_reason(saved, contents, reason):
    with pytest.raises(am.CompileError, match=reason):
        am.Program.load(saved(contents())).check("saxpy")


@pytest.mark.parametrize("form", [*FORMS, "air"])
def test_a_file_cut_anywhere_is_refused(saved, form):
    whole = saxpy().bitcode if form == "air" else FORMS[form]()
    every = range(4, 400) if form != "air" else []
    for length in [*every, *range(4, len(whole) - 8, 97)]:
        with pytest.raises(am.CompileError, match="is truncated or was altered"):
            am.Program.load(saved(whole[:length]))


@pytest.mark.parametrize("suffix", [".metallib", ".air"])
@pytest.mark.parametrize("contents", [b"", b"MT", bytes(500), b"XTLB\x01\x80" + bytes(90)])
def test_a_file_without_its_first_bytes_is_not_taken_for_source(saved, contents, suffix):
    with pytest.raises(am.CompileError, match="is truncated or was altered"):
        am.Program.load(saved(contents, suffix))


def mutations(whole, rng, reach, rounds):
    for _ in range(int(os.environ.get("ANYMETAL_FUZZ_ROUNDS", rounds))):
        altered = bytearray(whole)
        for at in rng.integers(4, reach, rng.integers(1, 4)):
            altered[at] = rng.choice(
                [0, 0xFF, rng.integers(256), altered[at] ^ 1 << rng.integers(8)]
            )
        yield altered


@pytest.mark.parametrize("form", FORMS)
def test_an_altered_index_is_refused_or_changes_nothing(tmp_path, rng, form):
    whole = FORMS[form]()
    path = tmp_path / "a.metallib"
    path.write_bytes(whole)
    want = am.Program.load(path).check("saxpy")
    refused = 0
    for altered in mutations(whole, rng, whole.index(b"BC\xc0\xde") + 30, 400):
        path.write_bytes(altered)
        try:
            assert am.Program.load(path).check("saxpy") == want
        except (am.CompileError, am.LimitError):
            refused += 1
    assert refused > 100


def test_an_altered_air_file_never_crashes_the_caller(tmp_path, rng):
    whole = saxpy().bitcode
    path = tmp_path / "a.air"
    refused = 0
    for altered in mutations(whole, rng, len(whole), 100):
        path.write_bytes(altered)
        try:
            am.Program.load(path).check("saxpy")
        except (am.CompileError, am.LimitError):
            refused += 1
    assert refused > 30
