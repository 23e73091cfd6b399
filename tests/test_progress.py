"""Progress shows in a terminal, leaves the output whole, and shows nowhere else."""

import os
import pty
import re
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

# The loop lasts until the line has been drawn, or for a moment if no one is watching.
RUN = """
import time
from partita import progress
from partita.progress import runs
from partita.traffic import count

runs.QUIET_SECONDS = runs._STEADY_SECONDS = 0
figures, seen = runs.Run.figures, []
runs.Run.figures = lambda run: seen.append(figures(run)) or seen[-1]
with progress.shown("Fitting <b>[red]x"):
    count(passes=3, sent=2000)
    for step in progress.counted(range(4), "rounds"):
        while step == 2 and runs._run and not any("2 of 4" in text for text in seen):
            time.sleep(0.01)
        if step == 3:
            print("result")
"""
LINE = r"2 of 4 rounds, 3 passes, 2\.0 kB moved"


def in_terminal(command, **settings):
    """What a terminal gets from a shell command in which $RUN is the program above."""
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "120", "RUN": RUN, "PYTHON": sys.executable}
    ours, theirs = pty.openpty()
    login = "import os, sys; os.login_tty(0); os.execlp('sh', 'sh', '-c', sys.argv[1])"
    process = subprocess.Popen([sys.executable, "-c", login, command], stdin=theirs, env=variables | settings)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):  # once the other end is closed
        while True:
            shown += terminal.read(1 << 16)
    assert process.wait() == 0, shown
    return shown.decode()


def test_a_terminal_shows_the_line_and_then_erases_it():
    shown = in_terminal('"$PYTHON" -c "$RUN"')
    assert "Fitting <b>[red]x" in shown and re.search(LINE, shown) and "result" in shown
    assert shown.endswith("\x1b[2K")


def test_redirected_output_holds_only_results(tmp_path):
    shown = in_terminal('"$PYTHON" -c "$RUN" > "$OUT"', OUT=str(tmp_path / "out"))
    assert re.search(LINE, shown) and "result" not in shown
    assert (tmp_path / "out").read_text() == "result\n"


@pytest.mark.parametrize(
    "command",
    ['"$PYTHON" -c "$RUN" | cat', '"$PYTHON" -c "$RUN" 2>&1 | cat', 'PARTITA_PROGRESS=0 "$PYTHON" -c "$RUN"'],
)
def test_nothing_shows_in_a_pipe_or_when_turned_off(command):
    assert in_terminal(command) == "result\r\n"


def test_a_notebook_gets_an_output_that_updates_and_ends_empty():
    sent = []

    class Watcher(NotebookClient):
        def process_message(self, message, *place):
            sent.append(message["content"].get("data", {}).get("text/html"))
            return super().process_message(message, *place)

    Watcher(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(RUN)]), timeout=120).execute()
    *drawn, last = [html for html in sent if html is not None]
    assert any(re.search(f'&lt;b&gt;.*<progress value="2" max="4">.*{LINE}', html) for html in drawn)
    assert last == ""
