"""Recording how a fit converges. Solvers note numbers that they already have, so it costs no pass."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

from partita.blocks.matrices import Dense

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Runs = dict[str, list[list[float]]]

# The fit's runs by their measure; inside a traced solver, its own run; inside that solver's solvers, None.
_open: ContextVar[Runs | list[float] | None] = ContextVar("curves", default=None)


@contextmanager
def recording() -> Iterator[dict[str, list[Dense]]]:
    """For each measure, a curve for each run of a solver. They are there once the block has ended."""
    runs: Runs = {}
    curves: dict[str, list[Dense]] = {}
    token = _open.set(runs)
    try:
        yield curves
    finally:
        _open.reset(token)
    for measure, own in runs.items():
        if any(own):
            curves[measure] = [np.array(run) for run in own if run]


def traced(measure: str | None) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """What the solver notes is one curve. The solvers that it calls leave none, nor does it with None."""

    def decorate(solver: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(solver)
        def run(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
            token = _open.set(_new_run(measure) if measure else None)
            try:
                return solver(*arguments, **named)
            finally:
                _open.reset(token)

        return run

    return decorate


def note(value: float) -> None:
    """The next point of a `traced` solver."""
    if isinstance(run := _open.get(), list):
        run.append(float(value))


def note_change(old: Dense, new: Dense) -> None:
    """For a solver that never computes its objective: how far the model moved, beside its size."""
    with np.errstate(all="ignore"):
        note(np.sqrt(_squares(new - old) / (_squares(new) or 1)))


def _squares(cells: Dense) -> float:
    return np.einsum("ij,ij", cells, cells)  # BLAS would wake threads that then compete with the next pass


def record(measure: str, values: Iterable[float]) -> None:
    """A whole curve, such as one that a worker gave back."""
    if (run := _new_run(measure)) is not None:
        run.extend(map(float, values))


def _new_run(measure: str) -> list[float] | None:
    if not isinstance(runs := _open.get(), dict):
        return None
    runs.setdefault(measure, []).append([])
    return runs[measure][-1]
