"""Check the options of a fit, and turn names into objects."""

from __future__ import annotations

from dataclasses import fields, is_dataclass
from numbers import Integral, Real
from typing import Any, TypeVar

import torch

from .. import models, samplers
from .._log import some
from ..priors._config import Edges, EdgeTable, Sparse

T = TypeVar("T")

MODELS: dict[str, type[models.Model]] = {"linear": models.Linear, "spline": models.Spline}
SAMPLERS: dict[str, type[samplers.Sampler]] = {"gflownet": samplers.GFlowNet, "exact": samplers.Exact}


def configured(choice: str | T, known: dict[str, type[T]], base: type, role: str) -> T:
    """Return the object that a name stands for, or the object itself."""
    if isinstance(choice, str) and choice in known:
        return known[choice]()
    if isinstance(choice, str) or not isinstance(choice, base):
        raise ValueError(f"{role} must be one of {some(known, 10)} or an object from sdg.{role}s, not {choice!r}.")
    return choice


def as_prior(prior: Sparse | EdgeTable | None) -> Sparse:
    """Take a bare table as soft edges."""
    return Sparse() if prior is None else prior if isinstance(prior, Sparse) else Edges(soft=prior)


def check_number(name: str, value: object, low: float, high: float, *, whole: bool = True, auto: bool = False) -> None:
    """Refuse a value outside [low, high]."""
    if auto and isinstance(value, str) and value == "auto":
        return
    number: Any = value
    if isinstance(value, bool) or not isinstance(value, Integral if whole else Real) or not low <= number <= high:
        kind = "a whole number" if whole else "a number"
        raise ValueError(f"{name} must be {kind} from {low:,} to {high:,}{' or ' + repr('auto') if auto else ''}, not {value!r}.")


def as_device(device: str | torch.device) -> torch.device:
    """Choose CUDA if there is any. Other accelerators lack the float64 that the scores need."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if str(device).partition(":")[0] not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'auto', 'cpu' or a CUDA device such as 'cuda:0', not {device!r}.")
    chosen = torch.device(device)
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"device={str(device)!r}, but torch sees {torch.cuda.device_count()} CUDA devices. Use device='cpu'.")
    return chosen


def describe(option: object) -> dict[str, Any]:
    """Record a configured object's class and plain settings."""
    values = {field.name: getattr(option, field.name) for field in fields(option)} if is_dataclass(option) else {}
    plain = {name: v if isinstance(v, str | Real) else "given" for name, v in values.items() if v is not None}
    return {"name": type(option).__name__, **plain}
