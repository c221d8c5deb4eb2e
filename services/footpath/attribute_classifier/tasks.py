import polars as pl
from celery import shared_task
from threadpoolctl import threadpool_limits

from footpath.attribute_classifier.answers import Prediction, answer_for, render
from footpath.attribute_classifier.breakdowns import breakdown, groups_of
from footpath.attribute_classifier.features import Visitors, stays_by_place
from footpath.attribute_classifier.scoring import probabilities
from footpath.attribute_classifier.training import compare_methods, train_attributes
from footpath.shared.domain.histories import pack
from footpath.shared.domain.labels import in_bands
from footpath.shared.domain.stays import STATED, attribute_names
from footpath.shared.schemas.settings import PATH_METHODS
from footpath.shared.storage.array_trees import flattened, nested
from footpath.shared.tasks.samples import read_customers, read_training_sample
from footpath.shared.tasks.work import LeasedTask, Output, Work

_ADDED_SINCE = {"values": [], "reason": "no job has run since this attribute was added"}
# Folds and blocks run on threads of their own, and this keeps sums the same on every machine.
threadpool_limits(1)


@shared_task(base=LeasedTask, name="attribute-classifier.train")
def train(work: Work) -> Output:
    sample = read_training_sample(work, "mixes", "likeness")
    path_scores = nested(work.get_arrays("path-held-out", 0))
    if work.spec.compare:
        return {"comparison": compare_methods(sample, path_scores, work.spec)}
    arrays, report = train_attributes(sample, path_scores, work.spec)
    kept = {
        name: {key: facts[key] for key in ("values", "reason", "bands")}
        for name, facts in report.items()
    }
    work.store.put_model(work.files.model("attributes"), kept, flattened(arrays))
    return {"attributes": report}


@shared_task(base=LeasedTask, name="attribute-classifier.score")
def score(work: Work) -> Output:
    spec, sample = work.spec, read_customers(work, work.shard, "mixes", "likeness")
    facts, arrays = work.store.get_model(work.models.model("attributes"))
    by_paths = arrays and spec.settings.model.method in PATH_METHODS
    path_scores = work.get_arrays("path-scores", work.shard) if by_paths else {}
    chances = probabilities(sample, nested(arrays), path_scores, spec)

    people, visitors = sample.visitors, Visitors.of(sample)
    groups = groups_of(visitors, stays_by_place(visitors, spec.places), spec.settings.zone)
    answers, sums = [], {}
    for number, name in enumerate(attribute_names(people)):
        known = facts.get(name, _ADDED_SINCE)
        prediction = Prediction(name, known["values"], chances.get(str(number)), known["reason"])
        answers.append(answer_for(prediction, people, spec.settings.min_confidence))
        if known["values"]:
            stated = in_bands(people[STATED + name], known["bands"])
            sums[str(number)] = breakdown(prediction, stated, groups)
    names = work.store.get_model(work.models.model("patterns"))[0]["names"]
    mixes = pl.DataFrame(dict(zip(names, visitors.mixes.T, strict=True)))
    rendered = render(people, mixes, answers).with_columns(pack(sample.stays, people.height))
    work.write("answers", work.shard, rendered)
    work.put_arrays("breakdowns", work.shard, flattened(sums))
    return {}
