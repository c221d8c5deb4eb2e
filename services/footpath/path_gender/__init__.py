"""This package clusters paths and predicts attributes from them.

A path is the sequence of categories at which a visit stopped. Clustering is by fuzzy c-medoids on
Levenshtein distance.
"""

from footpath.path_gender.classifiers import FuzzyKNN, MedoidClassifier, PathClassifier
from footpath.path_gender.distances import memberships
from footpath.path_gender.medoids import FuzzyCMedoids, KMedoids

__all__ = [
    "FuzzyCMedoids",
    "FuzzyKNN",
    "KMedoids",
    "MedoidClassifier",
    "PathClassifier",
    "memberships",
]
