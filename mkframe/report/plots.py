"""The report's plots. A panel is a function that draws on axes; a strip is a row of panels."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mkframe.ops.arrays import Floats
from mkframe.training.diagnosis import CANDIDATE_COUNTS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Panel = Callable[[Axes], None]

MOST_POINTS = 300
_STYLE = {
    "font.size": 8,
    "legend.fontsize": 7,
    "text.parse_math": False,  # a class may be called $x$
    "svg.fonttype": "none",
    "svg.hashsalt": "mkframe",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
}
_QUARTERS = [0, 0.25, 0.5, 0.75, 1]


def strip(panels: Sequence[Panel], side: float = 3.0) -> str:
    """The panels side by side, as the address of an image that holds its own data."""
    import matplotlib
    from matplotlib.figure import Figure

    # The browser draws the text, in its own fonts.
    warnings.filterwarnings("ignore", "Glyph .* missing from")
    content, width = io.BytesIO(), (side + 0.1) * len(panels)
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure((width, side - 0.1))
        margins = {"left": 0.55 / width, "right": 1 - 0.12 / width, "bottom": 0.45 / side}
        margins["top"] = 1 - 0.39 / side
        grid = figure.add_gridspec(1, len(panels), wspace=0.27, **margins)
        for place, panel in enumerate(panels):
            panel(figure.add_subplot(grid[place]))
        figure.savefig(
            content, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()


def precision_recall(curves: Mapping[str, tuple[Floats, Floats]], axes: Axes) -> None:
    for name, (recall, precision) in curves.items():
        axes.plot(recall, precision, label=name, linewidth=1.2)
    _unit_square(axes, "Precision and recall", "recall", "precision")


def recall_iou(title: str, best_ious: Floats, axes: Axes) -> None:
    """As Fig. 1. The area under a curve is the mean of the best IoUs."""
    thresholds = np.linspace(0, 1, 101)[1:]
    for count, column in reversed(list(zip(CANDIDATE_COUNTS, best_ious.T, strict=True))):
        recall = (column >= thresholds[:, None]).mean(axis=1)
        axes.plot(thresholds, recall, label=f"{count:,}: {column.mean():.2f}", linewidth=1.2)
    _unit_square(axes, title, "IoU threshold", "recall")
    axes.legend(title="candidates: area", loc="lower left", title_fontsize=7, labelspacing=0.2)


def score_size(title: str, regions: Floats, axes: Axes) -> None:
    """As Fig. 2, from rows of 1 or 0, √area and score."""
    for positive, name, colour in ((0, "negatives", "#888888"), (1, "objects", "#d62728")):
        _, size, score = regions[regions[:, 0] == positive][:MOST_POINTS].T
        axes.plot(size, score, ".", markersize=3, color=colour, label=name)
    axes.set(title=title, xlabel="√area, in pixels", ylabel="score")
    axes.legend(loc="upper left")


def roc(regions: Mapping[str, Floats], axes: Axes) -> None:
    for name, rows in regions.items():
        positive = rows[np.argsort(-rows[:, 2]), 0]
        true, false = (np.append(0, x.cumsum() / max(x.sum(), 1)) for x in (positive, 1 - positive))
        axes.plot(false, true, label=f"{name}: {np.trapezoid(true, false):.3f}", linewidth=1.2)
    _unit_square(axes, "ROC on regions, with its area", "false positive rate", "true positive rate")


def _unit_square(axes: Axes, title: str, xlabel: str, ylabel: str) -> None:
    axes.set(title=title, xlabel=xlabel, ylabel=ylabel, xlim=(0, 1), ylim=(0, 1.02))
    axes.set(xticks=_QUARTERS, yticks=_QUARTERS)
    lines = axes.get_lines()
    if lines:
        axes.legend(lines, [str(line.get_label()) for line in lines], loc="best")
