"""Poisson's equation on a square, by Jacobi's iteration."""

import anymetal as np

n = 33
x, h = np.linspace(0, 1, n, retstep=True, dtype=np.float32)
X, Y = np.meshgrid(x, x, indexing="ij")
exact = np.sin(2 * np.pi * X) * np.sin(3 * np.pi * Y) + X
source = 13 * np.pi**2 * (exact - X)

u = X.copy()
for step in range(400):
    previous = u.copy()
    neighbours = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    u[1:-1, 1:-1] = 0.25 * (neighbours + h**2 * source[1:-1, 1:-1])
    if step % 20 == 0 and np.abs(u - previous).max() < 1e-4:
        break

slope_x, slope_y = np.gradient(u, h)
energy = 0.5 * np.trapezoid(np.trapezoid(slope_x**2 + slope_y**2, x), x)
error = np.max(np.abs(u - exact))
print(f"{step} steps, error {error:.4f}, energy {energy:.3f}")
