"""`@am.autotune`: chooses a kernel's constants with the tile language's tuner."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from anymetal import _tile
from anymetal._kernels.kernel import Compiled, KernelFunction
from anymetal._kernels.names import fingerprint
from anymetal._kernels.parameters import Operand
from anymetal.errors import Error

Candidate = dict[str, Any]
_TOLERANCES = {"float16": 1e-2, "bfloat16": 4e-2, "float32": 1e-3}


def _host_copy(operands: _tile.Operands, index: int) -> Any:
    """A NumPy array with what the operand holds now."""
    import ml_dtypes  # noqa: F401  (It teaches NumPy the name "bfloat16".)
    import numpy as np

    operand, numbers = Operand(*operands.describe()[index]), operands.numbers
    rank, flat = len(operand.layout), np.frombuffer(operands.read(index), operand.type.name)
    shape, strides = (numbers[operand.first + at :][:rank] for at in (0, rank))
    view = np.ndarray(shape, flat.dtype, flat, strides=[step * flat.itemsize for step in strides])
    return view[tuple(slice(None, None, -1 if c.isupper() else 1) for c in operand.layout)]


def _agree(result: Any, reference: Any) -> bool:
    import numpy as np

    tolerance = _TOLERANCES.get(result.dtype.name)
    if tolerance is None:
        return bool(np.array_equal(result, reference))
    result, reference = result.astype(np.float32), reference.astype(np.float32)
    scale = np.abs(reference).max(initial=0, where=np.isfinite(reference))
    return bool(np.allclose(result, reference, rtol=0, atol=tolerance * scale, equal_nan=True))


class TunedKernel:
    """A kernel that is called with the fastest of some candidates for its constants."""

    def __init__(
        self,
        kernel: KernelFunction,
        candidates: list[Candidate],
        check: Callable[..., object] | None,
        verbose: bool,
    ) -> None:
        if not isinstance(kernel, KernelFunction):
            raise TypeError("@am.autotune goes above @am.kernel")
        for name in {name for candidate in candidates for name in candidate} - {"threadgroup"}:
            if name not in kernel.constants:
                raise TypeError(f"'{name}' is not a keyword-only parameter of '{kernel.__name__}'")
        functools.update_wrapper(self, kernel, updated=())
        self.kernel, self.candidates = kernel, candidates
        self._check, self._verbose = check, verbose
        self._winners: dict[object, Candidate] = {}

    def __call__(self, *arguments: Any, **named: Any) -> None:
        """As the kernel's own call. `grid` and `groups` may be functions of the candidate."""
        self.kernel(*arguments, **self._keywords(self.best(*arguments, **named), named))

    __call__._torchdynamo_disable = True  # type: ignore[attr-defined]

    def source(self, *arguments: Any, **named: Any) -> str:
        return self.kernel.source(
            *arguments, **self._keywords(self.best(*arguments, **named), named)
        )

    def export(self, *arguments: Any, **named: Any) -> Any:
        return self.kernel.export(
            *arguments, **self._keywords(self.best(*arguments, **named), named)
        )

    def _keywords(self, candidate: Candidate, named: Candidate) -> Candidate:
        keywords = candidate | named
        for name in ("grid", "groups"):
            if callable(named.get(name)):
                keywords[name] = named[name](self.kernel.constants | keywords)
        return keywords

    def best(self, *arguments: Any, **named: Any) -> Candidate:
        """The candidate for such a call. Sizes with the same number of bits share one."""
        launch = {name: named.pop(name, None) for name in ("grid", "groups")}
        device, commands = named.pop("device", None), named.pop("commands", None)
        fixed = {"threadgroup": named.pop("threadgroup")} if "threadgroup" in named else {}
        open_ones = {name: x for name, x in self.candidates[0].items() if name != "threadgroup"}
        arguments, given = self.kernel.bind(arguments, open_ones | named)
        fixed |= {name: x for name, x in given.items() if name in named}
        operands = self.kernel.operands(arguments, device, commands is not None)
        others = [arguments[i] for i in operands.constants]
        sizes = tuple(number.bit_length() for number in operands.numbers)
        key = operands.key, sizes, fingerprint(fixed), fingerprint(others)
        winner = self._winners.get(key)
        if winner is None:
            winner = self._winners[key] = self._tune(operands, arguments, fixed, launch)
        return dict(winner)

    def _tune(
        self, operands: Any, arguments: Any, fixed: Candidate, launch: Candidate
    ) -> Candidate:
        candidates = list({repr(x | fixed): x | fixed for x in self.candidates}.values())
        trials: list[tuple[dict[str, int], _tile.Variant | str, object, object]] = []
        built: list[Compiled] = []
        errors: list[Error] = []
        for number, candidate in enumerate(candidates):
            keywords = self._keywords(candidate, launch)
            grid, groups = keywords.pop("grid"), keywords.pop("groups")
            threadgroup = keywords.pop("threadgroup", None)
            label = {name: x for name, x in candidate.items() if type(x) is int and abs(x) < 2**63}
            label |= {"candidate": number} if len(label) < len(candidate) else {}
            try:
                built.append(self.kernel.specialise(operands, arguments, keywords, threadgroup))
                trials.append((label, built[-1].variant, grid, groups))
            except Error as error:
                errors.append(error)
                trials.append((label, str(error), grid, groups))
        if not built:
            raise errors[0]
        scratch, reference = operands.copy(), list[Any]()
        outputs = sorted({index for compiled in built for index in compiled.outputs})
        described = [Operand(*operand) for operand in operands.describe()]

        def check() -> bool:
            if self._check is not None:
                values = zip(arguments, described)
                copies = [_host_copy(scratch, x.same_as) if x.kind == "a" else a for a, x in values]
                return bool(self._check(*copies))
            results = [_host_copy(scratch, index) for index in outputs]
            reference[:] = reference or results
            return all(map(_agree, results, reference))

        problem = {f"n{i}": number.bit_length() for i, number in enumerate(operands.numbers)}
        problem["checked"] = int(self._check is not None)
        return candidates[_tile.tune(scratch, trials, problem, check, self._verbose)]


def autotune(
    candidates: Iterable[Mapping[str, Any]] = ({},),
    /,
    *,
    check: Callable[..., object] | None = None,
    verbose: bool = False,
    **choices: Sequence[Any],
) -> Callable[[KernelFunction], TunedKernel]:
    """Times candidates for a kernel's keyword-only parameters and `threadgroup`, at its first call.

    Each of `candidates` is tried with every combination of `choices`. They run on copies of the
    arguments. `check` takes those, as NumPy arrays, and says whether a candidate's result is right;
    without it, a candidate has to agree with the first that runs.
    """
    for name, values in choices.items():
        if not isinstance(values, list | tuple | range):
            raise TypeError(f"the choices for '{name}' are {values!r}; give a list")
    if isinstance(candidates, KernelFunction):
        raise TypeError("@am.autotune needs choices, as in @am.autotune(rows=[32, 64])")
    combinations = [dict(zip(choices, values)) for values in itertools.product(*choices.values())]
    every = [{**start, **rest} for start in candidates for rest in combinations]
    if not every:
        raise ValueError("@am.autotune has no candidates")
    return lambda kernel: TunedKernel(kernel, every, check, verbose)
