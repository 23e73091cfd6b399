"""Exported models give, in onnxruntime, what the models give."""

import datetime
import json
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.pipeline
import sklearn.preprocessing
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from partita import Dataset, ml
from partita.cli import main

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

METHODS = {
    "prediction": "predict",
    "probabilities": "predict_proba",
    "scores": "decision_function",
    "features": "transform",
}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 4)) * [1, 3, 0.1, 1]
NEW = RNG.normal(size=(200, 4)) * 3
NUMBER = X @ [1, -0.5, 4, 0] + RNG.normal(size=400)
TWO = np.where(NUMBER > 0, "yes", "no")
THREE = np.digitize(NUMBER, [-1, 1]) * 10
LABELS = (X[:, :3] > 0).astype(int)


def table(rows, seed, towns=("Ely", "Rye", "Zürich", None)):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(40, 10, rows)),
            "town": rng.choice(np.array(towns, object), rows),
            "rooms": rng.integers(0, len(towns), rows),
            "shop": rng.choice([f"shop {number}" for number in range(10 * len(towns))], rows),
            "owns": rng.random(rows) < 0.5,
        }
    )


TABLE, NEW_TABLE = table(600, 1), table(300, 2, ("Ely", "Rye", "Zürich", "Lima", None))
PRICE = (
    TABLE.age.fillna(70) / 10 + TABLE.town.isna() * 2 + TABLE.shop.str[-1].astype(int) % 3 + TABLE.rooms % 2
)


def session_of(proto):
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def run(session, rows, gap_text=""):
    feed = {}
    for port in session.get_inputs():
        if not isinstance(rows, pd.DataFrame) and port.name == "X":
            feed["X"] = np.asarray(rows, float)
            continue
        column = rows[port.name] if isinstance(rows, pd.DataFrame) else pd.Series(rows[:, int(port.name[1:])])
        is_text = port.type == "tensor(string)"
        feed[port.name] = column.to_numpy(object, na_value=gap_text) if is_text else column.to_numpy(float)
    return dict(zip([port.name for port in session.get_outputs()], session.run(None, feed), strict=True))


