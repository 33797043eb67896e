"""A map as a matplotlib figure."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from changekit.imagery.image import Image
from changekit.imagery.pair import Pair
from changekit.labels.layer import open_classes
from changekit.reports.overlay import filled
from changekit.reports.view import Overview, view_of, views
from changekit.support.files import PathLike, atomic_output
from changekit.support.legend import NODATA, PALE_GREY

_GAP: dict[str, Any] = {"facecolor": "white", "edgecolor": "#b9c0c7", "hatch": "////"}
_PANEL_INCHES = 4.5
_DPI = 130
_LONGEST_SIDE = 1000
_MOST_IN_LEGEND, _LEGEND_COLUMNS, _LONGEST_NAME = 24, 4, 36


def write_quicklook(
    path: PathLike, change: Any, pair: Pair | None = None, *, overwrite: bool = False
) -> None:
    """Write a PNG of both dates and the change, or with no pair of the change alone."""
    figure = _compose(Figure(), views(open_classes(change), _dates(pair), _LONGEST_SIDE))
    with atomic_output(path, overwrite=overwrite) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(draft, dpi=_DPI, bbox_inches="tight")


def plot(change: Any, pair: Pair | None = None, ax: Axes | None = None) -> Figure:
    """Draw the quicklook in a new pyplot figure, or only its panel of change on ``ax``."""
    layer = open_classes(change)
    if ax is None:
        from matplotlib import pyplot

        shown = views(layer, _dates(pair), _LONGEST_SIDE)
        return _compose(pyplot.figure(), shown)
    whole = view_of(layer, _dates(pair), layer.grid.window, _LONGEST_SIDE)
    _draw_change(ax, whole)
    _add_legend(ax, whole, loc="upper left", bbox_to_anchor=(1, 1))
    return ax.figure.figure


def _dates(pair: Pair | None) -> tuple[Image, ...]:
    return pair.clipped.images if pair else ()


def _compose(figure: Figure, shown: list[Overview]) -> Figure:
    """A row of panels for each view, or a column if the map is a wide strip."""
    whole = shown[0]
    panels = len(whole.dates) + 1
    width = _PANEL_INCHES if whole.dates else 2 * _PANEL_INCHES
    legend_height = 0.4 + 0.25 * (min(len(whole.kinds), _MOST_IN_LEGEND) // _LEGEND_COLUMNS)
    if whole.aspect > 2.5 and len(shown) == 1:
        axes = figure.subplots(panels, 1, squeeze=False).T
        figure.set_size_inches(10, panels * (10 / whole.aspect + 0.4) + legend_height)
    else:
        heights = [min(width / view.aspect, 1.5 * _PANEL_INCHES) for view in shown]
        axes = figure.subplots(len(shown), panels, squeeze=False, height_ratios=heights)
        widest = max(max(h * view.aspect for h, view in zip(heights, shown, strict=True)), 1.5)
        figure.set_size_inches(panels * widest, sum(heights) + 0.3 * len(shown) + legend_height)
    figure.set_layout_engine("constrained")
    for view, row, suffix in zip(shown, axes, ("", ", in the yellow box"), strict=False):
        for ax, picture in zip(row, view.dates, strict=False):
            _draw(ax, view, picture)
        _draw_change(row[-1], view)
        for ax, title in zip(row, ("Before", "After", "Change")[-panels:], strict=True):
            ax.set_title(title + suffix)
    for detail in shown[1:]:
        left, top, *size = whole.place(detail.window)
        for colour, line in (("black", 2.5), ("#ffe14d", 1.2)):
            box = Rectangle((left, top), size[0], size[1], fill=False, color=colour, linewidth=line)
            axes[0, -1].add_patch(box)
    _add_legend(figure, whole, loc="outside lower center", ncols=_LEGEND_COLUMNS)
    return figure


def _draw(ax: Axes, view: Overview, picture: np.ndarray) -> None:
    """Show RGBA bytes in the unit square, over hatching that shows wherever they are missing."""
    ax.patch.set(**_GAP, linewidth=0)
    ax.imshow(picture, extent=(0, 1, 1, 0), aspect=1 / view.aspect, interpolation_stage="rgba")
    ax.set(xticks=[], yticks=[])


def _draw_change(ax: Axes, view: Overview) -> None:
    """Change in colour, over the later date in pale grey."""
    ground = np.full((*view.classes.shape, 3), PALE_GREY, np.float32)
    if view.dates:
        ground[:] = 110 + 0.55 * view.dates[1][..., :3].mean(-1, keepdims=True)
    overlay = filled(view)
    opacity = overlay[..., 3:] / np.float32(255)
    blended = ground + opacity * (overlay[..., :3] - ground)
    _draw(ax, view, np.dstack([blended, 255 * (view.classes != NODATA)]).round().astype(np.uint8))
    if bar := view.scale_bar():
        share, distance = bar
        ax.plot([0.03, 0.03 + share], [0.97, 0.97], color="black", solid_capstyle="butt", lw=2.5)
        paper = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
        middle = (0.03 + share / 2, 0.97)
        ax.annotate(distance, middle, (0, 5), textcoords="offset points", ha="center", bbox=paper)


def _add_legend(owner: Axes | Figure, view: Overview, **placing: Any) -> None:
    kinds = list(view.kinds.items())
    entries = [
        (Patch(color=np.divide(view.colours[code], 255).tolist()), _shortened(name))
        for code, name in kinds[:_MOST_IN_LEGEND]
    ]
    if more := len(kinds[_MOST_IN_LEGEND:]):
        entries.append((Patch(visible=False), f"and {more} more"))
    if not view.share.any():
        entries = [(Patch(visible=False), "no change was found")]
    if (view.classes == NODATA).any():
        entries.append((Patch(**_GAP), "no data"))
    # Names are set afterwards: a legend drops those that begin with _, and reads $…$ as a formula.
    handles, names = zip(*entries, strict=True)
    legend = owner.legend(handles, ["name"] * len(names), frameon=False, **placing)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False, usetex=False)


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
