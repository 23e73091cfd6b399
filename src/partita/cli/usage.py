"""The command's help, and what all its forms share."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from partita.dataset.runtime import Runtime

STANDARD_INPUT = "-"
# Each is the function `run` of a module of this package.
COMMANDS = ("train", "predict", "evaluate", "describe", "export", "check")

USAGE = f"""usage: partita [-f] script.dml [-nvargs name=value ...] [-args value ...] [-stats [n]] [-explain]
               [--engine E] [--memory M]
       partita {"|".join(COMMANDS)} ..."""
HELP = f"""{USAGE}

examples:
  partita train data.csv --label y -o model.partita   fit a model to a table
  partita predict model.partita new.csv               write its predictions as CSV
  partita evaluate model.partita test.csv             score it
  partita describe data.csv                           summarise a table, or a model
  partita export model.partita -o model.onnx          write it as ONNX
  partita check script.dml                            find a script's errors without running it
  partita script.dml -nvargs X=data.csv reg=0.1       run a DML script
  partita                                             start a DML prompt

options of a script:
  -nvargs name=value ...  give $name; each value is typed by its text
  -args value ...         give $1, $2, ...
  -stats [n]              then print the n slowest lines (10 by default)
  -explain [level]        then print the plans that ran; SystemML's levels are accepted
  --engine E              threads (the default), or spark or dask for a cluster on this machine
  --memory M              the budget, such as 2GB; larger matrices go to disk or to the engine
  --version               print the version

PARTITA_PATH lists folders searched for source(...) and for functions written in DML.
`partita train --help`, and so on, give each command's options."""


class UsageError(Exception):
    """A wrong command line."""


def command_hint(word: str) -> str:
    from partita.language.signatures import did_you_mean

    return "" if "." in word else did_you_mean(word, COMMANDS)


def say(text: object) -> None:
    """Standard output holds only results."""
    if sys.stderr:  # else `print` would fall back on standard output
        print(text, file=sys.stderr)


@contextmanager
def started(engine: str | None = None, memory: str | None = None) -> Iterator[Runtime]:
    from partita.dataset.runtime import Runtime

    try:
        runtime = Runtime(engine, memory=memory)
    except ValueError as error:
        raise UsageError(error) from None
    try:
        yield runtime
    finally:
        runtime.close()
