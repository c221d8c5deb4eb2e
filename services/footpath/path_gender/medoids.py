"""Fuzzy c-medoids on Levenshtein distance."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

import numpy as np

from footpath.path_gender.distances import Path, as_texts, distances, fuzzy_shares


class FuzzyCMedoids:
    def __init__(self, n_clusters: int, m: float = 2, random_state: int | None = None) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.random_state = random_state

    def fit(self, paths: Iterable[Path]) -> Self:
        paths = list(paths)
        (texts,) = as_texts(paths)
        common, counts = zip(*Counter(texts).most_common(2000), strict=True)
        distance = distances(common, common)
        rng = np.random.default_rng(self.random_state)
        chosen = rng.choice(len(common), min(self.n_clusters, len(common)), replace=False)
        for _ in range(20):
            weights = fuzzy_shares(distance[:, chosen], self.m) ** self.m * np.c_[list(counts)]
            chosen = np.unique((distance @ weights).argmin(axis=0))
        self.medoids_ = [paths[texts.index(common[index])] for index in chosen]
        return self
