"""The mathematics of `anymetal.stark` from its definitions, with no FFT."""

import hashlib

import numpy as np

P = 2**31 - 1
GENERATOR = (2, 1268011823)


def complex_product(a, b):
    return ((a[0] * b[0] - a[1] * b[1]) % P, (a[0] * b[1] + a[1] * b[0]) % P)


def qm31_product(a, b):
    """Multiplies out the basis 1, i, u, iu, for i^2 = -1 and u^2 = 2 + i."""
    a, b = (np.asarray(x).astype(object) for x in (a, b))
    low = np.add(
        complex_product(a[:2], b[:2]), complex_product((2, 1), complex_product(a[2:], b[2:]))
    )
    high = np.add(complex_product(a[:2], b[2:]), complex_product(a[2:], b[:2]))
    return (np.concatenate([low, high]) % P).astype(np.int64)


def generator_power(exponent):
    result = (1, 0)
    for bit in f"{exponent:b}":
        result = complex_product(result, result)
        if bit == "1":
            result = complex_product(result, GENERATOR)
    return result


def point(row, log_size):
    """A half coset and then its conjugate, read at the row's bits reversed."""
    conjugated, step = divmod(int(f"{row:0{log_size}b}"[::-1], 2), 2 ** (log_size - 1))
    x, y = generator_power(2 ** (30 - log_size) + step * 2 ** (32 - log_size))
    return (x, -y % P) if conjugated else (x, y)


def evaluate(coefficients, rows, log_size):
    """Sums over the basis: the bits of an index pick factors from y, x, 2x^2 - 1 and so on."""
    coefficients = np.asarray(coefficients, np.int64) % P
    values = []
    for row in rows:
        x, y = point(int(row), log_size)
        basis, factor = np.ones(1, np.int64), y
        while len(basis) < coefficients.shape[-1]:
            basis = np.concatenate([basis, basis * factor % P])
            factor, x = x, (2 * x * x - 1) % P
        values.append((coefficients * basis % P).sum(axis=-1) % P)
    return np.stack(values, axis=-1)


def merkle_nodes(table):
    """The root, then each level below it."""
    level = [hashlib.blake2s(row.astype("<u4").tobytes()).digest() for row in table.T]
    nodes = level
    while len(level) > 1:
        level = [
            hashlib.blake2s(a + b).digest() for a, b in zip(level[::2], level[1::2], strict=True)
        ]
        nodes = level + nodes
    return nodes


def fibonacci_quotient(extended, log_blowup, alpha):
    table = extended.astype(np.int64) % P
    log_size = table.shape[1].bit_length() - 1
    total = np.zeros((4, table.shape[1]), np.int64)
    for a, b, c in zip(table, table[1:], table[2:], strict=False):
        total = qm31_product(total, alpha[:, None])
        total[0] = (total[0] + c - a * a % P - b * b % P) % P
    for row in range(table.shape[1]):
        vanishing = point(row, log_size)[0]
        for _ in range(log_size - log_blowup - 1):
            vanishing = (2 * vanishing**2 - 1) % P
        total[:, row] = total[:, row] * pow(vanishing, -1, P) % P
    return total
