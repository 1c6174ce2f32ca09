"""k-means with k-means++ seeding, on three blobs."""

import anymetal as np


def seed_centers(points, k, rng):
    centers = [points[rng.integers(len(points))]]
    for _ in range(k - 1):
        nearest = np.min([((points - center) ** 2).sum(axis=1) for center in centers], axis=0)
        centers.append(points[rng.choice(len(points), p=nearest / nearest.sum())])
    return np.array(centers)


def kmeans(points, k, rng):
    centers = seed_centers(points, k, rng)
    for _ in range(100):
        distances = np.linalg.norm(points[:, np.newaxis] - centers, axis=2)
        labels = distances.argmin(axis=1)
        moved = np.array([points[labels == j].mean(axis=0) for j in range(k)])
        if np.allclose(moved, centers):
            break
        centers = moved
    return centers, labels, float((distances.min(axis=1) ** 2).sum())


rng = np.random.default_rng(0)
blobs = [rng.normal(middle, 1.2, size=(200, 2)) for middle in ([0, 0], [5, 5], [-4, 6])]
points = np.vstack(blobs).astype(np.float32)
rng.shuffle(points)

centers, labels, inertia = kmeans(points, 3, rng)
sizes = np.bincount(labels)
print(f"inertia {inertia:.1f}, sizes {sizes.tolist()}")
print(np.round(centers[np.argsort(centers[:, 0])], 2))
