"""The options and help of the subcommands, and their faults in a shell user's words."""

from __future__ import annotations

import argparse
import re
import warnings
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from partita.blocks.errors import PartitaError
from partita.cli.models import MODELS, model_name
from partita.cli.usage import UsageError, say

KINDS = ("number", "category", "date", "text")
# The reader's name for each option, and ours.
READING = {
    "sep": "--sep",
    "dec": "--decimal",
    "header": "--header",
    "skip": "--skip",
    "naStrings": "--missing",
    "format": "--format",
    "thousands": "--thousands",
    "rows": "--rows",
}
_ADVICE = {
    "list the column in text_columns": "train with --type COLUMN=category",
    "leave it out, or use it as a category": "train with --ignore COLUMN or --type COLUMN=category",
    "memory= or --": "--",
}
_DATA = "CSV or Parquet files, a folder or a glob; - is standard input"


class _Parser(argparse.ArgumentParser):
    def __init__(self, command: str, usage: str, description: str, *examples: str) -> None:
        super().__init__(
            f"partita {command}",
            f"%(prog)s {usage}",
            description,
            "examples:" + "".join(f"\n  partita {command} {example}" for example in examples),
            formatter_class=partial(argparse.RawDescriptionHelpFormatter, max_help_position=26),
            allow_abbrev=False,
        )
        self.set_defaults(command=command)

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)

    def add_list(self, *names: str, metavar: str, help: str, **more: Any) -> None:
        self.add_argument(*names, action="append", default=[], metavar=metavar, help=help, **more)

    def add_data(self) -> None:
        self.add_argument("data", nargs="+", metavar="DATA", help=_DATA)
        add = self.add_argument_group("reading and running").add_argument
        add("--sep", metavar="C", help="what separates the fields, if it is not found")
        add("--decimal", dest="dec", choices=[".", ","], metavar="C", help="the decimal mark")
        add("--thousands", metavar="C", help="what groups the digits of numbers")
        add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
        add("--skip", type=int, metavar="N", help="lines above the table")
        add("--missing", dest="naStrings", action="append", metavar="TEXT", help="a field that is a gap")
        add("--format", metavar="F", help="csv or parquet, if the name does not say")
        add("--rows", type=int, help=argparse.SUPPRESS)  # the reader asks for it when it needs it
        add("--engine", metavar="E", help="threads (the default), spark or dask")
        add("--memory", metavar="M", help="the budget, such as 2GB; the rest goes to disk")


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"write name=value, not {text!r}")
    return name, value


