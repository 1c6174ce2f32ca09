"""Runs small kernels on the sanitize device and compares their findings with marked lines."""

from dataclasses import dataclass

import numpy as np

import anymetal as am

MARK = "//!"
COHERENT = "coherent(device) device"

TEMPLATE = """#include <metal_stdlib>
using namespace metal;
{header}
kernel void k({parameters},
              uint gid [[thread_position_in_grid]],
              uint tid [[thread_index_in_threadgroup]],
              uint group [[threadgroup_position_in_grid]],
              uint sg [[simdgroup_index_in_threadgroup]],
              uint lane [[thread_index_in_simdgroup]],
              uint width [[threads_per_simdgroup]]) {{
{body}
}}
"""


def source_of(body, parameters="device int* x, device int* y", header=""):
    return TEMPLATE.format(body=body, parameters=parameters, header=header)


def marked_lines(source):
    return {number for number, line in enumerate(source.splitlines(), 1) if MARK in line}


def findings_of(action):
    """The findings of something that returns a report or raises KernelFault."""
    try:
        return action().findings
    except am.KernelFault as fault:
        return fault.findings


@dataclass
class Result:
    source: str
    findings: list
    x: np.ndarray
    y: np.ndarray

    def only(self, kind, severity="error"):
        """The one finding of this severity, which has this kind and the marked lines."""
        found = [f for f in self.findings if severity == "warning" or f.severity == "error"]
        assert [(f.kind, f.severity) for f in found] == [(kind, severity)], self.findings
        assert {at.line for at in found[0].locations} == marked_lines(self.source), found[0].message
        return found[0].message


def run(
    body,
    threads=64,
    group=64,
    header="",
    dtype=np.int32,
    x=None,
    size=None,
    std="metal3.2",
    y_space="device",
    **options,
):
    """Runs the body with `x`, which holds distinct nonzero numbers, and `y`, which holds zeros."""
    element = {"int32": "int", "float32": "float", "float16": "half"}[np.dtype(dtype).name]
    source = source_of(body, f"device {element}* x, {y_space} {element}* y", header)
    size = size or threads
    x = np.random.default_rng(1).permutation(size) + 1 if x is None else x
    x, y = np.array(x, dtype), np.zeros(size, dtype)
    kernel = am.Device("sanitize", **options).compile(source, "test.metal", std=std).kernel("k")
    findings = findings_of(lambda: kernel.run([x, y], grid=threads, threadgroup=group))
    return Result(source, findings, x, y)
