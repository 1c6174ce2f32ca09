"""Functions that Metal lacks, in the kernel language itself. Each is also the element of a tile."""

import math
from typing import Any


def erf(x: Any) -> Any:
    # Abramowitz and Stegun's 7.1.26, and near zero, where that cancels, the series.
    t, s = 1 / (1 + 0.3275911 * abs(x)), 1.0 * x * x
    tail = 0.254829592 + t * (
        -0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))
    )
    series = 1 + s * (-1 / 3 + s * (1 / 10 + s * (-1 / 42 + s * (1 / 216 - s / 1320))))
    far = math.copysign(1 - t * tail * math.exp(-s), x)
    return 2 / math.sqrt(math.pi) * x * series if s < 0.25 else far


def expm1(x: Any) -> Any:
    series = x * (
        1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720 + x / 5040)))))
    )
    return series if abs(x) < 0.3 else math.exp(x) - 1


def log1p(x: Any) -> Any:
    t = x / (2 + x)
    s = t * t
    return 2 * t * (1 + s * (1 / 3 + s * (1 / 5 + s / 7))) if abs(x) < 0.25 else math.log(1 + x)


def hypot(x: Any, y: Any) -> Any:
    large, small = 1.0 * max(abs(x), abs(y)), min(abs(x), abs(y))
    return large * math.sqrt(1 + (small / large) ** 2) if 0 < large < math.inf else large


def sigmoid(x: Any) -> Any:
    return 1 / (1 + math.exp(-x))


def silu(x: Any) -> Any:
    return x / (1 + math.exp(-x))


def gelu(x: Any) -> Any:
    return x / 2 * (1 + erf(x / math.sqrt(2)))


def relu(x: Any) -> Any:
    return max(x, 0)


def square(x: Any) -> Any:
    return x * x


def sign(x: Any) -> Any:
    return 1 if x > 0 else (-1 if x < 0 else x)


def clip(x: Any, low: Any, high: Any) -> Any:
    return min(max(x, low), high)
