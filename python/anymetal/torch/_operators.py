"""Registered functors as the `mps` kernels of ATen's elementwise operators."""

import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from anymetal import _arrays
from anymetal.errors import OperandError
from anymetal.torch import _memory
from anymetal.torch._custom import apply
from anymetal.torch._kernels import mixed_devices, overrides
from anymetal.torch._untraced import untraced

implementations: dict[str, "Implementation"] = {}


def aten_name(op: Any) -> str:
    """From `"atan2"`, `"aten::atan2"` or `torch.ops.aten.atan2`."""
    return str(op).removeprefix("aten::").removeprefix("aten.")


def _has_kernel(op: Any, key: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key))


def _promoted(operands: Sequence[Any]) -> Any:
    """PyTorch's rule: a tensor outranks one of rank 0 of its kind, and that a number."""
    dtypes = {getattr(x, "dtype", None) for x in operands}
    if len(dtypes) == 1:
        return dtypes.pop()
    ranked = sorted(operands, key=lambda x: -min(x.ndim, 1) if torch.is_tensor(x) else 1)
    first, *rest = ranked
    dtype = torch.result_type(first, first)
    for x in rest:
        like = torch.empty([1] * min(getattr(first, "ndim", 0), 1), dtype=dtype, device="cpu")
        dtype = torch.result_type(like, x)
    return dtype


class Implementation:
    """A functor in the place of each form of one ATen operator."""

    def __init__(self, name: str, operator: _arrays.Operator) -> None:
        self.name, self.operator = name, operator
        self.calls = 0
        self.forms = list(self._forms())
        if not any(torch.Tag.pointwise in op.tags for op in self.forms):
            raise OperandError(
                f"aten::{name} is no elementwise operator of {operator.arity} operands with "
                f"{'a' if operator.alpha is not None else 'no'} further number, as {operator.name} "
                "is; if PyTorch makes it of other operators, implement those"
            )
        self._library = torch.library.Library("aten", "IMPL")

    def _forms(self) -> Iterator[Any]:
        for packet in (getattr(torch.ops.aten, self.name + end, None) for end in ("", "_")):
            for op in (getattr(packet, x) for x in (packet.overloads() if packet else ())):
                inputs = [a for a in op._schema.arguments if not a.is_out]
                types = [str(a.type) for a in inputs]
                rest = inputs[self.operator.arity + (self.operator.alpha is not None) :]
                taken = types[: len(inputs) - len(rest)]
                if (
                    len(taken) == self.operator.arity + (self.operator.alpha is not None)
                    and "Tensor" in taken
                    and set(taken) <= {"Tensor", "number"}
                    and (self.operator.alpha is None or taken[-1] == "number")
                    and all(a.has_default_value() for a in rest)
                    and torch._C._dispatch_has_kernel(op.name())
                    and not _has_kernel(op, "CompositeImplicitAutograd")
                ):
                    yield op

    def register(self) -> None:
        for op in self.forms:
            overrides[op] = functools.partial(self._run, op)
            # The device has a kernel, which looks there, only where the CPU has one.
            if not _has_kernel(op, "CPU"):
                self._library.impl(op, overrides[op], "MPS")

    def withdraw(self) -> None:
        if implementations.get(self.name) is self:
            del implementations[self.name]
            for op in self.forms:
                del overrides[op]
            self._library._destroy()

    @untraced
    def _run(self, op: Any, /, *args: Any, **kwargs: Any) -> Any:
        arguments = op._schema.arguments
        given = dict(zip((a.name for a in arguments), args)) | kwargs
        out = next((given[a.name] for a in arguments if a.alias_info), None)
        inputs = [(a, given.get(a.name, a.default_value)) for a in arguments if not a.is_out]
        operands = [value for _, value in inputs[: self.operator.arity]]
        options = inputs[self.operator.arity :]
        alpha = options.pop(0)[1] if self.operator.alpha is not None else None
        for argument, value in options:
            if value != argument.default_value:
                raise NotImplementedError(
                    f"aten::{self.name} on mps is {self.operator.name}, which has no "
                    f"{argument.name}={value!r}"
                )
        tensors = [x for x in operands if torch.is_tensor(x)]
        shapes = {x.shape for x in tensors}
        shape = shapes.pop() if len(shapes) == 1 else torch.broadcast_shapes(*shapes)
        operands, dtype = self._converted(operands)
        if out is None:
            # As in PyTorch, the result has the order of axes of an operand.
            like = max(tensors, key=lambda x: x.shape == shape)
            out = torch.empty_like(like.expand(shape), dtype=dtype, device=_memory.MPS)
        else:
            self._prepare(out, shape, dtype, is_operand=any(out is x for x in tensors))
        apply(self.operator, operands, alpha, out)
        self.calls += 1
        return out

    def result_for(self, dtype: Any) -> Any:
        """None if the functor does not take the type."""
        known = getattr(_arrays, str(dtype).removeprefix("torch."), None)
        result = self.operator.result_for(dtype) if isinstance(known, _arrays.DType) else None
        return result and getattr(torch, result.name)

    def _converted(self, operands: list[Any]) -> tuple[list[Any], Any]:
        """The operands on `mps` and in the type in which they meet, and the result's type."""
        conditions = int(self.operator.result == "selected")
        common = _promoted(operands[conditions:])
        if (result := self.result_for(common)) is None:
            raise NotImplementedError(
                f"aten::{self.name} on mps is {self.operator.name}, which does not take {common}; "
                "add that to its types"
            )
        converted = []
        for position, x in enumerate(operands):
            if torch.is_tensor(x) and not x.is_mps and (x.ndim > 0 or not x.is_cpu):
                raise mixed_devices(f"aten::{self.name}", x.device)
            dtype = x.dtype if position < conditions else common
            converted.append(x.to(_memory.MPS, dtype) if torch.is_tensor(x) else x)
        return converted, result

    def _prepare(self, out: Any, shape: Any, dtype: Any, is_operand: bool) -> None:
        if not out.is_mps:
            raise mixed_devices(f"aten::{self.name}", out.device)
        if not torch.can_cast(dtype, out.dtype):
            raise RuntimeError(
                f"result type {dtype} can't be cast to the desired output type {out.dtype}"
            )
        if out.shape != shape:
            sizes = f"output with shape {list(out.shape)} doesn't match the broadcast shape "
            if is_operand:
                raise RuntimeError(f"{sizes}{list(shape)}")
            if out.numel() != 0:
                warnings.warn(f"{sizes}{list(shape)}, so it was resized", stacklevel=3)
            out.resize_(shape)
        if any(step == 0 and size > 1 for size, step in zip(shape, out.stride())) and out.numel():
            raise RuntimeError(
                "unsupported operation: more than one element of the written-to tensor refers to "
                "a single memory location; clone() it first"
            )


def implement(op: Any, operator: _arrays.Operator) -> Callable[[], None]:
    """Makes the functor the `mps` kernel of an elementwise ATen operator, such as `"atan2"`.

    It serves the plain, `out=` and in-place forms, with any strides. Its alpha is the operator's
    first number after the operands. Returns a function that undoes it.
    """
    implementation = Implementation(aten_name(op), operator)
    if earlier := implementations.get(implementation.name):
        earlier.withdraw()
    implementations[implementation.name] = implementation
    implementation.register()
    return implementation.withdraw
