"""Ways to explore the posterior over parent sets."""

from ._base import Sampler
from ._exact import Exact
from ._gflownet import GFlowNet

__all__ = ["Exact", "GFlowNet", "Sampler"]
