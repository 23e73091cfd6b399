"""What a dataset keeps for each partition, and which columns play which role in it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

from partita.dataset.rows.columns import Columns, DataError, Positions, joined
from partita.dataset.rows.intake import as_columns

Key: TypeAlias = str | int  # a column's name, or its position from 0
Keys: TypeAlias = Key | Iterable[Key]

ROLES = {"features": "x", "label": "y", "weight": "weight", "ids": "id"}  # each with the stem of its names
_LISTED_NAMES = 12


class Records(NamedTuple):
    """The same rows in each role. Those of no rows are an outline: they describe a dataset to the driver."""

    features: Columns
    label: Columns | None = None
    weight: Columns | None = None
    ids: Columns | None = None

    @property
    def height(self) -> int:
        return self.features.shape[0]

    @property
    def bytes(self) -> int:
        return sum(columns.bytes for columns in self.in_written_order())

    def in_written_order(self) -> list[Columns]:
        return [columns for columns in (self.ids, self.features, self.label, self.weight) if columns]

    def take(self, rows: Positions) -> Records:
        return Records._make(columns and columns.take(rows) for columns in self)

    def outline(self) -> Records:
        features, *others = (columns and columns.emptied() for columns in self)
        assert features is not None
        return Records(features.packed(), *others)

    def settled(self) -> Records:
        return Records._make([self.features.packed(), *(other and other.settled() for other in self[1:])])

    def check(self) -> Records:
        for role, columns in zip(ROLES, self, strict=True):
            if columns and columns.shape[0] != self.height:
                raise DataError(
                    f"the features have {self.height:,} rows, but the {role} {columns.shape[0]:,}"
                )
        if self.weight:
            if self.weight.shape[1] != 1:
                raise DataError(f"a row has one weight, not {self.weight.shape[1]}")
            self.weight.take(slice(1)).numbers()
        return self

    def find(self, key: Key) -> Columns:
        """One column, flat: any by its name, and a feature also by its position."""
        if not isinstance(key, str):
            return self.features.pick(places_of(self.features, [key]), flat=True)
        for columns in self:
            if columns and (place := columns.place_of(key)) is not None:
                return columns.pick([place], flat=True)
        raise _unknown(key, [name for columns in self.in_written_order() for name in columns.names])


def role_columns(role: str, value: Any, what: str) -> Columns | None:
    return None if value is None and role != "features" else as_columns(value, what, ROLES[role])


def joined_records(pieces: Sequence[Records]) -> Records:
    return Records._make(joined(role) if role[0] else None for role in zip(*pieces, strict=True))


@dataclass(frozen=True)
class Roles:
    """Which columns of a table are what. The features are by default all that have no other role."""

    features: Keys | None = None
    label: Keys | None = None
    weight: Key | None = None
    ids: Keys | None = None

    def places(self, names: Columns | Sequence[str]) -> list[Sequence[int] | None]:
        chosen = [getattr(self, role) for role in ROLES]
        places: list[Sequence[int] | None] = [
            None if keys is None else places_of(names, keys) for keys in chosen
        ]
        taken: dict[int, str] = {}
        for role, own in zip(ROLES, places, strict=True):
            for place in own or ():
                if place in taken:
                    raise DataError(f"column {_names(names)[place]!r} is in both {taken[place]}= and {role}=")
                taken[place] = role
        if places[0] is None:
            leading = range(_width(names) - len(taken))
            is_leading = not any(place in leading for place in taken)
            places[0] = (
                leading if is_leading else [place for place in range(_width(names)) if place not in taken]
            )
        return [places[0], *(own or None for own in places[1:])]

    def split(self, whole: Columns) -> Records:
        features, *others = self.places(whole)
        assert features is not None
        picked = whole if features == range(whole.shape[1]) else whole.pick(features)
        flat = [is_key(keys) for keys in (self.label, self.weight, self.ids)]
        rest = [own and whole.pick(own, one) for own, one in zip(others, flat, strict=True)]
        return Records._make([picked, *rest]).check()


def is_key(keys: Any) -> bool:
    return isinstance(keys, str) or not isinstance(keys, Iterable)


def listed(keys: Any) -> list[Key]:
    return [keys] if is_key(keys) else list(keys)


def places_of(columns: Columns | Sequence[str], keys: Keys) -> list[int]:
    keys, width = listed(keys), _width(columns)
    named = any(isinstance(key, str) for key in keys)
    known = {name: place for place, name in enumerate(_names(columns))} if named else {}
    for key in keys:
        if isinstance(key, str):
            if key not in known:
                raise _unknown(key, list(known))
        elif isinstance(key, bool) or not isinstance(key, Integral):
            raise DataError(f"a column is chosen by its name or its position, not by {key!r:.60}")
        elif not -width <= key < width:
            raise DataError(f"there is no column {key}: there are {width:,}, counted from 0")
    return [known[key] if isinstance(key, str) else int(key) % width for key in keys]


def names_text(names: Sequence[str]) -> str:
    return ", ".join(names[:_LISTED_NAMES]) + ", ..." * (len(names) > _LISTED_NAMES)


def _names(columns: Columns | Sequence[str]) -> Sequence[str]:
    return columns.names if isinstance(columns, Columns) else columns


def _width(columns: Columns | Sequence[str]) -> int:
    return columns.shape[1] if isinstance(columns, Columns) else len(columns)


def _unknown(name: str, names: Sequence[str]) -> DataError:
    near = get_close_matches(name, names[:10_000], 1)
    hint = f"did you mean {near[0]!r}?" if near else f"the columns are {names_text(names)}"
    return DataError(f"there is no column {name!r}; {hint}")
