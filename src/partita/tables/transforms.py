"""Encoding a frame as a matrix, and decoding it, by a spec and the metadata that was learned."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Column, Frame, Note, check_frame, default_names
from partita.blocks.locks import kept_property
from partita.blocks.matrices import Block, Dense, from_cells, to_dense
from partita.tables.coders import Bins, Entries, Recode, Unchanged
from partita.tables.columns import (
    as_doubles,
    as_text,
    cell_text,
    distinct,
    fitted,
    in_column,
    missing,
    strings,
)
from partita.tables.reshaping import rows_where
from partita.tables.spec import Steps, read_spec


@dataclass
class Learned:
    """One column's steps, and what the metadata holds for them."""

    steps: Steps
    entries: Entries
    imputed: str | None

    @kept_property
    def code_count(self) -> int:
        return self.steps.coder.code_count(self.entries)

    @property
    def width(self) -> int:
        return self.code_count if self.steps.dummycode else 1


def encode(frame: Frame, spec: str) -> tuple[Block, Frame]:
    """The matrix, and the metadata. As in Apache's systems, omitted rows count towards what is learned."""
    all_steps = read_spec(spec, frame.names)
    columns, learned, codes = [], [], []
    for index, (steps, column) in enumerate(zip(all_steps, frame.columns, strict=True)):
        with in_column(index, frame.names[index]):
            column = _as_read(column, steps)
            imputed = _value_to_impute(column, steps)
            entries, coded = _learn(column, steps, imputed)
        columns.append(column)
        learned.append(Learned(steps, entries, imputed))
        codes.append(coded)
    return _assembled(Frame(columns, rows=frame.rows), learned, codes), metadata(learned, frame.names)


def apply(frame: Frame, spec: str, meta: Frame) -> Block:
    if len(frame.columns) != len(meta.columns):
        counts = f"{len(frame.columns):,} columns, but its metadata has {len(meta.columns):,}"
        raise PartitaError(f"the frame has {counts}")
    unnamed = default_names(len(frame.columns))
    if unnamed != frame.names != meta.names != unnamed and sorted(frame.names) == sorted(meta.names):
        raise PartitaError("the frame has the columns of its metadata, but in another order")
    learned = _recalled(spec, meta, meta.names if frame.names == unnamed else frame.names)
    columns, codes = [], []
    for index, (known, column) in enumerate(zip(learned, frame.columns, strict=True)):
        with in_column(index, frame.names[index]):
            if known.steps.impute and known.imputed is None:
                raise PartitaError("the metadata has no value to impute; keep it in csv or binary format")
            columns.append(_as_read(column, known.steps))
            codes.append(known.steps.coder.encode(_imputed(columns[-1], known.imputed), known.entries))
    return _assembled(Frame(columns, rows=frame.rows), learned, codes)


def decode(matrix: Block, spec: str, meta: Frame) -> Frame:
    learned = _recalled(spec, meta, meta.names)
    spans = list(_spans(learned))
    width = spans[-1][1] if spans else 0
    if matrix.shape[1] != width:
        raise PartitaError(f"the spec and metadata describe {width:,} columns, not {matrix.shape[1]:,}")
    by_column = matrix if isinstance(matrix, np.ndarray) else matrix.tocsc()
    columns = []
    for index, (known, (start, stop)) in enumerate(zip(learned, spans, strict=True)):
        part = by_column[:, start:stop]
        with in_column(index, meta.names[index]):
            codes = _hot_places(part) if known.steps.dummycode else to_dense(part)[:, 0].copy()
            columns.append(known.steps.coder.decode(codes, known.entries))
    return Frame(columns, meta.names, matrix.shape[0])


def column_map(spec: str, meta: Frame) -> Dense:
    """A row for each column of the frame: its number, and the first and last of its encoded columns."""
    spans = enumerate(_spans(_recalled(spec, meta, meta.names)), 1)
    return np.array([(number, start + 1, stop) for number, (start, stop) in spans], np.float64).reshape(-1, 3)


