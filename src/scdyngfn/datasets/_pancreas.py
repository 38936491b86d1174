"""Mouse endocrinogenesis."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

import anndata
import pooch

from ._scvelo import add_velocity, import_scvelo


def pancreas(path: str | PathLike[str] | None = None, *, velocity: bool = True) -> anndata.AnnData:
    """Load 3,696 cells of the developing mouse pancreas (Bastidas-Ponce et al., 2019).

    Parameters
    ----------
    path
        An h5ad file with spliced and unspliced counts. By default scVelo downloads its copy into the cache.
    velocity
        Whether to keep the genes with at least 20 shared counts and run :func:`add_velocity`.

    Examples
    --------
    >>> adata = sdg.datasets.pancreas()  # doctest: +SKIP
    """
    scv = import_scvelo()
    if path is not None:
        adata = anndata.read_h5ad(path)
    else:
        try:
            adata = scv.datasets.pancreas(Path(pooch.os_cache("scdyngfn"), "endocrinogenesis_day15.h5ad"))
        except OSError as error:
            raise OSError(
                "The pancreas data could not be downloaded. Check the network, or pass the path of a copy."
            ) from error
    if velocity:
        scv.pp.filter_genes(adata, min_shared_counts=20)
        add_velocity(adata)
    return adata
