"""Vector functions and random numbers."""

import numpy as np
import pytest
import scipy.stats

from partita.dataset.runtime import Runtime

SPECIAL = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    np.inf,
    -np.inf,
    np.nan,
    5e-324,
    2.2e-308,
    1.8e308,
    709.78,
    709.79,
    -745.1,
    -745.2,
]


@pytest.mark.parametrize(("name", "units"), [("exp", 1), ("log", 1), ("tanh", 4)])
def test_vector_functions_are_within_a_few_units_in_the_last_place(run, random, name, units):
    sizes = 10.0 ** random.uniform(-320, 308, 20_000) * random.choice([-1, 1], 20_000)
    x = np.concatenate([SPECIAL, sizes, random.uniform(-750, 750, 20_000), random.normal(1, 1, 20_000)])
    with np.errstate(all="ignore"):
        exact = getattr(np, name)(x.astype(np.longdouble))
        rounded = exact.astype(float)
        got = run(f"r = {name}(x)", "r", x=x)["r"].ravel()
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(got[~finite], rounded[~finite])
        slack = units + (np.finfo(np.longdouble).eps == np.finfo(float).eps)
        assert (abs(got - exact) <= slack * abs(np.spacing(rounded)))[finite].all()


@pytest.mark.parametrize("options", ["min=-2, max=3", "sparsity=0.5", "pdf='poisson', lambda=4"])
@pytest.mark.parametrize("cols", [1, 3, 41])
def test_a_seed_gives_the_same_cells_on_every_path(run, options, cols):
    text = f"R = rand(rows=3001, cols={cols}, seed=5, {options})"
    paths = {"lazy_cells": 10**9}, {"lazy_cells": 0}, {"lazy_cells": 0, "native": False}
    paths += ({"lazy_cells": 0, "driver_bytes": 0, "partition_bytes": 5000},)
    eager, *others = (run(text, "R", Runtime(**settings))["R"] for settings in paths)
    for other in others:
        np.testing.assert_array_equal(other, eager)


@pytest.mark.parametrize(("options", "law"), [("min=0, max=1", "uniform"), ("pdf='normal'", "norm")])
def test_draws_follow_their_law_and_neighbours_are_independent(run, options, law):
    R = run(f"R = rand(rows=20000, cols=10, seed=1, {options})", "R")["R"]
    assert scipy.stats.kstest(R.ravel(), law).pvalue > 0.001
    correlations = np.corrcoef(np.hstack([R[1:], R[:-1]]).T) - np.eye(20)
    assert abs(correlations).max() < 4.5 / np.sqrt(len(R))


@pytest.mark.parametrize("sparsity", [0.001, 0.3])
def test_sparsity_is_the_share_of_nonzeros(run, sparsity):
    kept = run(f"n = sum(rand(rows=2000, cols=1000, sparsity={sparsity}, seed=2) != 0)", "n")["n"]
    assert abs(kept - 2e6 * sparsity) < 4 * np.sqrt(2e6 * sparsity)


@pytest.mark.parametrize("options", ["sparsity=0.05", "sparsity=0.04, pdf='normal'", "sparsity=0"])
def test_a_sparse_draw_is_the_same_on_the_driver_and_in_partitions(run, options):
    text = f"R = rand(rows=9000, cols=300, seed=5, {options})"
    partitioned = Runtime(driver_bytes=0, partition_bytes=300_000)
    np.testing.assert_array_equal(run(text, "R", partitioned)["R"], run(text, "R", Runtime())["R"])
