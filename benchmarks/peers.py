"""Other ways to rank edges. Each takes an AnnData and gene masks, and returns [regulator, target] scores."""

import contextlib
import io
import os
import time

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def standardized(matrix):
    matrix = dense(matrix).astype(float)
    return (matrix - matrix.mean(0)) / np.maximum(matrix.std(0), 1e-12)


def _boost(tf_matrix, tf_names, names, columns):
    from arboreto.core import SGBM_KWARGS, infer_partial_network

    return [
        infer_partial_network("GBM", SGBM_KWARGS, tf_matrix, tf_names, name, column)
        for name, column in zip(names, columns.T, strict=True)
    ]


def grnboost2(adata, regulators, targets, layer=None):
    """Arboreto's GRNBoost2 with its own defaults, on log counts unless `layer` says otherwise.

    Targets are spread over processes as pySCENIC's multiprocessing script does it, because arboreto's
    Dask graph does not build on current Dask. That also spares it the scheduler's overhead.
    """
    x = dense(adata.X if layer is None else adata.layers[layer])
    tf_names, names = list(adata.var_names[regulators]), adata.var_names[targets]
    parts = np.array_split(np.flatnonzero(targets), min(8 * CORES, len(names)))
    links = Parallel(CORES)(
        delayed(_boost)(x[:, regulators], tf_names, adata.var_names[p], x[:, p]) for p in parts
    )
    scores = np.zeros((len(tf_names), len(names)))
    for column, table in enumerate(table for part in links for table in part):
        scores[[tf_names.index(tf) for tf in table["TF"]], column] = table["importance"]
    return scores


def start_workers():
    """Start GRNBoost2's processes, so that their imports are not timed."""
    Parallel(CORES)(delayed(_warm)() for _ in range(CORES))


def _warm():
    import arboreto.core  # noqa: F401

    time.sleep(1)


def correlation(adata, regulators, targets):
    x = standardized(adata.layers["Ms"])
    return np.abs(x[:, regulators].T @ x[:, targets]) / len(x)


def ridge(adata, regulators, targets):
    """Ridge regression of production on the smoothed regulators, without the target itself."""
    x, y = standardized(adata.layers["Ms"])[:, regulators], standardized(adata.layers["Mu"])[:, targets]
    inverse = np.linalg.inv(x.T @ x / len(x) + 0.1 * np.eye(x.shape[1]))
    slopes = inverse @ x.T @ y / len(x)
    for row, column in zip(
        *np.nonzero(np.flatnonzero(regulators)[:, None] == np.flatnonzero(targets)), strict=True
    ):
        slopes[:, column] -= inverse[row] * slopes[row, column] / inverse[row, row]
    return np.abs(slopes)


def regdiffusion(adata, regulators, targets):
    """RegDiffusion with its own defaults on log counts. It takes all genes at once."""
    from regdiffusion import RegDiffusionTrainer

    x = dense(adata.X)
    with contextlib.redirect_stderr(io.StringIO()):
        trainer = RegDiffusionTrainer(x[x.std(1) > 0], device="cpu", seed=0)
        trainer.train()
    return np.abs(trainer.get_adj().astype(float))[regulators][:, targets]
