"""`metal_kernel`: a kernel written as a function body, as for `mlx.core.fast.metal_kernel`."""

import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from anymetal import _graphs, _libraries, _offsets
from anymetal._core import Buffer, Device, Kernel, Untyped
from anymetal._origin import line_directive, located

_MathMode = Literal["safe", "relaxed", "fast"]

_MLX_UTILS = "mlx/backend/metal/kernels/utils.h"

# Inputs with fewer elements are in the constant address space.
_SMALLEST_DEVICE_INPUT = 8

_MOST_KERNELS = 512

_MSL_TYPES = {"bool": "bool", "float32": "float"} | {
    name: f"{name}_t"
    for name in ["float16", "bfloat16", "complex64"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
}

_THREAD_INPUTS = {
    "dispatch_quadgroups_per_threadgroup": "uint",
    "dispatch_simdgroups_per_threadgroup": "uint",
    "dispatch_threads_per_threadgroup": "uint3",
    "grid_origin": "uint3",
    "grid_size": "uint3",
    "quadgroup_index_in_threadgroup": "uint",
    "quadgroups_per_threadgroup": "uint",
    "simdgroup_index_in_threadgroup": "uint",
    "simdgroups_per_threadgroup": "uint",
    "thread_execution_width": "uint",
    "thread_index_in_quadgroup": "uint",
    "thread_index_in_simdgroup": "uint",
    "thread_index_in_threadgroup": "uint",
    "thread_position_in_grid": "uint3",
    "thread_position_in_threadgroup": "uint3",
    "threadgroup_position_in_grid": "uint3",
    "threadgroups_per_grid": "uint3",
    "threads_per_grid": "uint3",
    "threads_per_simdgroup": "uint",
    "threads_per_threadgroup": "uint3",
}


def _msl_type(dtype: Any, what: str) -> str:
    name = _libraries.dtype_name(dtype)
    if name not in _MSL_TYPES:
        raise ValueError(f"[metal_kernel] {what} is {name}, which Metal does not have.")
    return _MSL_TYPES[name]


def _template_argument(name: str, value: Any) -> tuple[str, str]:
    """The declaration of a template parameter, and its value in MSL."""
    if isinstance(value, bool | np.bool_):
        return f"bool {name}", str(bool(value)).lower()
    if isinstance(value, int | np.integer):
        return f"int {name}", str(int(value))
    try:
        return f"typename {name}", _msl_type(value, f"Template argument `{name}`")
    except TypeError:
        raise ValueError(
            f"[metal_kernel] Template argument `{name}` is {value!r}; give a bool, int or dtype."
        ) from None


def _input_array(value: Any, row_contiguous: bool) -> tuple[Any, Sequence[int]]:
    """An array that can be bound from its first element on, and its strides in elements."""
    if _libraries.is_torch(value):
        tensor = value.resolve_conj().resolve_neg()
        tensor = tensor.contiguous() if row_contiguous else tensor
        return tensor, tensor.stride()
    array = np.asarray(_libraries.without_mlx(value))
    # As MLX does when it makes an array of these.
    narrower: dict[str, Any] = {"float64": np.float32, "complex128": np.complex64}
    if type(value) is int and -(2**31) <= value < 2**31:
        array = array.astype(np.int32)
    elif array.dtype.name in narrower and not _libraries.is_mlx(value):
        array = array.astype(narrower[array.dtype.name])
    if row_contiguous or any(step < 0 or step % array.itemsize for step in array.strides):
        array = np.asarray(array, order="C")
    return array, [step // array.itemsize for step in array.strides]


def _checked_input(device: Device, value: Any, array: Any) -> Buffer | Untyped:
    """For the sanitizer, a slice keeps the offset that it would have on a Mac."""
    if _offsets.is_skewed_tensor(array):
        return _offsets.in_storage(device, array)
    skewed = _offsets.like_mlx(device, value, array)
    return Untyped(array) if skewed is None else skewed


def _run_unfilled(kernel: Kernel, inputs: list[Any], outputs: list[Any], **launch: Any) -> None:
    """Runs on outputs that the sanitizer knows to be unwritten, and then hands them back."""
    device = kernel.device
    hosts = [device.wrap(Untyped(output)) for output in outputs]
    buffers = [device.uninitialized_buffer(host.length) for host in hosts]
    kernel.run(inputs + buffers, **launch)
    for host, buffer in zip(hosts, buffers):
        host.write(buffer.as_type(np.uint8).read())


def _compile(device: Device, text: str, name: str, math_mode: _MathMode) -> Kernel:
    folder = _libraries.include_folder("mlx", _MLX_UTILS)
    preamble = _MLX_UTILS if folder else "custom_kernel.metal"
    library = device.compile(
        f'#include "{preamble}"\n{text}',
        include_dirs=[folder or Path(__file__).parent],
        std="metal4.0",
        math_mode=math_mode,
    )
    return library.kernel(name)


# Programs often define a kernel anew for each call. The devices here stay open in any case.
_compile_for_all = functools.lru_cache(maxsize=_MOST_KERNELS)(_compile)


def _math_mode(options: Mapping[str, str] | None) -> _MathMode:
    if not isinstance(options, Mapping | None):
        raise ValueError("[metal_kernel] `compile_options` must be a dict.")
    rest = dict(options or {})
    mode = rest.pop("math_mode", "safe")
    if rest:
        raise ValueError(f"[metal_kernel] Unknown compile option `{min(rest)}`; use `math_mode`.")
    modes: tuple[_MathMode, ...] = ("safe", "relaxed", "fast")
    for known in modes:
        if mode == known:
            return known
    raise ValueError(f"[metal_kernel] math_mode is {mode!r}; use 'safe', 'relaxed' or 'fast'.")


def _check_length(what: str, values: Sequence[object], expected: int) -> None:
    if len(values) != expected:
        raise ValueError(
            f"[metal_kernel] Expected `{what}` to have size {expected} but got size {len(values)}."
        )


class CustomKernel:
    """A kernel whose signature is written for the arrays of each call."""

    def __init__(
        self,
        name: str,
        input_names: Sequence[str],
        output_names: Sequence[str],
        source: str,
        header: str = "",
        ensure_row_contiguous: bool = True,
        atomic_outputs: bool = False,
        compile_options: Mapping[str, str] | None = None,
        *,
        device: Device | None = None,
    ) -> None:
        """`source` is the kernel's body, and `header` goes before the kernel."""
        if not output_names:
            raise ValueError("[metal_kernel] Must specify at least one output.")
        self._function = f"custom_kernel_{name}"
        for word in [self._function, *input_names, *output_names]:
            if not word.isidentifier():
                raise ValueError(f"[metal_kernel] {word!r} cannot be a name in MSL.")
        self._name = name
        self._input_names = list(input_names)
        self._output_names = list(output_names)
        self._source = source
        self._header = header
        self._located_source = located(source, f"<source of {name}>")
        self._located_header = located(header, f"<header of {name}>")
        self._row_contiguous = ensure_row_contiguous
        self._atomic_outputs = atomic_outputs
        self._math_mode = _math_mode(compile_options)
        self._device = device
        # A kernel keeps its device alive, so those of the user's own device end with this object.
        self._compile = (
            _compile_for_all if device is None else functools.lru_cache(_MOST_KERNELS)(_compile)
        )

    def __call__(
        self,
        *,
        inputs: Sequence[Any],
        output_shapes: Sequence[Sequence[int]],
        output_dtypes: Sequence[Any],
        grid: tuple[int, int, int],
        threadgroup: tuple[int, int, int],
        template: Sequence[tuple[str, Any]] | None = None,
        init_value: float | None = None,
        verbose: bool = False,
        stream: object = None,
    ) -> list[Any]:
        """Runs `grid` threads and returns the outputs, as arrays of the inputs' library."""
        _check_length("inputs", inputs, len(self._input_names))
        _check_length("output_shapes", output_shapes, len(self._output_names))
        _check_length("output_dtypes", output_dtypes, len(self._output_names))
        _check_length("grid", grid, 3)
        _check_length("threadgroup", threadgroup, 3)
        threads = _libraries.extents(grid, "[metal_kernel] `grid`")
        group = _libraries.extents(threadgroup, "[metal_kernel] `threadgroup`")

        device = self._device or _libraries.device_for(inputs)
        is_checked = device.info.finds_hazards
        buffers = [
            buffer
            for name, value in zip(self._input_names, inputs)
            for buffer in self._input_buffers(name, value, device if is_checked else None)
        ]
        parameters = [declaration for declaration, _ in buffers]
        for name, dtype in zip(self._output_names, output_dtypes):
            element = _msl_type(dtype, f"Output `{name}`")
            parameters.append(
                f"device {f'atomic<{element}>' if self._atomic_outputs else element}* {name}"
            )
        opening, closing = self._frame(parameters, template or [])
        if verbose:
            text = f"{self._header}\n{opening}{self._source}\n{closing}"
            print(f"Generated source code for `{self._name}`:\n```\n{text}```")

        generated = line_directive(1, f"<signature of {self._name}>")
        text = self._located_header + generated + opening + self._located_source
        kernel = self._compile(device, text + generated + closing, self._function, self._math_mode)
        limit = device.info.limits.threads_per_threadgroup
        if math.prod(group) > limit:
            raise ValueError(
                f"[metal_kernel] Thread group size ({math.prod(group)}) is greater than the "
                f"maximum allowed threads per threadgroup ({limit})."
            )

        candidates = [*(x for x in inputs if getattr(x, "is_cuda", False)), *inputs, *output_dtypes]
        like = next((x for x in candidates if _libraries.is_torch(x) or _libraries.is_mlx(x)), None)
        outputs = [
            _libraries.new_array(like, shape, _libraries.dtype_name(dtype), init_value)
            for shape, dtype in zip(output_shapes, output_dtypes)
        ]
        values = [value for _, value in buffers]
        group = [min(t, max(g, 1)) for t, g in zip(group, threads)]
        is_on_host = not _libraries.is_torch(like) or all(map(_offsets.is_host_tensor, outputs))
        if is_checked and init_value is None and is_on_host:
            _run_unfilled(kernel, values, outputs, grid=threads, threadgroup=group)
        else:
            kernel.run(values + [Untyped(x) for x in outputs], grid=threads, threadgroup=group)
        return _graphs.results(self._name, like, inputs, outputs)

    def _input_buffers(
        self, name: str, value: Any, sanitizer: Device | None
    ) -> list[tuple[str, Any]]:
        """The declarations and values of an input and of those of its extras that are used."""
        array, strides = _input_array(value, self._row_contiguous)
        element = _msl_type(array.dtype, f"Input `{name}`")
        if array.ndim == 0:
            return [(f"const constant {element}& {name}", Untyped(array))]
        space = "constant" if math.prod(array.shape) < _SMALLEST_DEVICE_INPUT else "device"
        extras: list[tuple[str, str, Any]] = [
            ("int*", f"{name}_shape", np.array(array.shape, np.int32)),
            ("int64_t*", f"{name}_strides", np.array(strides, np.int64)),
            ("int&", f"{name}_ndim", array.ndim),
        ]
        bound: Buffer | Untyped = Untyped(array)
        if sanitizer is not None and space == "device":
            bound = _checked_input(sanitizer, value, array)
        return [(f"const {space} {element}* {name}", bound)] + [
            (f"const constant {kind} {extra}", contents)
            for kind, extra, contents in extras
            if extra in self._source
        ]

    def _frame(self, buffers: list[str], template: Sequence[tuple[str, Any]]) -> tuple[str, str]:
        """The text that goes before the body, and the text that goes after it."""
        parameters = [f"{buffer} [[buffer({index})]]" for index, buffer in enumerate(buffers)] + [
            f"{kind} {name} [[{name}]]"
            for name, kind in _THREAD_INPUTS.items()
            if name in self._source
        ]
        function = f"{self._function}_template" if template else self._function
        opening = f"[[kernel]] void {function}(\n  " + ",\n  ".join(parameters) + ") {\n"
        if not template:
            return opening, "}\n"
        declarations, values = zip(*(_template_argument(*entry) for entry in template))
        instance = f"{function}<{', '.join(values)}>"
        return (
            f"template <{', '.join(declarations)}>\n{opening}",
            f'}}\ntemplate [[host_name("{self._function}")]] [[kernel]] '
            f"decltype({instance}) {instance};\n",
        )


metal_kernel = CustomKernel
