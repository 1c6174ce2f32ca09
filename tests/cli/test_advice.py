import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("advice.metal")
MARKED = {
    (number, found[1])
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    if (found := re.search(r"  // ([a-z-]+)$", line))
}


def advice(result):
    return {(w["locations"][0]["line"], w["kind"]) for w in result["warnings"]}


def test_marked_lines_get_advice_and_their_twins_none(anymetal):
    result = anymetal.json("check", SOURCE)
    assert advice(result) == MARKED
    assert {w["locations"][0]["file"] for w in result["warnings"]} == {str(SOURCE)}


def test_nan_tests_are_fine_without_fast_math(anymetal):
    assert not advice(anymetal.json("check -fmetal-math-mode=relaxed --kernel nan_*", SOURCE))


def test_advice_names_its_kind_and_can_be_turned_off(anymetal):
    text = anymetal("check --kernel far_apart", SOURCE).stderr
    assert re.search(r"advice.metal:\d+:\d+: warning: .* 'y' .* 256 bytes .*\[uncoalesced-", text)
    assert anymetal("check --no-advice --kernel far_apart", SOURCE).stderr == ""


@pytest.mark.parametrize(
    ("launch", "kinds"),
    [
        ("--grid 1024 --threadgroup 8", {"threadgroup-size"}),
        ("--grid 1024 --threadgroup 64", set()),
        ("--grid 8 --threadgroup 8", set()),
        ("--grid 1024 --threadgroup 32 --threadgroup-memory 0=20000", {"threadgroup-memory"}),
        ("--grid 1024 --threadgroup 256 --threadgroup-memory 0=20000", set()),
    ],
)
def test_a_run_gets_advice_on_its_threadgroups(anymetal, launch, kinds):
    Path("t.metal").write_text("kernel void k(threadgroup float* t [[threadgroup(0)]]) {}")
    result = anymetal.json(f"run t.metal --device cpu --threadgroup-memory 0=16 {launch}")
    assert {kind for _, kind in advice(result)} == kinds


def test_tuned_kernels_get_no_advice(anymetal, mlx_include):
    kernels = Path(__file__).parents[2] / "bench/kernels"
    assert not advice(anymetal.json("check", kernels / "gemm.metal"))
    assert not advice(anymetal.json("check -fno-fast-math -I", mlx_include, kernels / "mlx.metal"))
