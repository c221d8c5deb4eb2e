"""The tasks of the tensor-factorization service: fit the patterns, and apply them to customers."""

from celery import shared_task

from footpath.shared.schemas.tasks import PatternsOutput
from footpath.shared.storage.layout import JobFiles
from footpath.shared.tasks.samples import read_customers, read_sample
from footpath.shared.tasks.stored_models import load_patterns
from footpath.shared.tasks.work import LeasedTask, Work
from footpath.tensor_factorization.stored_patterns import Patterns
from footpath.tensor_factorization.venue_patterns import find_patterns

_MAX_VISITORS = 1_000_000


def _load(work: Work, job_id: str) -> Patterns:
    facts, arrays = load_patterns(work.store, JobFiles(work.job.venue_id, job_id))
    return Patterns(facts, **arrays)


@shared_task(base=LeasedTask, name="tensor-factorization.fit")
def fit(work: Work) -> PatternsOutput:
    spec = work.spec
    earlier = _load(work, spec.previous_job_id) if spec.previous_job_id else None
    patterns, findings = find_patterns(read_sample(work, _MAX_VISITORS), spec, earlier)
    work.store.put_arrays(work.files.model("patterns"), patterns.arrays, patterns.facts)
    return findings


@shared_task(base=LeasedTask, name="tensor-factorization.apply")
def apply(work: Work) -> None:
    """Write `mixes`: each customer's share of time in each pattern."""
    patterns = _load(work, work.spec.model_job_id)
    sample = read_customers(work, work.shard)
    mixes = patterns.mixes(sample.stays, sample.visitors.height, work.spec.settings.zone)
    work.write_arrays("mixes", {"mixes": mixes})
