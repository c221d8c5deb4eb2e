"""Boosted trees and small neural networks, which find the effects that a linear model misses.

x is (visitor, feature), of which only the most filled columns are used, and y holds each visitor's
class, from 0. A model is a dict of plain arrays, so that it can be stored without pickle.
"""

import numpy as np
import xgboost
from scipy import sparse
from sklearn.neural_network import MLPClassifier

from footpath.attribute_classifier.columns import most_filled
from footpath.attribute_classifier.linear import Model

_MAX_COLUMNS = 600
_HISTOGRAM_BINS = 24
_NETWORKS, _HIDDEN_UNITS, _EPOCHS = 3, 160, 4
# The boosting rounds are chosen so that visitors times trees, over all classes, is about this.
_TREE_BUDGET = 4_000_000


def _scores_by_class(margins: np.ndarray) -> np.ndarray:
    """Return (visitor, class) scores. A binary model's one margin is split between two classes."""
    margins = margins.reshape(len(margins), -1)
    return np.c_[-margins, margins] / 2 if margins.shape[1] == 1 else margins


def fit_trees(x: sparse.csr_array, y: np.ndarray, seed: int) -> Model:
    """Fit XGBoost trees, and return the "columns" used and the serialised "trees"."""
    columns, classes = most_filled(x, _MAX_COLUMNS), int(y.max()) + 1
    multiclass = {"objective": "multi:softprob", "num_class": classes}
    rounds = int(np.clip(_TREE_BUDGET / len(y) / (classes if classes > 2 else 1), 30, 170))
    rounds = min(rounds, 1200 // classes, 40 + len(y) // 10)
    options = {
        **(multiclass if classes > 2 else {"objective": "binary:logistic"}),
        "eta": 8 / rounds,
        "max_depth": 5,
        "min_child_weight": 1,
        "lambda": 20,
        "gamma": 1,
        "subsample": 0.7,
        "colsample_bytree": min(max(0.15, 8 / len(columns)), 1),
        "max_bin": _HISTOGRAM_BINS,
        "seed": seed,
        # Folds run side by side, and one thread gives the same sums on every machine.
        "nthread": 1,
    }
    rows = xgboost.QuantileDMatrix(
        sparse.csr_matrix(x[:, columns]), y, max_bin=_HISTOGRAM_BINS, nthread=1
    )
    stored = xgboost.train(options, rows, rounds).save_raw("ubj")
    return {"columns": columns, "trees": np.frombuffer(stored, np.uint8)}


def tree_scores(model: Model, x: sparse.csr_array) -> np.ndarray:
    """Return the trees' (visitor, class) log-odds."""
    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(model["trees"].tobytes()))
    rows = sparse.csr_matrix(x[:, model["columns"]])
    return _scores_by_class(booster.inplace_predict(rows, predict_type="margin"))


def fit_networks(x: sparse.csr_array, y: np.ndarray, seed: int) -> Model:
    """Train several networks briefly, and return their average as one wide network.

    "inner" is (column, hidden unit) and "outer" is (hidden unit, output). The scaling of the inputs
    is folded into "inner" and its bias, so that scoring can keep x sparse.
    """
    columns = most_filled(x, _MAX_COLUMNS)
    dense = x[:, columns].toarray()
    centre, spread = dense.mean(axis=0), dense.std(axis=0) + 0.3
    dense -= centre
    dense /= spread
    networks, batch = [], int(np.clip(len(y) // 22, min(len(y), 16), 500))
    for number in range(_NETWORKS):
        rng = np.random.RandomState([seed, number])
        network = MLPClassifier(
            (_HIDDEN_UNITS,), alpha=0.001 * batch, batch_size=batch, random_state=rng
        )
        for _ in range(_EPOCHS):
            network.partial_fit(dense, y, classes=np.unique(y))
        networks.append(network)
    inner = np.hstack([network.coefs_[0] for network in networks]) / spread[:, None]
    return {
        "columns": columns,
        "inner": inner,
        "inner_bias": np.concatenate([network.intercepts_[0] for network in networks])
        - centre @ inner,
        "outer": np.vstack([network.coefs_[1] for network in networks]) / _NETWORKS,
        "outer_bias": np.mean([network.intercepts_[1] for network in networks], axis=0),
    }


def network_scores(model: Model, x: sparse.csr_array) -> np.ndarray:
    """Return the networks' (visitor, class) log-odds."""
    hidden = np.maximum(x[:, model["columns"]] @ model["inner"] + model["inner_bias"], 0)
    return _scores_by_class(hidden.astype(float) @ model["outer"] + model["outer_bias"])
