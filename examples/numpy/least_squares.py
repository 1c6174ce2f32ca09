"""One regression by least squares, solved in four ways."""

import anymetal as np

np.random.seed(0)
t = np.linspace(-1, 1, 300, dtype=np.float32)
y = 1.5 - 2 * t + 0.5 * t**3 + 0.05 * np.random.randn(t.size).astype(np.float32)
A = np.column_stack([np.ones_like(t), t, t**2, t**3])

weights, residuals, rank, singular_values = np.linalg.lstsq(A, y, rcond=None)
by_normal_equations = np.linalg.solve(A.T @ A, A.T.dot(y))
Q, R = np.linalg.qr(A)
by_qr = np.linalg.solve(R, Q.T @ y)
by_polyfit = np.polyfit(t, y, 3)[::-1]

misfit = y - A @ weights
r_squared = 1 - misfit.var() / np.var(y)
covariance = residuals[0] / (len(y) - rank) * np.linalg.inv(A.T @ A)
errors = np.sqrt(np.diag(covariance))
for power, (weight, error) in enumerate(zip(weights, errors)):
    print(f"t^{power}: {weight:+.3f} +- {error:.3f}")
print(f"R^2 = {r_squared:.4f}")
