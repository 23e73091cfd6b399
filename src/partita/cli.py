"""The `partita` command."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from partita.blocks.errors import PartitaError
from partita.language.execution import EXPLAIN_LEVELS, Reporting, execute
from partita.language.script_path import NO_PYDML, read_script
from partita.language.tokens import typed_by_text
from partita.version import __version__

USAGE = """usage: partita [-f] script.dml [-nvargs name=value ...] [-args value ...] [-stats [n]] [-explain]
               [--engine E] [--memory M]"""
HELP = f"""{USAGE}

Run a DML script.

  -nvargs name=value ...  give $name; each value is typed by its text
  -args value ...         give $1, $2, ...
  -stats [n]              then print the n slowest lines (10 by default)
  -explain [level]        then print the plans that ran; SystemML's levels are accepted
  --engine E              threads (the default), or spark or dask for a cluster on this machine
  --memory M              the budget, such as 2GB; larger matrices go to disk or to the engine
  --version               print the version

PARTITA_PATH lists folders searched for source(...) and for functions written in DML."""

_SETTINGS = ("--engine", "--memory")
_OPTIONS = ("-f", "-nvargs", "-args", "-stats", "-explain", "--version", "-h", "-help", "--help")
_USAGE_STATUS, _INTERRUPTED_STATUS, _BROKEN_PIPE_STATUS = 2, 130, 141


class UsageError(Exception):
    pass


class Options:
    """Parsed by hand: argparse takes a value such as `-1e3` or `-x` for an option."""

    def __init__(self, words: Sequence[str]) -> None:
        self.scripts: list[str] = []
        self.arguments: dict[str, bool | int | float | str] = {}
        self.slowest_lines: int | None = None
        self.explain = False
        self.settings: dict[str, str] = {}
        groups: list[tuple[str, list[str]]] = [("-f", [])]
        for word in words:
            option, equals, value = word.partition("=")
            if word in _OPTIONS or option in _SETTINGS:
                groups.append((option, [value] if equals else []))
            else:
                groups[-1][1].append(word)
        for option, values in groups:
            self._take(option, values)
        if len(self.scripts) != 1:
            raise UsageError(f"give one script, not {' and '.join(self.scripts) or 'none'}")

    def _take(self, option: str, values: list[str]) -> None:
        if option == "-args":
            given = sum(name[1:].isdecimal() for name in self.arguments)
            self.arguments |= {f"${k}": typed_by_text(text) for k, text in enumerate(values, start=given + 1)}
            return
        if option == "-stats":
            self.slowest_lines = int(values.pop(0)) if values and values[0].isdecimal() else 10
        elif option in _SETTINGS:
            if not values:
                raise UsageError(f"{option} needs a value")
            self.settings[option.lstrip("-")] = values.pop(0)
        elif option == "-explain":
            self.explain = True
            values = values[bool(values) and values[0].lower() in EXPLAIN_LEVELS :]
        for word in values:
            name, equals, text = word.partition("=")
            if word.startswith("-"):
                raise UsageError(NO_PYDML if word == "-python" else f"unknown option {word}")
            if option != "-nvargs":
                self.scripts.append(word)
            elif name and equals:
                self.arguments[f"${name}"] = typed_by_text(text)
            else:
                raise UsageError(f"-nvargs takes name=value, not {word!r}")


def run(options: Options) -> None:
    from partita.dataset.runtime import Runtime

    file = Path(options.scripts[0])
    source, reporting = read_script(file), Reporting(options.explain, options.slowest_lines)
    try:
        runtime = Runtime(options.settings.get("engine"), memory=options.settings.get("memory"))
    except ValueError as error:
        raise UsageError(error) from None
    try:
        execute(source, file.parent, options.arguments, reporting, runtime)
    finally:
        runtime.close()


def _load_for_good() -> None:
    """Modules last as long as the process, so the collector need not visit them now, later or at exit."""
    # By default idle BLAS threads spin for some 20 ms, on the cores that the next pass needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    gc.disable()
    import partita.language.session  # noqa: F401

    gc.freeze()
    gc.enable()


def _unwind(number: int, frame: object) -> None:
    """Leave as an exception does, so that spill files and a local cluster go too."""
    raise SystemExit(128 + number)


def main(words: Sequence[str] | None = None) -> int:
    owns_process = words is None
    words = sys.argv[1:] if words is None else words
    try:
        try:
            if "--version" in words:
                print(f"partita {__version__}")
            elif {"-h", "-help", "--help"}.intersection(words):
                print(HELP)
            else:
                options = Options(words)
                if owns_process:
                    signal.signal(signal.SIGTERM, _unwind)
                    _load_for_good()
                    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
                run(options)
        finally:
            sys.stdout.flush()
    except UsageError as error:
        print(f"partita: {error}\n{USAGE}", file=sys.stderr)
        return _USAGE_STATUS
    except KeyboardInterrupt:
        return _INTERRUPTED_STATUS
    except PartitaError as error:
        print(error if error.position else f"partita: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        # What standard output still holds would fail again, noisily, when Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return _BROKEN_PIPE_STATUS
        print(f"partita: {error}", file=sys.stderr)
        return 1
    return 0
