"""Paths: Levenshtein fuzzy c-medoids, and attributes from the order of a visit's stops."""

from footpath.path_gender.distances import memberships
from footpath.path_gender.medoids import FuzzyCMedoids

__all__ = ["FuzzyCMedoids", "memberships"]
