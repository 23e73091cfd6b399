"""Which values a matrix holds. All NaNs are one value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from partita import partitioned
from partita.algebra import Algebra, Matrix
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, is_sparse
from partita.graph.aggregates import MAX, ROW_SUMS
from partita.graph.cellwise import AND, EQUAL, IS_NAN, NOT_EQUAL
from partita.graph.structure import TRANSPOSE
from partita.language.builtins.placing import by_rows, on_engine
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import check_shape
from partita.numerics import distinct

if TYPE_CHECKING:
    from partita.language.session import Session


def _direction(text: str) -> str:
    if text.lower() not in ("rc", "r", "c"):
        raise PartitaError(f'dir must be "rc" for all cells, "r" for rows or "c" for columns, not "{text}"')
    return text.lower()


def _transposed(block: Block) -> Block:
    return TRANSPOSE.evaluate([block])


def _unique_on_engine(algebra: Algebra, data: Matrix, dir: str) -> Any:
    return partitioned.distinct.unique(algebra, data) if _direction(dir) == "rc" else None


@builtin("unique")
@on_engine("data", _unique_on_engine)
def unique(data: Block, dir: str = "rc") -> Block:
    """The distinct values as they first appear: in a column, or of each row ("r") or column ("c"), padded."""
    match _direction(dir):
        case "r":
            return distinct.unique_by_row(data)
        case "c":
            return _transposed(distinct.unique_by_row(_transposed(data)))
    return distinct.unique(data)[:, None]


@builtin("countDistinct", "countDistinctApprox")
def count_distinct(session: Session, data: Matrix, dir: str = "rc", type: str = "KMV") -> Dense | int:
    """The exact number of distinct values: of all cells, or of each row ("r") or column ("c")."""
    match _direction(dir):
        case "r":
            return count_in_rows(session, data, type)
        case "c":
            return count_in_columns(session, data, type)
    return _count(session, data)


@on_engine("data", lambda algebra, data: partitioned.distinct.count(algebra, data))
def _count(data: Block) -> int:
    return distinct.count(data)


@builtin("rowCountDistinct", "rowCountDistinctApprox")
@by_rows("data")
def count_in_rows(data: Block, type: str = "KMV") -> Dense:
    """The exact number of distinct values in each row."""
    return distinct.count_by_row(data)[:, None]


@builtin("colCountDistinct", "colCountDistinctApprox")
@on_engine("data", lambda algebra, data, _: partitioned.distinct.count_by_column(algebra, data))
def count_in_columns(data: Block, type: str = "KMV") -> Dense:
    """The exact number of distinct values in each column."""
    return distinct.count_by_row(_transposed(data))[None, :]


def _any(session: Session, flags: Matrix) -> bool:
    return session.algebra.scalar(session.algebra.apply(MAX, flags)) > 0


@builtin("contains")
def contains_value(session: Session, target: Matrix, pattern: float) -> bool:
    """Whether some cell equals `pattern`, which may be NaN."""
    apply = session.algebra.apply
    if pattern == 0 and is_sparse(target):
        return session.algebra.local(target).size < target.shape[0] * target.shape[1]
    return _any(session, apply(EQUAL, target, pattern) if pattern == pattern else apply(IS_NAN, target))


@builtin("contains")
def contains_row(session: Session, target: Matrix, pattern: Dense) -> bool:
    """Whether some row equals the row `pattern`."""
    if pattern.shape == (1, 1):
        return contains_value(session, target, float(pattern[0, 0]))
    check_shape(pattern, (1, target.shape[1]), "the pattern of contains")
    apply = session.algebra.apply
    # Counting among the non-zeros alone keeps a sparse target sparse.
    stored = apply(NOT_EQUAL, target, 0.0)
    matching = apply(EQUAL, target, np.where(pattern == 0, np.nan, pattern))
    wanted = int(np.count_nonzero(pattern))
    complete, clean = (apply(EQUAL, apply(ROW_SUMS, flags), wanted) for flags in (matching, stored))
    return _any(session, apply(AND, complete, clean))
