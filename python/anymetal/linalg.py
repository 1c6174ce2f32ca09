"""Linear algebra: the array API's `linalg` extension, and a few names of NumPy's and PyTorch's.

Matrices are the last two axes, and batch axes broadcast. Complex arrays are computed as complex64,
and all others as float32. A function that can raise `LinAlgError` waits for the device.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, overload

import anymetal as am
from anymetal import _linalg
from anymetal._arrays import Array
from anymetal._operands import is_host_array as _is_host_array, one as _one, together as _together
from anymetal.errors import LinAlgError as LinAlgError, OperandError


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


class LstsqResult(NamedTuple):
    solution: Array
    residuals: Array
    rank: Array
    singular_values: Array


def _is_upper(UPLO: str) -> bool:
    if UPLO not in ("L", "U", "l", "u"):
        raise OperandError(f"UPLO cannot be {UPLO!r}; use 'L' or 'U'")
    return UPLO in "Uu"


def _tolerance(x: Array, given: Any) -> Any:
    """One for each matrix is an array on the device of `x`."""
    return _together(x, given)[1] if _is_host_array(given) else given


def addmm(out: Array, a: Array, b: Array, /, *, alpha: float = 1, beta: float = 1) -> Array:
    """`out = alpha * a @ b + beta * out`, in place. With a `beta` of 0, `out` is not read."""
    _, a, b = _together(out, a, b)
    _linalg.addmm(out, a, b, alpha, beta)
    return out


def lu_factor(x: Array, /) -> tuple[Array, Array]:
    """L and U in one matrix, and the pivots: row i was swapped with row `pivots[i]`, in order."""
    return _linalg.lu_factor(_one(x), True)[:2]


def lu_factor_ex(x: Array, /) -> tuple[Array, Array, Array]:
    """The same without a wait, and for each matrix 0 or its first pivot of 0, counted from 1."""
    return _linalg.lu_factor(_one(x), False)


def lu_solve(
    factors: Array, pivots: Array, b: Array, /, *, transposed: bool = False, check: bool = True
) -> Array:
    """Solves `a @ x = b`, or `a.mT @ x = b`, with `lu_factor(a)`.

    `check` waits, to refuse a pivot that names no row.
    """
    factors, pivots, b = _together(factors, pivots, b)
    x = _linalg.lu_solve(factors, pivots, b, transposed)
    if check:
        rows, swaps = factors.shape[-1], am.astype(pivots, am.int64)
        is_outside = (swaps < 0) | (swaps >= rows)
        if am.any(is_outside):
            raise OperandError(
                f"lu_solve: a pivot is {int(swaps[is_outside][0])}, but the rows are 0 to "
                f"{rows - 1}; subtract 1 from the pivots of PyTorch or LAPACK"
            )
    return x


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    """The lower factor from the lower triangle of `x`, or the upper from the upper."""
    return _linalg.cholesky(_one(x), upper)


def cholesky_ex(x: Array, /, *, upper: bool = False) -> tuple[Array, Array]:
    """The same without a wait, and for each matrix 0 or its first unfit pivot, counted from 1."""
    return _linalg.cholesky_ex(_one(x), upper)


def cholesky_solve(factor: Array, b: Array, /, *, upper: bool = False) -> Array:
    """Solves `a @ x = b` with `cholesky(a)`."""
    factor, b = _together(factor, b)
    return _linalg.cholesky_solve(factor, b, upper)


def solve_triangular(
    a: Array,
    b: Array,
    /,
    *,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
    check: bool = True,
) -> Array:
    """Solves `a @ x = b`, or else `x @ a = b`. `check` waits, to refuse a 0 on the diagonal."""
    a, b = _together(a, b)
    return _linalg.solve_triangular(a, b, upper, left, unitriangular, check)


def solve(x1: Array, x2: Array, /) -> Array:
    """Solves `x1 @ x = x2`. An `x2` with one axis is a vector."""
    return _linalg.solve(*_together(x1, x2))


def inv(x: Array, /) -> Array:
    """The inverse."""
    return _linalg.inv(_one(x))


def matrix_power(x: Array, n: int, /) -> Array:
    """A power of the matrix, or of its inverse."""
    return _linalg.matrix_power(_one(x), n)


def det(x: Array, /) -> Array:
    """The determinant."""
    return _linalg.det(_one(x))


def slogdet(x: Array, /) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its absolute value."""
    return SlogdetResult(*_linalg.slogdet(_one(x)))


@overload
def qr(x: Array, /, mode: Literal["reduced", "complete"] = "reduced") -> QRResult: ...
@overload
def qr(x: Array, /, mode: Literal["r"]) -> Array: ...
def qr(x: Array, /, mode: str = "reduced") -> QRResult | Array:
    """Orthonormal columns and an upper triangle whose product is `x`."""
    q, r = _linalg.qr(_one(x), mode)
    return r if q is None else QRResult(q, r)


def eigh(x: Array, /, UPLO: str = "L") -> EighResult:
    """The ascending eigenvalues of a Hermitian matrix, and its eigenvectors as columns."""
    return EighResult(*_linalg.eigh(_one(x), _is_upper(UPLO)))


def eigvalsh(x: Array, /, UPLO: str = "L") -> Array:
    """The ascending eigenvalues of a Hermitian matrix, of which one triangle is read."""
    return _linalg.eigvalsh(_one(x), _is_upper(UPLO))


