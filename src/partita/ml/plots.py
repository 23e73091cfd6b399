"""Pictures of what a fit recorded: its convergence and its traffic."""

from __future__ import annotations

from typing import Any

import numpy as np

from partita.blocks.matrices import Dense
from partita.blocks.spelling import bytes_text, counted
from partita.extras import require

_MOST_NAMED = 8  # with more curves than this, those of one measure share a colour
_MOST_MARKED = 40
_KINDS = ("sent to the workers", "returned to the driver", "between workers")


def plot_convergence(model: Any, ax: Any) -> Any:
    name = type(model).__name__
    if not (found := _curves(model)):
        if not hasattr(model, "convergence_"):
            raise ValueError(f"this {name} was saved without a convergence curve; fit it again to record one")
        why = f"its fit, of {counted(model.traffic_.passes, 'pass')}, recorded no iterations"
        why = why if getattr(model, "refit", True) else "with refit=False it keeps no model"
        raise ValueError(f"this {name} has no convergence curve: {why}; plot_traffic() shows what it cost")
    ax = _prepared(ax)
    owners, measures = (list(dict.fromkeys(key[side] for key in found)) for side in (0, 1))
    is_crowd = sum(map(len, found.values())) > _MOST_NAMED
    for colour, ((owner, measure), curves) in enumerate(found.items()):
        label = f"{owner}: {measure}" if len(owners) > 1 else measure
        for number, values in enumerate(curves, 1):
            if is_crowd:
                entry = f"{label}, {counted(len(curves), 'run')}" if number == 1 else "_"
                style = {"color": f"C{colour}", "alpha": 0.6, "linewidth": 1}
            else:
                entry, style = f"{label}, run {number}" if len(curves) > 1 else label, {}
            marker = "o" if len(values) <= (1 if is_crowd else _MOST_MARKED) else None
            ax.plot(np.arange(1, len(values) + 1), values, marker=marker, markersize=4, label=entry, **style)
    values = np.concatenate([values for curves in found.values() for values in curves])
    values = values[np.isfinite(values) & (values != 0)]
    if len(values) and 0 < 50 * values.min() < values.max():
        ax.set_yscale("log", nonpositive="mask")
    part = f"{owners[0]} in " if len(owners) == 1 and owners != [name] else ""
    ax.set(title=f"Convergence of {part}{name}", xlabel="iteration")
    ax.set_ylabel(measures[0] if len(measures) == 1 else "")
    if len(found) > 1 or any(len(curves) > 1 for curves in found.values()):
        ax.legend(frameon=False)
    return ax


def plot_traffic(model: Any, ax: Any) -> Any:
    if not hasattr(model, "traffic_"):
        raise ValueError(f"this {type(model).__name__} is made of parts that were fitted apart; plot theirs")
    ticker, ax, total = require("matplotlib.ticker"), _prepared(ax), model.traffic_
    whole = [[total.passes, total.bytes_sent, total.bytes_returned, total.bytes_shuffled]]
    history = np.vstack([np.zeros(4), getattr(model, "traffic_history_", whole)])
    edges, spans = history[:, 0] + 0.5, np.maximum(np.diff(history[:, 0]), 1)
    below = np.zeros(len(spans))
    for place, kind in enumerate(_KINDS):
        heights = np.diff(history[:, place + 1]) / spans
        if heights.any():
            label = f"{kind}: {bytes_text(float(heights @ spans))}"
            style = {"label": label, "color": f"C{place}", "linewidth": 0}
            if len(spans) <= _MOST_MARKED:
                ax.bar(edges[:-1] + spans / 2, heights, spans - 0.2, below, **style)
            else:
                ax.stairs(below + heights, edges, baseline=below, fill=True, **style)
            below = below + heights
    ax.set(title=f"Traffic of {type(model).__name__}", ylabel="moved in a pass")
    ax.set_xlabel(f"pass ({total.passes:,} in all, which moved {bytes_text(total.bytes_moved)})")
    ax.set(xlim=(0.01, total.passes + 0.99), ylim=(0, 1.45 * below.max(initial=1)))
    ax.yaxis.set_major_formatter(ticker.EngFormatter("B"))
    if below.any():
        ax.legend(frameon=False, loc="upper right")
    return ax


def _curves(model: Any) -> dict[tuple[str, str], list[Dense]]:
    """By class and measure: its own, or else those of the models that it is made of."""
    fitted = getattr(model, "__dict__", {})
    if own := fitted.get("convergence_"):
        return {(type(model).__name__, measure): curves for measure, curves in own.items()}
    if "best_estimator_" in fitted:
        return _curves(fitted["best_estimator_"])
    if "steps" in fitted:
        return next(filter(None, (_curves(step) for _, step in reversed(fitted["steps"]))), {})
    found: dict[tuple[str, str], list[Dense]] = {}
    transformers = [transformer for _, transformer, _ in fitted.get("transformers_", ())]
    for member in (*transformers, *fitted.get("estimators_", ()), fitted.get("final_estimator_")):
        for key, curves in (_curves(member) if member is not None else {}).items():
            found.setdefault(key, []).extend(curves)
    return found


def _prepared(ax: Any) -> Any:
    if ax is None:
        ax = require("matplotlib.pyplot").subplots(figsize=(6.4, 3.6), layout="constrained")[1]
    ticks = require("matplotlib.ticker").MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    ax.xaxis.set_major_locator(ticks)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", alpha=0.3)
    ax.set_axisbelow(True)
    return ax
