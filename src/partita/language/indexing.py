"""Subscripts at run time: their conversion and bounds, then reading and writing.

A subscript arrives as (first, last): both None for everything, and `last` None for one place.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from numpy import ndarray

from partita.algebra import is_matrix
from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.blocks.matrices import shape_text
from partita.language.conversions import type_named
from partita.language.kinds import MATRIX, NUMBER, flag_of
from partita.language.signatures import did_you_mean
from partita.language.values import Value, ValueList, changeable, describe
from partita.tables import reshaping

if TYPE_CHECKING:
    from partita.language.session import Session


class Indexer:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._algebra = session.algebra
        self._to_int = type_named("int").converter(session.algebra, "a subscript", unwraps=True)

    def read(self, target: Value, top: Value, bottom: Value, left: Value, right: Value) -> Value:
        bounds = _rectangle_if_plain(target, top, bottom, left, right)
        if bounds is not None:
            return self._algebra.slice(target, *bounds)
        bounds = self._rectangle(target, top, bottom, left, right)
        if type(target) is ValueList:
            return target.part(*bounds[:2])
        if type(target) is Frame:
            return reshaping.read(target, *bounds)
        return self._algebra.slice(target, *bounds)

    def read_cell(self, target: Value, row: Value, col: Value) -> Value:
        """`as.scalar(target[row, col])`, never pending."""
        if type(target) is ndarray and type(row) is int and type(col) is int and row > 0 and col > 0:
            try:
                return target.item(row - 1, col - 1)
            except IndexError:
                pass  # the general path words the error
        return self._algebra.scalar(self._session.call("as.scalar", self.read(target, row, None, col, None)))

    def write(
        self, value: Value, top: Value, bottom: Value, left: Value, right: Value, box: list[Value]
    ) -> Value:
        """The boxed target with `value` in place. Only the box may hold the target, or it is copied."""
        bounds = _rectangle_if_plain(box[0], top, bottom, left, right)
        if bounds is not None and type(value) is ndarray:
            return self._algebra.assign(box, *bounds, value)
        bounds = self._rectangle(box[0], top, bottom, left, right)
        if type(box[0]) is ValueList:
            return _replace_items(box, *bounds[:2], value)
        if type(box[0]) is Frame:
            return reshaping.write(box, *bounds, self._session.call("as.frame", value))
        shape = bounds[1] - bounds[0], bounds[3] - bounds[2]
        if not flag_of(value) & (MATRIX | NUMBER):
            raise PartitaError(f"cannot assign {describe(value)} to a part of a matrix")
        if shape != (1, 1) and not is_matrix(value):
            raise PartitaError(
                f"a scalar can be assigned to one cell only, not to a {shape_text(shape)} part of a matrix; "
                "use matrix(value, rows, cols)"
            )
        return self._algebra.assign(box, *bounds, value)

    def write_cell(self, value: Value, row: Value, col: Value, box: list[Value]) -> Value:
        if type(box[0]) is ndarray and type(row) is int and type(col) is int:
            rows, cols = box[0].shape
            if 0 < row <= rows and 0 < col <= cols and (type(value) is float or type(value) is int):
                return self._algebra.assign(box, row - 1, row, col - 1, col, float(value))
        return self.write(value, row, None, col, None, box)

    def add(
        self, value: Value, top: Value, bottom: Value, left: Value, right: Value, box: list[Value]
    ) -> Value:
        """`target[...] += value`, with each subscript evaluated once."""
        one_cell = type(top) is type(left) is int and bottom is right is None
        if one_cell and type(box[0]) is ndarray and type(value) in (float, int):
            return self.write_cell(self.read_cell(box[0], top, left) + value, top, left, box)
        total = self._session.call("+", self.read(box[0], top, bottom, left, right), value)
        total = self._algebra.local(total)
        return self.write(total, top, bottom, left, right, box)

    def _rectangle(
        self, target: Value, top: Value, bottom: Value, left: Value, right: Value
    ) -> tuple[int, int, int, int]:
        if type(target) is not ndarray:
            if type(target) is ValueList:
                top, bottom = place_of(target, top), place_of(target, bottom)
            elif type(target) is not Frame and not is_matrix(target):
                raise PartitaError(f"cannot index {describe(target)}")
        rows, cols = target.shape
        return self._span(target, top, bottom, rows, "row") + self._span(target, left, right, cols, "column")

    def _span(self, target: Value, first: Value, last: Value, extent: int, noun: str) -> tuple[int, int]:
        if first is None:
            return 0, extent
        if type(first) is not int:
            first = self._to_int(first)
        end = first if last is None else last if type(last) is int else self._to_int(last)
        if 1 <= first <= end <= extent:
            return first - 1, end
        noun = "item" if type(target) is ValueList and noun == "row" else noun
        if last is None:
            raise PartitaError(f"{noun} {first} is out of range for {describe(target)}")
        fault = "run backwards in" if first > end else "are out of range for"
        raise PartitaError(f"{noun}s {first}:{end} {fault} {describe(target)}")


def _rectangle_if_plain(
    target: Value, top: Value, bottom: Value, left: Value, right: Value
) -> tuple[int, int, int, int] | None:
    """The bounds in the case that loops spend their time on: ints that lie inside a dense matrix."""
    if type(target) is not ndarray:
        return None
    rows, cols = target.shape
    if top is None:
        top, bottom = 1, rows
    elif bottom is None:
        bottom = top
    if left is None:
        left, right = 1, cols
    elif right is None:
        right = left
    whole = type(top) is type(bottom) is type(left) is type(right) is int
    if whole and 0 < top <= bottom <= rows and 0 < left <= right <= cols:
        return top - 1, bottom, left - 1, right
    return None


def place_of(items: ValueList, subscript: Value) -> Value:
    if type(subscript) is not str:
        return subscript
    names = items.names or ()
    if subscript not in names:
        raise PartitaError(f"the list has no item named '{subscript}'{did_you_mean(subscript, names)}")
    return names.index(subscript) + 1


def _replace_items(box: list[ValueList], start: int, stop: int, value: Value) -> ValueList:
    """A list of the right length gives its items; anything else can only become one item."""
    if type(value) is ValueList and len(value.items) == stop - start:
        new = value.items
    else:
        description = describe(value)
        if stop - start != 1:
            raise PartitaError(f"cannot assign {description} to {stop - start} items of a list")
        new = [value]
    items = changeable(box)
    items.items[start:stop] = new
    return items
