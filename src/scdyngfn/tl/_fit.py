"""The main job."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
import torch
from tqdm.auto import tqdm

from .. import __version__, _store
from .._engine import sets
from .._engine.network import Network
from .._engine.run import Engine
from .._input.cells import cell_groups, cell_mask
from .._input.container import Data, modality
from .._input.edges import KnownEdges
from .._input.genes import Selection
from .._input.layers import layer_keys
from .._input.study import Cohort, Study, UnusableError
from .._log import logger, some
from ..models._base import Model, Options
from ..priors._config import EdgeTable, Sparse
from ..samplers._base import Sampler
from ._options import MODELS, SAMPLERS, as_device, as_prior, check_number, configured, describe
from ._report import report_cohort, report_network

if TYPE_CHECKING:
    from distributed import Client


def fit_posterior(
    data: Data,
    *,
    regulators: Selection | None = None,
    targets: Selection | None = None,
    xkey: str = "Ms",
    vkey: str = "velocity",
    model: str | Model = "linear",
    sampler: str | Sampler = "gflownet",
    prior: Sparse | EdgeTable | None = None,
    max_parents: int | None = None,
    n_eff: float | Literal["auto"] = "auto",
    n_bags: int | Literal["auto"] = "auto",
    n_samples: int = 1000,
    covariates: str | Sequence[str] | None = None,
    groupby: str | None = None,
    mask_obs: str | Iterable[bool] | None = None,
    gene_symbols: str | None = None,
    mod: str | None = None,
    key_added: str = _store.DEFAULT_KEY,
    copy: bool = False,
    device: str | torch.device = "auto",
    client: Client | None = None,
    rng: int | np.random.Generator | None = 0,
) -> Data | None:
    """Infer a posterior over gene regulatory networks, feedback loops included, from RNA velocity.

    Parameters
    ----------
    data
        An AnnData with state and velocity layers, or a MuData that holds one.
    regulators
        Genes that may regulate others: names, a boolean mask, the name of a boolean ``var`` column, or the
        :class:`~pathlib.Path` of a list. By default every gene whose state varies.
    targets
        Genes whose regulators are sought, in the same forms. By default the velocity genes.
    xkey, vkey
        The state and velocity layers. The defaults also find dynamo's ``M_s`` and ``velocity_S``.
    model
        ``"linear"``, ``"spline"``, or an object from :mod:`scdyngfn.models`.
    sampler
        ``"gflownet"``, ``"exact"``, or an object from :mod:`scdyngfn.samplers`.
    prior
        A ``source``/``target`` table of likely edges, or an object from :mod:`scdyngfn.priors`.
    max_parents
        Bound on a target's number of regulators, 16 by default. Targets that press against it are reported.
    n_eff
        Effective number of independent cells. By default it is estimated for each target.
    n_bags
        Resampled data sets to average over; 1 is the plain posterior. By default 32 for smoothed data and 1
        for independent cells.
    n_samples
        Posterior graphs to keep.
    covariates
        ``obs`` columns to adjust for, such as batch, donor or cell-cycle scores. Library size is adjusted
        for whenever ``obs`` records it.
    groupby
        An ``obs`` column; each of its groups gets a network of its own.
    mask_obs
        The cells to use: a boolean mask, or the name of one in ``obs``.
    gene_symbols
        A ``var`` column of symbols, so that genes can be named by either.
    mod
        The modality of a MuData, if several have the layers.
    key_added
        Where the result is stored.
    copy
        Whether to store the result in a copy and return that.
    device
        A torch device. ``"auto"`` takes a CUDA device if there is one.
    client
        A Dask client whose workers share the targets.
    rng
        Seed or generator.

    Returns
    -------
    The copy, if `copy`. A view is turned into an object of its own and returned too, as it may have no other
    name. Matrices are indexed [regulator, target], and end in ``_<group>`` after a `groupby` fit.

    ``varp["<key_added>_prob"]``
        Edge probabilities.
    ``varp["<key_added>_weight"]``
        Posterior mean effects, in standard deviations of production per standard deviation of the regulator.
    ``varp["<key_added>_map"]``
        The most probable graph.
    ``uns["<key_added>"]``
        Graph samples, settings, diagnostics and left-out genes, for the readers in :mod:`scdyngfn.get`.

    Examples
    --------
    >>> sdg.tl.fit_posterior(adata, regulators="is_tf")
    >>> adata.varp["dyngfn_prob"].shape
    (20, 20)
    """
    started = time.perf_counter()
    chosen_model = configured(model, MODELS, Model, "model")
    chosen_sampler = configured(sampler, SAMPLERS, Sampler, "sampler")
    chosen_prior = as_prior(prior)
    max_parents = 16 if max_parents is None else max_parents
    check_number("max_parents", max_parents, 1, sets.MAX_SIZE)
    check_number("n_samples", n_samples, 1, 10**6)
    check_number("n_bags", n_bags, 1, 1000, auto=True)
    check_number("n_eff", n_eff, 1, 10**9, whole=False, auto=True)
    covariates = [covariates] if isinstance(covariates, str) else list(covariates if covariates is not None else [])
    seed = int(np.random.default_rng(rng).integers(2**62))
    options = Options(max_parents, n_eff, n_bags, seed)
    engine = Engine(chosen_model, chosen_sampler, chosen_prior, options, n_samples, as_device(device))

    logger.info("fitting a posterior over networks")
    adata = modality(data, mod, lambda a: layer_keys(a, xkey, vkey) is not None, f"the layers {xkey!r} and {vkey!r}")
    _store.check_key(adata, key_added)
    if adata.isbacked and (adata.is_view or copy):
        raise ValueError("A backed AnnData can be neither copied nor fitted as a view. Fit it whole, with mask_obs=.")
    study = Study.of(adata, xkey=xkey, vkey=vkey, regulators=regulators, targets=targets, gene_symbols=gene_symbols)
    known = KnownEdges(chosen_prior, study.genes, study.var)
    cohorts, skipped = _cohorts(study, cell_groups(study.obs, groupby, cell_mask(study.obs, mask_obs)))

    fits, n_tasks = {}, 0
    total = sum(len(cohort.columns.targets) for cohort in cohorts.values())
    with tqdm(total=total, unit="target", delay=3, leave=False, disable=not logger.isEnabledFor(logging.INFO)) as bar:
        # The largest group goes first, as the sampler is trained on it.
        for group, cohort in sorted(cohorts.items(), key=lambda item: -len(item[1].cells)):
            parts = []
            for task in study.tasks(cohort, known, covariates, max_parents, counts=chosen_model.counts):
                engine.size(task, 1 if n_bags == "auto" else n_bags)
                parts.append(engine.fit(task, n_tasks, lambda shards: (shard.run(bar.update) for shard in shards)))
                n_tasks += 1
            fits[group] = _store.Fit(
                Network.join(parts), cohort.columns.regulators, study.scales(cohort), cohort.left_out, cohort.n_cells_left_out
            )
    for group, fit in fits.items():
        report_network(group, fit.network, study.genes, max_parents)

    settings = {
        "version": __version__,
        "xkey": study.layers.xkey,
        "vkey": study.layers.vkey,
        "model": describe(chosen_model),
        "sampler": describe(chosen_sampler),
        "prior": describe(chosen_prior),
        **options._asdict(),
        "n_samples": n_samples,
        "covariates": np.array(covariates, dtype=object),
        "groupby": groupby,
        "gene_symbols": gene_symbols,
    }
    training = getattr(engine.trained, "history", {})
    result = _store.Result(study.genes, settings, {group: fits[group] for group in cohorts}, skipped, training)
    was_view = adata.is_view and not copy
    if copy:
        name = next((name for name, member in getattr(data, "mod", {}).items() if member is adata), None)
        data = data.copy()
        adata = data if name is None else data.mod[name]
    slots = _store.write(adata, key_added, result)
    logger.info(f"    finished in {time.perf_counter() - started:.1f} s: added uns[{key_added!r}] and varp {some(slots, 3)}")
    if was_view:
        logger.warning("The data was a view. It is now a copy that holds the result, and is returned; its parent is unchanged.")
    return data if copy or was_view else None


def _cohorts(study: Study, groups: dict[str | None, np.ndarray]) -> tuple[dict[str | None, Cohort], dict[str, str]]:
    """Screen every group; those that cannot be fitted are skipped, with the reason."""
    cohorts, skipped = {}, {}
    for group, cells in groups.items():
        try:
            cohorts[group] = study.cohort(cells)
        except UnusableError as error:
            if group is None:
                raise
            skipped[group] = str(error)
            logger.warning(f"Skipping the group {group!r}. {error}")
        else:
            report_cohort(group, cohorts[group])
    if not cohorts:
        raise ValueError(f"No group can be fitted. {next(iter(skipped.values()), 'No cell has a group.')}")
    return cohorts, skipped
