"""Running a script: from a file, from standard input, or as it is typed."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from partita.blocks.errors import Source
from partita.cli.usage import STANDARD_INPUT, UsageError, command_hint, started
from partita.language.execution import EXPLAIN_LEVELS, Reporting, execute
from partita.language.script_path import NO_PYDML, decode_script, read_script
from partita.language.tokens import typed_by_text

_SETTINGS = ("--engine", "--memory")
OPTIONS = ("-f", "-nvargs", "-args", "-stats", "-explain")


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
            if word in OPTIONS or option in _SETTINGS:
                groups.append((option, [value] if equals else []))
            else:
                groups[-1][1].append(word)
        for option, values in groups:
            self._take(option, values)
        if len(self.scripts) > 1:
            raise UsageError(f"give one script, not {' and '.join(self.scripts)}{command_hint(words[0])}")

    @property
    def is_prompt(self) -> bool:
        return not self.scripts and sys.stdin is not None and sys.stdin.isatty()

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
            if word.startswith("-") and word != STANDARD_INPUT:
                raise UsageError(NO_PYDML if word == "-python" else f"unknown option {word}")
            if option != "-nvargs":
                self.scripts.append(word)
            elif name and equals:
                self.arguments[f"${name}"] = typed_by_text(text)
            else:
                raise UsageError(f"-nvargs takes name=value, not {word!r}")


def script_at(path: str) -> tuple[Source, Path | None]:
    """The script, and the folder that holds it."""
    if path == STANDARD_INPUT:
        return decode_script("<stdin>", sys.stdin.buffer.read() if sys.stdin else b""), None
    return read_script(Path(path)), Path(path).parent


def run(options: Options) -> None:
    reporting = Reporting(options.explain, options.slowest_lines)
    if options.is_prompt:
        from partita.cli.prompt import converse

        with started(**options.settings) as runtime:
            converse(runtime, options.arguments, reporting)
        return
    source, folder = script_at(options.scripts[0]) if options.scripts else (_piped_script(), None)
    with started(**options.settings) as runtime:
        execute(source, folder, options.arguments, reporting, runtime)


def _piped_script() -> Source:
    """With nothing to read, as under cron, the script's name was more likely forgotten."""
    with suppress(OSError):
        if (source := script_at(STANDARD_INPUT)[0]).text:
            return source
    raise UsageError("give one script, as a file or on standard input")
