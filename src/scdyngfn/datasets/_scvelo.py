"""The route from counts to velocity through scVelo."""

from __future__ import annotations

import warnings
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anndata import AnnData


def import_scvelo() -> ModuleType:
    """Import scVelo without letting it silence every warning in the process."""
    with warnings.catch_warnings():
        import scvelo

    return scvelo


def add_velocity(adata: AnnData, *, n_neighbors: int = 30, normalize: bool = True) -> None:
    """Take spliced and unspliced counts through scVelo's deterministic model, in place.

    These calls work on current scanpy, numpy and pandas, where scVelo's own defaults fail.

    Parameters
    ----------
    adata
        Counts in ``layers["spliced"]`` and ``layers["unspliced"]``.
    n_neighbors
        Cells to smooth over.
    normalize
        Whether to scale cells to equal totals. Leave it off for data without library-size noise.

    Examples
    --------
    >>> adata = sdg.datasets.pancreas(velocity=False)  # doctest: +SKIP
    >>> sdg.datasets.add_velocity(adata, n_neighbors=15)  # doctest: +SKIP
    """
    import scanpy as sc

    scv = import_scvelo()
    verbosity, scv.settings.verbosity = scv.settings.verbosity, 0
    try:
        adata.X = adata.layers["spliced"].copy()
        if normalize:
            scv.pp.normalize_per_cell(adata)
        sc.pp.log1p(adata)
        sc.pp.pca(adata, n_comps=min(30, min(adata.shape) - 1))
        # scVelo uses only who neighbours whom; UMAP's weights would cost a minute of compilation.
        sc.pp.neighbors(adata, n_neighbors=n_neighbors, method="gauss", transformer="sklearn")
        scv.pp.moments(adata, n_pcs=None, n_neighbors=None)
        scv.tl.velocity(adata, mode="deterministic")
    finally:
        scv.settings.verbosity = verbosity
