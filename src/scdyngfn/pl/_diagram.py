"""Draw genes as labels and edges as arrows or bars."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

from ._style import ACTIVATION, FONT_SIZE, INK, MUTED, REPRESSION, colours, legend_above

LINE = 0.34  # inches between labels that lie above each other


class Node(NamedTuple):
    """A label, placed in inches."""

    x: float
    y: float
    label: str
    bold: bool = False


def label_width(names: Sequence[str]) -> float:
    """Return the inches that the longest label needs."""
    return 0.085 * max(map(len, names), default=1) + 0.25


def ring(names: Sequence[str]) -> np.ndarray:
    """Place labels [name, 2] clockwise on the smallest ellipse on which none overlap."""
    angle = np.pi / 2 - 2 * np.pi * np.arange(len(names)) / max(len(names), 1)
    unit = np.column_stack([1.3 * np.cos(angle), np.sin(angle)])
    gaps = np.abs(unit - np.roll(unit, 1, 0)) / [label_width(names) + 0.3, LINE + 0.2]
    return unit * max(1 / gaps.max(1).min(), 0.6) if len(names) > 1 else unit


def size_of(nodes: Mapping[Hashable, Node]) -> tuple[float, float]:
    """Return the figure size in which the nodes' inches are real."""
    (left, right), (bottom, top) = _limits(nodes)
    return max(right - left, 4) + 0.1, top - bottom + 0.5


def _limits(nodes: Mapping[Hashable, Node]) -> tuple[tuple[float, float], tuple[float, float]]:
    x, y = ([getattr(node, axis) for node in nodes.values()] or [0] for axis in "xy")
    pad = label_width([node.label for node in nodes.values()]) / 2 + 0.3
    return (min(x) - pad, max(x) + pad), (min(y) - 0.3, max(y) + 0.3)


def draw(
    ax: Axes,
    nodes: Mapping[Hashable, Node],
    edges: pd.DataFrame,
    bend: float = 0.1,
    note: str = "opacity: probability",
) -> None:
    """Draw a ``source``, ``target``, ``weight``, ``probability`` table between the keys of `nodes`."""
    boxes = {}
    for name, node in nodes.items():
        box = {
            "boxstyle": "round,pad=0.25",
            "facecolor": "white",
            "edgecolor": INK if node.bold else MUTED,
            "linewidth": 0.8,
        }
        style = {
            "ha": "center",
            "va": "center",
            "fontsize": FONT_SIZE,
            "weight": "bold" if node.bold else "normal",
        }
        boxes[name] = ax.text(node.x, node.y, node.label, bbox=box, zorder=2, **style).get_bbox_patch()  # type: ignore[arg-type]
    edges = edges[edges["source"] != edges["target"]].sort_values("probability")
    for edge, colour in zip(edges.to_dict("records"), colours(edges["weight"]), strict=True):
        start, end = nodes[edge["source"]], nodes[edge["target"]]
        # An edge that skips a label on its way bows out to pass it.
        skips = (start.x == end.x and abs(start.y - end.y) > LINE) or edge.get("lag", 1) > 1
        arrow = FancyArrowPatch(
            start[:2],
            end[:2],
            patchA=boxes[edge["source"]],
            patchB=boxes[edge["target"]],
            shrinkB=3,
            arrowstyle="|-|,widthA=0,widthB=0.35" if edge["weight"] < 0 else "-|>",
            mutation_scale=12,
            connectionstyle=f"arc3,rad={max(bend, 0.2 * skips)}",
            color=colour,
            alpha=min(max(edge["probability"], 0.05), 1),
            linewidth=1.5,
            zorder=3,
        )
        ax.add_patch(arrow).set_in_layout(False)
    ax.set(xlim=_limits(nodes)[0], ylim=_limits(nodes)[1])
    ax.set_axis_off()
    if not nodes:
        ax.text(0.5, 0.5, "no edge is probable enough", ha="center", color=MUTED, transform=ax.transAxes)
    keys = [
        Line2D([], [], color=c, marker=m, markevery=[1], label=n)
        for c, m, n in [(ACTIVATION, ">", "activates"), (REPRESSION, "|", "represses")]
    ]
    legend_above(ax, keys + [Line2D([], [], linestyle="", label=note)] * bool(note))
