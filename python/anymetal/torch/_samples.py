"""Checks an implemented operator on PyTorch's own samples, against its kernel for the CPU."""

import contextlib
import functools
import importlib.util
import sys
import types
import unittest
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

import torch

from anymetal.errors import OperandError
from anymetal.torch._memory import MPS
from anymetal.torch._operators import Implementation, aten_name, implementations
from anymetal.torch._shaders import mps_device


@functools.cache
def _op_infos() -> Any:
    """PyTorch's table of samples, without what importing it does to a process of its own tests."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(torch.backends, "disable_global_flags"))
        stack.enter_context(torch.random.fork_rng([]))
        if importlib.util.find_spec("expecttest") is None:
            # Only the base class of PyTorch's test cases comes from there.
            stand_in = sys.modules["expecttest"] = types.ModuleType("expecttest")
            vars(stand_in).update(TestCase=unittest.TestCase)
            stack.callback(sys.modules.pop, "expecttest")
        return importlib.import_module("torch.testing._internal.common_methods_invocations").op_db


def _on_mps(value: Any) -> Any:
    """A copy with the same strides and offset, which `to` does not keep."""
    if not torch.is_tensor(value):
        return value
    memory = torch.empty(0, dtype=value.dtype, device="cpu").set_(value.untyped_storage())
    return memory.to(MPS).as_strided(value.shape, value.stride(), value.storage_offset())


def _spread(value: Any) -> Any:
    """A copy on `mps` with a gap after each element, and its axes in the opposite order."""
    if not torch.is_tensor(value):
        return value
    memory = torch.zeros((*value.shape[::-1], 2), dtype=value.dtype, device=MPS)
    return memory[..., 1].permute(tuple(range(value.ndim))[::-1]).copy_(value)


def _forms(info: Any, sample: Any, expected: Any) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Each way to compute the sample on `mps`."""

    def call(function: Any, move: Callable[[Any], Any], first: Any, **more: Any) -> Any:
        options = {name: move(value) for name, value in sample.kwargs.items()}
        return function(first, *map(move, sample.args), **options, **more)

    def with_out() -> Any:
        # It starts wrong in every element.
        is_inexact = expected.is_floating_point() or expected.is_complex()
        out = _spread(torch.where(expected.isnan(), 0, torch.nan) if is_inexact else ~expected)
        out = out.to(expected.dtype) if out.dtype != expected.dtype else out
        call(info.op, _on_mps, _on_mps(sample.input), out=out)
        return out

    def in_place() -> Any:
        call(info.inplace_variant, _on_mps, target := _spread(sample.input))
        return target

    yield "plain", lambda: call(info.op, _on_mps, _on_mps(sample.input))
    yield "strided", lambda: call(info.op, _spread, _spread(sample.input))
    if info.supports_out:
        yield "out=", with_out
    first = sample.input
    fits = torch.is_tensor(first) and (first.shape, first.dtype) == (expected.shape, expected.dtype)
    if info.inplace_variant is not None and fits:
        yield "in-place", in_place


def _check_sample(implementation: Implementation, info: Any, sample: Any, **tolerances: Any) -> int:
    values = [sample.input, *sample.args, *sample.kwargs.values()]
    if any(getattr(x, "dtype", None) in (torch.float64, torch.complex128) for x in values):
        return 0
    expected = info.op(sample.input, *sample.args, **sample.kwargs)
    compared = 0
    for form, compute in _forms(info, sample, expected):
        calls = implementation.calls
        try:
            actual = compute()
        except NotImplementedError:
            continue
        # What never reached the functor would compare PyTorch with itself.
        if implementation.calls > calls:
            where = f"{info.name} in its {form} form, on {sample.summary()}"
            torch.testing.assert_close(
                actual.cpu(), expected, equal_nan=True, msg=f"{where}:\n".__add__, **tolerances
            )
            compared += 1
    return compared


def check(
    op: Any,
    dtypes: Iterable[Any] | None = None,
    *,
    rtol: float | None = None,
    atol: float | None = None,
) -> int:
    """Compares what `implement` has registered with PyTorch's CPU kernel, on its OpInfo samples.

    Each sample runs as it is, with other strides, with `out=` and in place; by default in each type
    that both take. Raises AssertionError at the first difference, or returns how many it compared.
    """
    name = aten_name(op)
    if (implementation := implementations.get(name)) is None:
        raise OperandError(
            f"no functor implements aten::{name}, so PyTorch would be compared with itself; "
            "call anymetal.torch.implement first"
        )
    mps_device()
    infos = [x for x in _op_infos() if name in (x.name, x.aten_name, x.name.rpartition(".")[2])]
    if dtypes is None:
        known = {dtype for info in infos for dtype in info.supported_dtypes("cpu")}
        dtypes = sorted(filter(implementation.result_for, known), key=str)
    counts = dict.fromkeys(dtypes, 0)
    with torch.random.fork_rng([]), torch.device("cpu"):
        for info, dtype in ((x, t) for x in infos for t in counts if x.supports_dtype(t, "cpu")):
            for sample in info.reference_inputs("cpu", dtype):
                counts[dtype] += _check_sample(implementation, info, sample, rtol=rtol, atol=atol)
    if not counts or not all(counts.values()):
        missed = ", ".join(str(dtype) for dtype, count in counts.items() if not count)
        raise AssertionError(
            f"none of PyTorch's samples of aten::{name} reached {implementation.operator.name} "
            f"in {missed or 'any type'}"
        )
    return sum(counts.values())
