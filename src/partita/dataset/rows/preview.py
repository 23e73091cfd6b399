"""A dataset as text or HTML. Neither runs a user's function, and a model runs only on the rows shown."""

from __future__ import annotations

from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from partita.blocks.spelling import counted
from partita.dataset.orders import Site
from partita.dataset.parts import Parts
from partita.dataset.previews import or_why_not
from partita.dataset.rows.columns import Columns, SparseColumns, decoded
from partita.dataset.rows.records import ROLES, Records, names_text
from partita.display.cards import CELL_WIDTH, SHOWN_COLUMNS, SHOWN_ROWS, Column, Html, card, ellipsis, grid

if TYPE_CHECKING:
    from partita.dataset.rows.dataset import Dataset

_SHOWN_BESIDE = 2  # columns of the label, and of the IDs


def dataset_text(data: Dataset) -> str:
    facts = _facts(data)
    if data._survey is not None:
        features, *others = data._survey.outline
        facts[1] += "" if features.given is None else f" ({names_text(features.given)})"
        roles = zip(list(ROLES)[1:], others, strict=True)
        facts[2:2] = [f"{role}: {names_text(columns.names)}" for role, columns in roles if columns]
    return f"Dataset({'; '.join(facts)})"


def _facts(data: Dataset) -> list[str]:
    """Its rows, its features if they are known, and its partitions."""
    bounds, survey = data._starts.bounds, data._survey
    facts = [counted(bounds[-1], "row") if bounds else "uncounted rows"]
    if survey is not None:
        features = survey.outline.features
        facts.append(counted(features.shape[1], "sparse " * isinstance(features, SparseColumns) + "feature"))
    partitions = counted(data.partitions, "lazy " * data._is_lazy + "partition")
    return [*facts, f"{partitions} on {data.runtime.engine}"]


def dataset_html(data: Dataset) -> Html:
    bounds, survey, facts = data._starts.bounds, data._survey, _facts(data)
    if bounds and bounds[-1] and (heads := _heads(data)):
        return card("Dataset", facts, or_why_not(partial(_first_rows, heads, bounds)))
    names = [] if survey is None else [grid(_columns(None, survey.outline), more_rows=False)]
    advice = ["Its rows are not computed yet; cache() computes and keeps them."] * data._is_lazy
    return card("Dataset", facts, *names, *advice)


def _heads(data: Dataset) -> Parts | None:
    """The first rows of each partition, if they can be had without computing the others."""
    if not data._is_lazy:
        return data._parts.map(_head)
    if data._by_row is None:
        return None
    step, sources = data._by_row
    heads = list(filter(None, map(_heads, sources)))
    return heads[0].map(step, *heads[1:], arguments=data._starts) if len(heads) == len(sources) else None


def _head(site: Site, records: Records) -> Records:
    return records.take(slice(SHOWN_ROWS))


def _first_rows(heads: Parts, bounds: tuple[int, ...]) -> Html:
    numbers = [n for n, (start, stop) in enumerate(pairwise(bounds)) if start < min(stop, SHOWN_ROWS)]
    columns = [
        pieces[0]._replace(cells=[cell for piece in pieces for cell in piece.cells][:SHOWN_ROWS])
        for pieces in zip(*heads.map(_columns).fetch(numbers), strict=False)
    ]
    return grid(columns, bounds[-1] > SHOWN_ROWS)


def _columns(site: Site | None, records: Records) -> list[Column]:
    return [
        *_leading(records.ids, "ID, ", _SHOWN_BESIDE),
        *_leading(records.features, "", SHOWN_COLUMNS),
        *_leading(records.label, "label, ", _SHOWN_BESIDE),
        *_leading(records.weight, "weight, ", 1),
    ]


def _leading(columns: Columns | None, role: str, most: int) -> list[Column]:
    if columns is None:
        return []
    height, width = columns.shape
    shown = []
    for place in range(min(width, most)):
        cells, kind = _cells(columns.pick([place]))
        shown.append(Column(columns.name(place), list(map(_brief, cells)), role + kind))
    return shown + ellipsis(height, width - most)


def _cells(column: Columns) -> tuple[list[Any], str]:
    if getattr(column.data, "dtype", None) == "O":  # Arrow would refuse a mixture of types
        cells = column.data[:, 0].tolist()
        return cells, "text" if all(isinstance(cell, str | None) for cell in cells) else "object"
    values = decoded(column.table().column(0))
    return values.to_pylist(), "text" if str(values.type).endswith("string") else str(values.type)


def _brief(cell: Any) -> Any:
    """A cell may be a whole document."""
    return cell if isinstance(cell, int | float | None) else str(cell)[: 2 * CELL_WIDTH]
