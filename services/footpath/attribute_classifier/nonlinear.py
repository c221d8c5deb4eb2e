"""Boosted trees and small neural networks, for what a weighted sum misses.

A model is a dict of plain arrays. Scores are (visitor, class) log-odds, and y counts from 0.
"""

import numpy as np
import xgboost
from scipy import sparse
from sklearn.neural_network import MLPClassifier

from footpath.attribute_classifier.columns import most_filled
from footpath.attribute_classifier.linear import Model

_COLUMNS = 600
_BINS = 24
_NETWORKS, _UNITS, _EPOCHS = 3, 160, 4
# Visitors times trees, over all classes.
_TREE_WORK = 4_000_000


def _both_classes(margins: np.ndarray) -> np.ndarray:
    margins = margins.reshape(len(margins), -1)
    return np.c_[-margins, margins] / 2 if margins.shape[1] == 1 else margins


def fit_trees(x: sparse.csr_array, y: np.ndarray, seed: int) -> Model:
    columns, classes = most_filled(x, _COLUMNS), int(y.max()) + 1
    many = {"objective": "multi:softprob", "num_class": classes}
    rounds = int(np.clip(_TREE_WORK / len(y) / (classes if classes > 2 else 1), 30, 170))
    rounds = min(rounds, 1200 // classes, 40 + len(y) // 10)
    options = {
        **(many if classes > 2 else {"objective": "binary:logistic"}),
        "eta": 8 / rounds,
        "max_depth": 5,
        "min_child_weight": 1,
        "lambda": 20,
        "gamma": 1,
        "subsample": 0.7,
        "colsample_bytree": min(max(0.15, 8 / len(columns)), 1),
        "max_bin": _BINS,
        "seed": seed,
        # Folds run side by side, and one thread gives the same sums on every machine.
        "nthread": 1,
    }
    rows = xgboost.QuantileDMatrix(sparse.csr_matrix(x[:, columns]), y, max_bin=_BINS, nthread=1)
    stored = xgboost.train(options, rows, rounds).save_raw("ubj")
    return {"columns": columns, "trees": np.frombuffer(stored, np.uint8)}


def tree_scores(model: Model, x: sparse.csr_array) -> np.ndarray:
    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(model["trees"].tobytes()))
    rows = sparse.csr_matrix(x[:, model["columns"]])
    return _both_classes(booster.inplace_predict(rows, predict_type="margin"))


def fit_networks(x: sparse.csr_array, y: np.ndarray, seed: int) -> Model:
    """Several briefly trained networks, stored side by side as one."""
    columns = most_filled(x, _COLUMNS)
    dense = x[:, columns].toarray()
    centre, spread = dense.mean(axis=0), dense.std(axis=0) + 0.3
    dense -= centre
    dense /= spread
    networks, batch = [], int(np.clip(len(y) // 22, min(len(y), 16), 500))
    for number in range(_NETWORKS):
        rng = np.random.RandomState([seed, number])
        network = MLPClassifier((_UNITS,), alpha=0.001 * batch, batch_size=batch, random_state=rng)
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
    hidden = np.maximum(x[:, model["columns"]] @ model["inner"] + model["inner_bias"], 0)
    return _both_classes(hidden.astype(float) @ model["outer"] + model["outer_bias"])
