import numpy as np
import pytest

from partita.blocks.errors import PartitaError

INPUTS = {"A": np.arange(6.0).reshape(2, 3), "S": np.array([[1.0, 2], [2, 4]]), "v": np.array([2.0, 1, 3])}
POOL = "input_shape=[2, 1, 1, 3], stride=[1, 1], padding=[0, 0]"

REFUSED = {
    "diag(A)": "a column or a square matrix, not 2 x 3",
    "order(target=A, by=4)": "by column 4",
    "order(target=A, by=v * NaN)": "by column nan",
    'removeEmpty(target=A, margin="row")': '"rows" or "cols"',
    'removeEmpty(target=A, margin="rows", select=v)': "of 2 values, not 3 x 1",
    'outer(v, v, "*")': "a column and a row, not shapes 3 x 1 and 3 x 1",
    'outer(t(v), t(v), "*")': "a column and a row",
    "cumsumprod(A)": "must be 2 x 2",
    "table(v, v - 1)": "second argument must be from 1 .* cell 2 is 0.0",
    "table(v / 0, v)": "cell 1 is Infinity",
    "table(v * 1e9, v * 1e9)": "over the limit",
    "table(v, S)": "one shape",
    'aggregate(target=v, groups=v, fn="mode")': "one of sum, count",
    'aggregate(target=v, groups=-v, fn="sum")': "groups of aggregate must be from 1",
    "median(A)": "a column or a row",
    "median(v, v / 2)": "repeat counts",
    "quantile(v, 1.5)": "from 0 to 1, not 1.5",
    "moment(v, -1)": "negative",
    "cov(v, t(v))": "must be 3 x 1",
    'cdf(target=1, dist="beta")': "dist must be one of",
    'cdf(target=1, dist="t")': "needs the argument 'df'",
    'cdf(target=1, dist="normal", df=1)': "no parameter 'df'",
    "pnorm(target=1, sd=0)": "sd must be above 0",
    "qnorm(target=2)": "from 0 to 1",
    "sample(3, 4)": "without replacement",
    "sample(0, 1, TRUE)": "cannot draw",
    "inv(S)": "singular",
    "inv(A)": "square",
    "cholesky(S)": "not positive definite",
    "cholesky(rev(S))": "symmetric",
    'eigen(matrix("0 1 -1 0", 2, 2))': "complex",
    "svd(A / 0)": "no NaN or infinity",
    "sqrtMatrixJava(-S)": "negative eigenvalue",
    'einsum("ij,jk->ik", A, A)': "both 3 and 2",
    'einsum("ij->k", A)': "before the arrow",
    "stft(A, 2, 2)": "overlap < windowSize",
    'unique(A, dir="x")': "dir must be",
    "bias_add(S, v)": "cannot have 3 equal channels",
    f"max_pool(S, pool_size=[1, 1], {POOL})": "must be 2 x 3, not 2 x 2",
    f"max_pool(A, pool_size=[2, 2], {POOL})": "does not fit",
    f"max_pool(A, pool_size=[1, 0], {POOL})": "at least 1",
    f"avg_pool_backward(A, A, pool_size=[1, 2], {POOL})": "must be 2 x 2",
    f"conv2d(A, S, filter_shape=[2, 2, 1, 1], {POOL})": "1 channels, but filter_shape has 2",
    "lstm(A, S, v, S, S, TRUE)": "D\\+M x 4\\*M",
}


@pytest.mark.parametrize("call", REFUSED)
def test_bad_arguments_are_named(run, call):
    with pytest.raises(PartitaError, match=REFUSED[call]):
        run(call, **INPUTS)
