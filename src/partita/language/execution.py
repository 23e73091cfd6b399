"""Running a script and printing its report: what the command and `MLContext` share.

NumPy loads only when a script runs, so `partita --help` is instant and an early Ctrl-C is caught.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from partita import progress
from partita.blocks.errors import PartitaError, Source
from partita.traffic import measure_traffic

if TYPE_CHECKING:
    from partita.dataset.runtime import Runtime
    from partita.language.script_path import Place
    from partita.language.values import Scalar, Value
    from partita.plan.plans import Plan
    from partita.plan.report import Report

# SystemML's levels. They all show the same thing here: the plans that ran.
EXPLAIN_LEVELS = ("hops", "runtime", "recompile_hops", "recompile_runtime")


class Reporting(NamedTuple):
    """What to print after the run. `slowest_lines` is None for no statistics."""

    explain: bool = False
    slowest_lines: int | None = None
    on_plan: Callable[[Plan], object] = print


def execute(
    source: Source,
    folder: Place | None,
    arguments: Mapping[str, Scalar],
    reporting: Reporting,
    runtime: Runtime | None = None,
    inputs: Mapping[str, Value] | None = None,
    outputs: Sequence[str] = (),
) -> dict[str, Value]:
    """Run the script that lies in `folder`, and give its outputs. `arguments` are named with their `$`."""
    from partita.dataset.runtime import Runtime
    from partita.language.session import Session

    with reported(reporting, f"Running {source.name}") as report:
        return Session(runtime or Runtime(), arguments, report).run(source, folder, inputs or {}, outputs)


@contextmanager
def reported(reporting: Reporting, title: str) -> Iterator[Report | None]:
    """Show the progress of a run, and then the reports that were asked for."""
    report = None
    if reporting != Reporting():
        from partita.plan.report import Report

        report = Report(reporting.explain, reporting.slowest_lines is not None)
    try:
        with measure_traffic() as traffic, progress.shown(title):
            yield report
    except PartitaError:
        if report and reporting.explain and report.has_run_anything:
            reporting.on_plan(report.plan(traffic))
        raise
    if report and reporting.explain:
        reporting.on_plan(report.plan(traffic))
    if report and reporting.slowest_lines is not None:
        print(report.statistics_text(reporting.slowest_lines))
