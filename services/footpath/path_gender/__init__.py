"""Paths: Levenshtein fuzzy c-medoids, and attributes from the order of a visit's stops."""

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
