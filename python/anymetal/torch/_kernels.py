"""The operators of `mps`: PyTorch's own kernels, run on the tensors behind."""

import contextlib
import functools
import numbers
import os
import re
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

from anymetal.torch import _generators, _memory
from anymetal.torch._untraced import untraced

aten = torch.ops.aten

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd

_PYTORCHS_OWN = ("aten", "c10d")

# Besides these, only a tensor of rank 0 that is read may be on the CPU.
_ON_ANY_DEVICE = {
    "aten::copy_": ("self", "src"),
    "aten::index": ("indices",),
    "aten::_index_put_impl_": ("indices",),
    "aten::_ctc_loss": ("targets", "input_lengths", "target_lengths"),
    "aten::_ctc_loss_backward": ("targets", "input_lengths", "target_lengths"),
}

_DESCRIBING = ("aten::set_", "aten::is_set_to")

overrides: dict[Any, Callable[..., Any]] = {}
"""What runs in the place of PyTorch's kernel."""


def mixed_devices(name: str, other: Any) -> RuntimeError:
    return RuntimeError(
        "Expected all tensors to be on the same device, but found at least two devices, "
        f"mps:0 and {other}! (in {name})"
    )


class _Operator:
    """What the schema of an operator says about running it."""

    def __init__(self, op: Any) -> None:
        if isinstance(op, str):
            op = functools.reduce(getattr, re.split(r"::|\.", op), torch.ops)
        self.op = op = getattr(op, "default", op)
        schema = op._schema
        self.name: str = schema.name
        self.arguments = [argument.name for argument in schema.arguments]
        self.written = {a.name for a in schema.arguments if a.alias_info and a.alias_info.is_write}
        self.on_any_device = _ON_ANY_DEVICE.get(self.name, ())
        self.describes = op.is_view or self.name in _DESCRIBING
        self.is_random = torch.Tag.nondeterministic_seeded in op.tags
        # A number that C++ has made a tensor arrives as a number, and few operators take it back.
        takes_numbers = torch._C._should_allow_numbers_as_tensors(self.name.partition("::")[2])
        tensors = {a.name for a in schema.arguments if isinstance(a.type, torch.TensorType)}
        self.only_tensors = set() if takes_numbers else tensors


class _Call:
    """Takes the values of one call to the backing device, and its results back."""

    def __init__(self, operator: _Operator, values: list[Any]) -> None:
        self._operator, self._values = operator, values
        self._originals: dict[int, Any] = {}
        self.written: list[tuple[Any, Any]] = []

    def lower(self, name: str, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self._lower_tensor(name, value)
        if isinstance(value, list):
            return [self.lower(name, item) for item in value]
        if isinstance(value, torch.device):
            return _memory.backing if value.type == "mps" else value
        if name in self._operator.only_tensors and isinstance(value, numbers.Number):
            other = next(filter(torch.is_tensor, self._values))
            dtype = torch.result_type(other, value)
            return torch.scalar_tensor(value, dtype=dtype, device=_memory.backing)
        return value

    def _lower_tensor(self, name: str, tensor: Any) -> Any:
        is_written = name in self._operator.written
        if tensor.is_mps:
            alias = _memory.behind(tensor)
            if is_written:
                self.written.append((tensor, alias))
        elif name in self._operator.on_any_device or (
            tensor.is_cpu and tensor.ndim == 0 and not is_written
        ):
            alias = tensor
        else:
            raise mixed_devices(self._operator.name, tensor.device)
        self._originals[id(alias)] = tensor
        return alias

    def lift(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            original = self._originals.get(id(value))
            return _memory.on_mps(value) if original is None else original
        return type(value)(map(self.lift, value)) if isinstance(value, list | tuple) else value


@untraced
def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    *options: Any,
    **named_options: Any,
) -> Any:
    """PyTorch's choice among fused kernels aborts for `mps`, so this is its plain formula."""
    op = aten.scaled_dot_product_attention.default
    if query.device.type != "mps":
        return op._op_dk(_COMPOSITE, query, key, value, attn_mask, *options, **named_options)
    if not query.dtype == key.dtype == value.dtype:
        raise RuntimeError(
            "Expected query, key, and value to have the same dtype, but got "
            f"{query.dtype}, {key.dtype} and {value.dtype}"
        )
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, query.new_zeros(()), -torch.inf)
    formula = aten._scaled_dot_product_attention_math
    return formula(query, key, value, attn_mask, *options, **named_options)[0]