def fitted(model, *data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return clone(model).fit(*data)


def assert_same(model, rows, tolerance=1e-11, **options):
    session = session_of(ml.to_onnx(model, **options))
    results = run(session, rows, **options)
    wanted = [name for name, method in METHODS.items() if hasattr(model, method)]
    assert list(results) == (
        wanted if wanted == ["features"] else [own for own in wanted if own != "features"]
    )
    for name, result in results.items():
        truth = getattr(model, METHODS[name])(rows)
        truth = truth.toarray() if hasattr(truth, "toarray") else truth
        assert result.shape == truth.shape
        if name == "prediction" and is_classifier(model):
            assert result.tolist() == truth.tolist()
        else:
            np.testing.assert_allclose(result, truth.astype(float), rtol=tolerance, atol=tolerance / 10)
    for count in (0, 1):
        assert all(len(result) == count for result in run(session, rows[:count], **options).values())


def each(*models):
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


FOREST = {"n_estimators": 6, "random_state": 0}
NETWORK = {"hidden_layer_sizes": (5, 3), "max_iter": 5, "random_state": 0}
STUMP = ml.DecisionTreeClassifier(max_depth=2)
PAIR = [("line", ml.LogisticRegression()), ("gone", "drop"), ("tree", STUMP)]


@each(
    ml.StandardScaler(),
    ml.MinMaxScaler((-1, 3), clip=True),
    ml.MaxAbsScaler(clip=True),
    ml.RobustScaler(),
    ml.SimpleImputer(add_indicator=True),
    ml.SimpleImputer(strategy="constant", fill_value=-1, missing_values=1e9),
    ml.SimpleImputer(strategy="median"),
)
def test_steps_that_take_gaps_far_from_zero(model):
    old, new = (np.where(rows > 2, np.nan, rows.round(1) + 1e9) for rows in (X, NEW))
    assert_same(fitted(model, old), new, tolerance=0)


@each(
    *map(ml.Normalizer, ["l1", "l2", "max", 3]),
    ml.Binarizer(threshold=NEW[0, 0]),
    ml.PCA(2, whiten=True),
    ml.TruncatedSVD(2),
    ml.KMeans(3, random_state=0),
    ml.make_pipeline("passthrough", ml.KMeans(3, random_state=0), ml.StandardScaler()),
    sklearn.pipeline.make_pipeline(ml.StandardScaler(), ml.PCA(2)),
)
def test_steps_that_take_numbers(model):
    assert_same(fitted(model, X), np.vstack([NEW, np.zeros(4)]))


@each(ml.PCA(2), ml.KMeans(3, random_state=0), ml.GaussianNB())
def test_large_offsets_lose_no_digits(model):
    assert_same(fitted(model, X + 1e9, THREE), NEW + 1e9)


def test_a_scale_that_is_one_as_a_float32_still_counts():
    assert_same(ml.StandardScaler().fit(np.array([[-1.0], [1.0]]) * (1 + 1e-9)), NEW[:, :1], tolerance=0)


@each(
    ml.LinearRegression(),
    ml.Ridge(),
    ml.Lasso(0.1),
    ml.ElasticNet(0.1),
    ml.LinearSVR(),
    ml.SGDRegressor(),
    ml.PoissonRegressor(),
    ml.GammaRegressor(),
    ml.TweedieRegressor(),
    ml.MLPRegressor(**NETWORK),
    ml.MLPRegressor(loss="poisson", activation="logistic", **NETWORK),
    ml.HistGradientBoostingRegressor("poisson", max_iter=3),
    ml.HistGradientBoostingRegressor("quantile", quantile=0.8, max_iter=2),
    ml.VotingRegressor([("line", ml.Ridge()), ("tree", ml.DecisionTreeRegressor())], weights=[1, 3]),
    ml.BaggingRegressor(ml.Ridge(), 3, max_features=2, random_state=0),
    ml.GridSearchCV(ml.make_pipeline(ml.StandardScaler(), ml.Ridge()), {"ridge__alpha": [1, 9]}, cv=2),
)
def test_regressors(model):
    assert_same(fitted(model, X, np.abs(NUMBER)), NEW)


@each(ml.Ridge(), ml.RandomForestRegressor(**FOREST), ml.MLPRegressor(activation="tanh", **NETWORK))
@pytest.mark.parametrize("targets", [1, 3])
def test_several_targets(model, targets):
    assert_same(fitted(model, X, X[:, :targets] ** 2), NEW)


@each(
    ml.LogisticRegression(),
    ml.LinearSVC(),
    *map(ml.SGDClassifier, ["hinge", "log_loss", "modified_huber"]),
    ml.MLPClassifier(**NETWORK),
    ml.GaussianNB(),
    ml.BernoulliNB(),
    ml.make_pipeline(ml.MinMaxScaler(clip=True), ml.MultinomialNB()),
    ml.RandomForestClassifier(min_samples_leaf=3, **FOREST),
    ml.HistGradientBoostingClassifier(max_iter=3),
    ml.VotingClassifier(PAIR),
    ml.VotingClassifier(PAIR, voting="soft", weights=[1, 5, 2]),
    ml.BaggingClassifier(STUMP, 4, max_samples=4, max_features=3, random_state=0),
    ml.AdaBoostClassifier(n_estimators=3),
    ml.OneVsRestClassifier(ml.LogisticRegression()),
    ml.OneVsRestClassifier(STUMP),
)
@pytest.mark.parametrize("y", [TWO, THREE], ids=["two", "three"])
def test_classifiers(model, y):
    assert_same(fitted(model, X, y), NEW)


@each(ml.MLPClassifier(**NETWORK), ml.OneVsRestClassifier(ml.LogisticRegression()))
def test_several_labels_a_row(model):
    assert_same(fitted(model, X, LABELS), NEW)


@pytest.mark.parametrize(
    ("classes", "written"),
    [
        (np.array([False, True]), [False, True]),
        (np.array([3, 2**62 + 1]), [3, 2**62 + 1]),
        (np.array([1.0, 2.0]), [1.0, 2.0]),
        (np.array([1, 2], object), [1, 2]),
        (np.array(["", "Zürich"], object), ["", "Zürich"]),
        (np.array(["2020-01-01", "2021-01-01"], "M8[D]"), ["2020-01-01", "2021-01-01"]),
    ],
)
def test_labels_keep_their_type_or_become_text(classes, written):
    proto = ml.to_onnx(ml.GaussianNB().fit([[0], [1], [8], [9]], classes.repeat(2)))
    assert repr(run(session_of(proto), [[0], [9]])["prediction"].tolist()) == repr(written)
    assert json.loads({note.key: note.value for note in proto.metadata_props}["classes"]) == written


@each(
    ml.DecisionTreeRegressor(),
    ml.RandomForestRegressor(**FOREST),
    ml.HistGradientBoostingRegressor(max_iter=5),
)
def test_trees_are_exact_on_and_beside_every_threshold(model):
    model = fitted(model, np.where(X > 1.5, np.nan, X + 1e8), NUMBER + np.isnan(X[:, 0]))
    trees = model.trees_
    splits = np.flatnonzero((trees.children_left >= 0) & (np.abs(trees.threshold) < 1e300))
    rows = np.resize(np.where(NEW > 3, np.nan, NEW / 3 + 1e8), (3, len(splits), 4))
    edges = trees.threshold[splits]
    rows[:, np.arange(len(splits)), trees.feature[splits]] = [
        np.nextafter(edges, to) for to in (0, edges, 1e9)
    ]
    assert_same(model, rows.reshape(-1, 4), tolerance=0)


@each(
    ml.DecisionTreeRegressor(),
    ml.DecisionTreeRegressor(min_samples_split=1000),
    ml.RandomForestRegressor(categorical_features=["town", "rooms", "shop", "owns"], **FOREST),
    ml.HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=5),
)
def test_trees_with_known_unknown_and_missing_categories(model):
    assert_same(fitted(model, TABLE, PRICE), NEW_TABLE, tolerance=0)


