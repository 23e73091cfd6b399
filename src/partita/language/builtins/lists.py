"""Lists. Indexing one gives a list, and a cast takes the item out."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from partita.algebra import LazyScalar, Matrix
from partita.blocks.errors import PartitaError
from partita.language.builtins.registry import builtin
from partita.language.conversions import type_named
from partita.language.indexing import place_of
from partita.language.values import Scalar, Value, ValueList, changeable, describe

if TYPE_CHECKING:
    from partita.language.session import Session


@builtin("list")
def make_list(*items: Value, **named: Value) -> ValueList:
    """A list of values, all with names or all without. `[a, b]` is `list(a, b)`."""
    if items and named:
        raise PartitaError("either all the items of a list have names, or none")
    return ValueList(named.values(), named) if named else ValueList(items)


@builtin("append")
def append_item(items: ValueList, item: Value) -> ValueList:
    """The list with one more item at its end. A list of one adds its item; a named list keeps its name."""
    name = ""
    if isinstance(item, ValueList) and len(item.items) == 1:
        name, item = item.names[0] if item.names else "", item.items[0]
    box = [items]
    del items
    longer = changeable(box)
    longer.items.append(item)
    if longer.names is not None:
        longer.names.append(name)
    return longer


@builtin("remove")
def remove_item(items: ValueList, place: int | str) -> tuple[ValueList, ValueList]:
    """The list without the item at a place or of a name, and a list of that item."""
    index = place_of(items, place) - 1
    if not 0 <= index < len(items.items):
        raise PartitaError(f"item {place} is out of range for {describe(items)}")
    taken, box = items.part(index, index + 1), [items]
    del items
    shorter = changeable(box)
    del shorter.items[index]
    if shorter.names is not None:
        del shorter.names[index]
    return shorter, taken


@builtin("as.list")
def inner_list(items: ValueList) -> ValueList:
    """The list inside a list of one list; any other list itself."""
    return items.items[0] if len(items.items) == 1 and isinstance(items.items[0], ValueList) else items


@builtin("as.scalar")
def only_item(session: Session, items: ValueList) -> Scalar | LazyScalar:
    """The scalar in a list of one."""
    if len(items.items) != 1:
        raise PartitaError(f"as.scalar needs a list of one, not {describe(items)}")
    (item,) = items.items
    return item if isinstance(item, Scalar | LazyScalar) else session.call("as.scalar", item)


@builtin("as.matrix")
def list_as_matrix(session: Session, items: ValueList) -> Matrix:
    """The matrix in a list of one, or a list of numbers as a column."""
    if len(items.items) == 1:
        return session.call("as.matrix", items.items[0])
    session.algebra.force(*items.items)
    convert = type_named("float").converter(session.algebra, "each item of the list", unwraps=True)
    return np.array([convert(item) for item in items.items], np.float64).reshape(-1, 1)


@builtin("cbind")
def items_side_by_side(session: Session, first: ValueList, *more: Value) -> Value:
    """A list's matrices or frames joined side by side. With one more argument, it is `append`."""
    return _joined(session, "cbind", (first, *more))


@builtin("rbind")
def items_stacked(session: Session, first: ValueList, *more: Value) -> Value:
    """A list's matrices or frames joined one below another. With one more argument, it is `append`."""
    return _joined(session, "rbind", (first, *more))


def _joined(session: Session, name: str, values: tuple[Value, ...]) -> Value:
    if len(values) == 2:  # as in SystemDS
        return session.call("append", *values)
    parts = [part for value in values for part in (value.items if isinstance(value, ValueList) else [value])]
    cells = [
        session.call("as.matrix", part) if isinstance(part, Scalar | LazyScalar) else part for part in parts
    ]
    return session.call(name, *cells) if cells else np.zeros((0, 0))
