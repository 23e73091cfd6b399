"""Every door takes any layout, changes nothing, and refuses what native code could not survive."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from odd_inputs import LAYOUTS, broken_forms, sparse_forms, state_of, swapped
from sklearn import linear_model

import partita
from partita import Dataset, MLContext, PartitaError, dml, linalg, ml, stats
from partita.dataset.runtime import Runtime

X = np.random.default_rng(0).integers(0, 4, (24, 6)).astype(float)
Y = X @ np.arange(6.0)
THEIRS, HALVES = linear_model.Ridge(solver="lsqr", tol=1e-12), [(range(12), range(12, 24))]


def script(A):
    program = dml("r = t(A) %*% (A %*% t(A[1,]) + rowSums(A))").input(A=A).output("r")
    return MLContext(runtime=Runtime(lazy_cells=0)).execute(program).get("r").toNumPy()


DOORS = {
    "script": script,
    "matrix": lambda A: np.asarray((partita.matrix(A) * 2).sum(axis=0)),
    "dataset": lambda A: Dataset.from_arrays(A, partitions=3).to_numpy(),
    "map": lambda A: (
        Dataset.from_arrays(X, partitions=1).map(lambda part: A if len(part) else X[:0]).to_numpy()
    ),
    "fit": lambda A: ml.Ridge().fit(A, Y).coef_,
    "predict": lambda A: ml.Ridge().fit(X, Y).predict(A),
    "targets": lambda A: ml.Ridge().fit(X, A).coef_,
    "their member": lambda A: ml.cross_val_score(THEIRS, A, Y, cv=HALVES, error_score="raise"),
    "metric": lambda A: ml.mean_squared_error(A, X + 1),
    "stats": lambda A: stats.correlation(A),
    "linalg": lambda A: linalg.coded_product(A, X.T, tasks=4, stragglers=1),
}
doors = pytest.mark.parametrize("door", DOORS.values(), ids=DOORS)


@doors
def test_any_layout_gives_the_same_and_is_left_alone(door, tmp_path):
    np.save(tmp_path / "X.npy", X)
    forms = {layout.__name__: layout(X) for layout in LAYOUTS} | sparse_forms(X)
    forms |= {kind: X.astype(kind) for kind in ("f2", "g", ">i2", "u1")}
    forms["mapped"] = np.load(tmp_path / "X.npy", mmap_mode="r")
    expected = door(X)
    for name, A in forms.items():
        before = state_of(A)
        np.testing.assert_allclose(door(A), expected, atol=1e-2 if name == "f2" else 1e-6, err_msg=name)
        assert state_of(A) == before, name


@doors
def test_a_broadcast_row(door):
    wide = np.broadcast_to(X[:, :1], X.shape)
    np.testing.assert_allclose(door(wide), door(wide.copy()))


@doors
def test_a_broken_sparse_matrix_is_refused(door):
    for A in broken_forms(X).values():
        with pytest.raises((PartitaError, TypeError), match="malformed"):
            door(A)


@doors
def test_a_masked_cell_is_a_gap(door):
    def outcome(A):
        try:
            return str(door(A))
        except ValueError as error:
            return str(error)

    masked = np.ma.MaskedArray(X, np.eye(*X.shape))
    assert outcome(masked) == outcome(masked.filled(np.nan)) != outcome(X)


def test_masked_weights_and_columns_are_gaps():
    column = np.ma.MaskedArray(Y, np.arange(len(Y)) == 5)
    with pytest.raises(ValueError, match=r"sample_weight contains NaN.*row 5"):
        ml.Ridge().fit(X, Y, sample_weight=column)
    np.testing.assert_allclose(stats.quantiles(column, [0.5]).ravel(), np.ma.median(column))


def test_repeated_booleans_stay_true():
    A = sp.csr_array(([True, True], [1, 1], [0, 2]), (1, 2))
    assert np.asarray(partita.matrix(A)).tolist() == Dataset.from_arrays(A).to_numpy().tolist() == [[0, 1]]


def test_a_frame_in_the_other_byte_order():
    frame = pd.DataFrame(swapped(X), copy=False)
    np.testing.assert_allclose(ml.Ridge().fit(frame, swapped(Y)).coef_, ml.Ridge().fit(X, Y).coef_)


@pytest.mark.parametrize("shape", [(0, 6), (24, 0), (0, 0)], ids=str)
@pytest.mark.parametrize("store", [np.zeros, sp.csr_array, sp.coo_array], ids=["dense", "csr", "coo"])
def test_nothing_at_all(shape, store):
    assert float(partita.matrix(store(shape)).sum()) == 0
    assert Dataset.from_arrays(store(shape)).shape == shape
    with pytest.raises(ValueError, match="minimum of 1"):
        ml.Ridge().fit(store(shape), Y[: shape[0]])


def very_wide(width):
    return sp.csr_array(([3.0, 4.0, 5.0], [1, width - 1, width - 2], [0, 2, 3]), (2, width))


def test_columns_beyond_32_bits():
    A = very_wide(2**33)
    program = dml("r = rowSums(A * A); last = as.scalar(A[1, ncol(A)])").input(A=A).output("r", "last")
    sums, last = MLContext(runtime=Runtime(lazy_cells=0)).execute(program).get("r", "last")
    assert (sums.toNumPy().tolist(), last) == ([[25], [25]], 4)
    scaled = ml.Normalizer().fit_transform(A)
    assert (scaled.data.tolist(), scaled.indices.tolist()) == ([0.6, 0.8, 1], A.indices.tolist())
    with pytest.raises(ValueError, match="at most 2,147,483,647 features"):
        ml.Ridge().fit(A, [1, 2])


MANY, WIDE = np.arange(2000), sp.eye_array(2000, 10**5, format="csr")
TOO_LARGE = {
    "columns": lambda: ml.MaxAbsScaler().fit(very_wide(10**8)),
    "products": lambda: stats.correlation(WIDE),
    "one-hot": lambda: ml.OneHotEncoder(sparse_output=False).fit_transform(np.arange(20_000)[:, None]),
    "confusion": lambda: ml.confusion_matrix(np.arange(20_000), np.arange(20_000)),
    "linear": lambda: ml.LogisticRegression().fit(WIDE, MANY),
    "bayes": lambda: ml.MultinomialNB().fit(WIDE, MANY),
    "mixture": lambda: ml.GaussianMixture().fit(np.eye(3, 20_000)),
    "topics": lambda: ml.LatentDirichletAllocation(2000).fit(WIDE),
    "vectors": lambda: ml.TruncatedSVD(1500).fit(WIDE),
    "network": lambda: ml.MLPRegressor(hidden_layer_sizes=2000).fit(WIDE, MANY),
}


@pytest.mark.parametrize("job", TOO_LARGE.values(), ids=TOO_LARGE)
def test_what_cannot_fit_is_refused_before_it_is_made(job, monkeypatch):
    monkeypatch.setattr("partita.blocks.room.machine_memory", lambda: 10**9)
    with pytest.raises(PartitaError, match=r"needs .* of memory, and this process can have 1\.0 GB"):
        job()


def test_a_few_labels_of_very_many_need_no_table_of_all(monkeypatch):
    monkeypatch.setattr("partita.blocks.room.machine_memory", lambda: 10**8)
    truth = np.arange(20_000)
    assert ml.confusion_matrix(truth, truth // 2, labels=[1, 0, 2]).tolist() == [
        [0, 1, 0],
        [0, 1, 0],
        [1, 0, 0],
    ]
