"""How signals end the command. Python hears none while its main thread is in a call of native code."""

from __future__ import annotations

import os
import signal
import sys
import threading
from contextlib import suppress

from partita.cli.usage import say

INTERRUPTED_STATUS = 130
_HINT_SECONDS = 2.0
_GRACE_SECONDS = 0.5  # a wrapper may pass on the terminal's Ctrl-C, which then comes twice
_SHOW_CURSOR = b"\x1b[?25h"  # the display of progress hides it


def unwind_when_terminated() -> None:
    """Leave as an exception does, so that spill files and a local cluster go too."""

    def unwind(number: int, frame: object) -> None:
        raise SystemExit(128 + number)

    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:  # as by nohup
            signal.signal(getattr(signal, name), unwind)


def quit_at_second_interrupt() -> None:
    """What that leaves behind, the next run clears."""
    if sys.platform != "win32":
        heard, told = os.pipe()
        os.set_blocking(told, False)
        signal.set_wakeup_fd(told, warn_on_full_buffer=False)
        threading.Thread(target=_watch, args=[heard], name="partita-signals", daemon=True).start()


def _watch(heard: int) -> None:
    hint = threading.Timer(_HINT_SECONDS, say, ["partita: still stopping; another Ctrl-C quits at once"])
    for timer in (hint, threading.Timer(_GRACE_SECONDS, _quit)):
        while os.read(heard, 1) != bytes([signal.SIGINT]):
            pass
        timer.start()  # a daemon, as this thread is
    with suppress(OSError, ValueError):
        sys.stdout.flush()


def _quit() -> None:
    if os.isatty(2):
        os.write(2, _SHOW_CURSOR + b"\n")
    os._exit(INTERRUPTED_STATUS)
