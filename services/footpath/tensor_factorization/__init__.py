"""This package finds behaviour patterns by sparse non-negative tensor factorisation."""

from footpath.tensor_factorization.factorization import Factors, factorize
from footpath.tensor_factorization.priors import Drift, Prior

__all__ = ["Drift", "Factors", "Prior", "factorize"]