@each(
    ml.OneHotEncoder(),
    ml.OneHotEncoder(drop="if_binary", min_frequency=15, handle_unknown="infrequent_if_exist"),
    ml.OneHotEncoder(drop="first", max_categories=3, sparse_output=False, handle_unknown="ignore"),
    ml.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    ml.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2, max_categories=9
    ),
    ml.make_pipeline(ml.SimpleImputer(strategy="most_frequent", add_indicator=True), ml.OneHotEncoder()),
    ml.make_pipeline(ml.SimpleImputer(strategy="constant", missing_values="Ely"), ml.OneHotEncoder()),
)
def test_encoders(model):
    old, new = (rows.assign(age=(rows.age - 40).round(-1), none=np.nan) for rows in (TABLE, NEW_TABLE))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "SimpleImputer drops")
        assert_same(fitted(model, old), new, tolerance=0)


def test_text_in_an_array_has_an_input_for_each_column():
    rows = TABLE[["town", "rooms"]].to_numpy(object, na_value=None)
    model = ml.OneHotEncoder().fit(rows)
    assert [port.name for port in ml.to_onnx(model).graph.input] == ["x0", "x1"]
    assert_same(model, rows)


def table_model():
    numbers = ml.make_pipeline(ml.SimpleImputer(), ml.StandardScaler())
    words = ml.make_pipeline(ml.SimpleImputer(strategy="most_frequent"), ml.OneHotEncoder())
    parts = [("numbers", numbers, ["rooms", "age"]), ("words", words, ["town"]), ("as", "passthrough", [4])]
    columns = ml.ColumnTransformer(parts, transformer_weights={"numbers": 0.1})
    return ml.make_pipeline(columns, ml.LogisticRegression())


def test_a_loaded_pipeline_is_written_with_only_the_columns_that_it_reads(tmp_path):
    model = table_model().fit(Dataset.from_frame(TABLE.assign(dear=PRICE > 6), "dear", partitions=3))
    ml.save(model, tmp_path / "model.partita")
    loaded = ml.load(tmp_path / "model.partita")
    assert_same(loaded, NEW_TABLE)
    ml.to_onnx(loaded, tmp_path / "model.onnx")
    assert onnx.load(tmp_path / "model.onnx") == ml.to_onnx(model)
    ports = session_of(ml.to_onnx(loaded)).get_inputs()
    assert [port.name for port in ports] == ["age", "town", "rooms", "owns"]


