"""The `partita` command: which form was asked for, and how the process ends."""

from __future__ import annotations

import gc
import os
import sys
import warnings
from collections.abc import Sequence

from partita.blocks.errors import PartitaError
from partita.cli import scripts, signals
from partita.cli.usage import COMMANDS, HELP, USAGE, UsageError, say
from partita.version import __version__

_USAGE_STATUS, _BROKEN_PIPE_STATUS = 2, 141


def _load_for_good() -> None:
    """Modules last as long as the process, so the collector need not visit them now, later or at exit."""
    # By default idle BLAS threads spin for some 20 ms, on the cores that the next pass needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    gc.disable()
    import partita.language.session  # noqa: F401

    gc.freeze()
    gc.enable()


def _take_over_process(is_prompt: bool = False) -> None:
    signals.unwind_when_terminated()
    if not is_prompt:
        signals.quit_at_second_interrupt()
    _load_for_good()
    warnings.showwarning = lambda message, *_, **__: say(f"partita: warning: {message}")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


def _names_command(words: Sequence[str]) -> bool:
    """A script may be called `train` too. It is meant if only a script's options follow."""
    if not words or words[0] not in COMMANDS:
        return False
    return not (os.path.isfile(words[0]) and all(word in scripts.OPTIONS for word in words[1:2]))


def _run(words: Sequence[str], owns_process: bool) -> int:
    if words and words[0] == "help" and not os.path.isfile("help"):
        words = [*words[1:2], "--help"]
    if _names_command(words):
        from partita.cli import commands

        given = commands.parse(words)
        if given and owns_process:
            _take_over_process()
        return commands.run(given) if given else 0
    if "--version" in words:
        print(f"partita {__version__}")
    elif {"-h", "-help", "--help"}.intersection(words):
        print(HELP)
    else:
        options = scripts.Options(words)
        if owns_process:
            _take_over_process(options.is_prompt)
        scripts.run(options)
    return 0


def main(words: Sequence[str] | None = None) -> int:
    owns_process = words is None
    words = sys.argv[1:] if words is None else words
    try:
        try:
            return _run(words, owns_process)
        finally:
            sys.stdout.flush()
    except UsageError as error:
        advice = f"See `partita {words[0]} --help`." if _names_command(words) else USAGE
        say(f"partita: {error}\n{advice}")
        return _USAGE_STATUS
    except KeyboardInterrupt:
        return signals.INTERRUPTED_STATUS
    except PartitaError as error:
        say(error if error.position else f"partita: {error}")
        return 1
    except OSError as error:
        # What standard output still holds would fail again, noisily, when Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return _BROKEN_PIPE_STATUS
        say(f"partita: {error}")
        return 1
