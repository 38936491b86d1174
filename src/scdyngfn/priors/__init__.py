"""Priors over networks."""

from ._config import Edges, Sparse

__all__ = ["Edges", "Sparse"]
