"""Trains a convolution, a pooling and a dense layer to tell rows, columns and diagonals apart."""

import anymetal as np

rng = np.random.default_rng(0)
labels = rng.integers(0, 3, size=96)
images = 0.3 * rng.standard_normal((96, 1, 8, 8), dtype=np.float32)
images[labels == 0, 0, 3, :] += 1
images[labels == 1, 0, :, 4] += 1
images[labels == 2, 0] += np.eye(8, dtype=np.float32)

filters = (rng.standard_normal((4, 1, 3, 3)) * np.sqrt(2 / 9)).astype(np.float32)
dense = (rng.standard_normal((64, 3)) * 0.1).astype(np.float32)
bias = np.zeros(3, np.float32)


def train(x, y, rate=0.2):
    n = x.shape[0]
    padded = np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    features = np.maximum(np.einsum("nchwij,fcij->nfhw", windows, filters), 0)
    pooled = features.reshape(n, 4, 4, 2, 4, 2).max(axis=(3, 5))
    flat = pooled.reshape(n, -1)
    logits = flat.dot(dense) + bias
    chances = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    loss = -np.log(chances[np.arange(n), y]).mean()

    d_logits = chances.copy()
    d_logits[range(n), y] -= 1
    d_logits /= n
    d_pooled = (d_logits @ dense.T).reshape(pooled.shape)
    is_largest = (features == pooled.repeat(2, axis=2).repeat(2, axis=3)) & (features > 0)
    d_features = is_largest * d_pooled.repeat(2, axis=2).repeat(2, axis=3)
    filters[...] -= rate * np.tensordot(d_features, windows, axes=([0, 2, 3], [0, 2, 3]))
    dense[...] -= rate * flat.T @ d_logits
    bias[...] -= rate * d_logits.sum(0)
    return loss, (logits.argmax(1) == y).mean()


for epoch in range(4):
    batches = np.array_split(rng.permutation(len(images)), 3)
    loss, accuracy = np.mean([train(images[batch], labels[batch]) for batch in batches], axis=0)
    print(f"epoch {epoch}: loss {loss:.4f}, accuracy {accuracy:.0%}")
