"""The DynGFN paper's Table 4: five cell-cycle genes in the fibroblasts of Riba et al. (2022).

Usage: python benchmarks/cell_cycle.py FILE.h5ad, with Ms and velocity layers or spliced and unspliced counts.
"""

import sys

import anndata
import pandas as pd
from paper import evaluate

import scdyngfn as sdg

ORIGINAL = {"CDC25A": "CDC25A", "MCM2": "CDC25A", "MCM5": "CDC25A", "CDK1": "CDK1", "CDC25C": "CDC25C"}
EDGES = [*((original, gene) for gene, original in ORIGINAL.items()), ("CDC25A", "CDK1"), ("CDK1", "CDC25C")]
METHODS = {
    "default": {},
    **{
        f"{prefix}-Dyn{name}": {"model": model, "sampler": sampler}
        for prefix, model in [("ℓ", "ridge"), ("h", "hyper")]
        for name, sampler in [("GFN", "gflownet"), ("BCD", "bcd"), ("DiBS", "dibs")]
    },
}


def five_genes(adata):
    """Plain states and derivatives, as in the paper, so that each gene's decay is one of the 7 true edges."""
    if "velocity" not in adata.layers:
        sdg.datasets.add_velocity(adata)
    names = adata.var_names.str.upper()
    if missing := [gene for gene in ORIGINAL if gene not in names]:
        raise SystemExit(f"The data lacks {missing}.")
    cells = adata[:, [list(names).index(gene) for gene in ORIGINAL]]
    return anndata.AnnData(
        obs=cells.obs[[]],
        var=pd.DataFrame({"copy_of": ORIGINAL}),
        layers={key: cells.to_df(key).to_numpy() for key in ("Ms", "velocity")},
        uns={
            "true_grn": pd.DataFrame(EDGES, columns=["source", "target"]),
            "neighbors": adata.uns.get("neighbors", {}),
        },
    )


def table_4(adata, methods=METHODS, seeds=range(5)):
    adata = five_genes(adata)
    runs = {name: pd.DataFrame([evaluate(adata, seed, **o) for seed in seeds]) for name, o in methods.items()}
    return pd.DataFrame({name: table.mean() for name, table in runs.items()}).T


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    print(table_4(anndata.read_h5ad(sys.argv[1])).round(3).to_string())
