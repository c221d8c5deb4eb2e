import hashlib

import numpy as np
import polars as pl
from celery import shared_task
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from footpath.attribute_classifier.answers import Prediction, answer_for, render
from footpath.attribute_classifier.features import features
from footpath.shared.stays import STATED, attribute_names
from footpath.shared.work import LeasedTask, Output, Work


def _load(work: Work, shard: int) -> tuple[pl.DataFrame, np.ndarray]:
    visitors = work.read("visitors", shard)
    own = features(work.read("stays", shard), visitors.height, work.spec)
    others = (work.read(name, shard).to_numpy() for name in ("mixes", "paths"))
    return visitors, np.hstack([own, *others])


@shared_task(base=LeasedTask, name="attribute-classifier.train")
def train(work: Work) -> Output:
    frames, blocks = zip(*(_load(work, shard) for shard in range(work.spec.shards)), strict=True)
    everyone = pl.concat(frames).with_row_index("row").sort("customer_id")
    report, arrays = {}, {}
    for name in attribute_names(everyone):
        label = pl.col(STATED + name)
        rows = everyone.filter(
            label.is_not_null(), label != "prefer not to say", pl.col("visits") > 0
        )
        rows = rows.filter(pl.len().over(label) >= 10)
        x, y = np.vstack(blocks)[rows["row"].to_numpy()], rows[STATED + name].to_numpy()
        values, counts = np.unique(y, return_counts=True)
        report[name] = {
            "values": values.tolist(),
            "auc": None,
            "accuracy": None,
            "baseline_accuracy": None,
        }
        if len(values) < 2:
            report[name]["reason"] = "a model needs two values with 10 labels each"
            continue
        folds = [hashlib.sha256(text.encode()).digest()[0] % 5 for text in rows["customer_id"]]
        model = LogisticRegression(C=0.03, max_iter=500)
        held_out = cross_val_predict(model, x, y, cv=PredefinedSplit(folds), method="predict_proba")
        auc = float(np.mean([roc_auc_score(y == v, held_out[:, k]) for k, v in enumerate(values)]))
        guessing = auc - 2.58 * np.sqrt((1 / counts + 1 / (len(y) - counts)).mean() / 12) <= 0.5
        report[name].update(
            auc=auc,
            accuracy=float(np.mean(values[held_out.argmax(axis=1)] == y)),
            baseline_accuracy=float(counts.max() / len(y)),
            reason="the model does not beat guessing" if guessing else None,
        )
        weights = np.c_[model.fit(x, y).coef_, model.intercept_]
        arrays[f"{len(report)}"] = (
            np.vstack([0 * weights, weights]) if len(values) == 2 else weights
        )
    work.store.put_model(work.files.model("attributes"), report, arrays)
    return {"attributes": report}


@shared_task(base=LeasedTask, name="attribute-classifier.score")
def score(work: Work) -> Output:
    visitors, x = _load(work, work.shard)
    report, arrays = work.store.get_model(work.files.model("attributes"))
    answers = []
    for number, (name, facts) in enumerate(report.items(), 1):
        weights = arrays.get(str(number))
        chances = (
            None if weights is None else softmax(x @ weights[:, :-1].T + weights[:, -1], axis=1)
        )
        prediction = Prediction(name, facts["values"], chances, facts["reason"])
        answers.append(answer_for(prediction, visitors, work.spec.settings.min_confidence))
    rendered = render(visitors, work.read("mixes", work.shard), answers)
    work.write("answers", work.shard, rendered.drop_nulls("customer_id"))
    return {}
