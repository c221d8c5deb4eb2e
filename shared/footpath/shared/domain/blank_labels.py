"""Labels as the estimators are given them, in which a blank one means unlabelled."""

from typing import Any

import numpy as np

from footpath.shared.errors import InputError

_MISSING = ("None", "nan", "<NA>", "NaT")


def _is_blank(label: Any) -> bool:
    # pandas' NA has no truth value, so it and NaN are known by how they print.
    return not label.strip() if isinstance(label, str) else str(label) in _MISSING


def labelled_rows(y: Any, rows: int, what: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the rows whose label is not None, NaN or empty, and those labels.

    There must be a label, blank or not, for each of `rows` rows. `what` names a row in the error.
    """
    labels = np.asarray(y, object).ravel()
    if len(labels) != rows:
        raise InputError(
            f"Fitting needs a label for each {what}: there are {len(labels):,} for {rows:,}."
        )
    kept = np.flatnonzero([not _is_blank(label) for label in labels])
    if not len(kept):
        raise InputError("Every label is blank.")
    return kept, np.array(labels[kept].tolist())
