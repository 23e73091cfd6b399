"""Each form for partitioned matrices against the eager one."""

import numpy as np
import pytest
import scipy.sparse
from mock_cluster import MockCluster
from numpy.testing import assert_allclose, assert_array_equal

from partita.blocks.errors import PartitaError

ROWS = 120
IMAGES = "input_shape=[nrow(x), 1, 2, 3], stride=[1, 1], padding=[1, 1]"
FILTERS = f"{IMAGES}, filter_shape=[2, 1, 2, 2]"
POOL = f"{IMAGES}, pool_size=[2, 2]"
FILTER = "matrix(seq(1, 8), 2, 4)"

# x has ties, zeros, NaN and infinities; y and z are labels, w holds counts and v is any column.
EXACT = [
    "cummin(x)",
    "cummax(x)",
    "rev(x)",
    "roll(x, 47)",
    "roll(x, 0)",
    "order(target=x, by=2)",
    "order(target=x, by=1, decreasing=TRUE)",
    "order(target=x, by=matrix('3 1', 1, 2), index.return=TRUE)",
    "order(target=x, by=matrix('1 2 4', 3, 1), decreasing=TRUE, index.return=TRUE)",
    "order(target=v)",
    "removeEmpty(target=x, margin='rows')",
    "removeEmpty(target=x, margin='cols')",
    "removeEmpty(target=x, margin='rows', select=w)",
    "removeEmpty(target=x, margin='cols', select=matrix('1 0 0 1 1 0', 1, 6))",
    "removeEmpty(target=x, margin='rows', select=w < 0)",
    "removeEmpty(target=x > Inf, margin='cols')",
    "nrow(removeEmpty(target=x, margin='rows', select=w < 0, empty.return=FALSE))",
    "matrix(x, nrow(x) / 2, 12)",
    "matrix(x, 6 * nrow(x), 1)",
    "matrix(x, 6, nrow(x), byrow=FALSE)",
    "matrix(x, 2 * nrow(x), 3, byrow=FALSE)",
    "diag(v)",
    "diag(diag(v))",
    "trace(diag(w))",
    "lower.tri(target=x, diag=TRUE, values=TRUE)",
    "upper.tri(target=x, values=TRUE)",
    "unique(x)",
    "unique(v)",
    "countDistinct(x)",
    "countDistinct(x, dir='r')",
    "colCountDistinct(x)",
    "median(v)",
    "median(x[, 2], w)",
    "quantile(v, 0.3)",
    "quantile(v, seq(0, 1, 0.02))",
    "quantile(x[, 1], w, seq(0, 1, 0.1))",
    "table(y, z)",
    "table(y, z, w, 3, 9)",
    "table(y, 1)",
    "table(seq(1, nrow(y)), z * 9)",
    "table(cbind(y, z), cbind(z, z), 2)",
    "aggregate(target=x, groups=y, fn='min', weights=w)",
    "aggregate(target=x, groups=y, fn='max', ngroups=9)",
    "aggregate(target=x, groups=y, fn='count', ngroups=3)",
    f"max_pool(x, {POOL})",
    "t(x)",
    "rbind(x, x[7:60, ], x)",
    "x[31:95, 2:4]",
]
ROUNDED = [
    "cumsum(x)",
    "cumsum(v)",
    "cumprod(x / 2 + 1)",
    "cumprod(x)",
    "rowcumsum(x)",
    "cumsumprod(cbind(w, z / 4))",
    "interQuartileMean(v)",
    "interQuartileMean(x[, 3], w)",
    "interQuartileMean(w * 0 + 0.1)",
    "aggregate(target=x, groups=y, fn='sum', weights=w)",
    "aggregate(target=x, groups=y, fn='mean', ngroups=4)",
    "aggregate(target=x, groups=y, fn='variance', weights=w)",
    "aggregate(target=v, groups=z * 2, fn='centralmoment', order=3)",
    "pnorm(target=x, sd=2)",
    "icdf(target=z / 5, dist='t', df=3)",
    f"conv2d(x, {FILTER}, {FILTERS})",
    f"conv2d_backward_filter(cbind(w, z, w, z, w, z), cbind(w, z) %*% matrix(seq(1, 48), 2, 24), {FILTERS})",
    f"conv2d_backward_data({FILTER}, cbind(x, x, x, x), {FILTERS})",
    f"avg_pool(x, {POOL})",
    f"max_pool_backward(x, cbind(x, x), {POOL})",
    f"avg_pool_backward(x, cbind(x, x), {POOL})",
]


