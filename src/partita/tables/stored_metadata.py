"""A transform's metadata from the folder of small files that SystemML's file-based transform left."""

from __future__ import annotations

import csv
from pathlib import Path

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.tables.coders import SEPARATOR, Bins, Entries, Hash, Recode, bin_entries
from partita.tables.spec import Steps, read_spec
from partita.tables.transforms import Learned, metadata


def read_metadata(spec: str, folder: str, sep: str) -> Frame:
    if not sep:
        raise PartitaError("sep must not be empty")
    names = [name.strip('"') for name in _text(Path(folder, "column.names")).strip().split(sep)]
    learned = []
    for name, steps in zip(names, read_spec(spec, names), strict=True):
        try:
            learned.append(Learned(steps, _entries(folder, name, steps), _imputed(folder, name, steps)))
        except (IndexError, ValueError, csv.Error):
            raise PartitaError(f"{folder}: the files for the column {name} are malformed") from None
    return metadata(learned, names)


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (OSError, ValueError) as error:
        raise PartitaError(f"cannot read {path}: {getattr(error, 'strerror', 'it is not text')}") from None


def _records(folder: str, kind: str, file: str) -> list[list[str]]:
    return list(filter(None, csv.reader(_text(Path(folder, kind, file)).split("\n"))))


def _entries(folder: str, name: str, steps: Steps) -> Entries:
    match steps.coder:
        case Recode():  # lines of value, code, count
            return [
                f"{line[0]}{SEPARATOR}{int(line[1])}" for line in _records(folder, "Recode", f"{name}.map")
            ]
        case Bins(count=count):  # one line of column, least, greatest, width, bins
            _, low, _, width, bins = map(float, _records(folder, "Bin", f"{name}.bin")[0])
            if bins != count:
                raise PartitaError(
                    f"{folder}: the column {name} has {bins:g} bins, but the spec says {count}"
                )
            return bin_entries([low + i * width for i in range(count + 1)])
        case Hash(buckets=buckets):
            return [str(buckets)]
    return []


def _imputed(folder: str, name: str, steps: Steps) -> str | None:
    if steps.impute in (None, "constant"):
        return steps.constant
    return _records(folder, "Impute", f"{name}.impute")[0][1]
