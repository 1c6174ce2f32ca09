"""The exceptions that anymetal raises."""

from collections.abc import Iterable

from anymetal.records import Finding


class Error(Exception):
    """The base of every exception that anymetal raises."""

    findings: list[Finding]
    """The diagnostics or sanitizer findings behind the message, if it has any."""

    def __init__(self, message: str, findings: Iterable[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = list(findings)


class CompileError(Error):
    """The source is not valid MSL, uses something unsupported, or has no such kernel."""


class BindingError(Error):
    """The arguments of a dispatch do not fit the kernel's signature."""


class LimitError(Error):
    """A size exceeds a limit of Metal, of the device or of anymetal."""


class KernelFault(Error):
    """A kernel failed while it ran."""


class InternalError(Error):
    """A bug in anymetal."""


class OperandError(Error, ValueError, TypeError):
    """The shapes, types or devices of an operator's operands do not fit."""


class OutOfRangeError(OperandError, IndexError):
    """An index or an axis is outside its array."""


class LinAlgError(OperandError):
    """A matrix is not square, regular, positive definite or finite, and has to be."""


class PerformanceWarning(UserWarning):
    """The program works, but far more slowly than it could."""
