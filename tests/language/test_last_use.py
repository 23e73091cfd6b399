"""A variable lets go of its value at its last use, so the planner stores less and writes are in place."""

import tracemalloc

import numpy as np
import pytest

from partita import MLContext, dml
from partita.dataset.runtime import Runtime

X = np.random.default_rng(0).random((5000, 4))


def plan(script, capsys):
    MLContext(runtime=Runtime(lazy_cells=100)).setExplain(True).execute(dml(script).input(X=X))
    return capsys.readouterr().out


@pytest.mark.parametrize(
    "use",
    [
        "print(sum(A))",
        'print("sum " + sum(A) + ", largest " + max(A))',
        'print("%f %f", sum(A), max(A))',
        "if (sum(A) > 0) print(1)",
        "if (nrow(A) > 1) print(sum(A)) else print(min(A))",
        "for (i in 1:min(A)) print(i)",
        "R = matrix(0, 1, 1); R[1, 1] = sum(A)",
        "f = function(matrix[double] M) { print(sum(M)) }\nf(A)",
        "f = function(matrix[double] M) return (matrix[double] B, double s) { B = M; s = sum(M) }\n"
        "[B, s] = f(A); print(s)",
    ],
)
def test_a_matrix_is_not_stored_for_its_last_use(use, capsys):
    text = plan(f"A = rowSums(X) * 2\n{use}", capsys)
    assert "Plan: 1 pass" in text
    assert "stores the" not in text


def test_a_matrix_that_is_used_again_is_stored(capsys):
    assert "stores the" in plan("A = rowSums(X) * 2\nprint(sum(A))\nprint(max(A))", capsys)


@pytest.mark.parametrize(
    "loop",
    [
        "for (i in 1:9) R[i, ] = R[i + 1, ] + i",
        "parfor (i in 1:9, par=1) R[i, ] = R[i, ] + i",
        "parfor (i in 1:9, check=0, par=1) { k = k + 1; R[i, 1] = k }",
        "f = function(matrix[double] M) return (matrix[double] M) { M[2, 2] = 1 }\nfor (i in 1:9) R = f(R)",
    ],
)
def test_writes_copy_nothing(loop):
    script = dml(f"k = 0; R = matrix(1, 1000, 200); R[1, 1] = 2\n{loop}\nn = nrow(R)")
    MLContext().execute(script)  # so that imports are not counted
    tracemalloc.start()
    try:
        MLContext().execute(script)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * 8 * 1000 * 200
