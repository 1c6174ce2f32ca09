#pragma once

#include <optional>

#include "anymetal/array.h"

/// \file
/// Linear algebra on the last two axes of arrays, with the names and meanings of the array API's
/// `linalg` extension and a few of NumPy's and PyTorch's. Batch axes broadcast. Complex arrays are
/// computed as complex64, and all others as float32.
///
/// A function that can throw LinAlgError waits for the device to find out. No other does.

namespace anymetal {

/// A matrix is not square, regular, positive definite or finite, and has to be.
class ANYMETAL_API LinAlgError : public OperandError {
 public:
  using OperandError::OperandError;
};

namespace linalg {

/// `out = alpha * matmul(a, b) + beta * out` in place, for real floats. With a `beta` of 0, `out`
/// is not read. Integer operands are converted to float.
ANYMETAL_API void addmm(const Array& out, const Array& a, const Array& b, float alpha = 1,
                        float beta = 1);

struct Lu {
  Array factors;  ///< U, and L without its diagonal of ones.
  Array pivots;   ///< int32. Row i was swapped with row `pivots[i]`, in this order and from 0.
  Array info;     ///< int32 for each matrix: 0, or the first pivot that is 0 or NaN, from 1.
};

/// P A = L U with partial pivoting, for any shape. Throws LinAlgError if `check` and `info` is set.
ANYMETAL_API Lu lu_factor(const Array& a, bool check = true);

/// Solves A X = B, or A^T X = B, with the factors of a square A.
ANYMETAL_API Array lu_solve(const Array& factors, const Array& pivots, const Array& b,
                            bool transposed = false);

struct Cholesky {
  Array factor;
  Array info;  ///< int32 for each matrix: 0, or the first pivot that is not positive, from 1.
};

/// L with A = L L^H from the lower triangle of A, or L^H from the upper one. Throws LinAlgError.
ANYMETAL_API Array cholesky(const Array& a, bool upper = false);

/// The same without the check.
ANYMETAL_API Cholesky cholesky_ex(const Array& a, bool upper = false);

/// Solves A X = B with what `cholesky` made of A.
ANYMETAL_API Array cholesky_solve(const Array& factor, const Array& b, bool upper = false);

struct Triangle {
  bool upper = false;  ///< The other triangle is not read.
  bool left = true;    ///< A X = B, and else X A = B.
  bool unit = false;   ///< The diagonal is taken for ones.
  bool check = true;   ///< A zero on the diagonal throws LinAlgError.
};

ANYMETAL_API Array solve_triangular(const Array& a, const Array& b, const Triangle& triangle = {});

/// Solves A X = B. In all solves, a `b` with one axis is a vector. These throw LinAlgError.
ANYMETAL_API Array solve(const Array& a, const Array& b);
ANYMETAL_API Array inv(const Array& a);

/// Throws LinAlgError if `n` is negative and A is singular. Otherwise it keeps the type of A.
ANYMETAL_API Array matrix_power(const Array& a, std::int64_t n);

struct Slogdet {
  Array sign;
  Array logabsdet;
};

ANYMETAL_API Array det(const Array& a);
ANYMETAL_API Slogdet slogdet(const Array& a);

enum class QrMode {
  Reduced,   ///< Q has min(rows, columns) columns.
  Complete,  ///< Q is square.
  R,         ///< Q is null.
};

struct Qr {
  Array q;
  Array r;
};

ANYMETAL_API Qr qr(const Array& a, QrMode mode = QrMode::Reduced);

struct Eigh {
  Array eigenvalues;   ///< Ascending.
  Array eigenvectors;  ///< As columns.
};

struct Svd {
  Array u;
  Array s;  ///< Descending.
  Array vh;
};

// The rest, but for the norms that need no singular values, throw LinAlgError for an infinity or
// NaN.

/// Of a Hermitian matrix, of which one triangle is read.
ANYMETAL_API Eigh eigh(const Array& a, bool upper = false);
ANYMETAL_API Array eigvalsh(const Array& a, bool upper = false);

ANYMETAL_API Svd svd(const Array& a, bool full_matrices = true);
ANYMETAL_API Array svdvals(const Array& a);

/// Singular values up to `rtol` times the largest count as zero. It is a number or one for each
/// matrix, and by default float's epsilon times max(rows, columns).
ANYMETAL_API Array pinv(const Array& a, const std::optional<Operand>& rtol = {});
ANYMETAL_API Array matrix_rank(const Array& a, const std::optional<Operand>& rtol = {});

struct Lstsq {
  Array x;
  Array residuals;  ///< The squared norm of each column of B - A X; empty unless A is tall and of
                    ///< full rank.
  Array rank;
  Array s;
};

/// The least X among those that make B - A X least. `rtol` is as for `pinv`, but by default it does
/// not grow with the rows.
ANYMETAL_API Lstsq lstsq(const Array& a, const Array& b, const std::optional<Operand>& rtol = {});

/// Of vectors of three elements along an axis. It keeps their type, as `trace` does a sum's.
ANYMETAL_API Array cross(const Array& a, const Array& b, int axis = -1);

/// The sum of a diagonal of each matrix, which is above the main one if `offset` is positive.
ANYMETAL_API Array trace(const Array& a, std::int64_t offset = 0, std::optional<DType> dtype = {});

/// `ord` is any number, or an infinity.
ANYMETAL_API Array vector_norm(const Array& x, const Axes& axis = {}, bool keepdims = false,
                               double ord = 2);

enum class MatrixNorm {
  Frobenius,
  Nuclear,
  LargestColumnSum,       ///< NumPy's 1.
  SmallestColumnSum,      ///< -1.
  LargestSingularValue,   ///< 2.
  SmallestSingularValue,  ///< -2.
  LargestRowSum,          ///< Infinity.
  SmallestRowSum,         ///< Minus infinity.
};

ANYMETAL_API Array matrix_norm(const Array& a, MatrixNorm ord = MatrixNorm::Frobenius,
                               bool keepdims = false);

}  // namespace linalg
}  // namespace anymetal
