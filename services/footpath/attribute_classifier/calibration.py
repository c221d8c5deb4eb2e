"""Turning several models' scores into one set of calibrated probabilities.

Scores are (visitor, class, model), and y holds each visitor's class, from 0. A calibration is one
array: a weight for each model, then a bias for each class. Probabilities are the softmax of the
weighted scores plus the biases. `guess` holds the weights to assume when labels are few.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from footpath.shared.domain.labels import FOLDS

# With few labels, these L2 penalties keep the weights near `guess` and the biases near zero.
_WEIGHT_PENALTY, _BIAS_PENALTY = 25, 50


def calibrated(scores: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    """Return the (visitor, class) probabilities that a calibration gives these scores."""
    models = scores.shape[2]
    return softmax(scores @ calibration[:models] + calibration[models:], axis=1)


def fit_calibration(
    scores: np.ndarray, y: np.ndarray, guess: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return the calibration that minimises the penalised log loss on these labels.

    Scores are measured from the log of `shares`, the classes' base rates, so small weights shrink
    the probabilities towards those rates.
    """
    onehot, models, log_shares = np.eye(len(shares))[y], len(guess), np.log(shares)
    relative_scores = scores - log_shares[:, None]
    start = np.r_[guess, np.zeros(len(shares))]
    penalty = np.r_[
        np.full(models, _WEIGHT_PENALTY / guess.sum() ** 2), np.full(len(shares), _BIAS_PENALTY)
    ]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = log_softmax(
            relative_scores @ parameters[:models] + parameters[models:] + log_shares, axis=1
        )
        error, penalty_gradient = np.exp(log_probabilities) - onehot, penalty * (parameters - start)
        gradient = np.r_[np.tensordot(error, relative_scores, 2), error.sum(axis=0)]
        return penalty_gradient @ (parameters - start) / 2 - (
            log_probabilities * onehot
        ).sum(), gradient + penalty_gradient

    bounds = [(0.01 * weight, None) for weight in guess] + [(None, None)] * len(shares)
    parameters = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return np.r_[
        parameters[:models], parameters[models:] + log_shares * (1 - parameters[:models].sum())
    ]


def class_shares(y: np.ndarray, classes: int) -> np.ndarray:
    """Return each class's share of y. Half a label is added to each, so that none is zero."""
    return (np.bincount(y, minlength=classes) + 0.5) / (len(y) + classes / 2)


def cross_calibrate(
    scores: np.ndarray, y: np.ndarray, half: np.ndarray, guess: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return held-out (visitor, class) probabilities, and the calibration fitted to all scores.

    `scores` come from cross-validation. They and the probabilities are NaN where a fold was not
    run. `half` says which half of which fold each visitor is in: fold k has the halves k and k +
    FOLDS. Each half is calibrated on the other, and the fold's model saw neither, so nobody's label
    can influence their own probabilities.
    """
    classes, scored = scores.shape[1], ~np.isnan(scores[:, 0, 0])
    probabilities = np.full(scores.shape[:2], np.nan)
    for this_half in np.unique(half[scored]):
        in_other_half = half == (this_half + FOLDS) % (2 * FOLDS)
        shares = class_shares(y[half % FOLDS != this_half % FOLDS], classes)
        probabilities[half == this_half] = calibrated(
            scores[half == this_half],
            fit_calibration(scores[in_other_half], y[in_other_half], guess, shares),
        )
    return probabilities, fit_calibration(
        scores[scored], y[scored], guess, class_shares(y, classes)
    )
