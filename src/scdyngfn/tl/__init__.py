"""Tools: the fit, and analyses of its result."""

from ._fit import fit_posterior
from ._predict import predict_velocity
from ._time import hidden_regulators, markov_check
