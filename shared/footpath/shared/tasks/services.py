"""The services, in the order of the pipeline. Each has a queue of the same name."""

SERVICES = (
    "ingest",
    "sessionizer",
    "tensor-factorization",
    "path-gender",
    "attribute-classifier",
)


def service_of(task_name: str) -> str:
    return task_name.partition(".")[0]
