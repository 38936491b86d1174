from . import datasets, get, metrics, models, pl, pp, priors, samplers, tl

__version__: str
__all__ = ["datasets", "get", "metrics", "models", "pl", "pp", "priors", "samplers", "tl"]
