"""A call of a Python kernel, in the terms of MLX's and PyTorch's own ways to run MSL."""

from typing import Any

import numpy as np

from anymetal import _tile
from anymetal._kernels.kernel import Compiled
from anymetal._kernels.parameters import Operand
from anymetal.errors import BindingError


class Export:
    """The MSL is for arguments of these types and layouts, and any sizes that it accepts."""

    def __init__(
        self,
        compiled: Compiled,
        operands: _tile.Operands,
        arguments: tuple[Any, ...],
        grid: tuple[int, ...],
    ) -> None:
        program = self._program = compiled.program
        self.name, self.source = program.name, program.source
        self.grid, self.threadgroup = grid, compiled.threadgroup
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, Any] = {}
        self._all: dict[str, Any] = {}
        self._layouts: dict[str, str] = {}
        described, numbers, sizes = [Operand(*x) for x in operands.describe()], operands.numbers, []
        for name, source in zip(program.parameters, compiled.sources):
            operand = described[source.operand]
            value = arguments[source.operand] if source.number is None else numbers[source.number]
            if operand.kind == "a" and source.number is None:
                self._layouts[name] = operand.layout
                if operand.layout != operand.layout.lower():
                    raise BindingError(f"'{name}' has negative strides; export the call for a copy")
            elif operand.kind == "a" and program.packed_sizes:
                sizes.append(value)
                continue
            self._all[name] = (self._outputs if source.is_written else self._inputs)[name] = value
        if program.packed_sizes:
            self._all[program.packed_sizes] = self._inputs[program.packed_sizes] = sizes

    def for_mlx(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The keywords of `mx.fast.metal_kernel`, and those of a call of its result.

        MLX makes new outputs, of zeros: the arrays that the kernel writes give only their types.
        """
        for name, layout in self._layouts.items():
            if layout.strip("d") if name in self._outputs else not layout:
                raise BindingError(
                    f"MLX cannot take '{name}': outputs are contiguous, and inputs have an axis"
                )
        definition = {
            "name": self.name,
            "input_names": list(self._inputs),
            "output_names": list(self._outputs),
            "source": self._program.body,
            "header": self._program.header,
            "ensure_row_contiguous": False,
        }
        call = {
            "inputs": [
                np.array(x, np.int32) if type(x) is list else x for x in self._inputs.values()
            ],
            "output_shapes": [tuple(x.shape) for x in self._outputs.values()],
            "output_dtypes": [x.dtype for x in self._outputs.values()],
            "grid": self.grid,
            "threadgroup": self.threadgroup,
            "init_value": 0,
        }
        return definition, call

    def for_torch(self) -> tuple[list[Any], dict[str, Any]]:
        """The arguments and the keywords of a call of `torch.mps.compile_shader(source).<name>`."""
        launch: dict[str, Any] = {"threads": self.grid, "group_size": self.threadgroup}
        if self._program.packed_sizes:
            launch["arg_casts"] = {len(self._all) - 1: "int32"}
        return list(self._all.values()), launch
