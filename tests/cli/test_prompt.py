import os
import select
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def typed(partita, monkeypatch):
    monkeypatch.setenv("PARTITA_HISTORY", "")
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)

    def run(*lines, options=""):
        waiting = list(lines)

        def next_line(prompt=""):
            if not waiting:
                raise EOFError
            return waiting.pop(0)

        monkeypatch.setattr("builtins.input", next_line)
        result = partita(options)
        assert result.status == 0
        return result.out.splitlines(), result.err

    return run


def test_variables_functions_and_namespaces_last(typed):
    Path("lib.dml").write_text("inc = function(int x) return (int y) { y = x + 1 }")
    out, _ = typed(
        'source("lib.dml") as lib',
        "f = function(int x) return (int y)",
        "{ y = lib::inc(x) *",
        "2 }",
        "g = function(int x) return (int y) { y = f(x) }",
        "a = $a; g(a)",
        "f = function(int x) return (int y) { y = -x }",
        "",
        "# a comment",
        "g(a) +",
        '1 + "',
        '!"',
        "print(a)",
        "quit",
        "a",
        options="-nvargs a=3",
    )
    assert out == ["8", "-2", "!", "3"]


def test_a_failed_entry_changes_nothing(typed):
    out, err = typed(
        "X = matrix(1, 2, 2); n = 1", 'X[1, 1] = 5; n = 2; stop("no")', "n +* 2", "nn", "sum(X) + n"
    )
    assert out == ["5.0"]
    for message in ("<prompt>:1:21: no", "<prompt>:1:4: expected", "undefined variable 'nn'"):
        assert message in err


def test_files_branches_and_parallel_loops_mean_what_they_do_in_a_script(typed):
    out, err = typed(
        'X = seq(1, 3); write(X, "x.csv"); X = 0',
        'X = read("x.csv")',
        "if (FALSE) { X = 0; never = 1 }",
        "parfor (i in 1:3) { twice = 2 * X[i, 1]; X[i, 1] = twice }",
        "[v, V] = eigen(matrix(2, 1, 1))",
        "sum(X) + sum(v)",
        "never",
    )
    assert (out, "undefined variable 'never'" in err) == (["14.0"], True)


def test_values_are_shown_compactly_even_from_the_engine(typed):
    out, _ = typed(
        "X = seq(1, 50000) %*% matrix(0.5, 1, 20)",
        "X[1, 1] = 7",
        "X",
        "list(a=1, b=X)",
        "as.frame(X[2, 1:2])",
        "?nrow",
        "vars",
        options="--memory 4MB",
    )
    assert (out[0], out[1].split()[:2], out[11]) == ("50,000 x 20 matrix", ["7", "0.5"], "... 49,990 more")
    assert out[1].endswith("...")
    assert out[12:15] == ["list of 2", "[a]  the int 1", "[b]  a 50,000 x 20 matrix"]
    assert out[15:18] == ["1 x 2 frame", "C1  C2", " 1   1"]
    assert (out[18][:5], out[-1]) == ("nrow(", "X  a 50,000 x 20 matrix")


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pty")
def test_a_terminal_session_survives_ctrl_c_and_keeps_its_history(tmp_path):
    ours, theirs = os.openpty()
    program = "import fcntl, termios, runpy; fcntl.ioctl(0, termios.TIOCSCTTY); runpy.run_module('partita')"
    environment = os.environ | {"PARTITA_HISTORY": str(tmp_path / "history"), "TERM": "dumb"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen(
        [sys.executable, "-c", program], env=environment, start_new_session=True, **streams
    )

    def answer(keys, awaited):
        os.write(ours, keys)
        seen = b""
        while awaited not in seen:
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096)

    try:
        answer(b"", b"dml> ")
        answer(b"X = matrix(21, 1, 2)\n", b"dml> ")
        answer(b'print("sta" + "rted"); while (TRUE) { X[1, 1] = X[1, 1] + 1 }\n', b"started")
        answer(b"\x03", b"interrupted\r\ndml> ")
        answer(b"sum(X)\n", b"42.0\r\ndml> ")
        os.write(ours, b"\x04")
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
    assert "sum(X)" in (tmp_path / "history").read_text()
