"""The matrix value: the eager path, ownership and forcing."""

from partita.algebra.core import Algebra
from partita.algebra.values import LazyMatrix, LazyScalar, Matrix, Number, handle, is_matrix

__all__ = ["Algebra", "LazyMatrix", "LazyScalar", "Matrix", "Number", "handle", "is_matrix"]
