"""The main benchmark's tables and chart, and their place in the manual."""

from xml.etree import ElementTree

import pytest
from bench import report

PEAKS = {"GB/s": 200.0, "GFLOP/s": 1000.0}
RESULTS = [
    report.Result("`a < b`", "GB/s", {"anymetal": 100.0, "PoCL": 12.5, "PyTorch": 200.0}),
    report.Result("product", "GFLOP/s", {"anymetal": 2.5, "PoCL": 1.25}),
]


def test_a_table_has_ratios_and_each_sides_share_of_its_peak():
    assert report.table(RESULTS, PEAKS).splitlines() == [
        "| Work | anymetal | Against PoCL | Against PyTorch |",
        "|---|--:|--:|--:|",
        "| `a < b` | 100 GB/s (50%) | 8.00x (6%) | 0.50x (100%) |",
        "| product | 2.5 GFLOP/s (0.2%) | 2.00x (0.1%) |  |",
        "| Geometric mean |  | **4.00x** | **0.50x** |",
    ]


def test_the_chart_is_svg_that_names_all_work_and_sides():
    chart = ElementTree.fromstring(report.chart({"Kernels": RESULTS}, PEAKS))
    assert {"Kernels", "a < b", "product", "anymetal", "PoCL", "PyTorch"} <= set(chart.itertext())


@pytest.mark.parametrize(("device_kind", "other"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_run_replaces_its_own_section_of_the_manual(pytestconfig, device_kind, other):
    page = (pytestconfig.rootpath / "docs/performance.md").read_text()
    new = report.with_section(page, device_kind, r"\1 new figures")
    assert f"## On `{device_kind}`" not in new and f"## On `{other}`" in new
    assert report.with_section(new, device_kind, "") == report.with_section(page, device_kind, "")
    assert new.count(r"\1 new figures") == 1
    with pytest.raises(SystemExit, match="lacks the lines"):
        report.with_section(page.replace("End of", ""), device_kind, "")
