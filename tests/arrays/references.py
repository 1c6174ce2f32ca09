"""What each built-in operator should give, from NumPy or PyTorch in double precision."""

import numpy as np


def philox(seed, counter):
    seed, counter = np.broadcast_arrays(seed, counter)
    low = np.uint64(0xFFFFFFFF)
    k0, k1 = seed & low, seed >> 32
    a, b, c, d = counter & low, counter >> 32, 0 * counter, 0 * counter
    for _ in range(10):
        p, q = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = (q >> 32) ^ b ^ k0, q & low, (p >> 32) ^ d ^ k1, p & low
        k0, k1 = (k0 + 0x9E3779B9) & low, (k1 + 0xBB67AE85) & low
    return a | b << 32


def from_parts(real, imag):
    return np.stack(np.broadcast_arrays(real, imag), -1).view(np.complex128)[..., 0]


# For complex infinities and NaNs, these four give the standard's answers where NumPy has others.
def sign(x):
    if x.dtype.kind != "c":
        return np.sign(x)
    return np.where(x == 0, 0, from_parts(x.real / abs(x), x.imag / abs(x)))


def reciprocal(x):
    return 1 / x


def expm1(x):
    return np.where(np.isfinite(x), np.expm1(x), np.exp(x) - 1)


def power(x, y):
    if x.dtype.kind == "c":
        return np.where(y == 0, 1, np.where((x == 0) & (y.real > 0), 0, np.exp(y * np.log(x))))
    if x.dtype.kind != "i":
        return np.power(x, y)
    # NumPy refuses negative exponents; this is PyTorch's answer.
    below = np.where(np.abs(x) == 1, np.where(y % 2 == 0, 1, x), 0)
    return np.where(y < 0, below, np.power(x, np.maximum(y, 0)))


def floor_divide(x, y):
    if x.dtype.kind != "f":
        return x // y
    # With an infinity, the standard's answer and not Python's.
    return np.where(np.isinf(x) | np.isinf(y), np.floor(x / y), x // y)


def from_torch(name, **options):
    def call(*operands):
        import torch

        function = getattr(torch.nn.functional, name, None) or getattr(torch, name)
        return function(*(torch.tensor(np.array(x)) for x in operands), **options).numpy()

    return call


OWN = {
    "philox": philox,
    "pow": power,
    "sign": sign,
    "reciprocal": reciprocal,
    "expm1": expm1,
    "floor_divide": floor_divide,
    "nextafter": lambda x, y: np.nextafter(x.astype("f"), y.astype("f")),
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "signbit": np.signbit,
    "gelu": lambda x: x * from_torch("erfc")(-x / np.sqrt(2)) / 2,
    "gelu_tanh": from_torch("gelu", approximate="tanh"),
}

# Their error is absolute near their zeros, or the reference's is.
CANCELLING = {"lgamma", "digamma", "logaddexp", "lerp", "logit", "gelu_tanh", "sinc"}


def reference_for(name):
    return OWN.get(name) or getattr(np, name, None) or from_torch(name)
