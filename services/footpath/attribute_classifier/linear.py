"""Logistic regression in which each block of features has its own, learned, penalty."""

import numpy as np
from scipy import linalg, sparse
from scipy.optimize import minimize
from scipy.special import log_softmax

Model = dict[str, np.ndarray]
# The penalties are learned from each block's most filled columns, and from this many visitors.
_DENSE_COLUMNS = 720
_ROWS = 10_000
_ROUNDS = 8
# In parameters: how much a block's first guess counts, so that a few labels cannot move it far.
_INERTIA = 0.3


def _priors(
    x: sparse.csr_array, targets: np.ndarray, block: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The prior variance of each block's weights, and the weights' scatter across classes.

    MacKay's evidence updates on a least-squares fit to the classes, which need no held-out data.
    """
    filled, blocks = np.bincount(x.indices, minlength=x.shape[1]), block.max() + 1
    order = np.lexsort((-filled, block))
    rank = np.arange(len(order)) - np.searchsorted(block[order], block[order])
    count = min(_DENSE_COLUMNS, 500 * blocks, 2 * x.shape[0] + blocks)
    kept = order[np.argsort(rank, kind="stable")[:count]]
    dense, block = x[:, kept].toarray(), block[kept]
    dense -= dense.mean(axis=0)
    n, classes = targets.shape
    gram = (dense.T @ dense).astype(float)
    moments = (dense.T @ targets.astype(np.float32)).astype(float)
    # Single precision can leave a matrix of repeated columns a little short of positive.
    jitter = 1e-4 * np.diag(gram)

    start = 0.1 / blocks / (np.bincount(block, np.diag(gram), blocks) / n + 1e-3)
    variance, noise = start, 0.8
    for _ in range(_ROUNDS):
        precision = noise / variance[block] + jitter
        # numpy's, because scipy's holds the GIL.
        root = np.linalg.cholesky(gram + np.diag(precision))
        inverse_root, _ = linalg.lapack.dtrtri(root.T, overwrite_c=1)
        weights = inverse_root @ (inverse_root.T @ moments)
        used = np.bincount(
            block, 1 - precision * np.einsum("ij,ij->i", inverse_root, inverse_root), blocks
        )
        size = np.bincount(block, np.square(weights).mean(axis=1), blocks)
        variance = (size + _INERTIA * start) / (np.maximum(used, 0) + _INERTIA)
        residual = n - (weights * (moments + precision[:, None] * weights)).sum() / classes
        noise = max(residual / max(n - used.sum() - 1, 1), 0.02)
    return 1.3 * variance / noise, weights.T @ (weights / variance[block][:, None])


def _product(x: sparse.sparray, vectors: np.ndarray) -> np.ndarray:
    """x times each row of `vectors`. For a few, scipy is quicker with one at a time."""
    vectors = vectors.astype(np.float32)
    return np.stack([x @ vector for vector in vectors]) if len(vectors) < 5 else (x @ vectors.T).T


def fit_linear(x: sparse.csr_array, y: np.ndarray, block: np.ndarray) -> Model:
    """`block` numbers each column's block, and y the classes, both from 0."""
    onehot = np.eye(y.max() + 1)[y]
    shares = onehot.mean(axis=0)
    # The directions in which classes' scores can differ, scaled so that the targets are white.
    basis = linalg.null_space(np.sqrt(shares)[None]) / np.sqrt(shares)[:, None]
    variance, scatter = _priors(x[:_ROWS], onehot[:_ROWS] @ basis, block)
    # Ordered classes, such as ages, differ mostly along one direction, which then gets the room.
    strength, directions = np.linalg.eigh(scatter)
    strength = np.square(strength / max(strength.max(), 1e-30)) + 1e-3
    to_classes = (basis @ directions * np.sqrt(strength / strength.mean())).T
    to_intercepts = basis.T * 3 / np.sqrt(len(y))
    truth = onehot.T.copy()
    scale, centre = np.sqrt(variance)[block, None], np.asarray(x.mean(axis=0), float)

    def unpack(free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weights along the directions, which are one fewer than the classes, and intercepts."""
        free = free.reshape(-1, len(to_classes))
        weights = scale * free[:-1]
        return weights, np.log(shares) + free[-1] @ to_intercepts - centre @ weights @ to_classes

    def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
        weights, intercepts = unpack(free)
        # A row a class, since numpy sums across long rows much faster than along short ones.
        logs = log_softmax(to_classes.T @ _product(x, weights.T) + intercepts[:, None], axis=0)
        error = np.exp(logs) - truth
        along = to_classes @ error
        slope = _product(x.T, along).T - np.outer(centre, along.sum(axis=1))
        penalised = free[: -len(to_classes)]
        gradient = np.r_[(scale * slope).ravel() + penalised, to_intercepts @ error.sum(axis=1)]
        return penalised @ penalised / 2 - (logs * truth).sum(), gradient

    start = np.zeros((x.shape[1] + 1) * len(to_classes))
    found = minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 120, "ftol": 1e-5}
    )
    weights, intercepts = unpack(found.x)
    return {"weights": (weights @ to_classes).astype(np.float32), "intercepts": intercepts}


def linear_scores(model: Model, x: sparse.csr_array) -> np.ndarray:
    return x @ model["weights"] + model["intercepts"]
