"""The `%%dml` cell of IPython and Jupyter, which `%load_ext partita` adds."""

from __future__ import annotations

import copy
import shlex
from itertools import takewhile
from types import ModuleType
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class, no_var_expand
from IPython.core.magic_arguments import MagicArgumentParser
from IPython.display import display

from partita.blocks.errors import PartitaError
from partita.context.mlcontext import MLContext
from partita.context.script import Script

_ENGINES = ("threads", "spark", "dask")


def _parser() -> Any:
    """IPython's parser raises a UsageError, where argparse's would exit."""
    parser = MagicArgumentParser(prog="%%dml")  # type: ignore[no-untyped-call]
    for flags in (("-i", "--input"), ("-o", "--output"), ("-a", "--args")):
        parser.add_argument(*flags, nargs="+", action="extend", default=[])
    parser.add_argument("-e", "--engine", "--context")
    parser.add_argument("--memory")
    parser.add_argument("--explain", action="store_true")
    parser.add_argument("--stats", action="store_true")
    return parser


class CellError(PartitaError):
    """It fails the cell, and so stops a notebook's run, but shows only the script's place and the message."""

    def _render_traceback_(self) -> list[str]:
        return str(self).split("\n")


@magics_class
class DMLMagics(Magics):
    shell: Any

    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self._contexts: dict[tuple[Any, str | None], MLContext] = {}  # a cluster outlives the cell

    @no_var_expand
    @cell_magic
    def dml(self, line: str, cell: str) -> None:
        """Run the cell as a DML script.

        %%dml -i X y=labels -o w -a reg=0.1

        -i, --input NAME ...     Python variables to pass in; NAME=VARIABLE renames one
        -o, --output NAME ...    the script's variables to get back; VARIABLE=NAME renames one
        -a, --args NAME=VALUE    gives $NAME; a bare NAME takes the Python variable
        -e, --engine E           threads, spark, dask, or a variable: an MLContext, SparkSession or Client
        --memory M               the budget, such as 2GB
        --explain                then draws the plan that ran
        --stats                  then prints the slowest lines
        """
        try:
            options = _parser().parse_args(_words(line))
            context = copy.copy(self._context(options.engine, options.memory))
        except (ValueError, TypeError, ModuleNotFoundError, PartitaError) as error:
            raise UsageError(f"%%dml: {error}") from None
        outputs = dict(_renamings(options.output))
        # The magic is the cell's first line, so the script starts on the second.
        script = Script(f"\n{cell}", scriptFormat="string").setName("<cell>").output(*outputs.values())
        for name, variable in _renamings(options.input):
            script.input(name, self._variable(variable))
        for argument in options.args:
            name, has_value, value = argument.removeprefix("$").partition("=")
            script.input(f"${name}", value if has_value else self._variable(name))
        context.setStatistics(options.stats or context.isStatistics())
        try:
            results = context.execute(script, on_plan=display if options.explain else None)
        except PartitaError as error:
            failure = CellError(error.message, error.position)
            failure.callers = error.callers
            raise failure from None
        self.shell.push({variable: results.get(name) for variable, name in outputs.items()})

    def _variable(self, name: str) -> Any:
        if name not in self.shell.user_ns:
            raise UsageError(f"%%dml: there is no Python variable {name!r}")
        return self.shell.user_ns[name]

    def _context(self, name: str | None, memory: str | None) -> MLContext:
        """A variable comes first, so `spark` is the notebook's session if it has one."""
        engine = self.shell.user_ns.get(name)
        if engine is None or isinstance(engine, ModuleType):
            if name not in (None, *_ENGINES):
                raise ValueError(f"the engine {name!r} is not {', '.join(_ENGINES)} or a Python variable")
            engine = name or "threads"
        if isinstance(engine, MLContext):
            if memory is not None:
                raise ValueError(f"{name} is a context, which has its own memory")
            return engine
        if (engine, memory) not in self._contexts:
            self._contexts[engine, memory] = MLContext(engine, memory=memory)
        return self._contexts[engine, memory]


def _words(line: str) -> list[str]:
    """As in a shell, `#` starts a comment only at the start of a word. shlex would cut `tag=a#b` short."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    return list(takewhile(lambda word: not word.startswith("#"), words))


def _renamings(words: list[str]) -> list[tuple[str, str]]:
    """`new=old`, or one name for both. Commas may part them."""
    pairs = [own.partition("=") for word in words for own in word.split(",") if own]
    if not all(new and (old or not renames) for new, renames, old in pairs):
        raise UsageError(f"%%dml: give each variable as NAME or NEW=OLD, not {' '.join(words)!r}")
    return [(new, old or new) for new, _, old in pairs]
