"""What the driver knows of a dataset's partitions: how many rows each has, and what their columns are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from partita.dataset.matrix import Bounds
from partita.dataset.orders import Made, Site
from partita.dataset.rows.columns import Columns, DataError
from partita.dataset.rows.records import ROLES, Records, joined_records, names_text

_FICKLE = "a filter kept other rows than before; seed what it draws, and read no clock"


class Starts(Sequence[int | None]):
    """The first row of each partition. Steps share it, so those made before a count see it afterwards."""

    def __init__(self, count: int) -> None:
        self._count = count
        self.bounds: Bounds | None = None

    def learn(self, heights: Sequence[int]) -> None:
        bounds = (0, *accumulate(heights))
        if self.bounds not in (None, bounds):
            raise DataError(_FICKLE)
        self.bounds = bounds

    def height(self, number: int) -> int | None:
        return None if self.bounds is None else self.bounds[number + 1] - self.bounds[number]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: Any) -> Any:
        number = range(self._count)[number]
        return self.bounds and self.bounds[number]


def as_counted(step: Callable[..., Records], site: Site, *inputs: Any) -> Records:
    """A step that chooses rows. The argument is its own, and how many rows it was once seen to give."""
    argument, height = site.argument
    records = step(site._replace(argument=argument), *inputs)
    if height not in (None, records.height):
        raise DataError(_FICKLE)
    return records


class Survey(NamedTuple):
    heights: list[int]
    outline: Records
    bytes: int


def surveyed(keep: bool, site: Site, records: Records) -> Made:
    survey = Survey([records.height], records.outline(), records.bytes)
    return Made((records.settled(),) if keep else (), survey)


def merge_surveys(first: Survey, second: Survey) -> Survey:
    """A map may give anything for no rows, so an empty partition has no say in the outline."""
    if any(first.heights) and any(second.heights):
        for role, ours, theirs in zip(ROLES, first.outline, second.outline, strict=True):
            if _form(ours) != _form(theirs):
                raise DataError(f"the {role} of one partition: {_text(ours)}; of another: {_text(theirs)}")
        outline = joined_records([first.outline, second.outline])
    else:
        outline = second.outline if any(second.heights) else first.outline
    return Survey(first.heights + second.heights, outline, first.bytes + second.bytes)


def _form(columns: Columns | None) -> Any:
    return columns and (columns.shape[1], columns.flat, columns.given)


def _text(columns: Columns | None) -> str:
    if columns is None:
        return "none"
    return (
        f"{columns.shape[1]:,} {'flat column' if columns.flat else 'columns'} ({names_text(columns.names)})"
    )
