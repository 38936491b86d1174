"""The tables of :mod:`scdyngfn.tl` as figures."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._checks import check_number
from ._style import (
    FONT_SIZE,
    INK,
    MUTED,
    PALE,
    SIGNED,
    canvas,
    colours,
    height_for,
    legend_above,
    literal,
    name_rows,
    sign_legend,
)


def _top(table: pd.DataFrame, column: str, tool: str, n: int) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame) or column not in table:
        raise TypeError(f"This plot takes the table that sdg.tl.{tool}(adata) returns.")
    check_number("n_rows", n, 1, 500)
    return table.head(n)


def _width(names: list[str]) -> float:
    return 3.8 + 0.07 * max(map(len, names), default=0)


def loops(table: pd.DataFrame, *, n_rows: int = 15, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Draw the likeliest motifs beside their prior probabilities. The colour is the product of their signs.

    Parameters
    ----------
    table
        From :func:`~scdyngfn.tl.feedback_loops`.
    n_rows
        How many motifs.
    ax, show
        As in :func:`edge_posterior`.

    Examples
    --------
    >>> ax = sdg.pl.loops(sdg.tl.feedback_loops(fitted))
    """
    table = _top(table, "motif", "feedback_loops", n_rows)
    names = literal(table["motif"])
    with canvas(ax, show, _width(names) + 1, height_for(len(table))) as ax:
        rows = name_rows(ax, names, "no motif is probable enough")
        ax.barh(rows, table["probability"], color=colours(map(np.prod, table["signs"])))
        ax.plot(table["prior"], rows, "|", color=INK, markersize=10, clip_on=False)
        for row, kind in zip(rows, table["kind"], strict=True):
            ax.text(1.02, row, kind, va="center", fontsize=FONT_SIZE, color=INK)
        ax.set(xlim=(0, 1), xlabel="probability")
        sign_legend(
            ax, "positive", "negative", Line2D([], [], color=INK, marker="|", linestyle="", label="prior")
        )
    return ax


