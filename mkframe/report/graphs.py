"""The graphs that components offer: drawn for the report, and as Graphviz text."""

import functools
import re
from typing import TYPE_CHECKING

import numpy as np

from mkframe.pipeline.cascade import Cascade
from mkframe.pipeline.contracts.steps import Graph
from mkframe.report import plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STRONG_ARROWS = 25
"""The others are drawn faintly, and without their weight."""


def graphs_of(cascade: Cascade) -> dict[str, Graph]:
    graphs: dict[str, Graph] = {}
    for number, step in enumerate(cascade.steps):
        for title, graph in step.graphs().items():
            graphs[f"{title}, step {number}" if title in graphs else title] = graph
    return graphs


def as_files(cascade: Cascade) -> dict[str, str]:
    """Each graph's Graphviz text, by a file name."""
    return {
        re.sub(r"\W+", "-", title.lower())[:60] + ".dot": _as_dot(graph)
        for title, graph in graphs_of(cascade).items()
    }


def drawn(graph: Graph) -> str:
    return plots.strip([functools.partial(_draw, graph)], side=min(4 + len(graph.nodes) / 5, 12))


def _as_dot(graph: Graph) -> str:
    def quoted(name: str) -> str:
        return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'

    lines = [f"  {quoted(node)};" for node in graph.nodes]
    lines += [
        f'  {quoted(source)} -> {quoted(target)} [label="{weight:.2f}", '
        f"penwidth={1 + 8 * weight:.1f}];"
        for source, target, weight in graph.arrows
    ]
    return "\n".join(["digraph {", *lines, "}", ""])


def _draw(graph: Graph, axes: Axes) -> None:
    nodes = _linked_ones_together(graph)
    turns = np.exp(2j * np.pi * np.arange(len(nodes)) / max(len(nodes), 1))
    places = dict(zip(nodes, turns.tolist(), strict=True))
    frame = {"boxstyle": "round", "facecolor": "white", "edgecolor": "#888888"}
    for node, at in places.items():
        axes.text(at.real, at.imag, node, ha="center", va="center", bbox=frame, zorder=4)
    for rank, (source, target, weight) in enumerate(sorted(graph.arrows, key=lambda x: -x[2])):
        start, end = places[source], places[target]
        style = {"arrowstyle": "-|>", "shrinkA": 12, "shrinkB": 20, "color": "#1f77b4"}
        style |= {"linewidth": 0.4 + 6 * weight, "connectionstyle": "arc3,rad=0.1"}
        style["alpha"] = 1 if rank < STRONG_ARROWS else 0.12
        axes.annotate("", (end.real, end.imag), (start.real, start.imag), arrowprops=style)
        if rank < STRONG_ARROWS:
            middle = (start + end) / 2 - 0.05j * (end - start)  # on the arc
            axes.text(middle.real, middle.imag, f"{weight:.2f}", ha="center", zorder=3.5)
    axes.set(xlim=(-1.15, 1.15), ylim=(-1.1, 1.1), aspect="equal")
    axes.set_axis_off()


def _linked_ones_together(graph: Graph) -> list[str]:
    """An order around the circle: each node is followed by its strongest partner that is left."""
    strength: dict[frozenset[str], float] = {}
    for source, target, weight in graph.arrows:
        pair = frozenset((source, target))
        strength[pair] = strength.get(pair, 0) + weight
    order, left = list(graph.nodes[:1]), list(graph.nodes[1:])
    while left:
        order.append(max(left, key=lambda node: strength.get(frozenset((order[-1], node)), 0)))
        left.remove(order[-1])
    return order
