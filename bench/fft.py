"""Fourier transforms of shapes that a seed draws from families, against PyTorch.

python bench/fft.py --device cuda [--seed 1] [--count 4]
"""

import math
from functools import partial

import torch
from families import Case, Draw, Family, parser_for, run

import anymetal as am


def case(name: str, shape: list[int], axes: list[int]) -> Case:
    """`shape` is the signal's, and a transform of several axes has an "n" after its name."""
    size = [shape[axis] for axis in axes]
    label = f"{name} of {'x'.join(map(str, shape))} along {', '.join(map(str, axes))}"
    if name == "irfft":
        shape[axes[-1]] = shape[axes[-1]] // 2 + 1
    return Case(
        label,
        [shape],
        "float32" if name == "rfft" else "complex64",
        partial(getattr(am.fft, f"{name}n"), s=size, axes=axes),
        partial(getattr(torch.fft, f"{name}n"), s=size, dim=axes),
    )


def points(draw: Draw) -> int:
    """How many a case has in all. A CPU gets fewer."""
    return draw.between(1 << 20, 1 << 25) if draw.on_gpu else draw.between(1 << 16, 1 << 21)


def batch(draw: Draw, names: list[str], *size: int) -> Case:
    count = max(points(draw) // math.prod(size), 1)
    return case(draw.choice(names), [count, *size], list(range(-len(size), 0)))


def smooth(draw: Draw, low: int, high: int) -> int:
    """A length whose prime factors are at most 7."""
    n = draw.between(low, high)
    while 210**24 % n != 0:
        n += 1
    return n


def side(draw: Draw, low: int, high: int) -> int:
    is_power = draw.random() < 0.5
    return 1 << round(math.log2(draw.between(low, high))) if is_power else smooth(draw, low, high)


COMPLEX, REAL = ["fft", "ifft"], ["rfft", "irfft"]


def powers_of_two(draw: Draw) -> Case:
    return batch(draw, COMPLEX, 1 << draw.randint(4, 14))


def small_factors(draw: Draw) -> Case:
    return batch(draw, COMPLEX, smooth(draw, 20, 20000))


def primes(draw: Draw) -> Case:
    n = draw.between(17, 20000)
    while any(n % factor == 0 for factor in range(2, math.isqrt(n) + 1)):
        n += 1
    return batch(draw, COMPLEX + REAL, n)


def real(draw: Draw) -> Case:
    return batch(draw, REAL, side(draw, 64, 16384))


def long(draw: Draw) -> Case:
    most = 1 << 24 if draw.on_gpu else 1 << 21
    return case(draw.choice(COMPLEX + REAL), [side(draw, most >> 6, most)], [0])


def columns(draw: Draw) -> Case:
    n = side(draw, 32, 4096)
    return case(draw.choice(COMPLEX + REAL), [n, points(draw) // n], [0])


def images(draw: Draw) -> Case:
    most = 4096 if draw.on_gpu else 1024
    return batch(draw, COMPLEX + REAL, side(draw, 64, most), side(draw, 64, most))


def volumes(draw: Draw) -> Case:
    return batch(draw, COMPLEX + REAL, *[side(draw, 24, 256 if draw.on_gpu else 128)] * 3)


FAMILIES: dict[str, Family] = {
    family.__name__: family
    for family in (powers_of_two, small_factors, primes, real, long, columns, images, volumes)
}

if __name__ == "__main__":
    run(FAMILIES, parser_for(__doc__, FAMILIES).parse_args(), "float32")
