"""Models of how a target responds to its regulators."""

from ._base import Model
from ._linear import Linear
from ._spline import Spline

__all__ = ["Linear", "Model", "Spline"]
