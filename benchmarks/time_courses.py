"""Networks from time courses: Boolean networks, gaps, hidden regulators, lags, dyngen and the pancreas."""

import anndata
import numpy as np
import pandas as pd
import peers
from common import DATA, as_frame, everything, fit, main, no_edges, pancreas, third_party, timed

import scdyngfn as sdg

SEEDS = range(3)


def paired(series, **options):
    pairs = sdg.pp.pair_timepoints(series, time_key="time", series_key="series", **options)
    pairs.uns["true_grn"] = series.uns["true_grn"]
    return pairs


def wrong_edges(pairs):
    found = sdg.get.edges(pairs, min_probability=0.5)
    return len(
        set(zip(found["source"], found["target"], strict=True))
        ^ set(map(tuple, pairs.uns["true_grn"][["source", "target"]].to_numpy()))
    )


def boolean():
    """50 genes with 3 inputs, 200 transitions."""
    samplers = {
        "gflownet": "gflownet",
        **{method: sdg.samplers.Greedy(method=method) for method in ("local", "reveal", "eda")},
    }
    rows = []
    for seed in SEEDS:
        for flip in (0, 0.05):
            pairs = paired(sdg.datasets.boolean_network(flip=flip, rng=seed))
            for name, sampler in samplers.items():
                seconds = timed(sdg.tl.fit_posterior, pairs, model="discrete", sampler=sampler)[1]
                rows.append(
                    {
                        "flipped": flip,
                        "sampler": name,
                        "wrong edges": wrong_edges(pairs),
                        "AUPRC": sdg.metrics.auprc(pairs),
                        "seconds": seconds,
                    }
                )
    return pd.DataFrame(rows).groupby(["flipped", "sampler"]).mean()


def gaps():
    """AUPRC with 20% of the values missing. Where too few rows are whole to fit, dropping scores chance."""
    systems = {
        "linear, 20 genes": lambda seed: (sdg.datasets.linear_series(20, rng=seed), "linear"),
        "linear, 5 genes": lambda seed: (sdg.datasets.linear_series(5, rng=seed), "linear"),
        "Boolean, 50 genes": lambda seed: (sdg.datasets.boolean_network(rng=seed), "discrete"),
        "Boolean, 20 genes, series of 4": lambda seed: (
            sdg.datasets.boolean_network(20, n_series=50, n_steps=4, rng=seed),
            "discrete",
        ),
    }
    rows = []
    for name, make in systems.items():
        for seed in SEEDS:
            series, model = make(seed)
            whole = paired(series)
            sdg.tl.fit_posterior(whole, model=model)
            series.X[np.random.default_rng(seed).random(series.shape) < 0.2] = np.nan
            holed = paired(series)
            kept = holed[np.isfinite(holed.layers["velocity"]).all(1)].copy()
            seconds = timed(sdg.tl.fit_posterior, holed, model=model)[1]
            dropped = sdg.metrics.labelled_edges(whole)["true"].mean()
            if kept.n_obs >= 30:
                sdg.tl.fit_posterior(kept, model=model)
                dropped = sdg.metrics.auprc(kept)
            confident = sdg.metrics.calibration(holed).iloc[-1]["true"]
            rows.append(
                {
                    "system": name,
                    "complete": sdg.metrics.auprc(whole),
                    "structural EM": sdg.metrics.auprc(holed),
                    "dropped rows": dropped,
                    "whole rows": kept.n_obs,
                    "true above 0.9": confident,
                    "seconds": seconds,
                }
            )
    return pd.DataFrame(rows).groupby("system").mean()


def hidden():
    """g0 drives g1 to g4 and is then withheld; the control is a random network that is observed whole."""
    network = pd.DataFrame(
        [
            ("g0", "g0", 0.4),
            *(("g0", f"g{i}", 0.8) for i in range(1, 5)),
            ("g5", "g6", 0.5),
            ("g6", "g7", -0.5),
        ],
        columns=["source", "target", "weight"],
    )
    children = [f"g{i}" for i in range(1, 5)]

    def among_children(pairs):
        sdg.tl.fit_posterior(pairs)
        return len(
            sdg.get.edges(pairs, min_probability=0.5, sources=children, targets=children).query(
                "source != target"
            )
        )

    rows = {}
    for seed in range(10):
        pairs = paired(sdg.datasets.linear_series(10, n_series=20, network=network, rng=seed)[:, 1:])
        found, seconds = timed(sdg.tl.hidden_regulators, pairs)
        invented = (
            sdg.tl.hidden_regulators(paired(sdg.datasets.linear_series(10, n_series=20, rng=seed)))
            .var["latent"]
            .sum()
        )
        rows[seed] = {
            "found": found.var["latent"].sum(),
            "false edges before": among_children(pairs),
            "after": among_children(found),
            "invented": invented,
            "seconds": seconds,
        }
    return pd.DataFrame(rows).T.agg(["mean", "min", "max"])