@overload
def svd(x: Array, /, full_matrices: bool = True, compute_uv: Literal[True] = True) -> SVDResult: ...
@overload
def svd(x: Array, /, full_matrices: bool = True, *, compute_uv: Literal[False]) -> Array: ...
def svd(x: Array, /, full_matrices: bool = True, compute_uv: bool = True) -> SVDResult | Array:
    """`U`, the descending singular values `S`, and `Vh`."""
    return SVDResult(*_linalg.svd(_one(x), bool(full_matrices))) if compute_uv else svdvals(x)


def svdvals(x: Array, /) -> Array:
    """The descending singular values."""
    return _linalg.svdvals(_one(x))


def pinv(
    x: Array, /, rcond: float | Array | None = None, *, rtol: float | Array | None = None
) -> Array:
    """The pseudo-inverse. Singular values up to `rtol` times the largest count as zero.

    By default it is float32's epsilon times the longer side. `rcond` is NumPy's name for it.
    """
    if rcond is not None and rtol is not None:
        raise OperandError("pinv: rcond and rtol are two names for one thing; give one")
    x = _one(x)
    return _linalg.pinv(x, _tolerance(x, rtol if rcond is None else rcond))


def matrix_rank(
    x: Array, /, tol: float | Array | None = None, *, rtol: float | Array | None = None
) -> Array:
    """The number of singular values above `rtol` times the largest, or else above `tol`."""
    x = _one(x)
    if tol is None:
        return _linalg.matrix_rank(x, _tolerance(x, rtol))
    if rtol is not None:
        raise OperandError("matrix_rank: give tol or rtol, not both")
    tol = _tolerance(x, tol)
    return am.count_nonzero(
        svdvals(x) > (tol[..., None] if isinstance(tol, Array) else tol), axis=-1
    )


def lstsq(a: Array, b: Array, /, rcond: float | Array | None = None) -> LstsqResult:
    """The least `x` among those that make `b - a @ x` least, with NumPy's other three results."""
    a, b = _together(a, b)
    if isinstance(rcond, int | float) and rcond < 0:
        rcond = float(am.finfo(am.float32).eps)
    return LstsqResult(*_linalg.lstsq(a, b, _tolerance(a, rcond)))


def vector_norm(
    x: Array,
    /,
    *,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
    ord: float = 2,
) -> Array:
    """The norm over some axes, by default all. It overflows only if the result does."""
    if isinstance(ord, str):
        raise OperandError(f"vector_norm: ord cannot be {ord!r}; use a number or an infinity")
    return _linalg.vector_norm(_one(x), axis, bool(keepdims), ord)


def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: float | str | None = "fro") -> Array:
    """`ord` is "fro", "nuc", or 1, 2 or infinity of either sign."""
    name = "fro" if ord is None else ord if isinstance(ord, str) else f"{ord:g}"
    return _linalg.matrix_norm(_one(x), name, bool(keepdims))


def norm(
    x: Array,
    ord: float | str | None = None,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
) -> Array:
    """NumPy's: that of vectors along one axis, or of matrices along two."""
    x = _one(x)
    if ord is None:
        return vector_norm(x, axis=axis, keepdims=keepdims)
    axes = tuple(range(x.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)  # type: ignore[arg-type]
    if len(axes) != 2:
        raise OperandError(f"norm: ord={ord!r} takes one axis or two, not {len(axes)}")
    result = matrix_norm(am.moveaxis(x, axes, (-2, -1)), keepdims=keepdims, ord=ord)
    return am.moveaxis(result, (-2, -1), axes) if keepdims else result


def cond(x: Array, /, p: float | str | None = None) -> Array:
    """The condition number in a `matrix_norm`, by default 2. It is infinite for a singular `x`."""
    x = _one(x)
    if x.ndim < 2 or 0 in x.shape[-2:] or (p not in (None, 2, -2) and x.shape[-2] != x.shape[-1]):
        raise LinAlgError(f"cond: a matrix of shape {x.shape} has no condition number for p={p!r}")
    if p in (None, 2, -2):
        values = svdvals(x)
        ratio = am.where(values[..., -1] == 0, float("inf"), values[..., 0] / values[..., -1])
        return 1 / ratio if p == -2 else ratio
    factors, pivots, info = lu_factor_ex(x)
    inverse = lu_solve(factors, pivots, am.eye(x.shape[-1], device=x.device), check=False)
    inverse = am.where(info[..., None, None] == 0, inverse, 0)
    size = matrix_norm(x, ord=p)
    # The maximum passes a NaN on.
    return am.where(info == 0, size * matrix_norm(inverse, ord=p), am.maximum(size, float("inf")))


def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The cross product of vectors of three elements along an axis."""
    return am.cross(x1, x2, axis=axis)


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    """A view of a diagonal of each matrix, which is above the main one if `offset` is positive."""
    return am.diagonal(x, offset, -2, -1)


def trace(x: Array, /, *, offset: int = 0, dtype: Any = None) -> Array:
    """The sum of that diagonal."""
    return am.sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


def outer(x1: Array, x2: Array, /) -> Array:
    """The product of each element of one vector with each of another."""
    x1, x2 = _together(x1, x2)
    if x1.ndim != 1 or x2.ndim != 1:
        raise OperandError(f"outer: it takes vectors, not {x1.shape} and {x2.shape}")
    return am.outer(x1, x2)


def matmul(x1: Array, x2: Array, /) -> Array:
    """`x1 @ x2`."""
    return am.matmul(x1, x2)


def matrix_transpose(x: Array, /) -> Array:
    """`x.mT`."""
    return am.matrix_transpose(x)


def tensordot(
    x1: Array, x2: Array, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Array:
    """The sum of products over some axes of each."""
    return am.tensordot(x1, x2, axes=axes)


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The sum of `conj(x1) * x2` along an axis."""
    return am.vecdot(x1, x2, axis=axis)
