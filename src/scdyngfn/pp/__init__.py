"""Preparation: check velocities, or build what is fitted in their place."""

from ._modules import gene_modules
from ._pair import pair_timepoints
from ._qc import velocity_qc

__all__ = ["gene_modules", "pair_timepoints", "velocity_qc"]