def data(rng, rows=ROWS, sparse=False):
    x = rng.integers(-2, 3, (rows, 6)) * (rng.random((rows, 6)) < (0.2 if sparse else 0.6)) * 1.0
    x[:, 4] = 0
    x[rows // 2, 1], x[rows - 9, 0], x[rows - 5, 2], x[rows - 3, 1] = np.nan, np.inf, -np.inf, np.nan
    y, z = rng.integers(1, 6, (rows, 1)) * 1.0, rng.integers(1, 5, (rows, 1)) * 1.0
    y[3] = np.nan
    v = rng.normal(size=(rows, 1)) * 10.0 ** rng.integers(-3, 3, (rows, 1))
    w = rng.integers(0, 3, (rows, 1)) * 1.0
    return {"x": scipy.sparse.csr_array(x) if sparse else x, "y": y, "z": z, "v": v, "w": w}


def named_in(expression, inputs):
    words = set("".join(c if c.isalnum() else " " for c in expression).split())
    return {name: value for name, value in inputs.items() if name in words}


def compare(run, eager, inputs, gathered=None, expressions=EXACT + ROUNDED):
    for expression in expressions:
        used = named_in(expression, inputs)
        got, wanted = (runner(expression, **used) for runner in (run, eager))
        assert np.shape(got) == np.shape(wanted), expression
        rounding = 1e-11 * (expression not in EXACT)
        assert_allclose(got, wanted, rtol=rounding, atol=rounding, err_msg=expression)
        assert all(rows * cols < 60 for rows, cols in gathered or ()), expression


@pytest.mark.parametrize("sparse", [False, True])
def test_forms_agree_and_gather_nothing(run, eager, rng, gathered, small_sparse, sparse):
    run.context.runtime.partition_bytes = 600
    expressions = [text for text in EXACT + ROUNDED if not sparse or named_in(text, {"x": None})]
    compare(run, eager, data(rng, sparse=sparse), gathered, expressions=expressions)


@pytest.mark.parametrize("sparse", [False, True])
def test_empty_partitions(runner, eager, rng, small_sparse, sparse):
    """Filtering out runs of rows empties the first partition, the last and some between."""
    inputs = data(rng, 3 * ROWS, sparse)
    keep = np.isin(np.arange(3 * ROWS) // 20, [5, 6, 10, 11, 12, 13])[:, None] * 1.0
    run = runner(MockCluster(6), partition_bytes=10**6)
    for expression in EXACT + ROUNDED:
        used = named_in(expression, inputs)
        text = "".join(f"{x} = removeEmpty(target={x}, margin='rows', select=keep)\n" for x in used)
        got, wanted = (
            r.execute(f"{text}result = as.matrix({expression})", keep=keep, **used) for r in (run, eager)
        )
        assert_allclose(got.toNumPy(), wanted.toNumPy(), rtol=1e-11, atol=1e-11, err_msg=expression)


def test_the_driver_hears_no_more_from_more_rows(runner, rng):
    run = runner(MockCluster(2), partition_bytes=1 << 30)
    few, many = data(rng, 600), data(rng, 12_000)
    for expression in EXACT + ROUNDED:
        moved = []
        for inputs in few, many:
            run.execute(f"result = {expression}", **named_in(expression, inputs))
            moved.append(run.traffic.bytes_returned + run.traffic.bytes_sent)
        assert moved[1] < 1.3 * moved[0], expression


def test_a_corner_as_text(runner, eager, rng, gathered):
    inputs, expression = {"x": data(rng)["x"]}, "toString(x, rows=4, cols=3)"
    assert runner(MockCluster())(expression, **inputs) == eager(expression, **inputs)
    assert all(rows <= 4 for rows, _ in gathered)


@pytest.mark.parametrize("sparse", [False, True])
def test_indexed_writes(run, eager, rng, small_sparse, sparse):
    text = "x[20:70, 2] = v[1:51, ]; x[3, ] = matrix(7, 1, 6); x[100, 1] = 4; x[, 6] = v; result = x"
    inputs = named_in(text, data(rng, sparse=sparse))
    assert_array_equal(run.execute(text, **inputs).toNumPy(), eager.execute(text, **inputs).toNumPy())


def test_a_partitions_own_total_may_overflow(run):
    x = np.full((400, 1), 1e200)
    x[0] = 0
    assert_array_equal(run("cumprod(x)", x=x), np.zeros_like(x))
    x = np.zeros((400, 1))
    x[0], x[-2:] = -1.5e308, 1.5e308
    assert_array_equal(run("cumsum(x)", x=x), x.cumsum(0))


def test_equal_keys_are_spread_over_the_partitions(runner):
    x = np.column_stack([np.ones(4000), np.arange(4000)])
    run = runner(MockCluster(4), partition_bytes=8000)
    assert_array_equal(run("order(target=x)", x=x), x)
    assert run.traffic.bytes_shuffled < x.nbytes
    assert max(store.used for store in run.context.runtime.engine.stores) < x.nbytes


@pytest.mark.parametrize("fn", ["sum", "count", "mean", "variance", "min"])
@pytest.mark.parametrize("sparse", [False, True])
def test_more_groups_than_the_driver_has_room_for(runner, eager, rng, small_sparse, fn, sparse):
    inputs = data(rng, 900, sparse) | {"y": rng.integers(1, 9000, (900, 1)) + 0.5}
    expression = f"aggregate(target=x, groups=y, weights=w, fn='{fn}', ngroups=8000)"
    run = runner(MockCluster(3), memory="1MB", partition_bytes=30_000)
    inputs = named_in(expression, inputs)
    run.execute(f"result = {expression}", **inputs)
    assert run.traffic.bytes_returned < 50_000
    assert_allclose(run(expression, **inputs), eager(expression, **inputs), atol=1e-12)


@pytest.mark.parametrize(
    "expression",
    [
        "table(z, z - (seq(1, nrow(z)) == 100) * 9)",
        "aggregate(target=v, groups=z - (seq(1, nrow(z)) == 77) * 9, fn='sum')",
        "aggregate(target=v, groups=z, fn='mode')",
        "order(target=x, by=7)",
        "median(v, v)",
        "quantile(x, 0.5)",
        "diag(x)",
        "removeEmpty(target=x, margin='cols', select=w)",
        f"conv2d(x[, 1:5], {FILTER}, {FILTERS})",
    ],
)
def test_mistakes_are_worded_as_on_the_driver(runner, eager, rng, expression):
    messages, inputs = [], named_in(expression, data(rng))
    for run in runner(MockCluster(3), partition_bytes=300), eager:
        with pytest.raises(PartitaError) as caught:
            run(expression, **inputs)
        messages.append(caught.value.message)
    assert messages[0] == messages[1]


def test_what_has_no_form_is_refused_beyond_the_budget(runner):
    with pytest.raises(PartitaError, match=r"a 600 x 600 matrix is needed whole, .* budget is 1"):
        runner(memory="1MB", partition_bytes=100_000)("inv(rand(rows=600, cols=600))")


@pytest.mark.parametrize("fixture", ["spark", "dask_client"])
def test_a_sample_on_real_engines(request, runner, eager, rng, fixture):
    expressions = ["order(target=x, by=2)", f"max_pool(x, {POOL})"]
    compare(runner(request.getfixturevalue(fixture)), eager, data(rng), expressions=expressions)
