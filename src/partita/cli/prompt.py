"""The DML prompt."""

from __future__ import annotations

import math
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from partita.algebra import is_matrix
from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.blocks.matrices import shape_text
from partita.blocks.spelling import double_text, scalar_text
from partita.cli.layout import number_text, shown, table_text
from partita.cli.usage import say
from partita.dataset.runtime import Runtime
from partita.language.builtins import BUILTINS
from partita.language.execution import Reporting, reported
from partita.language.interactive import Conversation, Entry, UnfinishedError, parse_entry
from partita.language.signatures import did_you_mean
from partita.language.values import Scalar, Value, ValueList, describe
from partita.version import __version__

_HELP = """Type DML. An expression shows its value, and an unfinished line goes on in the next.
  ?name   a builtin's parameters and meaning
  vars    the variables and functions so far
  Ctrl-C  stop an entry, which then changes nothing
  Ctrl-D  leave; so does quit"""
_ROWS, _COLUMNS = 10, 12
_REMEMBERED_LINES = 1000


def converse(runtime: Runtime, arguments: Mapping[str, Scalar], reporting: Reporting) -> None:
    conversation = Conversation(runtime, arguments)
    say(f"Partita {__version__}. Type DML, or help. Ctrl-D leaves.")
    with _line_editing(conversation):
        while True:
            try:
                _answer(conversation, reporting)
            except EOFError:
                return
            except KeyboardInterrupt:
                say("\ninterrupted")
            except PartitaError as error:
                sys.stdout.flush()
                say(error)
            except UnicodeError:
                say("that is not UTF-8 text")
            except OSError:  # the terminal, or the reader of the results, has gone
                raise
            except Exception as error:  # a fault of ours must not cost the session's variables
                say(f"internal error: {error!r}")


def _line(prompt: str) -> str:
    try:
        if sys.stdout.isatty():
            return input(prompt)
        sys.stdout.flush()
        print(prompt, end="", file=sys.stderr, flush=True)  # the results are going to a file
        return input()
    except EOFError:
        say("")
        raise


def _answer(conversation: Conversation, reporting: Reporting) -> None:
    text = _line("dml> ")
    if (word := text.strip()) not in conversation.variables:
        if word.removesuffix("()") in ("quit", "exit") or word == "q()":
            raise EOFError
        if word in ("help", "vars") or word.startswith("?"):
            print(_listing(conversation) if word == "vars" else _help(word[1:].strip() * (word != "help")))
            return
    entry: Entry | None = None
    while entry is None:
        try:
            entry = parse_entry(text)
        except UnfinishedError:
            text += "\n" + _line("...  ")
    with reported(reporting, "Running") as report:
        value = conversation.run(entry, report)
    if value is not None:
        print(_value_text(conversation, value))


def _help(name: str) -> str:
    if not name:
        return _HELP
    if name not in BUILTINS:
        raise PartitaError(f"there is no builtin '{name}'{did_you_mean(name, BUILTINS)}")
    lines = []
    for builtin in BUILTINS[name]:
        parameters, rest, named_rest, _ = builtin.signature
        names = [own.name if own.required else f"[{own.name}]" for own in parameters]
        lines.append(
            f"{name}({', '.join(names + ['...'] * bool(rest or named_rest))})\n    {builtin.summary}"
        )
    return "\n".join(lines)


def _listing(conversation: Conversation) -> str:
    rows = [[name, shown(describe(value), 60)] for name, value in conversation.variables.items()]
    rows += [[name, "a namespace" if "::" in name else "a function"] for name in conversation.definitions]
    return table_text(sorted(rows), left=(0, 1)) or "nothing yet"


def _value_text(conversation: Conversation, value: Value) -> str:
    """Only a corner of a large value is fetched."""
    if isinstance(value, ValueList):
        names = value.names or [""] * len(value.items)
        items = enumerate(zip(names[:_ROWS], value.items, strict=False), start=1)
        rows = [[f"[{shown(name or place)}]", shown(describe(item), 60)] for place, (name, item) in items]
        return f"list of {len(value.items):,}\n{table_text(rows, left=(0, 1))}".rstrip() + _more(value, rows)
    if not (isinstance(value, Frame) or is_matrix(value)):
        return scalar_text(value)
    height, width = min(value.shape[0], _ROWS), min(value.shape[1], _COLUMNS)
    if isinstance(value, Frame):
        rows = [[shown(name) for name in value.names[:width]]]
        cells = zip(*(column[:height].tolist() for column in value.columns[:width]), strict=True)
    else:
        session, rows = conversation.session(), []
        with session.running():
            cells = session.algebra.dense(session.algebra.slice(value, 0, height, 0, width)).tolist()
    body = [list(map(_cell_text, row)) for row in cells]
    heading = f"{shape_text(value.shape)} {'frame' if isinstance(value, Frame) else 'matrix'}"
    return f"{heading}\n{_fitted(rows + body, value.shape[1])}".rstrip() + _more(value, body)


def _fitted(rows: list[list[str]], columns: int) -> str:
    """As many columns as the terminal has room for."""
    room, text = shutil.get_terminal_size().columns, ""
    for width in range(min(columns, _COLUMNS), 0, -1):
        text = table_text([row[:width] + ["..."] * (width < columns) for row in rows], left=())
        if all(len(line) <= room for line in text.splitlines()):
            break
    return text


def _more(value: Value, rows: list[list[str]]) -> str:
    return f"\n... {value.shape[0] - len(rows):,} more" * (value.shape[0] > len(rows))


def _cell_text(cell: Scalar | None) -> str:
    if isinstance(cell, float):
        return number_text(cell) if math.isfinite(cell) else double_text(cell)
    return "" if cell is None else shown(scalar_text(cell))


@contextmanager
def _line_editing(conversation: Conversation) -> Iterator[None]:
    """History, and names that complete with Tab, where Python has readline."""
    try:
        import readline
    except ImportError:
        yield
        return

    def completion(start: str, place: int) -> str | None:
        names = sorted({*conversation.variables, *conversation.definitions, *BUILTINS})
        found = [name for name in names if name.startswith(start)] if start else ["  "]
        return found[place] if place < len(found) else None

    readline.set_completer(completion)
    readline.parse_and_bind("bind ^I rl_complete" if "libedit" in str(readline.__doc__) else "tab: complete")
    readline.set_history_length(_REMEMBERED_LINES)
    history = os.environ.get("PARTITA_HISTORY", os.path.expanduser(Path("~", ".partita_history")))
    with suppress(OSError):
        readline.read_history_file(history or os.devnull)
    try:
        yield
    finally:
        if history:
            with suppress(OSError):
                readline.write_history_file(history)
