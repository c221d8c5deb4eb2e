"""Multinomial logistic regression in which each block of features has its own learned L2 penalty.

x is (visitor, feature). A block is a group of columns with one meaning and scale. `block` holds
each column's block and y each visitor's class, both numbered from 0. A penalty is expressed as the
variance of a Gaussian prior on the block's weights.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.optimize import minimize
from scipy.special import log_softmax

Model = dict[str, np.ndarray]
# The penalties are learned from each block's most filled columns, and from this many visitors.
_MAX_PRIOR_COLUMNS = 720
_MAX_PRIOR_ROWS = 10_000
_EVIDENCE_ROUNDS = 8
# A block's initial variance counts as this many parameters, so a few labels cannot move it far.
_HYPERPRIOR_STRENGTH = 0.3


def _learn_priors(
    x: sparse.csr_array, targets: np.ndarray, block: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each block's prior variance, and the (target, target) scatter matrix of the weights.

    `targets` is the (visitor, classes - 1) whitened coding of the classes. The method is MacKay's
    evidence maximisation on a least-squares fit to them, which needs no held-out data.
    """
    filled, blocks = np.bincount(x.indices, minlength=x.shape[1]), block.max() + 1
    order = np.lexsort((-filled, block))
    rank = np.arange(len(order)) - np.searchsorted(block[order], block[order])
    count = min(_MAX_PRIOR_COLUMNS, 500 * blocks, 2 * x.shape[0] + blocks)
    kept = order[np.argsort(rank, kind="stable")[:count]]
    dense, block = x[:, kept].toarray(), block[kept]
    dense -= dense.mean(axis=0)
    rows, classes = targets.shape
    gram = (dense.T @ dense).astype(float)
    moments = (dense.T @ targets.astype(np.float32)).astype(float)
    # Single precision can leave a matrix of repeated columns not quite positive definite.
    jitter = 1e-4 * np.diag(gram)

    initial_variance = 0.1 / blocks / (np.bincount(block, np.diag(gram), blocks) / rows + 1e-3)
    variance, noise = initial_variance, 0.8
    for _ in range(_EVIDENCE_ROUNDS):
        precision = noise / variance[block] + jitter
        # This uses numpy's Cholesky, because scipy's holds the GIL.
        cholesky_factor = np.linalg.cholesky(gram + np.diag(precision))
        inverse_factor, _ = linalg.lapack.dtrtri(cholesky_factor.T, overwrite_c=1)
        weights = inverse_factor @ (inverse_factor.T @ moments)
        effective_parameters = np.bincount(
            block, 1 - precision * np.einsum("ij,ij->i", inverse_factor, inverse_factor), blocks
        )
        squared_weights = np.bincount(block, np.square(weights).mean(axis=1), blocks)
        variance = (squared_weights + _HYPERPRIOR_STRENGTH * initial_variance) / (
            np.maximum(effective_parameters, 0) + _HYPERPRIOR_STRENGTH
        )
        residual = rows - (weights * (moments + precision[:, None] * weights)).sum() / classes
        noise = max(residual / max(rows - effective_parameters.sum() - 1, 1), 0.02)
    return 1.3 * variance / noise, weights.T @ (weights / variance[block][:, None])


def _product(x: sparse.sparray, vectors: np.ndarray) -> np.ndarray:
    """Return (x @ vectors.T).T. For a few vectors, scipy is quicker with one at a time."""
    vectors = vectors.astype(np.float32)
    return np.stack([x @ vector for vector in vectors]) if len(vectors) < 5 else (x @ vectors.T).T


def fit_linear(x: sparse.csr_array, y: np.ndarray, block: np.ndarray) -> Model:
    """Fit by L-BFGS, and return the (feature, class) "weights" and the classes' "intercepts"."""
    onehot = np.eye(y.max() + 1)[y]
    shares = onehot.mean(axis=0)
    # The basis spans the ways in which classes' scores can differ, and whitens the targets.
    basis = linalg.null_space(np.sqrt(shares)[None]) / np.sqrt(shares)[:, None]
    variance, scatter = _learn_priors(x[:_MAX_PRIOR_ROWS], onehot[:_MAX_PRIOR_ROWS] @ basis, block)
    # Ordered classes, such as ages, differ mostly along one direction, so it is penalised least.
    strength, directions = np.linalg.eigh(scatter)
    strength = np.square(strength / max(strength.max(), 1e-30)) + 1e-3
    to_classes = (basis @ directions * np.sqrt(strength / strength.mean())).T
    to_intercepts = basis.T * 3 / np.sqrt(len(y))
    truth = onehot.T.copy()
    scale, centre = np.sqrt(variance)[block, None], np.asarray(x.mean(axis=0), float)

    def unpack(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (feature, classes - 1) weights along the directions, and the intercepts."""
        parameters = parameters.reshape(-1, len(to_classes))
        weights = scale * parameters[:-1]
        centred_intercepts = np.log(shares) + parameters[-1] @ to_intercepts
        return weights, centred_intercepts - centre @ weights @ to_classes

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, intercepts = unpack(parameters)
        # Classes are rows here, since numpy sums across long rows faster than along short ones.
        scores = to_classes.T @ _product(x, weights.T) + intercepts[:, None]
        log_probabilities = log_softmax(scores, axis=0)
        error = np.exp(log_probabilities) - truth
        error_by_direction = to_classes @ error
        weight_gradient = _product(x.T, error_by_direction).T - np.outer(
            centre, error_by_direction.sum(axis=1)
        )
        penalised = parameters[: -len(to_classes)]
        gradient = np.r_[
            (scale * weight_gradient).ravel() + penalised, to_intercepts @ error.sum(axis=1)
        ]
        return penalised @ penalised / 2 - (log_probabilities * truth).sum(), gradient

    start = np.zeros((x.shape[1] + 1) * len(to_classes))
    result = minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 120, "ftol": 1e-5}
    )
    weights, intercepts = unpack(result.x)
    return {"weights": (weights @ to_classes).astype(np.float32), "intercepts": intercepts}


def linear_scores(model: Model, x: sparse.csr_array) -> np.ndarray:
    """Return the (visitor, class) log-odds."""
    return x @ model["weights"] + model["intercepts"]
