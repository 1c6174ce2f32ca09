"""Has TileLang, once it is imported, choose Metal and launch through `torch.mps.compile_shader`.

It asks the system whether it is a Mac, and by default launches with a runtime that only a Mac has.
"""

import contextlib
import dataclasses
import importlib
import os
import struct
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

# Each number that a kernel takes has eight bytes in one last buffer.
_FORMATS = {"int32": "i4x", "uint32": "I4x", "float32": "f4x", "int64": "q", "uint64": "Q"}


class _Launcher:
    """Calls a kernel as TileLang's runtime for Metal does: by names, and making its results."""

    def __init__(self, adapter: Any, function: Any) -> None:
        self._tir = importlib.import_module("tvm.tirx")
        self._analyzer = importlib.import_module("tvm.arith").Analyzer()
        self._adapter = adapter
        self._parameters = [adapter.mod.buffer_map.get(x, x) for x in adapter.mod.params]
        self._bound = [(x.name, str(x.dtype)) for x in function.params]
        shader = torch.mps.compile_shader(adapter.kernel_global_source)
        self._kernel = getattr(shader, adapter.kernel_name)

    def __call__(self, *inputs: Any) -> Any:
        results = [] if len(inputs) == len(self._parameters) else self._adapter.result_idx
        given = [x for i, x in enumerate(self._parameters) if i not in results]
        if len(inputs) != len(given):
            raise ValueError(
                f"Kernel expected {len(given)} inputs, but {len(inputs)} are provided."
            )
        values: dict[str, Any] = {}
        for parameter, value in zip(given, inputs):
            self._take(parameter, value, values)
        outputs = []
        for i in results:
            shape = [self._evaluate(x, values) for x in self._parameters[i].shape]
            dtype = self._adapter.params[i].torch_dtype()
            outputs.append(torch.empty(shape, dtype=dtype, device="mps"))
            self._take(self._parameters[i], outputs[-1], values)
        for parameter, value in zip(given, inputs):
            self._check(parameter, value, values)
        self._launch(values)
        return outputs[0] if len(outputs) == 1 else outputs

    def _take(self, parameter: Any, value: Any, values: dict[str, Any]) -> None:
        if isinstance(parameter, self._tir.Var):
            values[parameter.name] = value
            return
        values[parameter.data.name] = value
        for extent, size in [
            *zip(parameter.shape, value.shape),
            *zip(parameter.strides, value.stride()),
        ]:
            if isinstance(extent, self._tir.Var):
                values.setdefault(extent.name, size)

    def _check(self, parameter: Any, value: Any, values: dict[str, Any]) -> None:
        if isinstance(parameter, self._tir.Var):
            return
        shape = [self._evaluate(x, values) for x in parameter.shape]
        strides = [self._evaluate(x, values) for x in parameter.strides]
        dtype = self._adapter.params[self._parameters.index(parameter)].torch_dtype()
        steps = zip(shape, strides, value.stride())
        is_laid_out = (
            all(n == 1 or a == b for n, a, b in steps) if strides else value.is_contiguous()
        )
        if (list(value.shape), value.dtype) != (shape, dtype) or not is_laid_out:
            raise RuntimeError(
                f"{self._adapter.kernel_name} takes {parameter.name} as {dtype} {shape} "
                f"with strides {strides or 'contiguous'}, not {value.dtype} {list(value.shape)} "
                f"with {list(value.stride())}"
            )

    def _evaluate(self, expression: Any, values: dict[str, Any]) -> int:
        if not isinstance(expression, int | self._tir.IntImm):
            names = self._tir.analysis.undefined_vars(expression)
            known = {x: self._tir.const(values[x.name], x.dtype) for x in names}
            expression = self._analyzer.simplify(
                self._tir.stmt_functor.substitute(expression, known)
            )
        return int(expression)

    def _launch(self, values: dict[str, Any]) -> None:
        arguments = [values[name] for name, dtype in self._bound if dtype == "handle"]
        numbers = [(name, dtype) for name, dtype in self._bound if dtype != "handle"]
        for name, dtype in numbers:
            if dtype not in _FORMATS:
                raise TypeError(f"{name} is a {dtype}; make it one of {', '.join(_FORMATS)}")
        if numbers:
            packed = b"".join(struct.pack(_FORMATS[dtype], values[name]) for name, dtype in numbers)
            arguments.append(list(memoryview(packed).cast("q")))
        group = [self._evaluate(x, values) for x in self._adapter.block_info]
        groups = [self._evaluate(x, values) for x in self._adapter.grid_info]
        self._kernel(*arguments, threads=[a * b for a, b in zip(group, groups)], group_size=group)


