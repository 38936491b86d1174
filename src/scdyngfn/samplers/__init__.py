"""Ways to explore the posterior over parent sets."""

from ._base import Sampler
from ._exact import Exact
from ._gflownet import GFlowNet
from ._greedy import Greedy
from ._relaxed import BCD, DiBS

__all__ = ["BCD", "DiBS", "Exact", "GFlowNet", "Greedy", "Sampler"]
