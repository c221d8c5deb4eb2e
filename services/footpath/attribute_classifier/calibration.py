"""Turning models' scores into probabilities that mean what they say.

Scores are (visitor, class, model). A calibration is a weight a model, then a bias a class.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from footpath.shared.domain.labels import FOLDS

# How firmly few labels keep the weights near their first guess, and the biases near zero.
_WEIGHT_PENALTY, _BIAS_PENALTY = 25, 50


def calibrated(scores: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    models = scores.shape[2]
    return softmax(scores @ calibration[:models] + calibration[models:], axis=1)


def fit_calibration(
    scores: np.ndarray, y: np.ndarray, guess: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Shrink the scores towards `shares`, the classes' rates, as far as these labels bear out."""
    onehot, models, base = np.eye(len(shares))[y], len(guess), np.log(shares)
    evidence = scores - base[:, None]
    start = np.r_[guess, np.zeros(len(shares))]
    penalty = np.r_[
        np.full(models, _WEIGHT_PENALTY / guess.sum() ** 2), np.full(len(shares), _BIAS_PENALTY)
    ]

    def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(evidence @ free[:models] + free[models:] + base, axis=1)
        error, pull = np.exp(logs) - onehot, penalty * (free - start)
        slope = np.r_[np.tensordot(error, evidence, 2), error.sum(axis=0)]
        return pull @ (free - start) / 2 - (logs * onehot).sum(), slope + pull

    bounds = [(0.01 * weight, None) for weight in guess] + [(None, None)] * len(shares)
    free = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return np.r_[free[:models], free[models:] + base * (1 - free[:models].sum())]


def class_shares(y: np.ndarray, classes: int) -> np.ndarray:
    return (np.bincount(y, minlength=classes) + 0.5) / (len(y) + classes / 2)


def cross_calibrate(
    scores: np.ndarray, y: np.ndarray, half: np.ndarray, guess: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From held-out scores (NaN where a fold was not run): probabilities, and the calibration.

    Each half of a fold is calibrated on the other, whose model saw neither. So nobody's label
    reaches their own probabilities, by any route.
    """
    classes, scored = scores.shape[1], ~np.isnan(scores[:, 0, 0])
    chances = np.full(scores.shape[:2], np.nan)
    for own in np.unique(half[scored]):
        other = half == (own + FOLDS) % (2 * FOLDS)
        shares = class_shares(y[half % FOLDS != own % FOLDS], classes)
        chances[half == own] = calibrated(
            scores[half == own], fit_calibration(scores[other], y[other], guess, shares)
        )
    return chances, fit_calibration(scores[scored], y[scored], guess, class_shares(y, classes))
