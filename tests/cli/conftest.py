import io
import shlex
from typing import NamedTuple

import pytest

from partita.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def partita(tmp_path, monkeypatch, capsys):
    """The command, in this process and in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, stdin=None):
        if stdin is not None:
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        return Run(main(shlex.split(line)), *capsys.readouterr())

    return run
