"""anymetal shares a process with PyTorch, MLX and Triton, which brings an LLVM of its own."""

import os
import subprocess
import sys

import pytest

OURS = """
import anymetal as am
def ours(n):
    x = bytearray([5])
    source = f"kernel void add(device char* x) {{ *x += {n}; }}"
    am.Device("cpu").compile(source).kernel("add").run([x], grid=1, threadgroup=1)
    assert x[0] == 5 + n
ours(1)
"""

THEIRS = """
import torch, mlx.core as mx
from triton._C.libtriton import llvm
def theirs():
    assert torch.arange(5).sum().item() == mx.arange(5).sum().item() == 10
    llvm.init_targets()
    function = "define void @f() { ret void }"
    ptx = llvm.translate_to_asm(function, "nvptx64-nvidia-cuda", "sm_80", "", [], True, False)
    assert ".target sm_80" in ptx
theirs()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Triton is published for Linux only")
@pytest.mark.parametrize("imports", [OURS + THEIRS, THEIRS + OURS], ids=["first", "last"])
def test_all_work_whether_anymetal_is_imported_first_or_last(imports, tmp_path):
    command = [sys.executable, "-c", imports + "ours(2); theirs()"]
    environment = os.environ | {"ANYMETAL_CACHE_DIR": str(tmp_path)}
    subprocess.run(command, env=environment, check=True)
