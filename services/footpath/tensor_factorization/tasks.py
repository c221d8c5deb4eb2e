import numpy as np
from celery import shared_task

from footpath.shared.storage.layout import JobFiles
from footpath.shared.tasks.samples import read_customers, read_sample
from footpath.shared.tasks.work import LeasedTask, Output, Work
from footpath.tensor_factorization.factorization import fit_mixes
from footpath.tensor_factorization.tensor import hours_stayed
from footpath.tensor_factorization.venue_patterns import Patterns, find_patterns

_MAX_VISITORS = 1_000_000


def _load(work: Work, job_id: str) -> Patterns:
    facts, arrays = work.store.get_model(JobFiles(work.job.venue_id, job_id).model("patterns"))
    return Patterns(**facts, places=arrays["places"], times=arrays["times"])


@shared_task(base=LeasedTask, name="tensor-factorization.fit")
def fit(work: Work) -> Output:
    spec = work.spec
    earlier = _load(work, spec.previous_job_id) if spec.previous_job_id else None
    sample = read_sample(work, _MAX_VISITORS)
    patterns, findings = find_patterns(sample.stays, sample.visitors.height, spec, earlier)
    facts = dict(vars(patterns))
    arrays = {name: facts.pop(name) for name in ("places", "times")}
    work.store.put_model(work.files.model("patterns"), facts, arrays)
    return findings


@shared_task(base=LeasedTask, name="tensor-factorization.apply")
def apply(work: Work) -> Output:
    patterns = _load(work, work.spec.model_job_id)
    sample = read_customers(work, work.shard)
    mixes = np.zeros((sample.visitors.height, len(patterns.names)))
    if mixes.size:
        x = hours_stayed(sample.stays, len(mixes), len(patterns.places), work.spec.settings.zone)
        mixes = fit_mixes(x, patterns.places, patterns.times)
    work.put_arrays("mixes", work.shard, {"mixes": mixes})
    return {}