def lags():
    network = pd.DataFrame({"source": ["g0", "g2"], "target": ["g1", "g3"], "weight": 0.5, "lag": [2, 1]})
    rows = {}
    for seed in range(10):
        series = sdg.datasets.linear_series(10, network=network, rng=seed)
        check, pairs = (
            sdg.tl.markov_check(paired(series)).set_index("target")["probability"],
            paired(series, n_lags=2),
        )
        sdg.tl.fit_posterior(pairs)
        edge = sdg.get.edges(pairs, sources="g0", targets="g1").set_index("lag")["probability"]
        rows[seed] = {
            "check, g1": check["g1"],
            "check, others": check.drop("g1").max(),
            "edge at lag 2": edge[2],
            "at lag 1": edge[1],
        }
    return pd.DataFrame(rows).T.agg(["mean", "min", "max"])


def unregulated():
    """Percentage of edges above 0.5 in simulated cells without regulation, taken as snapshots or by pseudotime."""
    adata = sdg.datasets.simulate(network=no_edges())
    adata.obs["day"], adata.obs["pseudotime"] = adata.obs["age"] // 2, adata.obs["age"]
    rows = {}
    for key in ("day", "pseudotime"):
        pairs = sdg.pp.pair_timepoints(adata, time_key=key, series_key="lineage")
        fit(pairs)
        rows[key] = {
            "above 0.5": 100
            * (sdg.metrics.labelled_edges(pairs, [("Tf1", "Tf2")])["probability"] > 0.5).mean()
        }
    return pd.DataFrame(rows).T


def beside_velocity(adata, routes, score):
    routes = {name: fit(pairs, **options) for name, (pairs, options) in routes.items()}
    boosted = as_frame(adata, peers.grnboost2(adata, adata.var["is_tf"].to_numpy(), everything(adata)))
    return pd.DataFrame(
        {name: score(s) for name, s in {**routes, "velocity": fit(adata), "GRNBoost2": boosted}.items()}
    ).T


def dyngen():
    adata = third_party("dyngen/bifurcating_63g")
    keys = {"time_key": "sim_time", "series_key": "simulation_i"}
    pairs = sdg.pp.pair_timepoints(adata, **keys)
    snapshots = anndata.AnnData(
        adata.X, obs=adata.obs.assign(day=pd.qcut(adata.obs["sim_time"], 8, labels=False)), var=adata.var
    )
    routes = {
        "series": (pairs, {}),
        "series, discrete": (pairs, {"model": "discrete"}),
        "8 snapshots": (sdg.pp.pair_timepoints(snapshots, time_key="day"), {}),
    }

    def score(scores):
        table = sdg.metrics.labelled_edges(scores, adata.uns["true_grn"])
        return {
            "AUPRC": sdg.metrics.auprc(table),
            "chance": table["true"].mean(),
            "true above 0.9": sdg.metrics.calibration(table).iloc[-1]["true"],
        }

    return beside_velocity(adata, routes, score)


def pancreas_pseudotime():
    """Early precision ratio; 1 is chance."""
    import scanpy as sc

    adata = pancreas()
    sc.tl.diffmap(adata)
    ductal = np.flatnonzero(adata.obs["clusters"] == "Ductal")
    adata.uns["iroot"] = ductal[np.abs(adata.obsm["X_diffmap"][ductal, 1]).argmax()]
    sc.tl.dpt(adata)
    trunk = ["Ductal", "Ngn3 low EP", "Ngn3 high EP", "Pre-endocrine"]
    for fate in ("Alpha", "Beta"):
        adata.obs[fate] = adata.obs["clusters"].isin([*trunk, fate])
    pairs = sdg.pp.pair_timepoints(adata, time_key="dpt_pseudotime", series_key=["Alpha", "Beta"])

    def score(scores):
        tables = {
            n: sdg.metrics.labelled_edges(scores, DATA / "networks" / f"{n}_mouse.csv.gz", covered_only=True)
            for n in ("collectri", "chipseq")
        }
        return {name: sdg.metrics.early_precision(table, ratio=True) for name, table in tables.items()}

    return beside_velocity(adata, {"pseudotime": (pairs, {})}, score)


if __name__ == "__main__":
    main([boolean, gaps, hidden, lags, unregulated, dyngen, pancreas_pseudotime])
