"""Python's operators stand in for DML's where the types are known. They must give the same values."""

import itertools
import math

import numpy as np
import pytest

from partita import MLContext, dml

INTS = [0, 1, -1, 3, -7, 2**62, 2**63 - 1, -(2**63)]
DOUBLES = [0.0, -0.0, 0.5, -0.5, 2.5, -7.25, 1e-300, 1e300, 710.0, math.inf, -math.inf, math.nan]
BINARY = [f"a {op} b" for op in ("+", "-", "*", "/", "%%", "%/%", "^", "<", "==")] + [
    "min(a, b)",
    "max(a, b)",
]
FUNCTIONS = ("-", "abs", "floor", "ceil", "round", "sqrt", "log", "exp", "sin", "tan", "atan", "tanh")
UNARY = [f"{name}(a)" for name in FUNCTIONS] + ["a ^ 2", "a ^ 0.3", "a ^ -3", "a %/% 2", "a %% 3"]


def results(formula, pairs, types):
    script = f"""
        f = function({types[0]} a, {types[1]} b) return (unknown r) {{ r = {formula} }}
        out = list()
        for (k in 1:length(left)) out = append(out, f(as.scalar(left[k]), as.scalar(right[k])))
    """
    left, right = zip(*pairs, strict=True)
    return MLContext().execute(dml(script).input(left=left, right=right).output("out")).get("out")


@pytest.mark.parametrize("formula", BINARY + UNARY)
def test_known_types_change_no_result(formula):
    samples = {"int": INTS, "double": DOUBLES}
    for types in itertools.product(samples, repeat=2):
        pairs = list(itertools.product(*map(samples.get, types)))
        typed, general = results(formula, pairs, types), results(formula, pairs, ("unknown", "unknown"))
        for pair, ours, theirs in zip(pairs, typed, general, strict=True):
            assert type(ours) is type(theirs), pair
            assert ours == theirs or (math.isnan(ours) and math.isnan(theirs)), pair


@pytest.mark.parametrize("formula", BINARY + UNARY)
def test_single_cells_agree_with_whole_matrices(formula):
    A, B = (np.array(column)[:, None] for column in zip(*itertools.product(DOUBLES, repeat=2), strict=True))
    by_cell = formula.replace("(a", "(A[k, 1]").replace("a ", "A[k, 1] ").replace(" b", " B[k, 1]")
    script = f"a = A; b = B; whole = {formula}; cells = A; for (k in 1:nrow(A)) cells[k, 1] = {by_cell}"
    whole, cells = (
        MLContext().execute(dml(script).input(A=A, B=B).output("whole", "cells")).get("whole", "cells")
    )
    np.testing.assert_allclose(cells, whole, rtol=1e-14)
