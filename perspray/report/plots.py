"""The report's plots, as SVG images that need no script."""

import base64
import io
import warnings
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator
from scipy.cluster.hierarchy import dendrogram, leaves_list

from perspray.console import safe
from perspray.report.run import Run

_MOST_NAMES = 40
_MOST_BRANCHES = 80
_MARKERS = "osD^vP*X"
_STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "perspray",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
}


def draw_plots(run: Run) -> dict[str, str]:
    """{name: a data URL}, for each plot that this run has the makings of. A plot of one point is left out."""
    with rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figures, bins = {}, run.details["calibration"]
        if len(np.unique(np.round(bins["predicted"], 3))) > 1:
            figures["calibration"] = _calibration(bins)
        if run.trials["score"].count() > 1:
            figures["search"] = _search(run)
        if tree := run.details["tree"]:
            figures |= {"dendrogram": _dendrogram(tree), "heat_map": _heat_map(tree)}
        return {name: _data_url(figure) for name, figure in figures.items()}


def _search(run: Run) -> Figure:
    trials = run.trials.assign(minutes=np.array(run.details["trial_seconds"]) / 60).dropna(subset="score")
    settings = [name for name in ("learning_rate", "focal_gamma", "clusters") if trials[name].notna().any()]
    figure = Figure(figsize=(11, 3.4))
    panels = dict(zip([*settings, "minutes"], figure.subplots(1, len(settings) + 1, sharey=True), strict=True))
    keys = ["encoder", "grouping"] if trials["encoder"].nunique() > 1 else ["grouping"]
    marks, names = [], []
    for index, (system, own) in enumerate(trials.groupby(keys, sort=False)):
        # Format 1 has no such column, since all its trials trained in full.
        sizes = 10 + 50 * own.get("share_of_training", 1)
        style = {"color": f"C{index % 10}", "marker": _MARKERS[index % len(_MARKERS)], "alpha": 0.75, "s": sizes}
        marks += [[axes.scatter(own[name], own["score"], **style) for name, axes in panels.items()][-1]]
        names.append(safe(", ".join(system)).plain)
    ordered = trials.sort_values("minutes")
    best = run.goal.sign * (run.goal.sign * ordered["score"]).cummax()
    marks += panels["minutes"].step(ordered["minutes"], best, where="post", color="grey", linewidth=1)
    for name, axes in panels.items():
        axes.set_xlabel("minutes of search" if name == "minutes" else name.replace("_", " "))
    rates = np.unique(trials["learning_rate"])
    rates = rates[:: -(-len(rates) // 4)]
    panels["learning_rate"].set_xscale("log")
    panels["learning_rate"].set_xticks(rates, [f"{rate:g}" for rate in rates])
    panels["learning_rate"].xaxis.set_minor_locator(NullLocator())
    panels["learning_rate"].set_ylabel(f"validation {run.goal.metric}")
    if "clusters" in panels:
        panels["clusters"].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(marks, [*names, "best so far"], loc="outside lower center", ncols=4, frameon=False)
    return figure


def _calibration(bins: dict[str, list[float]]) -> Figure:
    figure = Figure(figsize=(4.2, 3.8))
    axes = figure.subplots()
    top = min(1.0, 1.1 * max(*bins["predicted"], *bins["observed"])) + 0.01
    axes.plot([0, top], [0, top], color="lightgrey")
    axes.plot(bins["predicted"], bins["observed"], marker="o")
    axes.set(xlabel="predicted probability", ylabel="share of annotators' votes", xlim=(0, top), ylim=(0, top))
    return figure


def _dendrogram(tree: dict[str, Any]) -> Figure:
    figure, linkage, names = Figure(figsize=(5.6, 4.6)), np.array(tree["linkage"]), _names(tree)
    axes = figure.subplots()
    height = linkage[1 - tree["clusters"], 2]
    dendrogram(
        linkage,
        _MOST_BRANCHES,
        "lastp",
        color_threshold=height,
        labels=names or None,
        no_labels=not names,
        above_threshold_color="grey",
        leaf_rotation=90,
        leaf_font_size=7,
        ax=axes,
    )
    shown = f"; the top {_MOST_BRANCHES} branches" if len(tree["annotators"]) > _MOST_BRANCHES else ""
    axes.set(ylabel="Ward distance", xlabel=f"{len(tree['annotators']):,} annotators{shown}")
    return figure


def _heat_map(tree: dict[str, Any]) -> Figure:
    figure, alphas = Figure(figsize=(5.6, 4.6)), np.array(tree["alpha"], float)
    axes = figure.subplots()
    axes.set_facecolor("#bbbbbb")
    figure.colorbar(axes.imshow(alphas, cmap="RdBu", vmin=-1, vmax=1, interpolation="none"), label="alpha")
    names = [_names(tree)[leaf] for leaf in leaves_list(np.array(tree["linkage"]))] if _names(tree) else []
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
    axes.set_yticks(range(len(names)), names, fontsize=7)
    if len(alphas) < len(tree["annotators"]):
        axes.set_xlabel(f"means over {len(alphas)} blocks of neighbouring annotators")
    return figure


def _names(tree: dict[str, Any]) -> list[str]:
    """The annotators, unless there are too many to read."""
    few = len(tree["annotators"]) <= _MOST_NAMES
    return [safe(name[:24]).plain for name in tree["annotators"]] if few else []


def _data_url(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
