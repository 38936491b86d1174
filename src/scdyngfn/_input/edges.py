"""Tables and matrices of edges."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike

import numpy as np
import pandas as pd
from scipy import sparse

from .._engine.summary import Nodes
from .._log import logger, some
from ..priors._config import Edges, EdgeTable, Sparse
from ..priors._set_prior import LISTED, UNLISTED
from .files import SOURCE_NAMES, TARGET_NAMES, read_table
from .genes import Genes, clean


def edge_frame(edges: EdgeTable, names: pd.Index, role: str) -> pd.DataFrame:
    """Return ``source``, ``target`` and ``probability`` (NaN where none is given), without empty rows."""
    if isinstance(edges, str | PathLike):
        edges = read_table(edges)
    if isinstance(edges, np.ndarray) and edges.dtype.kind in "biuf" or sparse.issparse(edges):  # noqa: RUF021
        return _from_matrix(sparse.coo_array(edges), names, names, role)
    if not isinstance(edges, pd.DataFrame):
        pairs = list(edges)
        if any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
            raise ValueError(f"{role}: a list of edges must hold (source, target) pairs.")
        edges = pd.DataFrame(pairs, columns=["source", "target"])

    header = list(clean(edges.columns).str.lower())
    source, target = (
        next((header.index(n) for n in known if n in header), None) for known in (SOURCE_NAMES, TARGET_NAMES)
    )
    if source is None or target is None:
        if len(edges.columns) and all(dtype.kind in "biuf" for dtype in edges.dtypes):
            return _from_matrix(
                sparse.coo_array(edges.fillna(0).to_numpy(float)), edges.index, edges.columns, role
            )
        raise ValueError(
            f"{role}: the table needs the columns 'source' and 'target', but has {some(edges.columns)}."
        )
    given = clean(
        edges.iloc[:, header.index("probability")] if "probability" in header else [""] * len(edges)
    )
    frame = pd.DataFrame(
        {"source": clean(edges.iloc[:, source]), "target": clean(edges.iloc[:, target]), "given": given}
    )
    repeats_header = (frame["source"].str.lower() == header[source]) & (
        frame["target"].str.lower() == header[target]
    )
    frame = frame[(frame["source"] != "") & (frame["target"] != "") & ~repeats_header]
    text = frame.pop("given").str.replace(",", ".")
    probability = pd.to_numeric(text.str.rstrip("% "), errors="coerce") / np.where(
        text.str.endswith("%"), 100, 1
    )
    if (bad := ~text.str.lower().isin(["", "na", "nan", "n/a"]) & ~probability.between(0, 1)).any():
        row = frame[bad].iloc[0]
        raise ValueError(
            f"{role}: {row['source']} → {row['target']} has the probability {text[bad].iloc[0]!r}. "
            "Give numbers from 0 to 1, or drop the column."
        )
    return frame.assign(probability=probability)


def _from_matrix(matrix: sparse.coo_array, sources: pd.Index, targets: pd.Index, role: str) -> pd.DataFrame:
    if matrix.shape != (len(sources), len(targets)):
        raise ValueError(
            f"{role}: the matrix is {matrix.shape}, but it must be [regulator, target] over all {len(sources)} genes. "
            "For a smaller one, pass a DataFrame with gene names."
        )
    present = np.nan_to_num(matrix.data) != 0
    values = matrix.data[present].astype(float)
    are_probabilities = ((values > 0) & (values <= 1)).all() and (values < 1).any()
    return pd.DataFrame(
        {
            "source": clean(sources)[matrix.row[present]],
            "target": clean(targets)[matrix.col[present]],
            "probability": values if are_probabilities else np.nan,
        }
    )


def locate_edges(edges: EdgeTable, genes: Genes, var: pd.DataFrame, role: str) -> pd.DataFrame:
    """Return the distinct edges among `genes`, by gene number. Of repeated probabilities the highest counts."""
    frame = edge_frame(edges, genes.names, role)
    if frame.empty and (role == "allowed" or isinstance(edges, str | PathLike)):
        raise ValueError(f"{role}: the table has no row with both a source and a target.")
    ends = genes.locate([*frame["source"], *frame["target"]], role).reshape(2, -1)
    found = (ends >= 0).all(0)
    if len(frame) and not found.any():
        if (ends < 0).all():
            raise genes.no_match(frame["source"], role, var)
        raise ValueError(f"{role}: none of the {len(frame)} edges has both of its genes in the data.")
    if not found.all():
        logger.info(f"    {role}: {found.sum()} of {len(frame)} edges have both genes in the data")
    located = frame.assign(source=ends[0], target=ends[1])[found]
    if role in ("required", "query_graphs") and not found.all():
        raise ValueError(
            f"{role}: the data lacks {some(frame[['source', 'target']].to_numpy().T[ends < 0])}."
        )
    return located.groupby(["source", "target"], as_index=False)["probability"].max()


class KnownEdges:
    """The edges that a prior names, and the graphs whose probability is asked for."""

    def __init__(self, prior: Sparse, queries: Sequence[EdgeTable], genes: Genes, var: pd.DataFrame) -> None:
        roles = ("allowed", "soft", "forbidden", "required") if isinstance(prior, Edges) else ()
        given = {role: getattr(prior, role) for role in roles}
        self._genes = genes
        self._queries = [locate_edges(graph, genes, var, "query_graphs") for graph in queries]
        self._edges = {role: locate_edges(e, genes, var, role) for role, e in given.items() if e is not None}
        if {"required", "forbidden"} <= self._edges.keys():
            both = self._edges["required"].merge(self._edges["forbidden"], on=["source", "target"])
            if len(both):
                raise ValueError(f"{self._name(both)} cannot be both required and forbidden.")

    def _name(self, edges: pd.DataFrame) -> str:
        labels = self._genes.labels
        return some(
            f"{labels[s]} → {labels[t]}" for s, t in zip(edges["source"], edges["target"], strict=True)
        )

    def table(self, nodes: Nodes, own: bool, max_parents: int) -> np.ndarray:
        """Build the engine's [target, candidate] table.

        `own` says whether targets may regulate themselves, through one more candidate. In a time course the
        prior speaks of all lags, except that an edge is required at the first only.
        """
        candidates, targets = nodes.regulators, nodes.targets
        recent = np.ones(len(candidates), bool) if nodes.lags is None else nodes.lags == 1
        table = np.full(
            (len(targets), len(candidates) + 1), 0 if "allowed" in self._edges else UNLISTED, np.float32
        )
        row_of = pd.Index(targets)
        columns = pd.DataFrame({"source": candidates, "column": np.arange(len(candidates))})
        for role, edges in self._edges.items():
            edges = edges.assign(row=row_of.get_indexer(edges["target"])).query("row >= 0")
            loops = edges["source"] == edges["target"]
            placed = edges.merge(columns[recent] if role == "required" else columns, on="source", how="left")
            placed = placed[placed["column"].notna() | (placed["source"] != placed["target"])]
            if role == "required" and placed["column"].isna().any():
                raise ValueError(
                    f"The required edge {self._name(placed[placed['column'].isna()])} starts at a gene that is "
                    "not a usable regulator. Add it to regulators=, or drop the edge."
                )
            placed = pd.concat([placed.dropna(subset="column"), edges[loops].assign(column=len(candidates))])
            at = placed["row"].to_numpy(), placed["column"].to_numpy(int)
            if role == "soft":
                table[at] = np.where(table[at] == 0, 0, placed["probability"].fillna(LISTED))
            else:
                table[at] = {"allowed": UNLISTED, "forbidden": 0, "required": 1}[role]
            if role == "allowed":  # a gene's own decay is no claim about regulation, so no list need name it
                table[:, -1] = UNLISTED
        table[:, :-1][(candidates == targets[:, None]) & recent] = 0
        table = table if own else table[:, :-1]
        if (crowded := (table == 1).sum(1) > max_parents).any():
            raise ValueError(
                f"{some(self._genes.labels[targets[crowded]])} have more required parents than max_parents={max_parents}."
            )
        return table

    def queries(self, nodes: Nodes, own: bool) -> np.ndarray:
        """Return the queried graphs as [target, graph, candidate], with their edges at the first lag."""
        n = len(nodes.regulators)
        masks = np.zeros((len(nodes.targets), len(self._queries), n + own), bool)
        recent = pd.Index(nodes.regulators if nodes.lags is None else nodes.regulators[nodes.lags == 1])
        for graph, edges in enumerate(self._queries):
            edges = edges[edges["target"].isin(nodes.targets)]
            column = np.where(
                edges["source"] == edges["target"],
                n if own else -1,
                recent.get_indexer(edges["source"]),
            )
            if (column < 0).any():
                raise ValueError(
                    f"query_graphs: {self._name(edges[column < 0])} is not a candidate edge of this fit."
                )
            masks[pd.Index(nodes.targets).get_indexer(edges["target"]), graph, column] = True
        return masks
