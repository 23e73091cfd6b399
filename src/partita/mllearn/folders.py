"""A model as SystemML keeps it: a folder with a file for each matrix, and the labels in labels.txt."""

from __future__ import annotations

import csv
import io
from typing import Any

import numpy as np

from partita.blocks.matrices import Dense
from partita.context.mlcontext import MLContext
from partita.context.script import dml
from partita.dataset.rows.columns import DataError
from partita.io.failures import failing_as
from partita.io.locations import locate, shown
from partita.io.outputs import write_whole


def write_matrix(matrix: Dense, path: str, format: str) -> None:
    MLContext().execute(dml("write(M, path, format=form)").input(M=matrix, path=path, form=format))


def read_matrix(path: str) -> Dense:
    return MLContext().execute(dml("M = read(path)").input(path=path).output("M")).get("M").toNumPy()


def write_labels(labels: Any, path: str) -> None:
    """A line for each: its code from 1, and the label, which is quoted if it is text."""
    text = io.StringIO()
    lines = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    lines.writerows(enumerate(labels.tolist(), start=1))
    write_whole(path, lambda file: file.write(text.getvalue().encode()))


def read_labels(path: str) -> Any:
    with failing_as(f"cannot read {shown(path)}"):
        location = locate(path)
        status = location.status()
        content = location.read(0, status.size) if status else b""
    try:
        labels = {int(code): label for code, label in csv.reader(io.StringIO(content.decode(), newline=""))}
        return np.array([labels[code] for code in range(1, max(2, len(labels)) + 1)], str)
    except (ValueError, KeyError, csv.Error):
        raise DataError(f"{shown(path)} must have a line 'code,label' for each code from 1") from None