def _adapt_compiler(tilelang: Any, stack: contextlib.ExitStack) -> None:
    targets, backends, metal, kernels = (
        importlib.import_module(f"tilelang.{name}")
        for name in ("backend.target", "backend.execution_backend", "metal.target", "jit.kernel")
    )

    class Adapter(kernels.MetalKernelAdapter):  # type: ignore[misc, name-defined]
        def __init__(self, *, device_mod: Any, **arguments: Any) -> None:
            self._functions = list(device_mod.functions.values())
            if len(self._functions) != 1:
                raise NotImplementedError(
                    f"the function has {len(self._functions)} T.Kernel blocks, but TileLang's "
                    "`torch` back end launches one; give each a function of its own"
                )
            super().__init__(device_mod=device_mod, **arguments)

        def _convert_torch_func(self) -> _Launcher:
            return _Launcher(self, self._functions[0])

    native = backends.resolve_execution_backend_spec("tvm_ffi", metal.Target("metal"))
    absent = dataclasses.replace(native, is_available=lambda: False)
    others = [x for x in backends._EXECUTION_BACKENDS["metal"] if x is not native]
    only_metal = {"metal": targets._TARGET_DETECTORS["metal"]}
    for patch in (
        mock.patch.dict(backends._EXECUTION_BACKENDS, metal=[absent, *others]),
        mock.patch.dict(targets._TARGET_DETECTORS, only_metal, clear=True),
        mock.patch.object(kernels, "MetalKernelAdapter", Adapter),
        mock.patch.multiple(
            metal,
            check_metal_availability=lambda: True,
            check_metal4_availability=lambda: os.getenv("ANYMETAL_GPU") == "m5",
        ),
    ):
        stack.enter_context(patch)


def _adapt_tests(testing: Any, stack: contextlib.ExitStack) -> None:
    unconditional = mock.patch.multiple(
        testing.requires_metal,
        parent_features=[],
        compile_time_check=None,
        run_time_check=None,
        target_kind_enabled=None,
        target_kind_hardware=None,
    )
    stack.enter_context(unconditional)


class _AfterImport:
    """A finder that calls a function once a module has run, since importing TileLang is slow."""

    def __init__(self, name: str, function: Callable[[Any], None]) -> None:
        self._name, self._function = name, function

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec: Any = next(filter(None, (x.find_spec(name, path, target) for x in later)), None)
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: Any) -> None:
                execute(module)
                self._function(module)

            spec.loader.exec_module = execute_and_adapt
        return spec


@contextlib.contextmanager
def adapted() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name, adapt in (("tilelang", _adapt_compiler), ("tilelang.testing", _adapt_tests)):

            def try_to_adapt(module: Any, adapt: Any = adapt) -> None:
                try:
                    adapt(module, stack)
                except (ImportError, AttributeError, KeyError, ValueError) as error:
                    warnings.warn(
                        f"this TileLang will not find mps, as 0.1.13 does: {error!r}", stacklevel=2
                    )

            if name in sys.modules:
                try_to_adapt(sys.modules[name])
            else:
                sys.meta_path.insert(0, finder := _AfterImport(name, try_to_adapt))
                stack.callback(sys.meta_path.remove, finder)
        yield
