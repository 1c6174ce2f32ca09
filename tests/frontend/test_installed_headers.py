"""Headers that other projects ship compile as they are."""

import importlib.util
from pathlib import Path

import anymetal as am


def test_every_c10_metal_header():
    include = Path(importlib.util.find_spec("torch").origin).parent / "include"
    headers = sorted((include / "c10" / "metal").glob("*.h"))
    source = "".join(f"#include <c10/metal/{header.name}>\n" for header in headers)
    source += "kernel void k(device float* x) { *x = c10::metal::digamma(*x); }"
    program = am.Program.compile(source, include_dirs=[include])
    assert set(headers) <= set(program.dependencies)
    assert program.check("k").name == "k"
