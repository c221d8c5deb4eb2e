"""The tasks of the tensor-factorization service: fit the patterns, and apply them to customers."""

import numpy as np
from celery import shared_task

from footpath.shared.schemas.tasks import PatternsOutput
from footpath.shared.storage.layout import JobFiles
from footpath.shared.tasks.samples import read_customers, read_sample
from footpath.shared.tasks.stored_models import PatternFacts
from footpath.shared.tasks.work import LeasedTask, Work
from footpath.tensor_factorization.factorization import fit_mixes
from footpath.tensor_factorization.tensor import hours_stayed
from footpath.tensor_factorization.venue_patterns import Patterns, find_patterns

_MAX_VISITORS = 1_000_000


def _load(work: Work, job_id: str) -> Patterns:
    stored = work.store.get_arrays(JobFiles(work.job.venue_id, job_id).model("patterns"))
    return Patterns(PatternFacts(**stored.facts), **stored.arrays)


@shared_task(base=LeasedTask, name="tensor-factorization.fit")
def fit(work: Work) -> PatternsOutput:
    spec = work.spec
    earlier = _load(work, spec.previous_job_id) if spec.previous_job_id else None
    sample = read_sample(work, _MAX_VISITORS)
    patterns, findings = find_patterns(sample.stays, sample.visitors.height, spec, earlier)
    arrays = {"places": patterns.places, "times": patterns.times}
    work.store.put_arrays(work.files.model("patterns"), arrays, patterns.facts)
    return findings


@shared_task(base=LeasedTask, name="tensor-factorization.apply")
def apply(work: Work) -> None:
    """Write `mixes`: each customer's share of time in each pattern."""
    patterns = _load(work, work.spec.model_job_id)
    sample = read_customers(work, work.shard)
    mixes = np.zeros((sample.visitors.height, len(patterns.facts.names)))
    if mixes.size:
        x = hours_stayed(sample.stays, len(mixes), len(patterns.places), work.spec.settings.zone)
        mixes = fit_mixes(x, patterns.places, patterns.times)
    work.write_arrays("mixes", {"mixes": mixes})
