"""What the classifier knows about a visitor, none of it from labels."""

import numpy as np
import polars as pl

from footpath.shared.messages import AnalysisSpec
from footpath.shared.stays import MINUTE_US, split_by_hour


def features(stays: pl.DataFrame, visitors: int, spec: AnalysisSpec) -> np.ndarray:
    row, place = stays["row"].to_numpy(), stays["place"].to_numpy()
    counts, minutes = np.zeros((2, visitors, len(spec.places.items)))
    np.add.at(counts, (row, place), 1)
    np.add.at(minutes, (row, place), (stays["end_us"] - stays["start_us"]).to_numpy() / MINUTE_US)
    pieces, hours = split_by_hour(stays, spec.settings.zone), np.zeros((visitors, 24))
    np.add.at(hours, (row[pieces["stay"].to_numpy()], pieces["hour"].to_numpy()), 1)
    return np.log1p(np.hstack([counts, minutes, hours]))
