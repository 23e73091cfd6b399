"""Predicting one row from a loaded pipeline."""

import tempfile
import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np
from comparing import Comparison, classification
from families.preparation import words
from sklearn import (
    cluster,
    compose,
    ensemble,
    impute,
    linear_model,
    neural_network,
    pipeline,
    preprocessing,
    tree,
)
from sklearn.exceptions import ConvergenceWarning

from partita import ml

ROWS, CALLS = 2000, 100
FAMILIES = cluster, compose, ensemble, impute, linear_model, neural_network, pipeline, preprocessing, tree
SCIKIT_LEARN = SimpleNamespace(**{name: own for family in FAMILIES for name, own in vars(family).items()})
ENDS = {
    "nothing": None,
    "logistic regression": lambda own: own.LogisticRegression(),
    "a tree": lambda own: own.DecisionTreeClassifier(),
    "a forest": lambda own: own.RandomForestClassifier(random_state=0),
    "boosting": lambda own: own.HistGradientBoostingClassifier(),
    "an MLP": lambda own: own.MLPClassifier(max_iter=30, random_state=0),
    "k-means": lambda own: own.KMeans(init=np.eye(8, 20), n_init=1, tol=0),
}


def rows_as(form):
    import pandas as pd

    X, y = classification(ROWS)
    frame = pd.DataFrame(X).add_prefix("x")
    return {"an array": X, "a frame": frame, "a frame with text": words(ROWS).join(frame)}[form], y


def fitted(own, form, end):
    first = own.StandardScaler()
    if form == "a frame with text":
        encoder = own.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        numbers = own.make_pipeline(own.SimpleImputer(), first)
        first = own.make_column_transformer((encoder, slice(0, 4)), remainder=numbers)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return own.make_pipeline(first, *([ENDS[end](own)] if ENDS[end] else [])).fit(*rows_as(form))


def prepared(form, end):
    """The rows, and the method of each side that is applied to them."""
    with tempfile.TemporaryDirectory() as folder:
        ml.save(fitted(ml, form, end), f"{folder}/model.partita")
        models = ml.load(f"{folder}/model.partita"), fitted(SCIKIT_LEARN, form, end)
    X = rows_as(form)[0]
    methods = [model.predict if ENDS[end] else model.transform for model in models]
    return [X[row : row + 1] for row in range(CALLS)], *methods, methods[1](X[:CALLS])


def one_by_one(side, given):
    return np.concatenate([given[side](row) for row in given[0]])


def disagreement(given, result):
    """The share of results that are not scikit-learn's for the rows together. Seeds and bins differ."""
    return float(1 - np.isclose(result, given[-1]).mean())


COMPARISONS = [
    Comparison(
        f"Loaded pipeline, one row of {form}, {CALLS} times: scaling and then {end}",
        partial(prepared, form, end),
        partial(one_by_one, 1),
        {"scikit-learn": partial(one_by_one, 2)},
        disagreement,
        1,
        tolerance=0.05,
    )
    for form, ends in (("an array", ENDS), ("a frame", ENDS), ("a frame with text", ["logistic regression"]))
    for end in ends
]
