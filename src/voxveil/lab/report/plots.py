"""DET curves and score histograms, as SVG."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.extras import needs_extra
from voxveil.lab.evaluation import Evaluation
from voxveil.lab.metrics import Scores

with needs_extra("lab"):
    from matplotlib import style
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from scipy.special import ndtri

_TICKS = np.array([0.0001, 0.001, 0.01, 0.05, 0.2, 0.5])
_LOWEST, _HIGHEST = 0.00003, 0.7
# Told apart without colour vision too.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
_LINES = ["-", "--", "-.", ":"]
# The user's own matplotlibrc may ask for LaTeX, or for colours that the page cannot show.
_STYLE: list[Any] = ["default", {"svg.hashsalt": "voxveil"}]


@style.context(_STYLE)
def det_curves(evaluations: Sequence[Evaluation]) -> bytes:
    """Both error rates on the normal-deviate scale, with a dot at each model's threshold."""
    figure, axes = _canvas(4.6)
    for number, evaluation in enumerate(evaluations):
        curve, accuracy = _scores(evaluation).tradeoff(), evaluation.accuracy
        colour, line = _COLOURS[number % len(_COLOURS)], _LINES[number % len(_LINES)]
        label = f"{evaluation.model.card.name}, EER {accuracy.eer:.2%}".replace("$", r"\$")
        axes.plot(_deviate(curve.far), _deviate(curve.frr), line, color=colour, label=label)
        if accuracy.far is not None:
            point = _deviate(np.array([accuracy.far, accuracy.frr]))
            axes.plot(*point, "o", color=colour, clip_on=False)
    limits = tuple(_deviate(np.array([0.0, 1.0])))
    axes.plot(limits, limits, color="#bbbbbb", linewidth=0.6, zorder=0)
    labels = [f"{tick * 100:g}%" for tick in _TICKS]
    axes.set_xticks(ndtri(_TICKS), labels)
    axes.set_yticks(ndtri(_TICKS), labels)
    axes.set(xlim=limits, ylim=limits, xlabel="Strangers let in", ylabel="Owners turned away")
    axes.grid(color="#eeeeee")
    axes.legend(loc="upper right")
    return _svg(figure)


@style.context(_STYLE)
def histogram(evaluation: Evaluation) -> bytes:
    figure, axes = _canvas(3.2)
    scores = _scores(evaluation)
    edges = np.histogram_bin_edges(np.r_[scores.targets[[0, -1]], scores.impostors[[0, -1]]], 70)
    kinds = {"Same person": scores.targets, "Different people": scores.impostors}
    for (label, values), colour in zip(kinds.items(), _COLOURS, strict=False):
        shares = 100 * np.histogram(values, edges)[0] / len(values)
        axes.stairs(shares, edges, fill=True, alpha=0.6, color=colour, label=label)
    if (threshold := evaluation.accuracy.threshold) is not None:
        axes.axvline(threshold, color="black", linestyle="--", linewidth=1, label="Threshold")
    axes.set(xlabel="Score", ylabel="Share of trials, %")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return _svg(figure)


def _scores(evaluation: Evaluation) -> Scores:
    is_target = evaluation.trials.is_target
    return Scores(evaluation.scores[is_target], evaluation.scores[~is_target])


def _deviate(rates: Floats) -> Floats:
    return ndtri(rates.astype(np.float64).clip(_LOWEST, _HIGHEST))


def _canvas(height: float) -> tuple[Figure, Axes]:
    figure = Figure((5.4, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()
