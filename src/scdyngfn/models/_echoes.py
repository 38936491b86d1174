"""Tell a regulator's children from its parents.

Transcription fluctuates slowly, so a gene's production is correlated with its own past, and through that with
its children. Such an echo looks like an edge from the child back to the gene, and closes a false loop. With the
gene's own level held fixed, a parent still acts in the same direction, because it leads. A child lags, and
its slope vanishes or turns round.
"""

from __future__ import annotations

import torch
from torch import Tensor

from ._calibration import MIN_SQUARED_Z

_MIN_HELD_Z = 0.5  # a slope that keeps less than this many standard errors has vanished
_DEPTH = 8


def echo_penalties(xx: Tensor, xy: Tensor, own: Tensor, n_eff: Tensor) -> Tensor:
    """Return the log evidence [target, regulator] to take off each edge: for an echo, twice what it seems to have.

    `xx` [regulator, regulator] and `xy` [target, regulator] are correlations, and `own` [target] is each
    target's own column. Slopes are compared given the parents that a forward search accepts.
    """
    # The first axis has the regression without and with the target's own level.
    products, variance = xy.double().repeat(2, 1, 1), torch.ones(2, *xy.shape, dtype=torch.float64)
    left, factor = variance[..., :1].clone(), list[Tensor]()
    choice, use = own, torch.tensor([False, True])[:, None, None]
    for _ in range(_DEPTH + 1):
        at, row = choice.expand(2, -1)[..., None], xx[choice].double().repeat(2, 1, 1)
        for earlier in factor:
            row -= earlier * earlier.gather(2, at)
        pivot = row.gather(2, at)
        scale = torch.where(use & (pivot > 1e-5), pivot.rsqrt(), 0)
        projection = products.gather(2, at) * scale
        factor.append(row.mul_(scale))
        products -= row * projection
        variance -= row**2
        left -= projection**2
        partial = torch.where(variance > 1e-4, products / (variance * left.clamp(min=1e-8)).sqrt(), 0)
        plain, held = partial * partial[0].sign() * n_eff[:, None].sqrt()
        best, choice = torch.minimum(plain, held).max(1)
        if not (use := (best > MIN_SQUARED_Z**0.5)[:, None]).any():
            break
    evidence = -n_eff[:, None] / 2 * torch.log1p(-partial[0].square().clamp(max=1 - 1e-8))
    return torch.where(
        (held < _MIN_HELD_Z) & (plain**2 > MIN_SQUARED_Z) & (variance[1] > 1e-4), 2 * evidence, 0
    ).float()
