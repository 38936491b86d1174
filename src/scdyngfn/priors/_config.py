"""Priors as users state them."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    from collections.abc import Sequence

    import numpy as np
    import pandas as pd
    from scipy import sparse

Matrix: TypeAlias = "np.ndarray | sparse.sparray | sparse.spmatrix"
EdgeTable: TypeAlias = "pd.DataFrame | Matrix | Sequence[tuple[str, str]] | str | PathLike[str]"


@dataclass(frozen=True, kw_only=True, eq=False)
class Sparse:
    """Few regulators per target, and no edge favoured over another.

    Parameters
    ----------
    expected_parents
        Mean of the beta-binomial prior on a target's number of regulators. ``"auto"`` starts from 2 and
        lowers it if the targets as a whole show less regulation than that.

    Examples
    --------
    >>> sdg.priors.Sparse(expected_parents=4)
    Sparse(expected_parents=4)
    """

    expected_parents: float | Literal["auto"] = "auto"

    def __post_init__(self) -> None:
        if self.expected_parents != "auto" and not self.expected_parents > 0:
            raise ValueError(f"expected_parents must be positive or 'auto', not {self.expected_parents!r}.")


@dataclass(frozen=True, kw_only=True, eq=False)
class Edges(Sparse):
    """Knowledge about particular edges, on top of the sparse prior.

    Each argument is a table with ``source`` and ``target`` columns, the path of one, a list of pairs, or a
    [regulator, target] matrix: a labelled DataFrame, or an array in the order of ``var_names``.

    Parameters
    ----------
    soft
        Edges that are more likely than the rest; the data can overrule them. A ``probability`` column, or
        the entries of a matrix that is not just 0 and 1, give each edge's prior probability.
    probability
        Prior probability of the soft edges that have none of their own. ``"auto"`` estimates from the data
        what share of them is real.
    allowed
        An allow-list: no other edge is considered.
    required, forbidden
        Edges that every graph has, or that none has.
    expected_parents
        As in :class:`Sparse`, for the edges that are neither soft nor required.

    Examples
    --------
    >>> prior = sdg.priors.Edges(required=[("Tf1", "Tf2")], forbidden=[("Tf2", "Tf1")])
    """

    soft: EdgeTable | None = None
    probability: float | Literal["auto"] = "auto"
    allowed: EdgeTable | None = None
    required: EdgeTable | None = None
    forbidden: EdgeTable | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.probability != "auto" and not 0 < self.probability < 1:
            raise ValueError(
                f"probability must lie between 0 and 1, not {self.probability!r}. "
                "For certain edges use required= or forbidden=."
            )
