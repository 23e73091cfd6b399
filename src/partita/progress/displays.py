"""Drawing a run until it ends, and then leaving no trace."""

from __future__ import annotations

import html
import sys
from importlib import import_module

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from partita.progress.runs import Run

_SECONDS_A_FRAME = 0.25


def in_terminal(run: Run) -> None:
    # What the run prints goes above the line. Output that is not for this terminal must not come here.
    console = Console(file=sys.stderr, soft_wrap=True)
    with Live(
        console=console, transient=True, auto_refresh=False, redirect_stdout=sys.stdout.isatty()
    ) as live:
        while not run.ended.is_set():
            live.update(_line(run, console.width), refresh=True)
            run.ended.wait(_SECONDS_A_FRAME)


def _line(run: Run, room: int) -> Table:
    counter, figures = run.counter(), run.figures()
    title = "".join(letter if letter.isprintable() else "?" for letter in run.title)
    width = min(max(room - len(title) - len(figures) - 2, 4), 20)  # the bar gives way to the figures
    bar = ProgressBar(counter.total, counter.done, width) if counter else ProgressBar(None, width=width)
    line = Table.grid(padding=(0, 1))
    line.add_row(Text(title, "bold", no_wrap=True), bar, Text(figures, no_wrap=True))
    return line


def in_notebook(run: Run) -> None:
    """An output that updates in place. Rich's own display for notebooks needs ipywidgets."""
    display = import_module("IPython.display").display
    handle = display(_bundle(run), raw=True, display_id=True)
    while not run.ended.wait(_SECONDS_A_FRAME):
        handle.update(_bundle(run), raw=True)
    handle.update({"text/plain": "", "text/html": ""}, raw=True)


def _bundle(run: Run) -> dict[str, str]:
    counter, figures = run.counter(), run.figures()
    extent = f' value="{counter.done}" max="{counter.total}"' if counter else ""
    return {
        "text/plain": f"{run.title} {figures}",
        "text/html": f"<b>{html.escape(run.title)}</b> <progress{extent}></progress> {figures}",
    }
