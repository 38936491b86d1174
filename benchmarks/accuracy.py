"""Accuracy and calibration with default settings, beside other methods."""

from functools import cache

import numpy as np
import pandas as pd
import peers
from common import DATA, as_frame, everything, fit, main, no_edges, pancreas, third_party

import scdyngfn as sdg

SEED = 2027  # none of the seeds from here on was used to choose the defaults
SIMULATIONS = {
    "simulator": {},
    "simulator, depth 5": {"depth": 5},
    "simulator, depth 80": {"depth": 80},
    "simulator, 500 cells": {"n_cells": 500},
    "simulator, 40 × 200 genes": {"n_regulators": 40, "n_targets": 160},
    "simulator, 15 neighbours": {"n_neighbors": 15},
    "simulator, 60 neighbours": {"n_neighbors": 60},
}
PEERS = {
    "GRNBoost2": peers.grnboost2,
    "GRNBoost2 on Ms": lambda *args: peers.grnboost2(*args, layer="Ms"),
    "correlation": peers.correlation,
    "ridge": peers.ridge,
    "RegDiffusion": peers.regdiffusion,
}


@cache
def datasets():
    return {
        **{f"SERGIO DS{i}": third_party(f"sergio/DS{i}") for i in range(4, 8)},
        **{name: sdg.datasets.simulate(**o, rng=SEED + i) for i, (name, o) in enumerate(SIMULATIONS.items())},
        "dyngen": third_party("dyngen/bifurcating_63g"),
    }


def labelled(adata, scores=None, **options):
    return sdg.metrics.labelled_edges(
        fit(adata, **options) if scores is None else scores, adata.uns["true_grn"]
    )


def peer_scores(adata):
    masks = adata.var["is_tf"].to_numpy(), everything(adata)
    return {name: as_frame(adata, peer(adata, *masks)) for name, peer in PEERS.items()}


def ranking():
    """AUPRC of every method."""
    rows = {}
    for name, adata in datasets().items():
        scores = {
            "scdyngfn": fit(adata),
            "without counts": fit(adata, model=sdg.models.Linear(counts=False)),
            "spline": fit(adata, model="spline"),
            **peer_scores(adata),
        }
        tables = {method: labelled(adata, values) for method, values in scores.items()}
        rows[name] = {method: sdg.metrics.auprc(table) for method, table in tables.items()}
        rows[name]["chance"] = tables["scdyngfn"]["true"].mean()
    table = pd.DataFrame(rows).T
    means = {
        f"{kind}, mean": table[table.index.str.startswith(kind)].mean() for kind in ("SERGIO", "simulator")
    }
    return pd.concat([table, pd.DataFrame(means).T])


def calibration():
    """Share of true edges by probability, and the realised FDR of ``edges(fdr=0.1)``."""
    parts = []
    for name, adata in datasets().items():
        table = labelled(adata)
        listed = sdg.get.edges(adata, fdr=0.1)[["source", "target"]].assign(listed=True)
        parts.append(
            table.merge(listed, how="left").assign(
                data=name.split()[0].strip(","), auprc=sdg.metrics.auprc(table)
            )
        )
    table = pd.concat(parts)
    rows = {}
    for name, part in [*table.groupby("data"), ("SERGIO and simulator", table[table["data"] != "dyngen"])]:
        middle, top = sdg.metrics.calibration(part).iloc[2:].to_dict("records")
        rows[name] = {
            "AUPRC": part["auprc"].unique().mean(),
            "above 0.9": top["n_edges"],
            "true": top["true"],
            "0.5 to 0.9": middle["n_edges"],
            "true ": middle["true"],
            "FDR at 0.1": 1 - part.loc[part["listed"].notna(), "true"].mean(),
        }
    return pd.DataFrame(rows).T


