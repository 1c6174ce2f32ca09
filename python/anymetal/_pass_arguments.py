"""The arguments of a draw, kept from the call that gives them until the pass is encoded."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from anymetal import _core
from anymetal.errors import BindingError
from anymetal.records import Parameter


@dataclass
class Output:
    """An array that the pass may write."""

    array: npt.NDArray[Any]
    what: str


class Outputs:
    """Buffers in the places of a pass's outputs. An array that is given twice gets one."""

    def __init__(self, device: _core.Device | None) -> None:
        """Without a device nothing could be written back, so outputs are refused."""
        self._device = device
        self._lent: dict[int, tuple[npt.NDArray[Any], _core.Buffer]] = {}

    def lend(self, value: Any) -> Any:
        if not isinstance(value, Output):
            return value
        if self._device is None:
            raise BindingError(
                f"the pass may write {value.what}, which is a host array; use a buffer, or "
                "`device.render`"
            )
        if id(value.array) not in self._lent:
            buffer = self._device.buffer(np.ascontiguousarray(value.array))
            self._lent[id(value.array)] = value.array, buffer
        return self._lent[id(value.array)][1]

    def write_back(self) -> None:
        for array, buffer in self._lent.values():
            array[...] = buffer.read().reshape(array.shape)


def snapshot(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.void):
        return value.copy()
    if isinstance(value, Mapping):
        return {key: snapshot(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [snapshot(item) for item in value]
    return bytes(value) if isinstance(value, bytearray | memoryview) else value


def upload(device: _core.Device, value: Any) -> Any:
    """A buffer with a copy of the value, if that is an array or bytes."""
    if isinstance(value, np.ndarray):
        return device.buffer(np.ascontiguousarray(value))
    return device.buffer(value) if isinstance(value, bytes | bytearray) else value


class Function:
    """A stage function, as far as its arguments depend on it."""

    def __init__(self, kernel: _core.Kernel, attribute_buffers: frozenset[int] = frozenset()):
        self._device = kernel.device
        self._inline_bytes = kernel.device.info.limits.inline_bytes
        self._attribute_buffers = attribute_buffers
        buffers = [one for one in kernel.signature.parameters if one.kind == "buffer"]
        self._buffers: dict[Any, Parameter] = {
            key: one for one in buffers for key in (one.name, one.index)
        }

    def keep(self, values: Any) -> Any:
        """The arguments as they are now, with large arrays in buffers."""
        if isinstance(values, Mapping):
            return {key: self._keep(key, value) for key, value in values.items()}
        if not isinstance(values, list | tuple):
            return values
        kept, index = [], 0
        for value in values:
            kept.append(self._keep(index, value))
            index += not isinstance(value, _core.Texture | _core.Sampler)
        return kept

    def _keep(self, key: Any, value: Any) -> Any:
        parameter = self._buffers.get(key)
        if not isinstance(value, np.ndarray | bytes | bytearray):
            return snapshot(value)
        if isinstance(value, np.ndarray) and parameter is not None and parameter.is_writable:
            return Output(value, f"'{parameter.name}'") if value.flags.writeable else value
        length = value.nbytes if isinstance(value, np.ndarray) else len(value)
        if key in self._attribute_buffers or (parameter and length > self._inline_bytes):
            return upload(self._device, value)
        return snapshot(value)