def _kind(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not name or kind not in KINDS:
        raise argparse.ArgumentTypeError(f"write COLUMN={'|'.join(KINDS)}, not {text!r}")
    return name, kind


def _train() -> _Parser:
    parser = _Parser(
        "train",
        "DATA --label COLUMN -o MODEL [options]",
        "Fit a model to a table, which may hold text, dates and gaps.",
        "customers.csv --label left -o churn.partita",
        "sales/*.parquet --label price --model boosting --set max_iter=300 -o price.partita",
        "customers.csv --model kmeans --set n_clusters=4 -o groups.partita",
    )
    add = parser.add_argument
    add("-l", "--label", metavar="COLUMN", help="the column to predict")
    add("-o", "--output", metavar="MODEL", required=True, help="the file to save")
    add("-m", "--model", type=model_name, default="forest", metavar="M", help=", ".join(MODELS))
    add("--task", choices=["classification", "regression"], metavar="T", help="classification or regression")
    parser.add_list("--set", type=_pair, metavar="NAME=VALUE", help="a parameter of the estimator")
    parser.add_list("--ignore", metavar="A,B", help="columns to leave out")
    parser.add_list("--type", type=_kind, metavar="COLUMN=KIND", help=f"use it as {', '.join(KINDS)}")
    add("--holdout", type=float, default=0.2, metavar="F", help="the share to score on (0.2); 0 for no score")
    add("--seed", type=int, default=0, metavar="N", help="for every random choice (0)")
    parser.add_data()
    return parser


def _predict() -> _Parser:
    parser = _Parser(
        "predict",
        "MODEL DATA [-o FILE] [options]",
        "Write CSV with a prediction for each row, in the order of the rows.",
        "churn.partita new.csv > predictions.csv",
        "churn.partita new.csv --keep customer --probabilities -o predictions.parquet",
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved model")
    add("-o", "--output", metavar="FILE", help="a CSV or Parquet file, in place of standard output")
    parser.add_list("-k", "--keep", "--id", metavar="A,B", help="columns to copy, such as IDs")
    add("--keep-all", action="store_true", help="copy every column")
    add("-p", "--probabilities", action="store_true", help="add a column for each class")
    parser.add_data()
    return parser


def _evaluate() -> _Parser:
    parser = _Parser(
        "evaluate",
        "MODEL DATA [options]",
        "Score a model on a table that has its label.",
        "churn.partita test.csv",
        "churn.partita test.csv --json | jq .accuracy",
    )
    parser.add_argument("model", metavar="MODEL", help="a saved model")
    parser.add_argument("-l", "--label", metavar="COLUMN", help="if it is not named as in training")
    parser.add_argument("--json", action="store_true", help="write JSON")
    parser.add_data()
    return parser


def _describe() -> _Parser:
    parser = _Parser(
        "describe",
        "DATA|MODEL [options]",
        "Summarise each column of a table, or a saved model.",
        "customers.csv",
        "churn.partita",
    )
    parser.add_argument("--json", action="store_true", help="write JSON")
    parser.add_data()
    return parser


def _export() -> _Parser:
    parser = _Parser(
        "export",
        "MODEL -o FILE [--gap-text TEXT]",
        "Write a saved model as ONNX, and list its inputs and outputs.",
        "churn.partita -o churn.onnx",
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved model")
    add("-o", "--output", metavar="FILE", required=True, help="the file to write")
    add(
        "--gap-text",
        default="",
        metavar="TEXT",
        help="what stands for a gap in text, if not the empty string",
    )
    return parser


def _check() -> _Parser:
    parser = _Parser(
        "check",
        "SCRIPT ... [--inputs A,B]",
        "Report the errors of DML scripts as file:line:column, and run nothing.",
        "scripts/*.dml",
        "fit.dml --inputs X,y",
    )
    parser.add_argument("scripts", nargs="+", metavar="SCRIPT", help="a file; - is standard input")
    parser.add_list("--inputs", metavar="A,B", help="variables that Python gives the script")
    return parser


_PARSERS = {
    "train": _train,
    "predict": _predict,
    "evaluate": _evaluate,
    "describe": _describe,
    "export": _export,
    "check": _check,
}


def parse(words: Sequence[str]) -> argparse.Namespace | None:
    """None if help was asked for, and given."""
    try:
        return _PARSERS[words[0]]().parse_intermixed_args(words[1:])
    except SystemExit:
        return None


def run(given: argparse.Namespace) -> int:
    said: set[str] = set()

    def warn(message: Warning | str, *place: Any, **more: Any) -> None:
        if (text := respelt(str(message))) not in said:
            said.add(text)
            say(f"partita: warning: {text}")

    with warnings.catch_warnings():
        warnings.showwarning = warn
        try:
            return import_module(f"partita.cli.{given.command}").run(given) or 0
        except (PartitaError, ValueError) as error:
            raise PartitaError(respelt(str(error))) from None
        except MemoryError as error:
            raise PartitaError(f"out of memory: {error}".removesuffix(": ")) from None


def respelt(message: str) -> str:
    """With the command's options in place of the arguments of `read`. Quoted data stays as it is."""
    names = "|".join(READING)

    def ours(found: re.Match[str]) -> str:
        name, value = found["name"] or found["bare"], found["value"]
        if name is None:
            return found[0]
        if name == "header" and value:
            return "--header" if value.lower() == "true" else "--no-header"
        return f"{READING[name]} {value or ''}".rstrip()

    option = rf"""\b(?P<name>{names})=(?P<value>"[^"]*"|'[^']*'|\w+)?"""
    bare = rf"\b(?P<bare>naStrings|(?:{names})(?= must be ))"
    for theirs, advice in _ADVICE.items():
        message = message.replace(theirs, advice)
    return re.sub(rf"(?<!\w)'[^']*'|{option}|{bare}", ours, message)
