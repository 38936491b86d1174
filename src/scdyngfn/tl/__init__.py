"""Tools: the fit, and analyses of its result."""

from ._fit import fit_posterior

__all__ = ["fit_posterior"]
