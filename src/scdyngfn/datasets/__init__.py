"""Simulated and real data to try things on."""

from ._pancreas import pancreas
from ._paper import paper_system
from ._scvelo import add_velocity
from ._simulate import simulate, toy

__all__ = ["add_velocity", "pancreas", "paper_system", "simulate", "toy"]
