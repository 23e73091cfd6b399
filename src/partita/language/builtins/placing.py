"""Giving a builtin a form for matrices that live on the engine. One that has none gathers them.

    @builtin("rev")
    @on_engine("x", lambda algebra, x: partitioned.rearranging.reverse(algebra, x))
    def reverse(x: Block) -> Block: ...

The form runs if one of the named arguments lives on the engine. It takes the algebra and then the builtin's
own arguments, of which the named ones are computed but not gathered. It may decline by giving None.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

import numpy as np

from partita import partitioned
from partita.algebra import Algebra, LazyMatrix, handle, is_matrix
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block
from partita.dataset.runtime import Runtime
from partita.engines.threads import Threads
from partita.language.builtins.registry import takes_session
from partita.language.conversions import type_named
from partita.language.values import Value

if TYPE_CHECKING:
    from partita.language.session import Session

Function = Callable[..., Any]

_NEEDS_NO_GATHERING = (np.ndarray, float, type(None))


def on_engine(names: str, form: Function) -> Callable[[Function], Function]:
    """The function that this makes takes a `Session` first, whether or not the eager one does."""
    return partial(
        _with_form, names, lambda session, *values, **named: form(session.algebra, *values, **named)
    )


def by_rows(names: str, summed: bool = False, keeps_sparse: bool = False) -> Callable[[Function], Function]:
    """The builtin runs on each partition of the named arguments, and its results are stacked or `summed`.

    A row of its result, or a term of the sum, needs only that row of those arguments.
    """

    def declare(eager: Function) -> Function:
        def form(session: Session, *values: Value, **named: Value) -> Any:
            return _by_partition(
                session, placed, places, summed, keeps_sparse, session.computed(values), named
            )

        placed = _with_form(names, form, eager)
        places = [place for place, name in enumerate(_own_parameters(eager)) if name in names.split()]
        return placed

    return declare


def _own_parameters(eager: Function) -> dict[str, inspect.Parameter]:
    return {name: p for name, p in inspect.signature(eager).parameters.items() if p.annotation != "Session"}


def _with_form(names: str, form: Function, eager: Function) -> Function:
    parameters, wants_session = _own_parameters(eager), takes_session(eager)
    gathered_as = {list(parameters).index(name): parameters[name].annotation for name in names.split()}

    @wraps(eager)
    def placed(session: Session, /, *values: Value, **named: Value) -> Any:
        for place in gathered_as:
            if type(values[place]) not in _NEEDS_NO_GATHERING:
                algebra, operands = session.algebra, [values[place] for place in gathered_as]
                algebra.force(*operands)
                away = [x for x in operands if type(x) is LazyMatrix and x.node.is_partitioned]
                if away and (result := form(session, *values, **named)) is not None:
                    return _settled(algebra, result, away[0].shape[0])
                values = tuple(_gathered(algebra, x, gathered_as.get(i)) for i, x in enumerate(values))
                break
        return eager(session, *values, **named) if wants_session else eager(*values, **named)

    for name in names.split():
        lazy = re.sub("Block|Dense", "Matrix", parameters[name].annotation)
        parameters[name] = parameters[name].replace(annotation=lazy)
    first = inspect.Parameter("session", next(iter(parameters.values())).kind, annotation="Session")
    placed.__signature__ = inspect.Signature([first, *parameters.values()])  # type: ignore[attr-defined]
    placed.__annotations__ = eager.__annotations__ | {"session": "Session"}
    return placed


def _gathered(algebra: Algebra, value: Value, annotation: str | None) -> Value:
    return type_named(annotation).convert(algebra, value, "") if annotation and is_matrix(value) else value


def _settled(algebra: Algebra, result: Any, rows: int) -> Value:
    """A result stays on the engine if it has its argument's `rows`, or is too large for the driver."""
    if not hasattr(result, "parts"):
        return result
    if not min(result.shape):
        return np.empty(result.shape)
    if result.shape[0] != rows and algebra.runtime.stays_on_driver(result.bytes):
        return result.collect()
    return handle(result)


def _by_partition(
    session: Session,
    placed: Function,
    places: Sequence[int],
    summed: bool,
    keeps_sparse: bool,
    values: list[Value],
    named: Any,
) -> Any:
    matrices = [values[place] for place in places]
    others = [None if place in places else value for place, value in enumerate(values)]
    function = partial(_on_blocks, placed, places, others, named)
    if len({matrix.shape[0] for matrix in matrices}) > 1:
        return None
    try:
        cols = function(0, *(np.zeros((1, matrix.shape[1])) for matrix in matrices)).shape[1]
    except PartitaError:  # again on stand-ins that take no memory, so that it names the true shapes
        function(0, *(np.broadcast_to(0.0, matrix.shape) for matrix in matrices))
        raise
    inputs = partitioned.rows.aligned(session.algebra, *matrices, cells=0 if summed else cols)
    if summed:
        return partitioned.rows.reduced(function, inputs, np.add)
    return partitioned.rows.mapped(function, inputs, keeps_sparse and inputs[0].is_sparse)


def _on_blocks(
    placed: Function, places: Sequence[int], others: list[Value], named: Any, first: int, *blocks: Block
) -> Block:
    from partita.language.session import Session

    values = dict(enumerate(others)) | dict(zip(places, blocks, strict=True))
    return placed(Session(Runtime(Threads(1)), {}), *values.values(), **named)
