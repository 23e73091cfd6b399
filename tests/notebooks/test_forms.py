"""HTML forms show the right cells, run little or nothing, and keep users' text as text."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from mock_cluster import MockCluster

from partita import Dataset, MLContext, dml, matrix, measure_traffic, ml
from partita.dataset.runtime import Runtime

MARKUP = "<img src=x>&\"'$a$"
X = np.arange(12_000.0).reshape(1000, 12)


def parsed(value):
    return ElementTree.fromstring(value._repr_html_().replace("&ensp;", " ").replace(" open>", ">"))


def text_of(value):
    return "".join(parsed(value).itertext())


def cells_of(value):
    rows = [["".join(cell.itertext()) for cell in row.findall("td")] for row in parsed(value).iter("tr")]
    return [row for row in rows if row]


def corner(cells):
    return [[f"{cell:g}" for cell in row[:8]] + ["…"] * (len(row) > 8) for row in cells[:6]]


@pytest.mark.parametrize("cells", [X, X[:2, :3], X[:0], sp.eye_array(10**6, format="csr")], ids=range(4))
def test_a_stored_matrix_shows_its_corner_with_no_pass(cells):
    result = MLContext().execute(dml("Y = X").input(X=cells).output("Y")).get("Y")
    expected = corner(cells[:6, :9].toarray() if sp.issparse(cells) else cells)
    with measure_traffic() as traffic:
        assert cells_of(result) == cells_of(matrix(cells)) == expected
    assert traffic.passes == 0


def test_a_pending_matrix_stays_pending():
    pending = matrix(np.ones((1000, 300)))
    for _ in range(20):
        pending = np.sqrt(pending + 1)
    with measure_traffic() as traffic:
        assert "earlier lines" in text_of(pending)
    assert traffic.passes == 0
    assert "pending" in repr(pending)


def test_only_a_corner_leaves_the_cluster():
    context = MLContext(runtime=Runtime(MockCluster(3), lazy_cells=0, driver_bytes=0, native=False))
    result = context.execute(dml("Y = X + 1").input(X=X).output("Y")).get("Y")
    data = Dataset.from_arrays(X, partitions=4, engine=context)
    with measure_traffic() as traffic:
        assert (cells_of(result), cells_of(data)) == (corner(X + 1), corner(X))
    assert traffic.bytes_returned < 4000


def test_a_closed_engine_is_no_error():
    with MLContext(runtime=Runtime(lazy_cells=0, driver_bytes=0, native=False)) as context:
        result = context.execute(dml("Y = X + 1").input(X=X).output("Y")).get("Y")
    assert "cannot be shown" in text_of(result)


@pytest.mark.parametrize("partitions", [1, 3, 25])
def test_a_dataset_shows_each_role_across_partitions(partitions):
    table = pd.DataFrame({"y": list("abcdefghij"), "n": [0.5, None] * 5, "id": range(10), "w": 2.0})
    data = Dataset.from_frame(table, "y", weight="w", ids="id", partitions=partitions)
    assert cells_of(data) == [[str(i), ("0.5", "missing")[i % 2], "abcdef"[i], "2"] for i in range(6)]


def test_datasets_of_odd_shapes():
    assert "0 rows" in text_of(Dataset.from_arrays(X[:0]))
    assert "999,992 more" in text_of(Dataset.from_arrays(sp.eye_array(10, 10**6, format="csr")))
    assert cells_of(Dataset.from_arrays(np.array([[1, "a"], ["b", None]], object))) == [
        ["1", "a"],
        ["b", "missing"],
    ]


def test_a_users_function_never_runs():
    data = Dataset.from_arrays(X, X[:, 0])
    model = ml.LinearRegression().fit(data)
    with measure_traffic() as traffic:
        for lazy in (data.map(lambda part: 1 / 0), data.filter(lambda part: 1 / 0)):
            assert "not computed yet" in text_of(lazy)
            assert "not computed yet" in text_of(model.predict(lazy))
    assert traffic.passes == 0


class Counting(ml.Regressor):
    """It predicts how many rows it was given."""

    def _fit(self, data, facts):
        pass

    def _predicted(self, part):
        return np.full(len(part), len(part))


def test_a_model_sees_only_the_rows_that_are_shown():
    data = Dataset.from_arrays(X, X[:, 0], partitions=2)
    columns = ml.make_column_transformer((ml.StandardScaler(), [0]), remainder="passthrough")
    predictions = ml.make_pipeline(columns, Counting()).fit(data).predict(data)
    assert [row[0] for row in cells_of(predictions)] == ["6"] * 6


def test_users_text_stays_text():
    table = pd.DataFrame({MARKUP: [0.0, 1.0] * 4, "note": "\0\n" + "x" * 10**6, "y": [MARKUP, "b"] * 4})
    data = Dataset.from_frame(table, "y")
    model = ml.LogisticRegression().fit(data.select([MARKUP]))
    results = MLContext().execute(dml("G = F; s = t").input(F=table, t=MARKUP).output("G", "s"))
    for value in (data, model.predict(data.select([MARKUP])), results, results.get("G")):
        assert MARKUP in text_of(value)
        assert not list(parsed(value).iter("img"))
        assert len(value._repr_html_()) < 20_000
    assert "<img" not in model._repr_html_()
    assert f"{model.traffic_.passes} passes" in text_of(model.traffic_)


def test_scikit_learns_form_of_an_estimator_runs_nothing():
    data = Dataset.from_arrays(X, X[:, 0])
    pipeline = ml.make_pipeline(ml.StandardScaler(), ml.KMeans(2, random_state=0), ml.Ridge())
    search = ml.GridSearchCV(pipeline, {"ridge__alpha": [1]}, cv=2)
    assert "Not fitted" in search._repr_html_()
    clusters = ml.KMeans(2, random_state=0).fit(data.map(lambda part: part.X))  # labels_ is a dataset
    neighbours = ml.KNeighborsRegressor().fit(data)
    search.fit(data)
    with measure_traffic() as traffic:
        assert all(name in search._repr_html_() for name in ("KMeans", "best_estimator_", "Fitted"))
        assert all("Fitted" in model._repr_html_() for model in (clusters, neighbours))
    assert traffic.passes == 0
