"""`print` and f-strings, as formats of `os_log`."""

import dataclasses
import re
from typing import Any, ClassVar

from anymetal._kernels import scalars
from anymetal._kernels.trace import Trace
from anymetal._tile import Type, Value


@dataclasses.dataclass(frozen=True)
class Text:
    noun: ClassVar[str] = "string with run-time numbers"

    format: str = ""
    values: tuple[Value, ...] = ()

    def __add__(self, other: "Text") -> "Text":
        return Text(self.format + other.format, self.values + other.values)


def _joined(texts: list[Text], separator: Text) -> Text:
    return sum((separator + text for text in texts[1:]), texts[0]) if texts else Text()


def formatted(trace: Trace, value: Any, spec: object = "") -> Text:
    if scalars.is_constant(value):
        return Text(trace.natively(format, value, spec).replace("%", "%%"))
    if isinstance(value, Text):
        return value
    if isinstance(value, tuple):
        items = _joined([formatted(trace, item) for item in value], Text(", "))
        return Text("(") + items + Text(",)" if len(value) == 1 else ")")
    if not isinstance(value, Value):
        trace.fail(f"{scalars.describe(value)} cannot be printed; print its elements")
    parts = re.fullmatch(r"([+ ]?#?0?\d*)(\.\d+)?([dxXofeEgG]?)", str(spec))
    if parts is None or (value.type in scalars.FLOATS and parts[3] in tuple("dxXo")):
        trace.fail(f"{scalars.describe(value)} cannot be printed with the format '{spec}'")
    flags, precision, letter = parts[1], parts[2] or "", parts[3]
    if value.type in scalars.FLOATS or letter in tuple("feEgG"):
        conversion = precision + letter if letter else f"{precision or '.7'}g"
        return Text(f"%{flags}{conversion}", (scalars.cast(trace, Type.float32, value),))
    if letter in ("", "d"):
        letter = "u" if value.type in scalars.UNSIGNED else "d"
    return Text(
        f"%{flags}{'l' if value.type in (Type.int64, Type.uint64) else ''}{letter}", (value,)
    )


def print_line(trace: Trace, *values: Any, sep: object = " ") -> None:
    trace.require_statements("print()")
    line = _joined([formatted(trace, value) for value in values], formatted(trace, sep))
    trace.builder.print(line.format, line.values, trace.where)