def metadata(learned: Sequence[Learned], names: Sequence[str]) -> Frame:
    height = max([1, *(len(column.entries) for column in learned)])
    check_frame((height, len(learned)))
    columns = [strings([*known.entries, *[None] * (height - len(known.entries))]) for known in learned]
    notes = [Note(known.imputed, known.code_count or -1) for known in learned]
    return Frame(columns, names, height, notes)


def _recalled(spec: str, meta: Frame, names: Sequence[str]) -> list[Learned]:
    learned = []
    for index, steps in enumerate(read_spec(spec, names)):
        entries = list(filter(None, as_text(meta.columns[index]).tolist()))
        noted = meta.notes[index].imputed if meta.notes and steps.impute else None
        learned.append(Learned(steps, entries, steps.constant if steps.impute == "constant" else noted))
    return learned


def _as_read(column: Column, steps: Steps) -> Column:
    """Text that stands for numbers is parsed first, so that "NA" and "NaN" count as missing."""
    return as_doubles(column) if isinstance(steps.coder, Unchanged | Bins) else column


def _value_to_impute(column: Column, steps: Steps) -> str | None:
    if steps.impute in (None, "constant"):
        return steps.constant
    if steps.impute == "global_mean":
        column = as_doubles(column)
    present = column[~missing(column)]
    if not present.size:
        raise PartitaError(f"it has no value to take the {steps.impute} of")
    if steps.impute == "global_mean":
        with np.errstate(all="ignore"):
            return cell_text(float(present.mean()))
    values, places = distinct(present)
    return as_text(values[[np.bincount(places).argmax()]])[0]


def _learn(column: Column, steps: Steps, imputed: str | None) -> tuple[Entries, Dense]:
    if imputed is None:
        return steps.coder.learn_and_encode(column)
    # Imputed cells do not shift the codes or the bins of the others.
    absent = missing(column)
    known = column[~absent]
    if isinstance(steps.coder, Recode):
        known = np.concatenate(fitted(known, strings([imputed])))
    entries = steps.coder.learn(known)
    return entries, steps.coder.encode(_imputed(column, imputed), entries)


def _imputed(column: Column, value: str | None) -> Column:
    if value is None or not (absent := missing(column)).any():
        return column
    column, cell = fitted(column, strings([value]))
    return np.where(absent, cell, column)


def _spans(learned: Sequence[Learned]) -> Iterator[tuple[int, int]]:
    start = 0
    for column in learned:
        yield start, (start := start + column.width)


def _assembled(frame: Frame, learned: Sequence[Learned], codes: Sequence[Dense]) -> Block:
    coded = Frame(codes, rows=frame.rows)
    if omitted := [missing(c) for c, known in zip(frame.columns, learned, strict=True) if known.steps.omit]:
        coded = rows_where(coded, ~np.logical_or.reduce(omitted))
    if not any(column.steps.dummycode for column in learned):
        return np.ascontiguousarray(np.array(coded.columns).reshape(coded.shape[::-1]).T)
    spans = list(_spans(learned))
    cells = []
    for column, known, (start, _) in zip(coded.columns, learned, spans, strict=True):
        rows = np.flatnonzero(~np.isnan(column) if known.steps.dummycode else column)
        if known.steps.dummycode:
            cells.append((rows, column[rows].astype(np.intp) + (start - 1), np.ones(len(rows))))
        else:
            cells.append((rows, np.full(len(rows), start), column[rows]))
    return from_cells((coded.rows, spans[-1][1]), *map(np.concatenate, zip(*cells, strict=True)))


def _hot_places(part: Block) -> Dense:
    """Where each row's largest positive cell is, from 1; NaN if it has none."""
    codes = np.full(part.shape[0], np.nan)
    rows, cols = (part > 0).nonzero()
    if len(rows):
        values = part[rows, cols]
        largest = np.zeros(len(codes))
        np.maximum.at(largest, rows, values)
        best = values == largest[rows]
        np.fmin.at(codes, rows[best], cols[best] + 1)
    return codes
