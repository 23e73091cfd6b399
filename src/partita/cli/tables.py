"""The tables that a command line names, as a dataset; and the files that it may write."""

from __future__ import annotations

import os
import shutil
import stat
import sys
import tempfile
from argparse import Namespace
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from partita.blocks.errors import PartitaError
from partita.cli.commands import READING
from partita.cli.usage import STANDARD_INPUT, UsageError, started
from partita.dataset.rows import Dataset
from partita.dataset.rows.columns import SparseColumns
from partita.dataset.rows.records import places_of
from partita.dataset.runtime import Runtime
from partita.io.inputs import find_input
from partita.io.locations import LocalPath


class Table:
    """One path that stands for all the DATA of a command."""

    def __init__(self, given: Namespace, path: str, stack: ExitStack) -> None:
        self.name = "standard input" if given.data == [STANDARD_INPUT] else given.data[0]
        self._path = path
        self._options = {key: value for key in READING if (value := getattr(given, key)) is not None}
        self._source = find_input(path, "csv", self._options)
        self._given, self._stack = given, stack

    @property
    def files(self) -> list[Path]:
        return [part.location.path for part in self._source.parts if isinstance(part.location, LocalPath)]

    @cached_property
    def _runtime(self) -> Runtime:
        return self._stack.enter_context(started(self._given.engine, self._given.memory))

    @cached_property
    def _csv(self) -> Any:
        """The reader's view of a CSV file whose types are for it to find, or else None."""
        options = self._source.options
        is_untyped = self._source.format.name == "csv" and not (options.described or options.schema)
        return self._source.planned_for_dataset() if is_untyped else None

    @property
    def untyped_columns(self) -> list[str]:
        return list(self._csv.names(self._csv.layout.width)) if self._csv else []

    def read(self, verbatim: Collection[str] = (), insists: bool = False) -> Dataset:
        """Every column is a feature, and the `verbatim` ones are text. If it `insists`, any may be."""
        verbatim = [name for name in self.untyped_columns if name in verbatim]
        try:
            return self._read(verbatim)
        except PartitaError:
            if not (insists and self._csv):
                raise
        return self._read(self.untyped_columns)

    def _read(self, verbatim: list[str]) -> Dataset:
        listed = [*self._source.options.text_columns, *verbatim]
        options: dict[str, Any] = self._options | ({"text_columns": listed} if verbatim else {})
        options |= {"decorated": True} if self._csv else {}
        data = Dataset.read(self._path, [], engine=self._runtime, **options)
        if isinstance(data.outline._records.features, SparseColumns):
            raise PartitaError(f"{self.name} holds a sparse matrix, not a table; use partita.ml from Python")
        return data


@contextmanager
def opened(given: Namespace) -> Iterator[Table]:
    """The reader takes one path, in which it can seek. So pipes are copied, and several files are linked."""
    with ExitStack() as stack:
        if len(given.data) == 1 and not _is_stream(given.data[0]):
            yield Table(given, given.data[0], stack)
            return
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="partita-"))
        names = {}
        for number, path in enumerate(given.data):
            stand_in = os.path.join(folder, f"{number}-{os.path.basename(path)}")
            _make_stand_in(path, stand_in)
            names[stand_in] = "standard input" if path == STANDARD_INPUT else path
        try:
            yield Table(given, folder if len(names) > 1 else stand_in, stack)
        except PartitaError as error:
            message = str(error)
            for stand_in, name in [*names.items(), (folder, " ".join(given.data[:2]) + " ...")]:
                message = message.replace(stand_in, name)
            raise PartitaError(message) from None


def _is_stream(path: str) -> bool:
    return path in (STANDARD_INPUT, "/dev/stdin") or (
        os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode)
    )


def _make_stand_in(path: str, stand_in: str) -> None:
    if _is_stream(path):
        with open(stand_in, "wb") as copy, ExitStack() as stack:
            is_named = path != STANDARD_INPUT
            shutil.copyfileobj(stack.enter_context(open(path, "rb")) if is_named else sys.stdin.buffer, copy)
    elif os.path.isfile(path):
        os.symlink(os.path.abspath(path), stand_in)
    else:
        raise PartitaError(f"cannot read {path}: it is not a file; give files, or one folder, glob or URL")


def listed_names(lists: Iterable[str], columns: Sequence[str]) -> list[str]:
    """From options such as `--ignore a,b`. A column's own name may hold a comma."""
    names = (name.strip() for text in lists for name in ([text] if text in columns else text.split(",")))
    return list(dict.fromkeys(names))


def named_columns(lists: Iterable[str], columns: Sequence[str]) -> list[str]:
    """`listed_names`, which must all be columns."""
    return [columns[place] for place in places_of(columns, listed_names(lists, columns))]


def check_output(path: str, inputs: Iterable[Path | str]) -> None:
    if os.path.isdir(path) or not path:
        raise UsageError(f"-o needs the name of a file, and {path!r} is a folder")
    if os.path.isfile(path) and any(os.path.exists(own) and os.path.samefile(path, own) for own in inputs):
        raise UsageError(f"-o would overwrite {path}, which is an input")
    # Now, and not after a long fit. Missing folders will be made in the nearest that exists.
    folder = next(parent for parent in Path(os.path.realpath(path)).parents if parent.exists())
    is_replaced = "://" not in path and (os.path.isfile(path) or not os.path.exists(path))
    if is_replaced and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise PartitaError(f"cannot write {path}: {folder} is not a folder that you may write in")


def is_model_file(path: str) -> bool:
    """By its name, or by that of the first member of its zip."""
    if os.path.isfile(path):
        with open(path, "rb") as file:
            if file.read(64)[30:40] == b"model.json":
                return True
    return path.endswith(".partita")
