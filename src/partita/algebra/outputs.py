"""Giving a matrix to its caller, in the forms of other libraries."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from partita.algebra import is_matrix
from partita.blocks.matrices import Block, Dense, to_dense

if TYPE_CHECKING:
    from partita.dataset.runtime import Runtime


class Convertible:
    """The conversions that a script's result and the Python matrix share."""

    __slots__ = ()

    def __partita_block__(self) -> Any:
        """The computed block or partitions, by which every kind of matrix passes to the others. Read only."""
        raise NotImplementedError

    def _own_runtime(self) -> Runtime:
        raise NotImplementedError

    def _own_block(self) -> Block:
        """The caller asked for all of it, so the budget does not apply."""
        stored = self.__partita_block__()
        return stored.copy() if is_matrix(stored) else stored.collect()

    def toNumPy(self) -> Dense:
        """A dense, 2-D array of doubles that the caller owns."""
        return to_dense(self._own_block())

    def toSciPy(self) -> Any:
        """A `csr_array` that the caller owns."""
        from scipy.sparse import csr_array

        return csr_array(self._own_block())

    def toDF(self) -> Any:
        """A Spark DataFrame, or Dask's on Dask: `__INDEX`, the row's number from 1, then C1, C2, ..."""
        from partita.dataset.frame_matrices import to_frame

        return to_frame(self._own_runtime(), self.__partita_block__())