def with_days(frame):
    return frame.assign(seen=(frame.seen.to_numpy("M8[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def dated(frame, first, seed):
    hours = np.random.default_rng(seed).integers(24 * 365 * 200, size=len(frame))
    seen = pd.Series(np.datetime64(first, "s") + hours * 3600)
    return frame.assign(seen=seen.where(hours % 9 > 0))


def test_the_calendar_of_a_cleaned_table():
    cleaner = ml.TableCleaner().fit(dated(TABLE, "1990", 0)[["seen"]])
    edges = [f"{year}-02-27T21" for year in (1600, 1900, 1969, 2000, 2023, 2024, 2100)]
    days = np.add.outer(np.array(edges, "M8[s]"), np.arange(400) * 86_400).ravel()
    frame = pd.DataFrame({"seen": np.append(days, np.datetime64("NaT"))})
    result = run(session_of(ml.to_onnx(cleaner)), with_days(frame))["features"]
    np.testing.assert_allclose(result, cleaner.transform(frame), rtol=1e-15)


@pytest.mark.parametrize("name", ["forest", "linear"])
def test_the_command_exports_what_it_trained(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    dated(TABLE, "1900", 0).assign(id=range(600), dear=PRICE > 6).to_csv("houses.csv", index=False)
    kinds = ["--type", "rooms=category", "--type", "owns=category", "--holdout", "0"]
    assert main(["train", "houses.csv", "-l", "dear", "-m", name, "-o", "model.partita", *kinds]) == 0
    capsys.readouterr()
    assert main(["export", "model.partita", "-o", "model.onnx"]) == 0
    assert ["input", "town", "string", "rows"] in [
        line.split() for line in capsys.readouterr().out.splitlines()
    ]
    session, rows = session_of(onnx.load("model.onnx")), dated(NEW_TABLE, "1850", 1)
    truth = ml.load("model.partita").predict_proba(rows)
    np.testing.assert_allclose(run(session, with_days(rows))["probabilities"], truth, atol=1e-12)
    with pytest.raises(Exception, match="trim the blanks around the text of 'town'"):
        run(session, with_days(rows).assign(town="Ely "))


def test_a_column_may_have_the_name_of_an_output():
    frame = pd.DataFrame(X, columns=["prediction", "Gemm_0", "constant_0", "X"])
    model = ml.Ridge().fit(frame, NUMBER)
    np.testing.assert_allclose(run(session_of(ml.to_onnx(model)), frame)["prediction_"], model.predict(frame))


def test_the_empty_text_as_a_category_needs_another_text_for_gaps():
    frame = pd.DataFrame({"note": ["", "a", None]})
    model = ml.OneHotEncoder().fit(frame)
    with pytest.raises(ValueError, match=r"'' in column 'note'.*gap_text="):
        ml.to_onnx(model)
    assert_same(model, frame, gap_text="<gap>")


@pytest.mark.parametrize(
    ("model", "value", "fault"),
    [
        (ml.LogisticRegression(), np.nan, "LogisticRegression takes no NaN"),
        (ml.DecisionTreeClassifier(), -np.inf, "DecisionTreeClassifier takes no infinity"),
        (ml.MultinomialNB(), -1, "MultinomialNB takes no negative"),
        (ml.OrdinalEncoder(), 0.5, "unknown category in column 'x1'"),
    ],
    ids=["gap", "infinity", "negative", "unknown"],
)
def test_a_run_fails_on_what_the_model_refuses(model, value, fault):
    session = session_of(ml.to_onnx(fitted(model, LABELS, TWO)))
    with pytest.raises(Exception, match=fault):
        run(session, [[0, 0, 1], [0, value, 1]])


class OwnRidge(ml.Ridge):
    pass


@pytest.mark.parametrize(
    ("model", "rows", "fault"),
    [
        (
            ml.make_pipeline(ml.StandardScaler(), ml.KNeighborsRegressor()),
            X,
            r"\['kneighborsregressor'\] is a KN",
        ),
        (
            ml.make_pipeline(ml.ColumnTransformer([("own", sklearn.preprocessing.StandardScaler(), [0])])),
            X,
            r"model\['columntransformer'\].named_transformers_\['own'\] is a sklearn.*StandardScaler",
        ),
        (OwnRidge(), X, "OwnRidge, which has no converter"),
        (ml.GridSearchCV(ml.Ridge(), {"alpha": [1]}, refit=False), X, "refit=False"),
        (ml.CountVectorizer(), ["some words"] * 400, "CountVectorizer"),
        (ml.OneHotEncoder(), pd.DataFrame({"id": [2**60 + 1] * 400}), "'id', which is neither"),
        (ml.OneHotEncoder(), pd.DataFrame({"day": [datetime.date(2020, 1, 1)] * 400}), "dates.*'day'"),
        (ml.SimpleImputer(strategy="constant"), TABLE[:400], "needs numbers in column 'town'"),
    ],
    ids=["ours", "theirs", "subclass", "no refit", "documents", "huge", "date", "text out"],
)
def test_what_has_no_exact_form_is_refused_and_the_old_file_stays(model, rows, fault, tmp_path):
    (path := tmp_path / "model.onnx").write_text("old")
    with pytest.raises(ValueError, match=fault):
        ml.to_onnx(fitted(model, rows, NUMBER), path)
    assert path.read_text() == "old"


def test_a_model_must_be_fitted():
    with pytest.raises(NotFittedError):
        ml.to_onnx(table_model())