def hubs(table: pd.DataFrame, *, n_rows: int = 15, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Draw the largest regulators' numbers of targets, with the intervals of that number and of their rank.

    Parameters
    ----------
    table
        From :func:`~scdyngfn.tl.hubs`.
    n_rows, ax, show
        As in :func:`loops`.

    Examples
    --------
    >>> ax = sdg.pl.hubs(sdg.tl.hubs(fitted))
    """
    table = _top(table, "n_targets", "hubs", n_rows)
    names = literal(table["regulator"])
    with canvas(ax, show, _width(names) + 0.6, height_for(len(table))) as ax:
        rows = name_rows(ax, names)
        ax.barh(rows, table["n_activated"], color=colours([1]))
        ax.barh(rows, table["n_repressed"], left=table["n_activated"], color=colours([-1]))
        ax.hlines(rows, table["n_targets_low"], table["n_targets_high"], color=INK)
        for row, low, high in zip(
            rows, np.floor(table["rank_low"]), np.ceil(table["rank_high"]), strict=True
        ):
            text = f"rank {low:.0f}" + f"–{high:.0f}" * int(high > low)
            ax.text(
                1.02,
                row,
                text,
                va="center",
                fontsize=FONT_SIZE,
                color=INK,
                transform=ax.get_yaxis_transform(),
            )
        ax.set_xlabel("targets")
        sign_legend(ax, "activated", "repressed")
    return ax


def knockout(
    table: pd.DataFrame, *, n_rows: int = 20, ax: Axes | None = None, show: bool | None = None
) -> Axes:
    """Draw the largest effects of one experiment with their intervals, or those of a screen as a matrix.

    A cross marks an effect that is unstable in most samples.

    Parameters
    ----------
    table
        From :func:`~scdyngfn.tl.knockout`.
    n_rows, ax, show
        As in :func:`loops`.

    Examples
    --------
    >>> ax = sdg.pl.knockout(sdg.tl.knockout(fitted, "Tf1"))
    """
    top, unit = _top(table, "perturbed", "knockout", n_rows), "change, in standard deviations"
    if table["perturbed"].nunique() <= 1:
        top = top[top["effect"] != 0].sort_values("effect", ascending=False)
        names, unstable = literal(top["gene"]), (top["unstable"] > 0.5).to_numpy()
        with canvas(ax, show, _width(names), height_for(len(top))) as ax:
            rows = name_rows(ax, names, "no gene responds")
            ax.axvline(0, color=MUTED, linewidth=0.8)
            ax.hlines(rows, top["effect_low"], top["effect_high"], color=colours(top["effect"]))
            for marker, which in [("o", ~unstable), ("x", unstable)]:
                ax.scatter(
                    top["effect"][which],
                    rows[which],
                    c=colours(top["effect"][which]),
                    marker=marker,
                    zorder=3,
                )
            ax.set_xlabel(unit)
            ax.set_title(
                f"perturbing {', '.join(literal(table['perturbed'].unique()))}", fontsize=FONT_SIZE + 1
            )
        return ax

    genes, perturbed = (table[column].unique()[:n_rows] for column in ("gene", "perturbed"))
    part = table[table["gene"].isin(genes) & table["perturbed"].isin(perturbed)]
    effect, unstable = (
        part.pivot(index="gene", columns="perturbed", values=v).reindex(genes, columns=perturbed).to_numpy()
        for v in ("effect", "unstable")
    )
    limit = max(np.nanmax(np.abs(effect)), 1e-9)
    with canvas(ax, show, 2.4 + 0.24 * len(perturbed), height_for(len(genes)) + 0.3) as ax:
        mesh = ax.pcolormesh(
            np.arange(len(perturbed)),
            name_rows(ax, literal(genes)),
            effect,
            cmap=SIGNED,
            vmin=-limit,
            vmax=limit,
            edgecolors=PALE,
            linewidth=0.3,
        )
        ax.plot(*(unstable > 0.5).nonzero()[::-1], "x", color=INK, markersize=4)
        ax.set_xticks(range(len(perturbed)), literal(perturbed), rotation=90)
        ax.set(xlabel="perturbed", ylabel="responding")
        ax.figure.colorbar(mesh, ax=ax, shrink=0.6, label=unit)
    return ax


def group_difference(
    table: pd.DataFrame,
    *,
    names: tuple[str, str] | None = None,
    n_rows: int = 15,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw, for the targets most likely to differ, the slope of the differing regulator in each group.

    Parameters
    ----------
    table
        From :func:`~scdyngfn.tl.compare_groups`.
    names
        Of the two groups, by default as they were compared.
    n_rows, ax, show
        As in :func:`loops`.

    Examples
    --------
    >>> adata.obs["half"] = ["a", "b"] * 500
    >>> sdg.tl.fit_posterior(adata, regulators="is_tf", groupby="half")
    >>> ax = sdg.pl.group_difference(sdg.tl.compare_groups(adata))
    """
    table = _top(table, "effect_first", "compare_groups", n_rows)
    edges = literal(table["regulator"] + " on " + table["target"])
    groups = literal(names or table.attrs.get("groups", ("first", "second")))
    with canvas(ax, show, _width(edges) + 0.5, height_for(len(table))) as ax:
        rows = name_rows(ax, edges)
        ax.axvline(0, color=MUTED, linewidth=0.8)
        ax.hlines(rows, table["effect_first"], table["effect_second"], color=MUTED)
        ax.scatter(
            table["effect_first"],
            rows,
            c="white",
            edgecolors=colours(table["effect_first"]),
            linewidths=1.5,
            zorder=3,
        )
        ax.scatter(
            table["effect_second"], rows, c=colours(table["effect_second"]), marker="D", s=25, zorder=3
        )
        for row, probability in zip(rows, table["probability"], strict=True):
            ax.text(
                1.02,
                row,
                f"P(differs) {probability:.2f}",
                va="center",
                fontsize=FONT_SIZE,
                color=INK,
                transform=ax.get_yaxis_transform(),
            )
        ax.set_xlabel("effect")
        legend_above(
            ax,
            [
                Line2D([], [], color=INK, marker=m, mfc=fill, linestyle="", label=n)
                for m, fill, n in zip("oD", ["white", INK], groups, strict=True)
            ],
        )
    return ax
