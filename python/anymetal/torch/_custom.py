"""Registered functors as PyTorch's custom operators."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch

from anymetal import _arrays
from anymetal._core import Device, _apply_to_tensors
from anymetal.errors import OperandError
from anymetal.torch import _memory
from anymetal.torch._shaders import mps_device
from anymetal.torch._untraced import untraced

# PyTorch withdraws an operator when its definition is collected.
_definitions: dict[str, tuple[Any, Any]] = {}


def apply(operator: _arrays.Operator, operands: Sequence[Any], alpha: Any, out: Any) -> None:
    """Runs the functor on the tensors' own memory. An operand may be a number."""
    values = (*operands, out)
    if out.is_mps:
        device = mps_device()
        values = tuple(_memory.behind(x) if torch.is_tensor(x) else x for x in values)
    else:
        device = _device_of(out.device)
    if not _apply_to_tensors(operator, values, alpha, device):
        *arrays, result = (_arrays._wrap(x, device) if torch.is_tensor(x) else x for x in values)
        operator(*arrays, alpha=alpha, out=result)


@functools.cache
def _device_of(place: Any) -> Device:
    return Device(str(place))


os.register_at_fork(after_in_child=_device_of.cache_clear)


def _common_shape(name: str, tensors: Sequence[Any]) -> Any:
    shapes = [x.shape for x in tensors]
    try:
        return torch.broadcast_shapes(*shapes)
    except RuntimeError:
        listed = " and ".join(str(tuple(shape)) for shape in shapes)
        raise OperandError(f"{name}: the shapes {listed} do not broadcast") from None


def custom_op(
    operator: _arrays.Operator,
    namespace: str = "anymetal",
    *,
    backward: Callable[..., Any] | None = None,
) -> Any:
    """Defines and returns `torch.ops.<namespace>.<name>`, for CPU, CUDA and `mps` tensors.

    The kernel works on the tensors' own memory, and has ended when the call returns. The operator
    can be traced by `torch.compile`. `backward(gradient, *operands)`, with `alpha=` too if the
    operator has one, returns each operand's gradient or None; broadcasting is undone for it.
    """
    name = f"{namespace}::{operator.name}"

    @functools.cache
    def result_type(alpha_type: type, *dtypes: Any) -> Any:
        # Pending arrays of rank 0 tell the type without computing anything.
        stand_ins = [_arrays.zeros((), dtype=dtype, device="cpu") for dtype in dtypes]
        alpha = alpha_type(1) if alpha_type in (bool, int, float, complex) else None
        return getattr(torch, operator(*stand_ins, alpha=alpha).dtype.name)

    def result_for(*operands: Any, alpha: Any = None) -> Any:
        dtype = result_type(alpha.__class__, *[x.dtype for x in operands])
        device = operands[0].device
        for x in operands:
            if x.device != device:
                raise OperandError(f"{operator.name}: the operands are on {device} and {x.device}")
        return torch.empty(_common_shape(operator.name, operands), dtype=dtype, device=device)

    @untraced
    def run(first: Any, *rest: Any, alpha: Any = None) -> Any:
        operands = (first, *rest)
        shape, dtype, device = first.shape, first.dtype, first.device
        for x in rest:
            if x.shape != shape or x.dtype != dtype or x.device != device:
                result = result_for(*operands, alpha=alpha)
                break
        else:
            # The usual case, which takes a third of the time this way.
            dtype = result_type(alpha.__class__, *[dtype] * len(operands))
            result = torch.empty_like(first, dtype=dtype, memory_format=torch.contiguous_format)
        apply(operator, operands, alpha, result)
        return result

    parameters = [f"Tensor x{i}" for i in range(operator.arity)]
    if operator.alpha is not None:
        parameters += ["*", "Scalar? alpha=None"]
    # Unlike a bare Library's operator, this one raises if it is asked for a gradient that it lacks.
    schema = f"({', '.join(parameters)}) -> Tensor"
    if name in _definitions:
        _definitions.pop(name)[1]._destroy()
    definition = torch.library.custom_op(name, run, mutates_args=(), device_types=(), schema=schema)
    # The definition's own kernels would check on each call that the result is new memory.
    kernels = torch.library.Library(namespace, "FRAGMENT")
    for key in ("CPU", "CUDA", "MPS"):
        kernels.impl(operator.name, run, key)
    _definitions[name] = definition, kernels
    definition.register_fake(result_for)
    if backward is not None:
        _register_backward(definition, operator, backward)
    return getattr(getattr(torch.ops, namespace), operator.name)


def _register_backward(
    definition: Any, operator: _arrays.Operator, backward: Callable[..., Any]
) -> None:
    def save(ctx: Any, inputs: Any, output: Any, keyword_only_inputs: Any = None) -> None:
        ctx.save_for_backward(*inputs)
        given = keyword_only_inputs or {}
        ctx.options = {key: operator.alpha if x is None else x for key, x in given.items()}

    def gradients(ctx: Any, gradient: Any) -> Any:
        results = backward(gradient, *ctx.saved_tensors, **ctx.options)
        results = tuple(results) if isinstance(results, list | tuple) else (results,)
        if len(results) != operator.arity:
            raise OperandError(
                f"{operator.name}: backward gave {len(results)} gradients for "
                f"{operator.arity} operands; give a tensor or None for each"
            )
        return results

    definition.register_autograd(gradients, setup_context=save)
