"""`--html` as a real browser reads it, and the other reports by line."""

import json
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

HOSTILE = (
    """</td></table></title></style><script>document.write('x')</script><img src=x> &lt; {0}"""
)
NAME = """a"><svg onload='x'>&amp;{}"""
SOURCE = f"""\
[[host_name("{NAME.replace('"', "")}")]]
kernel void sums(const device float* x, device float* y, uint i [[thread_position_in_grid]]) {{
  float sum = 0;
  for (uint k = 0; k < 64; ++k)
    sum += x[i * 64 + k];  // {HOSTILE}
  if (i > 1000)
    sum = -sum;
  y[i + SHIFT] = sum;
}}
"""
FILE = f"{NAME}.metal"
RUN = "--grid 128 --threadgroup 64 --arg x=random:float32:8192 --arg y=zeros:float32:128"
TAGS = "html head meta title style body h1 h2 h3 code div span p b a pre input label"
TAGS += " table tbody tr th td"


class Document(HTMLParser):
    """The tree that the browser built."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.open = [], []
        self.feed(browse(path, "--dump-dom"))

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, "text": "", "cells": [], **dict(attributes)})
        if tag == "td":
            self.open[-1]["cells"].append(self.elements[-1])
        if tag not in ("meta", "input"):
            self.open.append(self.elements[-1])

    def handle_endtag(self, tag):
        self.open.pop()

    def handle_data(self, data):
        for element in self.open:
            element["text"] += data

    def with_class(self, name):
        return [each for each in self.elements if name in each.get("class", "").split()]

    def rows(self):
        rows = [each for each in self.elements if each["tag"] == "tr" and "id" in each]
        return {int(row["cells"][0]["text"]): row for row in rows}


def browse(path, *options):
    browser = shutil.which("chromium-headless-shell")
    if browser is None:
        pytest.skip("chromium-headless-shell is not installed")
    words = [browser, "--no-sandbox", "--disable-gpu", "--disable-background-networking", *options]
    words += [f"--user-data-dir={Path('profile').absolute()}", Path(path).absolute().as_uri()]
    return subprocess.run(words, capture_output=True, text=True, check=True, timeout=120).stdout


def program(anymetal, shift):
    Path(FILE).write_text(SOURCE)
    return ["--", anymetal.path, "run", FILE, f"-DSHIFT={shift}", *RUN.split()]


def heat(row):
    return float(re.search(r"--heat:([\d.]+)", row["style"])[1])


@pytest.mark.parametrize(("command", "shift"), [("profile", 0), ("sanitize", 1)])
def test_the_page_shows_costs_and_findings_and_keeps_text_as_text(anymetal, command, shift):
    anymetal(f"{command} --html page.html", *program(anymetal, shift), status=shift)
    page = Document("page.html")
    assert {each["tag"] for each in page.elements} <= set(TAGS.split())
    assert not [key for each in page.elements for key in each if key.startswith(("on", "src"))]
    assert all(each["href"].startswith("#") for each in page.elements if "href" in each)

    rows = page.rows()
    assert [row["cells"][1]["text"] for row in rows.values()] == SOURCE.splitlines()
    assert [each["text"].strip() for each in page.elements if each["tag"] == "h3"] == [FILE]
    kernel = NAME.replace('"', "")
    assert any(
        span["text"] == kernel and span["title"].startswith(kernel + ": ")
        for span in page.with_class("span")
    )
    assert max(rows, key=lambda line: heat(rows[line])) == 5
    # Four SIMD groups take 64 turns, and each lane reads from a cache line of its own.
    assert [cell["text"] for cell in rows[5]["cells"][3:7]] == ["256", "32", "32.0 KiB", "32"]
    assert [line for line, row in rows.items() if "unreached" in row["class"]] == [7]

    line, kind = (8, "out-of-bounds") if shift else (5, "uncoalesced-access")
    following = page.elements[page.elements.index(rows[line]) + 1 :]
    assert kind in next(each for each in following if each["tag"] == "tr")["text"]
    assert any(each.get("href") == "#" + rows[line]["id"] for each in page.elements)


def test_the_hot_line_is_painted(anymetal):
    anymetal("sanitize --html page.html", *program(anymetal, 0))
    browse("page.html", "--screenshot=page.png", "--window-size=1200,1000")
    pixels = np.asarray(Image.open("page.png").convert("RGB")).astype(int)
    is_hot = np.abs(pixels - [255, 168, 114]).max(axis=2) < 6
    assert 10 < (is_hot.mean(axis=1) > 0.4).sum() < 80


def test_sources_from_strings_that_share_a_name(anymetal):
    script = """if True:
        import anymetal as am, numpy as np
        for name in "ab":
            source = f"kernel void {name}(device int* {name}s) {{\\n  {name}s[0] = 1 < 2;\\n}}"
            am.Device().compile(source).kernel(name).run([np.zeros(1, "i4")], grid=1, threadgroup=1)
    """
    for command in ("sanitize", "profile"):
        anymetal(f"{command} --html page.html --", sys.executable, "-c", script)
        text = Path("page.html").read_text().split("<h2>Source")[1]
        assert "as[0] = 1 &#60; 2;" in text and "bs[0] = 1 &#60; 2;" in text


@pytest.mark.parametrize("command", ["profile", "sanitize"])
def test_lines_in_json(anymetal, command):
    result = json.loads(anymetal(f"{command} --lines --json", *program(anymetal, 0)).stdout)
    (hot,) = [line for line in result["lines"] if line["line"] == 5]
    assert (hot["file"], hot["lanes"], hot["cache_lines"]) == (FILE, 8192, 8192)


def test_coverage_adds_up_over_processes(anymetal):
    Path("c.metal").write_text(SOURCE)
    run = f"{anymetal.path} run c.metal -DSHIFT=0 {RUN}"
    anymetal("sanitize --lcov c.info -- sh -c", f"{run} && {run}")
    records = Path("c.info").read_text().splitlines()
    assert {"DA:7,0", "DA:8,256", "end_of_record"} <= set(records)


def test_an_unwritable_page_is_refused_before_the_program_runs(anymetal):
    for command in ("profile --html", "sanitize --html", "sanitize --lcov"):
        assert "cannot write" in anymetal(f"{command} absent/x -- touch ran", status=1).stderr
    assert not Path("ran").exists()
