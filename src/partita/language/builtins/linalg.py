"""Linear systems, decompositions and contractions."""

from __future__ import annotations

import math
import re

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, shape_text
from partita.blocks.room import check_dense, check_room
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import check_square, vector
from partita.numerics import decompositions
from partita.numerics.rearranging import diagonal_matrix


def _finite(A: Dense, name: str) -> Dense:
    if not np.isfinite(A).all():
        raise PartitaError(f"{name} needs a matrix with no NaN or infinity")
    return A


@builtin("solve")
def solve(A: Dense, b: Dense) -> Dense:
    """The x with A %*% x = b, for a square matrix that is not singular."""
    if not A.shape[0] == A.shape[1] == b.shape[0]:
        raise PartitaError(
            "solve needs a square matrix and a right-hand side with as many rows, "
            f"not shapes {shape_text(A.shape)} and {shape_text(b.shape)}"
        )
    return decompositions.solve(A, b)


@builtin("inv", "inverse")
def invert(A: Dense, /) -> Dense:
    """The inverse of a square matrix that is not singular."""
    check_square(A, "inv")
    return decompositions.solve(A, np.eye(len(A)), "inv")


@builtin("det")
def determinant(A: Dense, /) -> float:
    """The determinant."""
    check_square(A, "det")
    check_dense(A.shape, "det of a {} matrix", copies=2)
    return float(np.linalg.det(A))


@builtin("cholesky")
def cholesky(A: Dense, /) -> Dense:
    """The lower triangle L with L %*% t(L) = A, for a symmetric positive definite matrix."""
    check_square(A, "cholesky")
    return decompositions.cholesky(_finite(A, "cholesky"))


@builtin("qr")
def qr(A: Dense, /) -> tuple[Dense, Dense]:
    """[H, R]: the Householder vectors whose reflections make Q, in columns, and R. Both are shaped as A."""
    return decompositions.householder_qr(_finite(A, "qr"))


@builtin("lu")
def lu(A: Dense, /) -> tuple[Dense, Dense, Dense]:
    """[P, L, U] with P %*% A = L %*% U."""
    check_square(A, "lu")
    return decompositions.lu(_finite(A, "lu"))


@builtin("eigen")
def eigen(A: Dense, /) -> tuple[Dense, Dense]:
    """The eigenvalues in ascending order, and unit eigenvectors in columns. Complex ones are an error."""
    check_square(A, "eigen")
    values, vectors = decompositions.eigen(_finite(A, "eigen"))
    return values[:, None], vectors


@builtin("svd")
def svd(A: Dense, /) -> tuple[Dense, Block, Dense]:
    """The thin [U, S, V] with U %*% S %*% t(V) = A. S is diagonal, and descends."""
    left, values, right = decompositions.svd(_finite(A, "svd"))
    return left, diagonal_matrix(values), right


@builtin("sqrtMatrixJava")
def square_root(A: Dense, /) -> Dense:
    """The principal square root of a matrix."""
    check_square(A, "sqrtMatrixJava")
    return decompositions.square_root(_finite(A, "sqrtMatrixJava"))


@builtin("einsum")
def einsum(equation: str, *matrices: Dense) -> Dense | float:
    """A sum of products such as "ij,jk->ik". One letter stands for a vector, and none for a scalar."""
    parsed = re.fullmatch(r"([a-zA-Z]{1,2}(?:,[a-zA-Z]{1,2})*)->[a-zA-Z]{0,2}", equation.replace(" ", ""))
    terms = parsed[1].split(",") if parsed else []
    if not parsed or len(terms) != len(matrices):
        raise PartitaError(
            f'einsum needs one or two letters for each matrix, as in "ij,j->i", not "{equation}"'
        )
    operands = [
        x if len(term) == 2 else vector(x, f'the operand "{term}" of einsum')
        for term, x in zip(terms, matrices, strict=True)
    ]
    extents: dict[str, int] = {}
    for term, operand in zip(terms, operands, strict=True):
        for letter, extent in zip(term, operand.shape, strict=True):
            if extents.setdefault(letter, extent) != extent:
                raise PartitaError(f'einsum: "{letter}" stands for both {extents[letter]:,} and {extent:,}')
    output = parsed[0].partition("->")[2]
    if len(set(output) & set(extents)) < len(output):
        raise PartitaError(f'einsum: the letters of "{output}" must differ, and each occur before the arrow')
    shape = tuple(extents[letter] for letter in output)
    check_room(16 * math.prod(shape), "the {} result of einsum", shape)
    result = np.array(np.einsum(parsed[0], *operands, optimize=True), order="C")
    return float(result) if not output else result[:, None] if len(output) == 1 else result