def no_regulation():
    """Percentage of edges above 0.5 where there are none."""
    rows = {}
    for k in (15, 30, 60):
        adata = sdg.datasets.simulate(network=no_edges(), n_neighbors=k, rng=SEED + k)
        bare = adata.copy()
        del bare.obsp["connectivities"], bare.obsp["distances"], bare.uns["neighbors"]
        minimal = bare.copy()
        minimal.layers = {key: bare.layers[key] for key in ("Ms", "velocity")}
        forms = {"whole object": adata, "no neighbour graph": bare, "Ms and velocity alone": minimal}
        rows[f"{k} neighbours"] = {name: 100 * (fit(a) > 0.5).to_numpy().mean() for name, a in forms.items()}
    return pd.DataFrame(rows).T


def priors():
    """AUPRC with a soft prior that lists half of the true edges and as many false ones, or all true edges."""
    rows, rng = {}, np.random.default_rng(SEED)
    for name, adata in datasets().items():
        table = labelled(adata)
        true = table[table["true"]][["source", "target"]]
        false = table[~table["true"]][["source", "target"]].sample(len(true) // 2, random_state=rng)
        given = {"half wrong": pd.concat([true.sample(len(false), random_state=rng), false]), "right": true}
        rows[name] = {"none": sdg.metrics.auprc(table)}
        rows[name] |= {kind: sdg.metrics.auprc(labelled(adata, prior=edges)) for kind, edges in given.items()}
    table = pd.DataFrame(rows).T
    return pd.concat([table, table.mean().to_frame("mean").T])


def halves():
    """Edges above 0.9 in one random half of the pancreas, and the share above 0.5 in the other."""
    rows = {}
    for split in range(4):
        order = np.random.default_rng(SEED + split).permutation(3696)
        a, b = (fit(pancreas(np.sort(cells))).to_numpy() for cells in np.split(order, 2))
        rows[f"split {split}"] = {
            "confident": (a > 0.9).sum() + (b > 0.9).sum(),
            "confirmed": (b[a > 0.9] > 0.5).sum() + (a[b > 0.9] > 0.5).sum(),
        }
    table = pd.DataFrame(rows).T
    table.loc["all"] = table.sum()
    return table.assign(share=table["confirmed"] / table["confident"])


def references():
    """Early precision ratio on the pancreas; 1 is chance."""
    adata = pancreas()
    rows = {}
    for method, scores in {"scdyngfn": fit(adata), **peer_scores(adata)}.items():
        tables = {
            n: sdg.metrics.labelled_edges(scores, DATA / "networks" / f"{n}_mouse.csv.gz", covered_only=True)
            for n in ("collectri", "chipseq")
        }
        rows[method] = {
            name: sdg.metrics.early_precision(table, ratio=True) for name, table in tables.items()
        }
    rows["edges in the reference"] = {name: table["true"].sum() for name, table in tables.items()}
    return pd.DataFrame(rows).T


def sampler_error():
    """Mean over targets of the largest edge-probability error against enumeration: pancreas, 16 regulators."""
    adata = pancreas()
    adata.var["is_tf"] &= adata.var["is_tf"].cumsum() <= 16
    samplers = {
        "default": sdg.samplers.GFlowNet(),
        "uncorrected": sdg.samplers.GFlowNet(correct=False),
        "uncorrected and untrained": sdg.samplers.GFlowNet(correct=False, max_steps=0),
    }
    rows = {}
    for route, counts in [("default", True), ("without counts", False)]:
        options = {"n_bags": 1, "targets": None, "model": sdg.models.Linear(counts=counts)}
        exact = fit(adata, sampler="exact", **options)[sdg.get.diagnostics(adata).index]
        rows[route] = {
            n: (fit(adata, sampler=s, **options)[exact.columns] - exact).abs().max().mean()
            for n, s in samplers.items()
        }
    return pd.DataFrame(rows)


if __name__ == "__main__":
    main([calibration, no_regulation, priors, halves, sampler_error, ranking, references])
