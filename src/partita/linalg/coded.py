"""An exact product that survives slow and lost workers, through a polar code over the reals."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, kron
from sklearn.utils import check_array, check_scalar

from partita.blocks.foreign import unmasked
from partita.blocks.matrices import Dense, is_scipy, to_dense
from partita.dataset.rows.columns import DataError
from partita.dataset.rows.intake import checked_sparse
from partita.dataset.rows.sources import runtime_for
from partita.linalg.racing import first_products
from partita.ml.inputs import dense_of, is_partitioned

_MOST_TASKS = 256  # beyond which decoding loses more than a few digits


def coded_product(A: Any, B: Any, *, tasks: int = 16, stragglers: int = 3, engine: Any = None) -> Dense:
    """`A @ B`, exact to rounding, without waiting for the slowest `stragglers` of the `tasks`.

    A and B are arrays or sparse matrices. Each task multiplies a sum of blocks of A's rows by all of B.
    """
    flat = not is_partitioned(B) and np.ndim(B) == 1
    if flat:
        B = np.reshape(dense_of(B, "B") if is_scipy(B) else np.asanyarray(B), (-1, 1))
    A, B = _checked(A, "A"), _checked(B, "B")
    if A.shape[1] != B.shape[0]:
        raise DataError(f"A has {A.shape[1]:,} columns, but B has {B.shape[0]:,} rows")
    code = polar_code(tasks, stragglers)
    rows, blocks = A.shape[0], code.shape[1]
    height = -(-rows // blocks)
    # Rows are added at one scale, or a large one would drown the others. Powers of two round nothing.
    largest = to_dense(abs(A).max(axis=1)).ravel()
    scales = np.ldexp(1.0, np.frexp(largest)[1].clip(-1000, 1000))

    def factors(task: int) -> tuple[Any, Any]:
        adding = kron(csr_array(code[[task]]), eye_array(height), format="csr")[:, :rows]
        return adding @ diags_array(1 / scales) @ A, B

    def decodable(arrived: list[int]) -> Any:
        return len(arrived) >= blocks and np.linalg.matrix_rank(code[arrived]) == blocks

    products = first_products(runtime_for(engine, None).engine, tasks, factors, decodable)
    decoded = np.tensordot(np.linalg.pinv(code[list(products)]), list(products.values()), 1)
    result = decoded.reshape(-1, B.shape[1])[:rows] * (scales * (largest > 0))[:, None]
    return result[:, 0] if flat else result


def polar_code(tasks: int, stragglers: int) -> Dense:
    """Which blocks each task adds up. Any `stragglers` rows may go, and the first rows suffice.

    An input of the polar transform that reaches w outputs takes w erasures to lose. The inputs that are
    safe enough carry the blocks, and the others are frozen at zero.
    """
    check_scalar(tasks, "tasks", Integral, min_val=1, max_val=_MOST_TASKS)
    check_scalar(stragglers, "stragglers", Integral, min_val=0, max_val=tasks - 1)
    if tasks & (tasks - 1):
        raise ValueError(f"tasks must be a power of two, not {tasks}")
    transform: Any = np.ones((1, 1))
    while len(transform) < tasks:
        transform = np.kron(np.tri(2), transform)
    carries = transform.sum(axis=0) > stragglers
    return transform[np.argsort(~carries, kind="stable")][:, carries]


def _checked(matrix: Any, name: str) -> Any:
    if is_partitioned(matrix):
        raise DataError(f"{name} must be on the driver: rows that only a slow worker holds cannot be coded")
    matrix = checked_sparse(matrix, name).copy() if is_scipy(matrix) else unmasked(matrix)
    return check_array(matrix, accept_sparse="csr", dtype=np.float64, input_name=name)
