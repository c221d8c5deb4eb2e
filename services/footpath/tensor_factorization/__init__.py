"""Behaviour patterns by sparse non-negative tensor factorisation."""

from footpath.tensor_factorization.factorization import Factors, factorize

__all__ = ["Factors", "factorize"]
