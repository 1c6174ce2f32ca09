"""Seeded matrices, and residuals that are held against those of float32 LAPACK, in PyTorch."""

import numpy as np
import torch

import anymetal as am

ROUNDING = 2.0**-24


def normal(rng, shape, dtype="float32"):
    x = rng.standard_normal(shape)
    return (x + 1j * rng.standard_normal(shape) if dtype == "complex64" else x).astype(dtype)


def wide(x):
    x = x.resolve_conj().numpy() if isinstance(x, torch.Tensor) else np.asarray(x)
    return x.astype(np.result_type(x.dtype, np.float64))


def adjoint(x):
    return np.conj(np.swapaxes(x, -1, -2))


def orthonormal(rng, rows, columns, dtype):
    return np.linalg.qr(wide(normal(rng, (rows, columns), dtype))).Q


def with_singular_values(rng, values, rows, columns, dtype="float32"):
    u, v = (orthonormal(rng, n, len(values), dtype) for n in (rows, columns))
    return (u * values @ adjoint(v)).astype(dtype)


def with_eigenvalues(rng, values, dtype="float32"):
    q = orthonormal(rng, len(values), len(values), dtype)
    return hermitian((q * values @ adjoint(q)).astype(dtype))


def hermitian(x):
    return (x + adjoint(x)) / 2


def positive_definite(rng, shape, dtype="float32"):
    x = normal(rng, shape, dtype)
    return hermitian(x @ adjoint(x) + np.eye(shape[-1], dtype=dtype))


def norm(x):
    return np.linalg.norm(x, axis=(-2, -1))


def relative(error, *sizes):
    """That of the worst matrix of a batch."""
    scale = np.prod(np.broadcast_arrays(*(norm(x) for x in sizes)), axis=0)
    return np.max(norm(error) / np.maximum(scale, 1e-300))


def skew(q):
    identity = np.eye(q.shape[-1])
    return relative(adjoint(q) @ q - identity, identity)


def assert_near_lapack(residuals, ours, theirs):
    """Each residual of our results is within ten times that of LAPACK's, or of one rounding."""
    found, expected = (
        np.atleast_1d(residuals(*map(wide, results if isinstance(results, tuple) else [results])))
        for results in (ours, theirs)
    )
    assert np.all(found <= 10 * np.maximum(expected, ROUNDING)), (found, expected)


def on(device, x):
    return am.asarray(x, device=device)


def check_solve(device, a, b):
    x = am.linalg.solve(on(device, a), on(device, b))
    expected = torch.linalg.solve(torch.tensor(a), torch.tensor(b))
    assert_near_lapack(lambda x: relative(wide(a) @ x - b, wide(a), x), x, expected)


def check_lu(device, a):
    def residual(factors, pivots):
        k = pivots.shape[-1]
        lower = np.tril(factors[..., :k], -1) + np.eye(a.shape[-2], k)
        assert np.abs(lower).max() <= (1.4143 if np.iscomplexobj(a) else 1)
        swapped = wide(a)
        for matrix in np.ndindex(a.shape[:-2]):
            for row, other in enumerate(pivots[matrix].astype(int)):
                swapped[matrix][[row, other]] = swapped[matrix][[other, row]]
        return relative(lower @ np.triu(factors[..., :k, :]) - swapped, wide(a))

    factors, pivots, _ = torch.linalg.lu_factor_ex(torch.tensor(a))
    assert_near_lapack(residual, am.linalg.lu_factor_ex(on(device, a))[:2], (factors, pivots - 1))


def check_cholesky(device, a):
    def residual(factor):
        assert not np.triu(factor, 1).any()
        return relative(factor @ adjoint(factor) - a, wide(a))

    expected = torch.linalg.cholesky(torch.tensor(a))
    assert_near_lapack(residual, am.linalg.cholesky(on(device, a)), expected)


def check_qr(device, a, mode="reduced"):
    def residuals(q, r):
        assert not np.tril(r, -1).any()
        return relative(q @ r - a, wide(a)), skew(q)

    ours, theirs = am.linalg.qr(on(device, a), mode=mode), torch.linalg.qr(torch.tensor(a), mode)
    assert [x.shape for x in ours] == [x.shape for x in theirs]
    assert_near_lapack(residuals, ours, theirs)


def check_eigh(device, a):
    exact = np.linalg.eigvalsh(wide(a))[..., None, :]

    def error(values):
        assert np.all(np.diff(values) >= 0)
        return relative(values[..., None, :] - exact, exact)

    def residuals(values, vectors):
        residual = relative(wide(a) @ vectors - vectors * values[..., None, :], wide(a))
        return residual, skew(vectors), error(values)

    x, y = on(device, a), torch.tensor(a)
    assert_near_lapack(residuals, am.linalg.eigh(x), torch.linalg.eigh(y))
    assert_near_lapack(error, am.linalg.eigvalsh(x), torch.linalg.eigvalsh(y))


def check_svd(device, a, full=False):
    exact = np.linalg.svdvals(wide(a))[..., None, :]
    k = exact.shape[-1]

    def error(s):
        assert np.all(np.diff(s) <= 0)
        assert s.min() >= 0
        return relative(s[..., None, :] - exact, exact)

    def residuals(u, s, vh):
        residual = relative(u[..., :k] * s[..., None, :] @ vh[..., :k, :] - a, wide(a))
        return residual, skew(u), skew(adjoint(vh)), error(s)

    x, y = on(device, a), torch.tensor(a)
    ours, theirs = am.linalg.svd(x, full_matrices=full), torch.linalg.svd(y, full_matrices=full)
    assert [x.shape for x in ours] == [x.shape for x in theirs]
    assert_near_lapack(residuals, ours, theirs)
    assert_near_lapack(error, am.linalg.svdvals(x), torch.linalg.svdvals(y))