class Kernels:
    """Runs operators on the backing device, which is the CPU or a GPU."""

    def __init__(self, poisons: bool) -> None:
        self.generator = _generators.MpsGenerator(_memory.backing)
        self.generator.manual_seed(torch.initial_seed())
        self._poisons = poisons
        self._operator = functools.cache(_Operator)

    @contextlib.contextmanager
    def registered(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            libraries = {
                namespace: stack.enter_context(torch.library._scoped_library(namespace, "IMPL"))
                for namespace in ("_", *_PYTORCHS_OWN)
            }
            libraries["_"].fallback(self._run, "MPS")
            for name, kernel in self._kernels().items():
                # The wrapper in Python would forbid a program to register a kernel of its own.
                libraries[name.partition("::")[0]].m.impl(name, "MPS", kernel, False)
            attention = aten.scaled_dot_product_attention.default
            for key in ("MPS", "AutogradMPS"):
                libraries["aten"].m.impl(attention.name(), key, _attention, False)
            # Tracing takes an operator apart without the dispatcher.
            stack.enter_context(mock.patch.dict(attention.py_kernels, {_COMPOSITE: _attention}))
            yield

    def _kernels(self) -> dict[str, Callable[..., Any]]:
        """One for each of the CPU's, since PyTorch cannot call a fallback under a dispatch mode."""
        registered = torch._C._dispatch_get_registrations_for_dispatch_key
        served = {*registered(_COMPOSITE.name), *registered("MPS")}
        names = {*registered("CPU"), "aten::copy_"} - served
        kernels: dict[str, Callable[..., Any]] = {
            name: functools.partial(self._run, name)
            for name in names
            if name.partition("::")[0] in _PYTORCHS_OWN
        }
        return kernels | {
            "aten::_efficientzerotensor": aten.zeros.default,  # The CPU's has no memory.
            "aten::convolution_overrideable": self._convolution,
            "aten::convolution_backward_overrideable": self._convolution_backward,
        }

    @untraced
    def _run(self, op_or_name: Any, /, *args: Any, **kwargs: Any) -> Any:
        operator = self._operator(op_or_name)
        op = operator.op
        if op in overrides:
            return overrides[op](*args, **kwargs)
        if op is aten.empty.memory_format or op is aten.empty_strided.default:
            return self._allocate(op, args, kwargs)
        if op is aten.set_.default:
            return args[0].set_(args[0].new_empty(0))
        if op is aten.record_stream.default:
            return None
        if operator.describes:
            return op.redispatch(_memory.CPU_KERNEL, *args, **kwargs)
        if op.namespace not in _PYTORCHS_OWN and os.getenv("PYTORCH_ENABLE_MPS_FALLBACK") != "1":
            # Otherwise a test of its Metal kernel would compare the CPU's with itself.
            raise NotImplementedError(
                f"The operator '{op.name()}' is not currently implemented for the MPS device; "
                "register a kernel for 'mps', or set PYTORCH_ENABLE_MPS_FALLBACK=1"
            )
        # What autocast does for `mps` has been done, and the backing device's is not for us.
        with torch._C._DisableAutocast():
            return self._run_behind(operator, args, kwargs)

    def _allocate(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        tensor = op(*args, **kwargs | {"device": _memory.backing})
        if self._poisons:
            # Floats read as NaN, so a result that no kernel wrote cannot be right by chance.
            tensor.untyped_storage().fill_(0xFF)
        return _memory.on_mps(tensor)

    def _run_behind(self, operator: _Operator, args: Any, kwargs: dict[str, Any]) -> Any:
        call = _Call(operator, [*args, *kwargs.values()])
        lowered = list(map(call.lower, operator.arguments, args))
        options = {name: call.lower(name, value) for name, value in kwargs.items()}
        with self._randomness(operator, lowered, options):
            result = operator.op(*lowered, **options)
        for tensor, alias in call.written:
            _memory.follow(tensor, alias)
        return call.lift(result)

    def _randomness(
        self, operator: _Operator, args: list[Any], kwargs: dict[str, Any]
    ) -> contextlib.AbstractContextManager[None]:
        """Has a random operator draw from a generator of `mps`."""
        if not operator.is_random:
            return contextlib.nullcontext()
        given = [x for x in (*args, *kwargs.values()) if isinstance(x, torch._C.Generator)]
        if given and not _generators.is_for_mps(given[0]):
            raise RuntimeError(
                f"Expected a 'mps' device type for generator but found '{given[0].device.type}'"
            )
        if "generator" not in operator.arguments:
            return _generators.as_default(self.generator)
        if not given and (position := operator.arguments.index("generator")) < len(args):
            args[position] = self.generator
        elif not given:
            kwargs["generator"] = self.generator
        return contextlib.nullcontext()

    # PyTorch expects a contiguous result of these two, whatever the operands' layout.
    @untraced
    def _convolution(self, *args: Any) -> Any:
        return self._run(aten.convolution.default, *args).contiguous()

    @untraced
    def _convolution_backward(self, gradient: Any, x: Any, weight: Any, *rest: Any) -> Any:
        bias_size = [gradient.shape[1]]
        results = self._run(
            aten.convolution_backward.default, gradient, x, weight, bias_size, *rest
        )
        return tuple(None if each is None else each.contiguous() for each in results)
