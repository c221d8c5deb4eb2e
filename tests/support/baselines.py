"""What a data scientist would build: logistic regression and LightGBM on counts and minutes."""

import warnings

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score


def analyst_features(stays, customers):
    """`stays` has customer_id, place, category, and start and end in seconds, in order of time."""
    hour = (pl.col("start") // 3600 % 24).cast(pl.Int64)
    row = pl.col("customer_id").replace_strict(customers, range(len(customers)), default=None)
    minutes, category = (pl.col("end") - pl.col("start")) / 60, pl.col("category")
    stays, blocks = stays.with_columns(row=row).drop_nulls("row"), []
    for key, value in (
        (pl.col("place"), 1.0),
        (pl.col("place"), minutes),
        (category, 1.0),
        (category, minutes),
        (hour, 1.0),
        (pl.format("{}@{}", category, hour // 3), 1.0),
        (pl.format("{}>{}", category.shift().over("row"), category), 1.0),
    ):
        cells = stays.select("row", key=key.rank("dense") - 1, value=value).drop_nulls()
        where = (cells["row"].to_numpy(), cells["key"].to_numpy())
        blocks.append(
            sparse.csr_array(
                (cells["value"].to_numpy(), where), (len(customers), where[1].max() + 1)
            )
        )
    return sparse.csr_matrix(sparse.hstack(blocks).log1p())


def analyst_models():
    warnings.filterwarnings("ignore", module="sklearn")
    return {
        "logistic regression": LogisticRegressionCV(
            Cs=[0.003, 0.01, 0.03, 0.1, 0.3], cv=3, scoring="neg_log_loss", max_iter=300
        ),
        "LightGBM": LGBMClassifier(
            n_estimators=300, num_leaves=15, learning_rate=0.03, colsample_bytree=0.3, verbose=-1
        ),
    }


def mean_auc(truth, chances, values):
    truth = np.asarray(truth)
    return float(np.mean([roc_auc_score(truth == v, chances[:, k]) for k, v in enumerate(values)]))
